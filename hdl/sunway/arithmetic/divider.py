"""Floating-point division and square root, a few bits in a cycle, on four lanes."""

from functools import partial
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import F32, F64, FloatFormat
from waferlab.firmware.sunway.cores import File
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating.number import Number
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.sunway.arithmetic.decoding import Controls, Entry, decode
from waferlab.hdl.sunway.arithmetic.elements import (
    LANES,
    Job,
    boxed,
    destination,
    from_lanes,
    held,
    lane_operand,
    use,
    words,
)
from waferlab.hdl.sunway.arithmetic.numbers import (
    EXPONENT_BITS,
    FLAG_BITS,
    exponent_of,
    flags,
    operand,
    rounded,
    signals,
)
from waferlab.hdl.sunway.ports import RESULT

_POINT = 55  # the bits after the point, in all the numbers of the recurrence
_FOUND, _REMAINDER = _POINT + 1, _POINT + 3
# All about a result that is known before its digits are.
_OUTLINE = data.StructLayout(
    {"exponent": EXPONENT_BITS, "sign": 1, "zero": 1, "infinite": 1, "nan": 1, "flags": FLAG_BITS}
)


def divider_controls(entry: Entry) -> Controls | None:
    if entry.stem in ("fsqrt", "vfsqrt"):
        return {"root": True, "reverses": False}
    if entry.stem in ("fdiv", "vfdiv", "vfrdiv"):
        return {"root": False, "reverses": entry.stem != "vfdiv"}
    return None


_PREPARER = wiring.Signature(
    {
        **{name: In(64) for name in "ab"},
        **{name: In(1) for name in ("single", "root", "reverses")},
        "remainder": Out(_REMAINDER),
        "divisor": Out(_FOUND),
        "outline": Out(_OUTLINE),
    }
)


class _Preparer(Component):
    """Scales the operands of b / a, a / b or the root of b, so that the result is from 1 to 2."""

    def __init__(self) -> None:
        super().__init__(_PREPARER)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        x = operand(m, "x", named(m, "dividend", Mux(self.reverses, self.a, self.b)), self.single)
        y = operand(m, "y", named(m, "other", Mux(self.reverses, self.b, self.a)), self.single)
        dividend, divisor = (each.significand.shift_left(_FOUND - 53) for each in (x, y))
        doubles = named(m, "doubles", Mux(self.root, ~x.exponent[0], dividend < divisor))
        m.d.comb += [
            self.remainder.eq(Mux(doubles, dividend.shift_left(1), dividend)),
            self.divisor.eq(divisor),
        ]
        outline = self.outline
        with m.If(self.root):
            invalid = named(m, "imaginary", signals(x) | x.sign & ~x.zero & ~x.nan)
            m.d.comb += [
                outline.exponent.eq(exponent_of(x.exponent + F64.bias)[1:]),
                Cat(outline.sign, outline.zero).eq(Cat(x.sign, x.zero)),
                Cat(outline.infinite, outline.nan).eq(Cat(x.infinite, x.nan | invalid)),
                outline.flags.eq(flags(invalid=invalid)),
            ]
        with m.Else():
            undefined = x.zero & y.zero | x.infinite & y.infinite & ~x.nan & ~y.nan
            invalid = named(m, "undefined", signals(x) | signals(y) | undefined)
            m.d.comb += [
                outline.exponent.eq(x.exponent - y.exponent + F64.bias - doubles),
                outline.sign.eq(x.sign ^ y.sign),
                outline.zero.eq(x.zero | y.infinite),
                outline.infinite.eq(x.infinite | y.zero),
                outline.nan.eq(x.nan | y.nan | invalid),
                outline.flags.eq(flags(invalid=invalid, by_zero=y.zero & ~x.zero & ~x.infinite)),
            ]
        return m


_STEPPER = wiring.Signature(
    {
        **{name: In(_FOUND) for name in ("found", "divisor", "place")},
        "remainder": In(_REMAINDER),
        "root": In(1),
        "next_found": Out(_FOUND),
        "next_remainder": Out(_REMAINDER),
    }
)


class _Stepper(Component):
    """Finds `bits` more digits by restoring division, from the one-hot `place` down."""

    def __init__(self, bits: int) -> None:
        self._bits = bits
        super().__init__(_STEPPER)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        found, remainder = self.found, self.remainder
        for digit in range(self._bits):
            place = self.place[digit:]
            trial = Mux(self.root, found.shift_left(1) | place, self.divisor)
            difference = named(m, f"difference{digit}", remainder - trial)
            short = difference[-1]
            found = named(m, f"found{digit}", found | Mux(short, 0, place))
            left = Mux(short, remainder, difference)[: _REMAINDER - 1]
            remainder = named(m, f"remainder{digit}", left.shift_left(1))
        m.d.comb += [self.next_found.eq(found), self.next_remainder.eq(remainder)]
        return m


