"""The integer ALU."""

import enum
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component


class Function(enum.IntEnum):
    SUM = 0
    LESS = 1
    LOGIC = 2
    SHIFT = 3


class Alu(Component):
    """Combinational. `sum` is a + b or a - b whatever the function; `less` needs `subtract`.

    `funct3` and `arithmetic` are the instruction's bits that choose among shifts and logic.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "a": In(32),
                "b": In(32),
                "function": In(2),
                "subtract": In(1),
                "unsigned": In(1),
                "funct3": In(3),
                "arithmetic": In(1),
                "sum": Out(32),
                "less": Out(1),
                "result": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        a, b = self.a, self.b

        # A bit below both operands brings the carry in, so that there is one adder.
        total = Signal(34)
        m.d.comb += [
            total.eq(Cat(Const(1), a) + Cat(self.subtract, Mux(self.subtract, ~b, b))),
            self.sum.eq(total[1:33]),
            self.less.eq(~total[33] ^ (~self.unsigned & (a[31] ^ b[31]))),
        ]

        # One shifter: a left shift by n is a right shift, by 31 - n, of a << 31.
        right = self.funct3[2]
        fill = Mux(self.arithmetic & a[31], (1 << 31) - 1, 0)
        shifted = Mux(right, Cat(a, fill), Cat(Const(0, 31), a)) >> Mux(right, b[:5], ~b[:5])

        with m.Switch(self.function):
            with m.Case(Function.SUM):
                m.d.comb += self.result.eq(self.sum)
            with m.Case(Function.LESS):
                m.d.comb += self.result.eq(self.less)
            with m.Case(Function.LOGIC):
                logic = Mux(self.funct3[1], Mux(self.funct3[0], a & b, a | b), a ^ b)
                m.d.comb += self.result.eq(logic)
            with m.Case(Function.SHIFT):
                m.d.comb += self.result.eq(shifted)
        return m
