"""The scalar core's floating-point instructions: Zfinx and Zhinx."""

from typing import Any, cast

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import F16, F32, FloatFormat
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.rv32 import RV32, Rounding
from waferlab.hdl.lib.component import Component, Interface
from waferlab.hdl.lib.floating import FMA_LATENCY, FusedMultiplyAdd
from waferlab.hdl.lib.floating.divide import divide_or_root
from waferlab.hdl.lib.floating.multipliers import shift_by_multiplying
from waferlab.hdl.lib.floating.number import Number, unpack
from waferlab.hdl.lib.floating.rounding import pack, place
from waferlab.hdl.lib.floating.words import leading_one, negate_if, registered
from waferlab.hdl.lib.logic import any_of, is_below, named, select
from waferlab.hdl.riscv.ports import FmaPort


class _Whole(FloatFormat):
    """A format whose subnormals are the whole numbers, so that one rounder also makes integers."""

    @property
    def bias(self) -> int:
        return 1 - self.fraction_bits


WHOLE = _Whole("whole", 1, 32)


class _Decoded:
    """What a legal floating-point instruction asks for. `half` indexes `formats`."""

    def __init__(self, m: Module, word: Value, config: CoreConfig) -> None:
        self.formats = (F32, F16) if config.half else (F32,)
        self.half = word[26] if config.half else Const(0)
        self.fused = named(m, "is_fused", ~word[4])

        def group(name: str, *members: str) -> Signal:
            codes = [RV32[member].match >> 27 for member in members]
            return named(m, f"is_{name}", ~self.fused & word[27:].matches(*codes))

        self.add = group("add", "fadd.s", "fsub.s")
        self.multiply = group("multiply", "fmul.s")
        self.iterative = group("iterative", "fdiv.s", "fsqrt.s")
        self.inject = group("inject", "fsgnj.s")
        self.extreme = group("extreme", "fmin.s")
        self.compare = group("compare", "feq.s")
        self.classify = group("classify", "fclass.s")
        self.to_integer = group("to_integer", "fcvt.w.s")
        self.from_integer = group("from_integer", "fcvt.s.w")
        self.reformat = group("reformat", "fcvt.s.h") if config.half else Const(0)

        self.negate_product = word[3]
        self.negate_addend = word[2] | self.add & word[27]
        self.funct3 = word[12:15]
        self.unsigned = word[20]
        self.root = word[30]

        def constant(name: str) -> Signal:
            values = [getattr(each, name) for each in self.formats]
            return named(m, f"format_{name}", select(self.half, values))

        self.sign, self.one, self.nan = map(constant, ("sign", "one", "nan"))


