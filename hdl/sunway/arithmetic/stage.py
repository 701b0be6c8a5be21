"""A register for a result that is on its way."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from waferlab.firmware.sunway.cores import File
from waferlab.firmware.sunway.trace import WORD_BITS
from waferlab.hdl.sunway.arithmetic.numbers import FLAG_BITS


class Stage:
    """Only a vector's result has a `high` part, so that a scalar's is cheap to move."""

    def __init__(self, name: str) -> None:
        self.valid = Signal(name=f"{name}_valid")
        widths = {"vector": 1, "low": 64, "high": WORD_BITS - 64, "tag": 2 + 5 + FLAG_BITS}
        self.vector, self.low, self.high, self.tag = (
            Signal(width, name=f"{name}_{part}", reset_less=True) for part, width in widths.items()
        )
        self.file, self.register, self.flags = self.tag[:2], self.tag[2:7], self.tag[7:]

    def load(
        self,
        m: Module,
        enable: Value,
        *,
        file: Value,
        register: Value,
        flags: Value,
        scalar: Value,
        vector: Value,
    ) -> None:
        """The file decides whether it takes the `scalar` or the `vector`. `valid` is left alone."""
        with m.If(enable):
            is_vector = file == File.VECTOR
            m.d.sync += [self.vector.eq(is_vector), self.tag.eq(Cat(file, register, flags))]
            m.d.sync += self.low.eq(Mux(is_vector, vector[:64], scalar))
            with m.If(is_vector):
                m.d.sync += self.high.eq(vector[64:])

    def follow(self, m: Module, earlier: "Stage") -> None:
        m.d.sync += self.valid.eq(earlier.valid)
        with m.If(earlier.valid):
            m.d.sync += [self.vector.eq(earlier.vector), self.tag.eq(earlier.tag)]
            m.d.sync += self.low.eq(earlier.low)
            with m.If(earlier.vector):
                m.d.sync += self.high.eq(earlier.high)

    def show(self, m: Module, result: Any) -> None:
        m.d.comb += [
            result.valid.eq(self.valid),
            Cat(result.file, result.register, result.flags).eq(self.tag),
            result.value.eq(Cat(self.low, Mux(self.vector, self.high, 0))),
        ]
