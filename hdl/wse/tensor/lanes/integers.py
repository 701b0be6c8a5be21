"""The operations that round nothing: integers, moves and changes of sign."""

from amaranth import Cat, Const, Module, Mux, Signal, Value

from waferlab.firmware.floats import F32, FloatFormat
from waferlab.firmware.wse.operations import Element, Function, TensorOperation
from waferlab.hdl.lib.floating.words import leading_one, registered
from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.wse.tensor.lanes.decoder import (
    CURVES,
    Beat,
    Decoder,
    Question,
    does,
    halves,
    single_source,
    to_integer,
    uses_fma,
)

_SHIFTS = does(Function.SHIFT_LEFT, Function.SHIFT_RIGHT, Function.SHIFT_RIGHT_SIGNED)
_COUNTS = does(Function.LEADING_ZEROS, Function.TRAILING_ZEROS, Function.ONES)
_DOTS = does(Function.DOT_ADD)
_SUMS = does(Function.ADD, Function.SUBTRACT, Function.ADD_WITH_CARRY)
_CHAINS = does(Function.ADD_WITH_CARRY)


def is_exact(operation: TensorOperation) -> bool:
    return not uses_fma(operation) and operation.function not in CURVES


def _starts_here(operation: TensorOperation) -> bool:
    """A conversion to an integer is rounded by a multiply-adder, but saturated here."""
    return is_exact(operation) or to_integer(operation)


