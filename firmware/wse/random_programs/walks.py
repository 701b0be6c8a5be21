"""Random descriptors of memory, which stay inside the places where anything may be written."""

from dataclasses import dataclass, field
from typing import NamedTuple

from waferlab.firmware.wse.arch import CACHE_BASE
from waferlab.firmware.wse.instructions import LOOPS
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.random_programs.script import TOP_BYTES, Script


class Region(NamedTuple):
    start: int | None  # None for the arena, which only the assembler can place
    size: int

    def load(self, register: str, offset: int) -> str:
        """An instruction that puts an address in the register, modulo 65,536."""
        if self.start is not None:
            return f"li {register}, {self.start + offset:#x}"
        if abs(offset) < 2048:
            return f"addi {register}, s0, {offset}"
        return f"li {register}, arena + {offset}"


_NOWHERE = Region(None, 0)


@dataclass
class Walk:
    """The addresses of an operand. `low`, `high` and `ring` are in bytes from the first."""

    stride: int = 1
    loops: dict[int, tuple[int, int]] = field(default_factory=dict)  # count and step
    ring: tuple[int, int] | None = None
    low: int = 0
    high: int = 0
    region: Region = _NOWHERE
    first: int = 0  # in the region

    def measure(self, elements: int, size: int) -> None:
        address, counted, seen = 0, dict.fromkeys(LOOPS, 0), [0]
        for _ in range(elements - 1):
            step = self.stride
            for loop in LOOPS:
                count, loop_step = self.loops.get(loop, (0, 0))
                counted[loop] += 1
                if counted[loop] != count:
                    break
                counted[loop], step = 0, loop_step
            address += step * size
            if self.ring and address == self.ring[1]:
                address = self.ring[0]
            seen.append(address)
        self.low, self.high = min(seen), max(seen) + size

    def overlaps(self, other: "Walk") -> bool:
        return (
            self.region == other.region
            and self.first + self.low < other.first + other.high
            and other.first + other.low < self.first + self.high
        )

    def describe(self, script: Script, dsr: str, size: int) -> None:
        """Emit what follows `dsr.mem`."""
        script.note(Mechanism.STRIDE_0, self.stride == 0)
        script.note(Mechanism.NEGATIVE_STRIDE, self.stride < 0)
        script.note(Mechanism.CACHE, self.region.start == CACHE_BASE)
        at_top = self.region.start is not None and self.first + self.high == self.region.size
        script.note(Mechanism.END_OF_MEMORY, at_top)
        # Addresses wrap, so this many more elements lead to the same place.
        lap = script.dice.randint(-3, 3) * 0x1_0000 // size if script.dice.chance(0.05) else 0
        if self.stride + lap != 1:
            script.emit(f"li t6, {self.stride + lap}", f"dsr.stride {dsr}, t6")
        for loop, (count, step) in self.loops.items():
            script.emit(f"li t5, {count}", f"li t6, {step + lap}", f"dsr.loop{loop} {dsr}, t5, t6")
            script.note(Mechanism.LOOPS)
        if self.ring:
            start, end = (self.first + each for each in self.ring)
            odd = script.dice.chance(0.1)  # the start is rounded down
            script.emit(self.region.load("t5", start + odd), self.region.load("t6", end))
            script.emit(f"dsr.ring {dsr}, t5, t6")
            script.note(Mechanism.RING)


def random_region(script: Script) -> Region:
    arch = script.arch
    return script.dice.weighted(
        {
            Region(None, script.arena_bytes): 7,
            Region(CACHE_BASE, arch.cache_bytes): 2 * bool(arch.cache_bytes),
            Region(arch.sram_bytes - TOP_BYTES, TOP_BYTES): 1,
        }
    )


def random_walk(script: Script, elements: int, size: int, near: Walk | None) -> Walk:
    """A walk that is safe for that many elements, and often overlaps `near`."""
    dice = script.dice
    crowded = near is not None and dice.chance(0.4)
    region = near.region if near and crowded else random_region(script)
    for walk in (_shape(script, size), Walk(), Walk(stride=0)):
        walk.measure(elements, size)
        if walk.high - walk.low <= region.size:
            break
    if near and crowded:
        first = near.first + dice.pick(0, 2, -2, 4, -4, 2 * dice.randint(-12, 12))
    elif dice.chance(0.15):
        first = dice.pick(0, region.size)
    else:
        alignment = dice.pick(2, 4, script.arch.word_bytes, 16, 32)
        first = dice.randrange(0, dice.pick(64, region.size), alignment)
    walk.region, walk.first = region, max(-walk.low, min(first, region.size - walk.high))
    return walk


def _shape(script: Script, size: int) -> Walk:
    dice, arch = script.dice, script.arch
    stride = dice.weighted({1: 14, 0: 2, -1: 1.5, 2: 1, dice.randint(-9, 9): 1})
    if arch.rings and dice.chance(0.1):
        before, after = dice.randint(0, 5), dice.randint(1, 6)
        return Walk(stride, ring=(-before * stride * size, after * stride * size))
    depth = dice.weighted({0: 14, 1: 2, 2: 1, 3: 1}) if arch.loops else 0
    counts = [dice.pick(1, 2, 3, 4, 8, dice.randint(0, 12)), dice.randint(0, 3), dice.randint(1, 2)]
    return Walk(stride, {n: (counts[n - 1], dice.randint(-8, 8)) for n in LOOPS[:depth]})
