"""Floating-point division and square root, a few bits in a cycle, on four lanes."""

from typing import Any

from amaranth import Const, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import F32, F64, FloatFormat
from waferlab.firmware.sunway.cores import File
from waferlab.hdl.lib.component import Component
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
from waferlab.hdl.sunway.arithmetic.numbers import FLAG_BITS
from waferlab.hdl.sunway.arithmetic.quotients import FINISHER, FOUND_BITS, POINT, PREPARER, stepper
from waferlab.hdl.sunway.ports import RESULT


def divider_controls(entry: Entry) -> Controls | None:
    if entry.stem in ("fsqrt", "vfsqrt"):
        return {"root": True, "reverses": False}
    if entry.stem in ("fdiv", "vfdiv", "vfrdiv"):
        return {"root": False, "reverses": entry.stem != "vfdiv"}
    return None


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

    def elaborate(self, platform: Any) -> Any:
        m = Module()
        job = held(m, self.job, "instruction", "file", "sew", "mode", "active", "a", "b", "c")
        controls = decode(m, job["instruction"], divider_controls, self.busy)
        preparing, stepping, rounding, upper = (
            Signal(name=name) for name in ("preparing", "stepping", "rounding", "upper")
        )
        earlier_flags = Signal(FLAG_BITS)
        place = Signal(FOUND_BITS)
        single = named(m, "single", ~job["sew"][0])
        first, second = words(job["active"], LANES)[:2]
        active = [named(m, f"active{at}", Mux(upper, second, first)[at]) for at in range(LANES)]
        halves = {n: named(m, f"half_{n}", Mux(upper, job[n][128:], job[n][:128])) for n in "ab"}
        step = stepper(self._bits)

        lanes = []
        for at, enable in enumerate(active):
            operands = {n: lane_operand(job[n], halves[n], at, single) for n in "ab"}
            start = use(m, f"preparer{at}", PREPARER, single=single, **operands, **controls)
            starts = named(m, f"starts{at}", preparing & enable)
            divisor, outline, remainder = (
                registered(m, f"{name}{at}", Value.cast(getattr(start, name)), starts)
                for name in ("divisor", "outline", "remainder")
            )
            found = registered(m, f"found{at}", Const(0, FOUND_BITS), starts)
            state = {"found": found, "remainder": remainder, "divisor": divisor, "place": place}
            after = use(m, f"stepper{at}", step, root=controls["root"], **state)
            with m.If(stepping & enable):
                m.d.sync += [found.eq(after.next_found), remainder.eq(after.next_remainder)]
            end = {"found": found, "outline": outline, "inexact": remainder.any()}
            lanes.append(use(m, f"finisher{at}", FINISHER, single=single, mode=job["mode"], **end))

        value = from_lanes(job["c"], [lane.result for lane in lanes], active, single, upper)
        raised = any_of(Mux(on, lane.flags, 0) for on, lane in zip(active, lanes, strict=True))
        # One gate for both uses, so that the engine sees when the lanes need not round.
        value = named(m, "value", Mux(rounding, value, 0))
        raised = named(m, "raised", Mux(rounding, earlier_flags | raised, 0))
        again = named(m, "again", rounding & ~upper & second.any())
        is_last = Mux(single, place[self._last_place(F32)], place[self._last_place(F64)])
        m.d.comb += self.finishing.eq(stepping & is_last)
        m.d.sync += [
            self.busy.eq(~self.result.valid),
            preparing.eq(self.job.valid | again),
            stepping.eq(preparing | stepping & ~is_last),
            rounding.eq(self.finishing),
            place.eq(Mux(preparing, 1 << POINT, place[self._bits :])),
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
        return EnableInserter(named(m, "awake", self.job.valid | self.busy))(m)

    def _last_place(self, fmt: FloatFormat) -> int:
        """Where the step starts that finds the first digit beyond those of the format."""
        return POINT - (fmt.fraction_bits + 1) // self._bits * self._bits
