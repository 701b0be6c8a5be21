"""The four multiply-add lanes, and the registers that give them their latency."""

from itertools import pairwise
from typing import Any

from amaranth import Cat, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import any_of, named, ones_in
from waferlab.hdl.sunway.arithmetic.decoding import Controls, Entry, decode
from waferlab.hdl.sunway.arithmetic.elements import (
    LANES,
    Job,
    boxed,
    destination,
    from_lanes,
    lane_operand,
    use,
)
from waferlab.hdl.sunway.arithmetic.lane import CONTROLS, LANE
from waferlab.hdl.sunway.arithmetic.stage import Stage
from waferlab.hdl.sunway.ports import RESULT

_SUM = "adds_b", "no_factor"
_BOTH = "negates_product", "negates_addend"
_ARITHMETIC = {
    "fadd vfadd vfwadd vfredosum vfredusum": _SUM,
    "fsub vfrsub": (*_SUM, "negates_addend"),
    "vfsub vfwsub": (*_SUM, "negates_product"),
    "fmul vfmul vfwmul": ("no_addend",),
    "fmadd vfmacc vfwmacc": (),
    "fmsub vfmsac vfwmsac": ("negates_addend",),
    "fnmsub vfnmsac vfwnmsac": ("negates_product",),
    "fnmadd vfnmacc vfwnmacc": _BOTH,
    "vfmadd": ("adds_b",),
    "vfmsub": ("adds_b", "negates_addend"),
    "vfnmsub": ("adds_b", "negates_product"),
    "vfnmadd": ("adds_b", *_BOTH),
}
_SET = {stem: own for stems, own in _ARITHMETIC.items() for stem in stems.split()}
_FLOATS = "f", "s", "d"


def pipe_controls(entry: Entry) -> Controls | None:
    widths = {"wide_source": entry.source_width > 1, "wide_result": entry.result_width > 1}
    if entry.stem in _SET:
        own = {name: name in _SET[entry.stem] for name in CONTROLS if "single" not in name}
        return {**own, **widths, "unsigned": None, "from_integer": None}
    if not entry.stem.endswith("cvt"):
        return None
    result, source, *_ = (kind for kind in entry.kinds if kind != "rtz")
    return {
        **widths,
        "adds_b": False,
        "converts": True,
        "from_integer": source not in _FLOATS,
        "to_integer": result not in _FLOATS,
        "unsigned": "u" in result + source,
    }


class Pipe(Component):
    """Takes a job in each cycle, and shows its `result` `latency - 1` cycles later.

    The elements of 32 bits beyond the fourth have a second turn, in which the pipe is `busy`.
    """

    def __init__(self, latency: int) -> None:
        self._latency = latency
        super().__init__(
            {
                "job": In(Job()),
                "busy": Out(1),
                "idle": Out(1),
                "result": Out(RESULT),
                "multiply_adds": Out(range(LANES + 1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        job, again = self.job, self.busy
        splits = named(m, "splits", job.valid & job.active[LANES : 2 * LANES].any())
        m.d.sync += again.eq(splits)

        def turn(name: str, first: Value, second: Value | None = None) -> Value:
            kept = registered(m, f"second_{name}", first if second is None else second, splits)
            return named(m, f"turn_{name}", Mux(job.valid, first, kept))

        instruction, file = turn("instruction", job.instruction), turn("file", job.file)
        mode, narrow = turn("mode", job.mode), turn("narrow", ~job.sew[0])
        active = turn("active", job.active[:LANES], job.active[LANES : 2 * LANES])
        working = named(m, "working", job.valid | again)
        controls: dict[str, Value] = {**decode(m, instruction, pipe_controls, working)}
        single = named(m, "single", narrow & ~controls.pop("wide_result"))
        singles = narrow, named(m, "b_single", narrow & ~controls.pop("wide_source")), single
        controls |= dict(zip(("a_single", "b_single", "single"), singles, strict=True))

        # The second turn finds the outcome of the first still in the first stage.
        first = Stage("stage0")
        old = named(m, "old", Mux(job.valid, job.c, Cat(first.low, first.high)))
        operands = {}
        for name, word, is_single in zip("abc", (job.a, job.b, job.c), singles, strict=True):
            low, high = word[:128], word[128:]
            second = (
                first.high[64:] if name == "c" else registered(m, f"upper_{name}", high, splits)
            )
            narrowed = named(m, f"narrow_{name}", Mux(job.valid, low, second))
            operands[name] = [lane_operand(word, narrowed, at, is_single) for at in range(LANES)]
        lanes = [
            use(m, f"lane{at}", LANE, mode=mode, **controls, **{n: operands[n][at] for n in "abc"})
            for at in range(LANES)
        ]
        enables = [named(m, f"active{at}", active[at]) for at in range(LANES)]
        value = from_lanes(old, [lane.result for lane in lanes], enables, single, again)
        value = named(m, "value", value)
        # A 32-bit integer keeps the sign that its lane has put above it.
        scalar = Mux(enables[0], boxed(lanes[0].result, file, single), 0)
        raised = any_of(Mux(on, lane.flags, 0) for on, lane in zip(enables, lanes, strict=True))
        first.load(
            m,
            working,
            file=file,
            register=destination(instruction),
            flags=raised | Mux(again, first.flags, 0),
            scalar=scalar,
            vector=value,
        )
        m.d.sync += first.valid.eq(working & ~splits)

        stages = [first, *(Stage(f"stage{number}") for number in range(1, self._latency - 1))]
        for earlier, later in pairwise(stages):
            later.follow(m, earlier)
        stages[-1].show(m, self.result)
        m.d.comb += [
            self.idle.eq(~any_of([again, *(stage.valid for stage in stages)])),
            self.multiply_adds.eq(Mux(working & ~controls["converts"], ones_in(active), 0)),
        ]
        return m