class IntegerLanes:
    """Works in the cycle after the beat, for which `later` and `later_bf16` describe it.

    `result` is a register for each 16 bits. `saturated` says, a cycle before it, which of them
    replace a conversion to an integer.
    """

    def __init__(
        self, m: Module, beat: Beat, carry: Value, later: Decoder, later_bf16: Value
    ) -> None:
        self._m, self._bf16 = m, later_bf16
        now = Decoder(m, "now", later.arch, beat.operation.code, _starts_here)
        self._later = Decoder(m, "later", later.arch, later.code, _starts_here)
        lanes = range(later.arch.lanes)
        starts = named(m, "starts", beat.valid & beat.operation.asks("integer", _starts_here))
        started = Signal()
        m.d.sync += started.eq(starts)

        def taken(name: str, vector: Value, question: Question) -> list[Signal]:
            """Zero for other operations, since a flip-flop's own clear costs no LUT."""
            wanted = now.asks(f"takes_{name}", question)
            parts = (Mux(wanted, vector.word_select(at, 16), 0) for at in lanes)
            return [registered(m, f"{name}{at}", part, starts) for at, part in enumerate(parts)]

        self._augend = taken("augend", beat.src0, _SUMS)
        self._first = taken("first", beat.src0, lambda op: op.function.has_src0 and not _SUMS(op))
        self._second = taken("second", beat.src1, lambda _: True)

        joined = later.width(_CHAINS) or 1
        groups = [self._add(lanes[at : at + joined], carry) for at in lanes[::joined]]
        self._sums = [total for group in groups for total in group]
        self.carries = Cat(total[16] for total in self._sums)
        self._dots = self._dot_products(beat)

        self.saturated: list[Value] = []
        self._started = started
        self.result = [registered(m, f"exact{at}", self._finish(at), started) for at in lanes]

    def _add(self, lanes: range, carry: Value) -> list[Value]:
        """Each lane's sum, and in bit 16 its carry if the operation is `addc16`.

        The lanes share one adder, since a carry that left the carry chain at each would be too
        slow. A bit between them passes, stops or makes the next one's carry. Moves and bitwise
        operations come through the adder too, with nothing added.
        """
        asks = self._later.asks
        subtracts = asks("subtracts", does(Function.SUBTRACT))
        chained = asks("chained", _CHAINS, lanes[0])
        # In two bits, so that with the operands' they fit one LUT.
        narrows = asks("narrows", does(Function.AND, Function.SUBTRACT))
        flips = asks("flips", does(Function.XOR, Function.SUBTRACT))
        left, right = [], []
        for lane in lanes:
            a, b = self._first[lane], self._second[lane]
            left += [self._augend[lane], chained | subtracts]
            right += [Mux(narrows, Mux(flips, ~b, a & b), Mux(flips, a ^ b, a | b)), subtracts]
        total = Cat(left) + Cat(right) + (chained & carry | subtracts)
        total = named(self._m, f"sum{lanes[0]}", total[: 17 * len(lanes)])
        return [total.word_select(at, 17) ^ 1 << 16 for at in range(len(lanes))]

    def _finish(self, lane: int) -> Value:
        later, total = self._later, self._sums[lane]

        def signs(function: Function) -> Question:
            return lambda op: op.function is function and (lane % 2 == 1 or op.dest is Element.HALF)

        negates = later.asks(f"negates{lane % 2}", signs(Function.NEGATE))
        clears = later.asks(f"clears_sign{lane % 2}", signs(Function.ABSOLUTE))
        value: Value = Cat(total[:15], (total[15] ^ negates) & ~clears)
        if lane < later.width(_SHIFTS):
            value = Mux(later.asks("shifts", _SHIFTS), self._shift(lane), value)
        if lane < later.width(_COUNTS):
            value = Mux(later.asks("counts", _COUNTS), self._count(lane), value)
        if lane < len(self._dots):
            value = Mux(later.asks("dots", _DOTS), self._dots[lane], value)
        converts = later.asks("to_integer", to_integer, lane)
        outside, limit = self._limit(lane)
        self.saturated.append(self._started & converts & outside)
        return Mux(converts, limit, value)

    def _shift(self, lane: int) -> Value:
        """A shift to the left is one to the right that starts 15 places up."""
        value, amount = self._first[lane], self._second[lane][:4]
        left = self._later.asks("shifts_left", does(Function.SHIFT_LEFT))
        fill = value[15] & self._later.asks("keeps_sign", does(Function.SHIFT_RIGHT_SIGNED))
        funnel = Mux(left, value.shift_left(15), Cat(value, Mux(fill, 0x7FFF, 0)))
        return (funnel >> Mux(left, ~amount, amount))[:16]

    def _count(self, lane: int) -> Value:
        m, value = self._m, self._second[lane]
        trailing = self._later.asks("trailing", does(Function.TRAILING_ZEROS))
        turned = named(m, f"turned{lane}", Mux(trailing, value[::-1], value))
        zeros = Mux(value.any(), ~leading_one(m, f"lead{lane}", turned), 16)
        ones = sum((value[at] for at in range(1, 16)), value[0])[:5]
        return Mux(self._later.asks("counts_ones", does(Function.ONES)), ones, zeros)

    def _dot_products(self, beat: Beat) -> list[Value]:
        """The results of `mac8`, in halves."""
        m, parts = self._m, []
        if width := self._later.width(_DOTS):
            starts = beat.valid & beat.operation.asks("dots", _DOTS)
            factors = registered(m, "factors", beat.scalar, starts)
        for at in range(width):
            total, word = (Cat(each[2 * at : 2 * at + 2]) for each in (self._first, self._second))
            products = [
                word.word_select(byte, 8).as_signed() * factors.word_select(byte, 8).as_signed()
                for byte in range(4)
            ]
            dot = named(m, f"dot{at}", (total + sum(products[1:], products[0]))[:32])
            parts += [dot[:16], dot[16:]]
        return parts

    def _limit(self, lane: int) -> tuple[Value, Value]:
        """Whether src1's element rounds to something beyond 16 bits, and the integer for that."""
        if lane >= self._later.width(to_integer):
            return Const(0), Const(0)
        verdicts = [_range_of(self._second[lane], half) for half in halves(self._later.arch)]
        verdict = select(self._bf16, verdicts or [0])
        if lane < self._later.width(lambda op: to_integer(op) and single_source(op)):
            single = self._later.asks("single_source", single_source) if verdicts else 1
            verdict = Mux(single, _range_of(Cat(self._second[2 * lane :][:2]), F32), verdict)
        verdict = named(self._m, f"range{lane}", verdict)
        return verdict[0], Mux(verdict[1], 0x8000, 0x7FFF)


def _range_of(bits: Value, fmt: FloatFormat) -> Value:
    """Two flags: that the number's size rounds to 2^15 or more, and that it is below zero."""
    field, fraction = bits[fmt.fraction_bits : -1], bits[: fmt.fraction_bits]
    outside = field[-1] & (field[4:-1].any() | field[1:4].all())  # the bias + 15, or more
    if fmt.fraction_bits >= 15:  # from 32,767.5 it rounds up
        outside |= (field == fmt.bias + 14) & fraction[-15:].all()
    return Cat(outside, bits[-1] & ~(field.all() & fraction.any()))