class Fpu(Component):
    """Executes one legal instruction, whose inputs stay steady from `valid` to `done`.

    | cycles | instructions |
    |---|---|
    | 1 | sign injection, minimum, maximum, comparisons, classification |
    | 2 | conversions |
    | `fma_latency` + 1 | sums and products, once a shared multiply-adder is ready |
    | 28 or 29 (f16: 15 or 16) | divide, square root; up to 74 on subnormals, 3 on zeros |

    `done` does not depend on `valid`, and means nothing without it. Dropping `valid` abandons the
    instruction. `asleep` says that no state changes in this cycle.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "valid": In(1),
                "instruction": In(32),
                "rs1": In(32),
                "rs2": In(32),
                "rs3": In(32),
                "done": Out(1),
                "result": Out(32),
                "asleep": Out(1),
            }
            | ({"fma": Out(FmaPort())} if config.shared_fma else {})
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        op = _Decoded(m, self.instruction, self._config)
        a = unpack(m, "a", self.rs1, op.formats, op.half ^ op.reformat)
        b = unpack(m, "b", self.rs2, op.formats, op.half)

        in_fma = Signal(self._config.fma_latency)  # one bit for each stage
        fma = self.fma if self._config.shared_fma else _own_fma(m, op, in_fma)
        iterating = Signal()
        rounding = Signal()
        idle = named(m, "idle", Cat(in_fma, iterating, rounding) == 0)
        begin = named(m, "begin", self.valid & idle)
        uses_fma = named(m, "uses_fma", op.fused | op.add | op.multiply)
        immediate = named(m, "immediate", op.inject | op.extreme | op.compare | op.classify)

        conclude = Signal()
        unrounded = self._converted(m, op, a)
        start = Signal()
        step = Signal()
        solved = Signal()
        if self._config.divide:
            quotient, found = divide_or_root(m, a, b, root=op.root, start=start, step=step)
            enough = select(op.half, [found[each.fraction_bits + 1] for each in op.formats])
            m.d.comb += [
                start.eq(begin & op.iterative),
                solved.eq(enough | quotient.zero | quotient.infinite | quotient.nan),
                step.eq(self.valid & iterating & ~solved),
            ]
            unrounded = Number.either(op.iterative, quotient, unrounded)
        converts = op.to_integer | op.from_integer | op.reformat
        issued = named(m, "issued", fma.valid & fma.ready)
        m.d.comb += [
            fma.valid.eq(begin & uses_fma),
            conclude.eq(begin & converts | self.valid & iterating & solved),
            self.done.eq(immediate | rounding | in_fma[-1]),
            self.asleep.eq(idle & ~(issued | start | conclude)),
        ]
        m.d.sync += [
            in_fma.eq(Cat(issued, Mux(self.valid, in_fma, 0))),
            iterating.eq(start | step),
            rounding.eq(conclude),
        ]

        self._drive_fma(m, op, fma)
        rounded = _round(m, op, unrounded.named(m, "unrounded"), conclude)
        local = Mux(rounding, rounded, 0) | self._immediate(m, op, a, b)
        value = named(m, "value", Mux(in_fma[-1], fma.result, local))
        m.d.comb += self.result.eq(Mux(op.half & ~op.to_integer, value[:16].as_signed(), value))
        return m

    def _drive_fma(self, m: Module, op: _Decoded, fma: Interface[FmaPort]) -> None:
        """A sum is rs1 * 1 + rs2, and a product is rs1 * rs2 + -0."""
        addend = Mux(op.fused, self.rs3, Mux(op.add, self.rs2, op.sign))
        m.d.comb += [
            fma.half.eq(op.half),
            fma.a.eq(self.rs1 ^ Mux(op.negate_product, op.sign, 0)),
            fma.b.eq(Mux(op.add, op.one, self.rs2)),
            fma.c.eq(addend ^ Mux(op.negate_addend, op.sign, 0)),
        ]

    def _immediate(self, m: Module, op: _Decoded, a: Number, b: Number) -> Value:
        """The result of a one-cycle instruction, and zero for any other."""
        sizes = [Cat(each.significand, each.exponent) for each in (a, b)]
        smaller = named(m, "smaller", is_below(*sizes))
        same = named(m, "same", (sizes[0] == sizes[1]) & (a.sign == b.sign))
        # This order puts -0 before +0, as minimum and maximum do.
        before = named(m, "before", Mux(a.sign == b.sign, smaller ^ a.sign, a.sign) & ~same)
        equal = named(m, "equal", same | a.zero & b.zero)
        holds = Mux(equal, ~op.funct3[0], before & ~op.funct3[1]) & ~a.nan & ~b.nan

        second = named(m, "second", a.nan | ~b.nan & (before == op.funct3[0]))
        flip = b.sign ^ op.funct3[0] ^ a.sign & ~op.funct3[1]
        choices = (
            (op.inject | op.extreme & ~second, self.rs1 ^ Mux(op.inject & flip, op.sign, 0)),
            (op.extreme & second & ~b.nan, self.rs2),
            (op.extreme & a.nan & b.nan, op.nan),
            (op.compare, holds),
            (op.classify, _classify(a)),
        )
        return any_of(Mux(applies, value, 0) for applies, value in choices)

    def _converted(self, m: Module, op: _Decoded, a: Number) -> Number:
        """What a conversion has to round."""
        negative = named(m, "negative_integer", self.rs1[-1] & ~op.unsigned)
        integer = Number(
            sign=negative,
            exponent=Const(31),
            significand=negate_if(negative, self.rs1),
            zero=self.rs1 == 0,
            infinite=Const(0),
            nan=Const(0),
            bias=0,
        )
        return Number.either(op.from_integer, integer, a)


def _own_fma(m: Module, op: _Decoded, in_fma: Signal) -> Interface[FmaPort]:
    """A multiply-adder that is always ready. Registers after it make up a longer latency."""
    port = cast(Interface[FmaPort], FmaPort().create(path=("fma",)))
    kinds = op.formats
    m.submodules.fma = unit = FusedMultiplyAdd(
        a=kinds, b=kinds, c=kinds, result=kinds, mixes=[[each] * 4 for each in kinds]
    )
    result = unit.result
    for stage in range(FMA_LATENCY, len(in_fma)):
        result = registered(m, f"fma_stage_{stage}", result, in_fma[stage - 1])
    formats = unit.a_format, unit.b_format, unit.c_format, unit.result_format
    m.d.comb += [
        unit.valid.eq(port.valid),
        unit.a.eq(port.a),
        unit.b.eq(port.b),
        unit.c.eq(port.c),
        *(each.eq(port.half) for each in formats),
        port.ready.eq(1),
        port.result.eq(result),
    ]
    return port


def _classify(a: Number) -> Value:
    normal, quiet = a.significand[-1], a.significand[-2]
    kinds = [a.zero, ~normal & ~a.zero, normal & ~a.infinite, a.infinite & ~a.nan]
    either_sign = Mux(a.sign, Cat(reversed(kinds)), Cat(Const(0, len(kinds)), kinds))
    return Cat(either_sign, a.nan & ~quiet, a.nan & quiet)


def _round(m: Module, op: _Decoded, number: Number, load: Value) -> Value:
    """The instruction's result, in the cycle after `load`."""
    lead = leading_one(m, "lead", number.significand)
    target = Cat(op.half, op.to_integer) if F16 in op.formats else op.to_integer
    placed = place(m, number, lead, (*op.formats, WHOLE), target).registered(m, "round", load)
    mode = op.funct3
    nearest = mode.matches(Rounding.RNE, Rounding.RMM, Rounding.DYN)
    away = Mux(number.sign, mode == Rounding.RDN, mode == Rounding.RUP) | (mode == Rounding.RMM)
    nearest = registered(m, "round_nearest", nearest, load)
    away = registered(m, "round_away", away, load)
    packed = pack(m, placed, nearest=nearest, away=away, shifter=shift_by_multiplying)
    packed = named(m, "packed", packed)

    # Infinity and NaN set the bit above the magnitude, and NaN is positive.
    negative = packed[WHOLE.width - 1]
    outside = Mux(op.unsigned, negative, packed[31]) | packed[32]
    limit = Cat((~negative).replicate(31), negative ^ op.unsigned)
    return Mux(op.to_integer & outside, limit, negate_if(negative, packed[:32]))
