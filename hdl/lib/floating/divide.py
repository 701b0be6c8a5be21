"""Division and square root, one bit a cycle on one subtractor."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from waferlab.hdl.lib.floating.number import Number
from waferlab.hdl.lib.logic import named


def divide_or_root(
    m: Module, a: Number, b: Number, *, root: Value, start: Value, step: Value
) -> tuple[Number, Value]:
    """a / b or the square root of a, unrounded, and the bits of it found so far.

    The operands must stay steady. After a cycle of `start`, each `step` finds one more bit; step
    until there is one more than the format keeps, unless the result is zero, infinite or NaN.
    Subnormals need no shifter: leading zeros only take more steps.
    """
    precision = len(a.significand)
    operand = Signal(precision + 2, reset_less=True)  # the divisor, or the radicand's unused bits
    remainder = Signal(precision + 2, reset_less=True)
    found = Signal(precision + 1, reset_less=True)
    exponent = Signal(signed(len(a.exponent) + 2), reset_less=True)  # of the next bit to be found
    odd = Signal(reset_less=True)  # a root needs an even exponent

    partial = named(m, "partial", Mux(root, Cat(operand[-2:], remainder[:-1]), remainder << 1))
    trial = Mux(root, Cat(Const(1, 2), found[:-1]), operand[:precision] << 1)
    difference = named(m, "difference", partial - trial)
    fits = ~difference[-1]
    adjusting = named(m, "adjusting", Mux(root, odd, ~operand[precision - 1]))

    with m.If(start):
        halved = Mux(root, a.exponent[1:], a.exponent)
        m.d.sync += [
            operand.eq(Mux(root, a.significand, b.significand)),
            remainder.eq(Mux(root, 0, a.significand)),
            found.eq(0),
            exponent.eq(halved - Mux(root, a.bias // 2, b.exponent + (a.bias - b.bias))),
            odd.eq(a.exponent[0]),
        ]
    with m.Elif(step):
        m.d.sync += exponent.eq(exponent + Mux(adjusting, ~root, -1))
        with m.If(adjusting):
            m.d.sync += [operand.eq(operand << 1), odd.eq(0)]
        with m.Else():
            m.d.sync += [remainder.eq(Mux(fits, difference, partial)), found.eq(Cat(fits, found))]
            with m.If(root):
                m.d.sync += operand.eq(operand << 2)

    zero = named(m, "quotient_is_zero", a.zero | ~root & b.infinite)
    invalid = Mux(root, a.sign & ~a.zero, b.nan | a.zero & b.zero | a.infinite & b.infinite)
    result = Number(
        sign=a.sign ^ ~root & b.sign,
        exponent=exponent,
        significand=Cat(remainder.any() & ~zero, found),
        zero=zero,
        infinite=a.infinite | ~root & b.zero,
        nan=a.nan | invalid,
        bias=-len(found),
    )
    return result.named(m, "quotient"), found
