"""Random choices, and values biased to the corners."""

from collections.abc import Mapping
from random import Random
from typing import TypeVar

from waferlab.firmware.floats import BF16, F16, F32, FloatFormat

Item = TypeVar("Item")

_CORNERS = (0, 1, 2, 15, 16, 31, 32, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 0x8000_0000)


class Dice(Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *items: Item) -> Item:
        return self.choice(items)

    def weighted(self, weights: Mapping[Item, float]) -> Item:
        return self.choices(list(weights), list(weights.values()))[0]

    def length(self) -> int:
        """An operation's length: mostly short, and sometimes many beats or a few queues' worth."""
        return self.randint(1, self.pick(3, 8, 8, 20, 40))

    def word(self) -> int:
        """32 bits that are interesting as one number, or as two."""
        if self.chance(0.6):
            return self._half() << 16 | self._half()
        return self.floating(F32) if self.chance(0.7) else self.integer(32)

    def _half(self) -> int:
        if self.chance(0.3):
            return self.pick(0, self.integer(16))
        return self.floating(self.pick(F16, F16, BF16))

    def integer(self, bits: int) -> int:
        size = self.pick(self.choice(_CORNERS), self.getrandbits(self.randint(1, bits)))
        return self.pick(size, -size, ~size) % (1 << bits)

    def floating(self, fmt: FloatFormat) -> int:
        top, ones = (1 << fmt.exponent_bits) - 1, (1 << fmt.fraction_bits) - 1
        integer_limit = min(top, fmt.bias + self.pick(14, 15, 30, 31))
        exponent = fmt.bias + self.randint(-4, 4)
        if self.chance(0.35):
            exponent = self.pick(0, 0, 1, top - 1, top, integer_limit, self.randint(0, top))
        fraction = self.getrandbits(fmt.fraction_bits)
        if self.chance(0.35):
            fraction = self.pick(0, 0, 1, ones, ones + 1 >> 1)
        return self.getrandbits(1) * fmt.sign | exponent << fmt.fraction_bits | fraction
