"""Integer multiplication and division. `operation` is the low two bits of funct3."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import above_lowest, decoded, named

_SPLIT = 17  # the most bits without a sign that a DSP block takes


class Multiplier(Component):
    """Combinational, on four 18 x 18 multipliers: mul, mulh, mulhsu, mulhu.

    If it `shifts`, it multiplies by a power of two, which takes far less logic than a shifter.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "operation": In(2),
                **dict.fromkeys(("shifts", "right", "arithmetic"), In(1)),
                "a": In(32),
                "b": In(32),
                "result": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # A right shift by n is the high word of a product with 2 ** (32 - n), unless n is 0.
        places = self.b[:5]
        power = named(m, "power", places ^ Mux(self.right, above_lowest(m, "negated", places), 0))
        wants_high = Mux(self.shifts, self.right & places.any(), self.operation.any())
        a_signed = Mux(self.shifts, self.arithmetic, self.operation != 3)
        b_signed = ~self.shifts & ~self.operation[1]
        factor = Mux(self.shifts, 0, self.b) | decoded(m, "power", power, 32, self.shifts)
        a = named(m, "first", Cat(self.a, self.a[31] & a_signed))
        b = named(m, "second", Cat(factor, self.b[31] & b_signed))

        # The outer two partial products do not overlap, so two adders are enough.
        (a_low, a_high), (b_low, b_high) = ((x[:_SPLIT], x[_SPLIT:].as_signed()) for x in (a, b))
        low = named(m, "low", a_low * b_low)
        middle = named(m, "middle", a_low * b_high + a_high * b_low)
        outer = Cat(low[_SPLIT:], (a_high * b_high)[: 64 - 2 * _SPLIT]).as_signed()
        product = named(m, "product", Cat(low[:_SPLIT], (outer + middle)[: 64 - _SPLIT]))
        m.d.comb += self.result.eq(Mux(wants_high, product[32:], product[:32]))
        return m


class Divider(Component):
    """`done` in the last of `width + 2` cycles of `valid`: div, divu, rem, remu.

    One cycle loads, one finds each bit of the quotient, and one signs the result.
    The inputs are held steady until then. No state changes while `valid` is low.
    """

    def __init__(self, *, width: int = 32) -> None:
        super().__init__(
            {
                "valid": In(1),
                "operation": In(2),
                "a": In(width),
                "b": In(width),
                "done": Out(1),
                "result": Out(width),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        width = len(self.a)
        step = Signal(range(width + 2))
        remainder = Signal(width)
        quotient = Signal(width)  # the dividend leaves at the top as the quotient enters below
        loading = Signal()
        a_negative = Signal()
        b_negative = Signal()
        negate = Signal()
        wants_remainder = self.operation[1]
        quotient_negative = (a_negative ^ b_negative) & self.b.any()  # x / 0 is all ones
        m.d.comb += [
            loading.eq(step == 0),
            self.done.eq(step == width + 1),
            a_negative.eq(self.a[-1] & ~self.operation[0]),
            b_negative.eq(self.b[-1] & ~self.operation[0]),
            negate.eq(Mux(loading | wants_remainder, a_negative, quotient_negative)),
        ]

        # One negator takes the dividend's magnitude at the start and signs the result at the end.
        chosen = Mux(loading, self.a, Mux(wants_remainder, remainder, quotient))
        m.d.comb += self.result.eq((chosen ^ Mux(negate, (1 << width) - 1, 0)) + negate)

        # Adding a negative divisor subtracts its magnitude. The lowest bit is the carry in.
        partial = Signal(width + 1)
        trial = Signal(width + 3)
        fits = Signal()
        minus_b = Cat(~b_negative, Mux(b_negative, self.b, ~self.b), Const(1))
        m.d.comb += [
            partial.eq(Cat(quotient[-1], remainder)),
            trial.eq(Cat(Const(1), partial) + minus_b),
            fits.eq(trial[-1]),
        ]

        with m.If(self.valid):
            m.d.sync += step.eq(Mux(self.done, 0, step + 1))
            with m.If(loading):
                m.d.sync += [remainder.eq(0), quotient.eq(self.result)]
            with m.Else():
                m.d.sync += [
                    remainder.eq(Mux(fits, trial[1:-2], partial[:-1])),
                    quotient.eq(Cat(fits, quotient[:-1])),
                ]
        return m
