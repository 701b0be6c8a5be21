"""Operations on words, written so that a simulator needs few machine instructions for each."""

from collections.abc import Callable

from amaranth import Cat, Const, Module, Mux, Signal, Value

from waferlab.hdl.lib.logic import named, select

MACHINE_WORD = 64  # Verilator is much slower on anything wider

Shifter = Callable[[Module, str, Value, Value, int], Signal]  # such as `shift_right_sticky`


def registered(m: Module, name: str, value: Value, enable: Value) -> Signal:
    signal = Signal(value.shape(), name=name, reset_less=True)
    with m.If(enable):
        m.d.sync += signal.eq(value)
    return signal


def negate_if(negate: Value, value: Value) -> Value:
    """Wraps at the width of `value`."""
    return (Mux(negate, ~value, value) + negate)[: len(value)]


def leading_one(m: Module, name: str, value: Value) -> Signal:
    """The position of the highest set bit, or 0 if there is none.

    In a signed value, it is that of the highest bit that differs from the sign.
    """

    def unsigned(bits: Value) -> Value:
        return Mux(value[-1], ~bits, bits) if value.shape().signed else bits

    def encode(bits: Value) -> Value:
        def digit(run: int) -> Value:
            starts = range(run, len(bits), 2 * run)
            return Cat(bits[at : at + run].any() & ~bits[at + run :].any() for at in starts).any()

        return Cat(digit(1 << place) for place in range((len(bits) - 1).bit_length()))

    used = Cat(unsigned(value[at : at + 8]).any() for at in range(0, len(value), 8))
    byte = named(m, f"{name}_byte", encode(named(m, f"{name}_used", used)))
    bits = named(m, f"{name}_bits", unsigned((value >> Cat(Const(0, 3), byte))[:8]))
    return named(m, name, Cat(encode(bits), byte))


def shift_right_sticky(m: Module, name: str, value: Value, amount: Value, width: int) -> Signal:
    """The low `width` bits of `value >> amount`, above one bit that says if any ones fell off.

    The long steps go first, so that each later one is only as wide as it has to be.
    """
    places = len(value).bit_length()
    amount = named(m, f"{name}_wanted", amount)
    amount = named(m, f"{name}_amount", Mux(amount[places:].any(), -1, amount)[:places])
    lost = []
    if len(value) > MACHINE_WORD:
        places = 5
        starts = range(0, 1 << len(amount), 1 << places)
        lost.append(select(amount[places:], [value[:at].any() for at in starts]))
        parts = [value[at:][: width + (1 << places) - 1] for at in starts]
        value = named(m, f"{name}_part", select(amount[places:], parts))
    for low, high in ((3, places), (0, min(3, places))):
        if low < high:
            digits = amount[low:high]
            reach = (1 << high) - (1 << low)
            falling = Const((1 << reach) - 1, reach) >> Cat(Const(0, low), ~digits)
            lost.append((value[:reach] & falling).any())
            shifted = value >> Cat(Const(0, low), digits)
            value = named(m, f"{name}_by{1 << low}", shifted[: width + (1 << low) - 1])
    return named(m, name, Cat(Cat(lost).any(), value))
