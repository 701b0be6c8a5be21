"""Shifts and wide products, cut to fit an FPGA's 18 x 18 multipliers, which cost no LUTs."""

from amaranth import Cat, Const, Module, Mux, Signal, Value

from waferlab.hdl.lib.logic import any_of, named

_WIDEST_FACTOR = 18
# A piece times a power of two below `_STEP` has 32 bits, and so is one word in a simulator.
_PIECE, _STEP_BITS = 17, 4
_STEP = 1 << _STEP_BITS


def wide_product(m: Module, name: str, a: Value, b: Value) -> Value:
    """a * b. Two of the four partial products lie side by side, and so need no adder."""
    if min(len(a), len(b)) <= _WIDEST_FACTOR:
        return a * b
    # Equal cuts would let Yosys merge the two sums, into something larger than both.
    a_cut, b_cut = _PIECE, _STEP - 1
    a_low, a_high, b_low, b_high = a[:a_cut], a[a_cut:], b[:b_cut], b[b_cut:]
    outer = named(m, f"{name}_outer", Cat(a_low * b_low, a_high * b_high))
    cross, skew = named(m, f"{name}_cross", a_low * b_high), a_cut - b_cut
    middle = Cat(cross[:skew], cross[skew:] + a_high * b_low)
    return Cat(outer[:b_cut], outer[b_cut:] + middle)[: len(outer)]


def shift_by_multiplying(m: Module, name: str, value: Value, amount: Value, width: int) -> Signal:
    """As `shift_right_sticky`, and a signed value keeps its sign.

    Multiplexers take the steps of 16 places, and multipliers the rest.
    """
    amount = named(m, f"{name}_amount", amount)
    reach, starts = width + _STEP - 1, range(0, len(value), _STEP)
    # Bit n says that the shift is at least n steps.
    steps = amount[_STEP_BITS:]
    passed = named(m, f"{name}_passed", Cat(_at_least(steps, n) for n in range(len(starts) + 1)))
    exactly = named(m, f"{name}_steps", passed & ~passed[1:])
    parts = [Mux(exactly[n], value[at:][:reach], 0) for n, at in enumerate(starts)]
    if value.shape().signed:
        for n, at in enumerate(range(0, len(value) + _STEP, _STEP)):
            above = (1 << reach) - 1 & -1 << max(0, len(value) - at)
            parts.append(Mux(passed[n] & value[-1], above, 0))
    part = named(m, f"{name}_part", any_of(parts)[:reach])
    lost = Cat(value[at:][:_STEP].any() for at in starts) & passed[1:]

    power = named(m, f"{name}_power", (Const(1) << ~amount[:_STEP_BITS])[:_STEP])
    pieces = (
        (part[at:][:_PIECE] * power)[: _PIECE + _STEP - 1].shift_left(at)
        for at in range(0, len(part), _PIECE)
    )
    moved = Signal(reach, name=f"{name}_moved")
    m.d.comb += moved.eq(any_of(pieces))
    return named(m, name, Cat(lost.any() | moved[: _STEP - 1].any(), moved[_STEP - 1 :]))


def _at_least(number: Value, least: int) -> Value:
    """In gates, since a comparison would be a carry chain."""
    bits = least.bit_length()
    return (
        number[bits:].any()
        | (Const(-1 << least & (1 << (1 << bits)) - 1, 1 << bits) >> number[:bits])[0]
    )
