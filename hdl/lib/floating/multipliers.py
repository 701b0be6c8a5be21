"""Shifts and wide products, cut to fit an FPGA's 18 x 18 multipliers, which cost no LUTs."""

from typing import NamedTuple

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


class Distance(NamedTuple):
    """A shift's amount, decoded. Multiplexers take the steps of 16, and multipliers the rest."""

    passed: Value  # bit n says that there are at least n steps
    steps: Value  # one-hot
    power: Value


def decode_distance(m: Module, name: str, amount: Value, length: int) -> Distance:
    """For a value of `length` bits."""
    amount = named(m, f"{name}_amount", amount)
    counts = range(-(-length // _STEP) + 1)
    passed = named(m, f"{name}_passed", Cat(_at_least(amount[_STEP_BITS:], n) for n in counts))
    power = named(m, f"{name}_power", (Const(1) << ~amount[:_STEP_BITS])[:_STEP])
    return Distance(passed, named(m, f"{name}_steps", passed[:-1] & ~passed[1:]), power)


def shift_by_multiplying(m: Module, name: str, value: Value, amount: Value, width: int) -> Signal:
    """As `shift_right_sticky`, and a signed value keeps its sign."""
    return shift_by(m, name, value, decode_distance(m, name, amount, len(value)), width)


def shift_by(m: Module, name: str, value: Value, distance: Distance, width: int) -> Signal:
    """`shift_by_multiplying`, with room for registers after the decoder."""
    passed, steps, power = distance
    reach, starts = width + _STEP - 1, range(0, len(value), _STEP)
    parts = [Mux(steps[n], value[at:][:reach], 0) for n, at in enumerate(starts)]
    if value.shape().signed:
        for n, at in enumerate(range(0, len(value) + _STEP, _STEP)):
            above = (1 << reach) - 1 & -1 << max(0, len(value) - at)
            parts.append(Mux(passed[n] & value[-1], above, 0))
    part = named(m, f"{name}_part", any_of(parts)[:reach])
    lost = Cat(value[at:][:_STEP].any() for at in starts) & passed[1:]

    pieces = (
        (part[at:][:_PIECE] * power)[: _PIECE + _STEP - 1].shift_left(at)
        for at in range(0, len(part), _PIECE)
    )
    moved = Signal(reach, name=f"{name}_moved")
    m.d.comb += moved.eq(any_of(pieces))
    # The last OR is a carry. Synthesis takes a multiplier for instant, and so would string gates
    # out into a row that is twice as slow.
    fallen = moved[: _STEP - 1]
    groups = Cat(lost.any(), *(fallen[at : at + 4].any() for at in range(0, len(fallen), 4)))
    sticky = (groups + ((1 << len(groups)) - 1))[-1]
    return named(m, name, Cat(sticky, moved[_STEP - 1 :]))


def _at_least(number: Value, least: int) -> Value:
    """In gates, since a comparison would be a carry chain."""
    bits = least.bit_length()
    return (
        number[bits:].any()
        | (Const(-1 << least & (1 << (1 << bits)) - 1, 1 << bits) >> number[:bits])[0]
    )