_FINISHER = wiring.Signature(
    {
        "found": In(_FOUND),
        "outline": In(_OUTLINE),
        **{name: In(1) for name in ("inexact", "single")},
        "mode": In(3),
        "result": Out(64),
        "flags": Out(FLAG_BITS),
    }
)


class _Finisher(Component):
    def __init__(self) -> None:
        super().__init__(_FINISHER)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        known = {name: self.outline[name] for name in _OUTLINE.members if name != "flags"}
        significand = self.found.shift_left(64 - _FOUND) | self.inexact
        number = Number(**known, significand=significand, bias=F64.bias)
        encoding, raised = rounded(m, number, self.single, self.mode)
        m.d.comb += [self.result.eq(encoding), self.flags.eq(raised | self.outline.flags)]
        return m


_PREPARE = Block("sunway_divide_preparer", _PREPARER, _Preparer, combinational=True)
_FINISH = Block("sunway_divide_finisher", _FINISHER, _Finisher, combinational=True)


class Divider(Component):
    """One job at a time: a cycle to prepare, the cycles that find digits, and a cycle to round.

    Elements of 32 bits beyond the fourth have a second turn. `finishing` warns that the next cycle
    may have a `result`.
    """

    def __init__(self, bits: int) -> None:
        self._bits = bits
        super().__init__(
            {"job": In(Job()), "busy": Out(1), "finishing": Out(1), "result": Out(RESULT)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        job = held(m, self.job, "instruction", "file", "sew", "mode", "active", "a", "b", "c")
        controls = decode(m, job["instruction"], divider_controls)
        preparing, stepping, rounding, upper = (
            Signal(name=name) for name in ("preparing", "stepping", "rounding", "upper")
        )
        earlier_flags, place = Signal(FLAG_BITS), Signal(_FOUND)
        single = named(m, "single", ~job["sew"][0])
        first, second = words(job["active"], LANES)[:2]
        active = [named(m, f"active{at}", Mux(upper, second, first)[at]) for at in range(LANES)]
        halves = {n: named(m, f"half_{n}", Mux(upper, job[n][128:], job[n][:128])) for n in "ab"}
        make = partial(_Stepper, self._bits)
        step = Block(f"sunway_divide_stepper{self._bits}", _STEPPER, make, combinational=True)

        lanes = []
        for at, enable in enumerate(active):
            operands = {n: lane_operand(job[n], halves[n], at, single) for n in "ab"}
            start = use(m, f"preparer{at}", _PREPARE, single=single, **operands, **controls)
            starts = named(m, f"starts{at}", preparing & enable)
            divisor, outline, remainder = (
                registered(m, f"{name}{at}", Value.cast(getattr(start, name)), starts)
                for name in ("divisor", "outline", "remainder")
            )
            found = registered(m, f"found{at}", start.divisor & 0, starts)
            state = {"found": found, "remainder": remainder, "divisor": divisor, "place": place}
            stepper = use(m, f"stepper{at}", step, root=controls["root"], **state)
            with m.If(stepping & enable):
                m.d.sync += [found.eq(stepper.next_found), remainder.eq(stepper.next_remainder)]
            end = {"found": found, "outline": outline, "inexact": remainder.any()}
            lanes.append(use(m, f"finisher{at}", _FINISH, single=single, mode=job["mode"], **end))

        value = from_lanes(job["c"], [lane.result for lane in lanes], active, single, upper)
        raised = any_of(Mux(on, lane.flags, 0) for on, lane in zip(active, lanes, strict=True))
        # One gate for both uses, so that the engine sees when the lanes need not round.
        value = named(m, "value", Mux(rounding, value, 0))
        raised = named(m, "raised", Mux(rounding, earlier_flags | raised, 0))
        again = named(m, "again", rounding & ~upper & second.any())
        is_last = Mux(single, place[self._last_place(F32)], place[self._last_place(F64)])
        m.d.comb += self.finishing.eq(stepping & is_last)
        with m.If(self.job.valid | self.busy):
            m.d.sync += [
                self.busy.eq(~self.result.valid),
                preparing.eq(self.job.valid | again),
                stepping.eq(preparing | stepping & ~is_last),
                rounding.eq(self.finishing),
                place.eq(Mux(preparing, 1 << _POINT, place[self._bits :])),
            ]
            with m.If(rounding):
                m.d.sync += [upper.eq(again), earlier_flags.eq(Mux(again, raised, 0))]
            with m.If(again):
                m.d.sync += job["c"].eq(value)

        vector = job["file"] == File.VECTOR
        m.d.comb += [
            self.result.valid.eq(rounding & ~again),
            self.result.file.eq(job["file"]),
            self.result.register.eq(destination(job["instruction"])),
            self.result.value.eq(Mux(vector, value, boxed(value, job["file"], single))),
            self.result.flags.eq(raised),
        ]
        return m

    def _last_place(self, fmt: FloatFormat) -> int:
        """Where the step starts that finds the first digit beyond those of the format."""
        return _POINT - (fmt.fraction_bits + 1) // self._bits * self._bits
