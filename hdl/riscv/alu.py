"""The integer ALU."""

import enum
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, select


class Logic(enum.IntEnum):
    NONE = 0
    XOR = 1
    OR = 2
    AND = 3


class Alu(Component):
    """Combinational. `result` is zero unless one of `sums`, `compares` and `logic` asks for more.

    `sum` is always a + b, or a - b. To `subtract`, `b` must come inverted, which decode does at no
    cost. `less` needs `subtract`, and `equal` needs `Logic.XOR` too.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "a": In(32),
                "b": In(32),
                "sums": In(1),
                "compares": In(1),
                "logic": In(2),
                "subtract": In(1),
                "unsigned": In(1),
                "sum": Out(32),
                "less": Out(1),
                "equal": Out(1),
                "result": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        a, b = self.a, self.b
        bitwise = named(m, "bitwise", select(self.logic, [0, a ^ b, a | b, a & b]))

        # A bit below both operands brings the carry in, so that there is one adder.
        total = Signal(34)
        m.d.comb += [
            total.eq(Cat(Const(1), a) + Cat(self.subtract, b)),
            self.sum.eq(total[1:33]),
            self.less.eq(~total[33] ^ (~self.unsigned & (a[31] == b[31]))),
            self.equal.eq(bitwise.all()),
            self.result.eq(Mux(self.sums, self.sum, 0) | bitwise | self.compares & self.less),
        ]
        return m


def shifted(value: Value, places: Value, *, right: Value, arithmetic: Value) -> Value:
    """For a core with no multiplier. A left shift by n is `value << 31` shifted right by 31 - n."""
    fill = Mux(arithmetic & value[31], (1 << 31) - 1, 0)
    funnel = Mux(right, Cat(value, fill), Cat(Const(0, 31), value))
    return (funnel >> Mux(right, places, ~places))[:32]
