"""The serial unit's integer arithmetic, on elements that have been extended to 64 bits."""

from amaranth import Cat, Const, Module, Mux, Signal, Value

from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.sunway.arithmetic.elements import SIZES


def multiply(
    m: Module, x: Value, y: Value, x_signed: Value, y_signed: Value, size: Value
) -> tuple[Value, Value]:
    """The low 64 bits of the product, and the half of it that is above an element."""
    product = named(m, "product", x * y)
    top = product[64:] - Mux(x_signed & x[-1], y, 0) - Mux(y_signed & y[-1], x, 0)
    halves = [product[8 << each : 16 << each] for each in SIZES[:-1]]
    return product[:64], select(size, [*halves, top[:64]])


def saturate(m: Module, x: Value, y: Value, subtract: Value, signed: Value, size: Value) -> Value:
    """x + y or x - y, or else the nearer limit of an element."""
    x, y = (Cat(each, (signed & each[-1]).replicate(2)) for each in (x, y))
    exact = named(m, "exact", Mux(subtract, x - y, x + y)[: len(x)])
    negative = exact[-1]
    most = select(size, [Const(-1, 8 << each).as_unsigned() for each in SIZES])
    most = named(m, "most", Mux(signed, most[1:], most))
    outside = (Mux(negative, ~exact, exact) & ~Cat(most, Const(0, 2))).any() | negative & ~signed
    return Mux(outside, Mux(negative, Mux(signed, ~most, 0), most), exact[:64])


def divide(
    m: Module, x: Value, y: Value, *, signed: Value, size: Value, modulo: Value, wanted: Value
) -> tuple[Value, Value]:
    """The quotient or the remainder, and whether it is ready, which it is for one cycle.

    It takes a cycle for each bit of an element and two more, during which the inputs must stay.
    """
    running, left = Signal(name="dividing"), Signal(range(65), name="digits_left")
    digits, rest = (Signal(64, name=name, reset_less=True) for name in ("digits", "rest"))

    def negated(name: str, condition: Value, value: Value) -> Value:
        return named(m, name, Mux(condition, (0 - value)[:64], value))

    x_negative, y_negative = signed & x[-1], signed & y[-1]
    dividend, divisor = negated("dividend", x_negative, x), negated("divisor", y_negative, y)
    with m.If(wanted):
        with m.If(~running):
            topmost = select(size, [dividend[: 8 << n].shift_left(64 - (8 << n)) for n in SIZES])
            m.d.sync += [running.eq(1), left.eq(8 << size), digits.eq(topmost), rest.eq(0)]
        with m.Elif(left.any()):
            partial = Cat(digits[-1], rest)
            difference = named(m, "difference", partial - divisor)
            m.d.sync += [
                left.eq(left - 1),
                digits.eq(Cat(~difference[-1], digits)),
                rest.eq(Mux(difference[-1], partial, difference)),
            ]
        with m.Else():
            m.d.sync += running.eq(0)
    negative = Mux(modulo, x_negative, (x_negative ^ y_negative) & y.any())
    return negated("divided", negative, Mux(modulo, rest, digits)), running & (left == 0)
