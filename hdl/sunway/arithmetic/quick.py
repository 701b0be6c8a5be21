"""The operations with a latency of 2: moves, masks, and the ALUs on elements of 32 or 64 bits."""

import enum
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.rvv import Family
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named, ones_in, select, thermometer
from waferlab.hdl.sunway.arithmetic.alu import ALU, alu_controls
from waferlab.hdl.sunway.arithmetic.decoding import Controls, Entry, decode
from waferlab.hdl.sunway.arithmetic.elements import (
    LANES,
    SIZES,
    Job,
    boxed,
    destination,
    merged,
    use,
    words,
)
from waferlab.hdl.sunway.arithmetic.numbers import flags
from waferlab.hdl.sunway.arithmetic.stage import Stage
from waferlab.hdl.sunway.ports import RESULT


class Kind(enum.IntEnum):
    SCALAR = enum.auto()  # the result of the first ALU
    ELEMENTS = enum.auto()
    COMPARE = enum.auto()
    MASKS = enum.auto()
    COUNT = enum.auto()
    INDICES = enum.auto()
    FILL = enum.auto()
    FIRST = enum.auto()
    WHOLE = enum.auto()
    MERGE = enum.auto()
    UP = enum.auto()
    DOWN = enum.auto()
    UP_ONE = enum.auto()
    DOWN_ONE = enum.auto()


_STEMS = {
    Kind.COUNT: "vcpop",
    Kind.INDICES: "vid",
    Kind.WHOLE: "vmv1r",
    Kind.MERGE: "vmerge vfmerge",
    Kind.UP: "vslideup",
    Kind.DOWN: "vslidedown",
    Kind.UP_ONE: "vslide1up vfslide1up",
    Kind.DOWN_ONE: "vslide1down vfslide1down",
}
_KINDS = {stem: kind for kind, stems in _STEMS.items() for stem in stems.split()}
# The result for each pair of bits, at 2 * vs2 + vs1.
_TRUTH = {
    "vmand": 0b1000,
    "vmandn": 0b0100,
    "vmor": 0b1110,
    "vmorn": 0b1101,
    "vmxor": 0b0110,
    "vmnand": 0b0111,
    "vmnor": 0b0001,
    "vmxnor": 0b1001,
}


def quick_controls(entry: Entry) -> Controls | None:
    if entry.stem in _KINDS:
        return {"kind": _KINDS[entry.stem]}
    if entry.stem in _TRUTH:
        return {"kind": Kind.MASKS, "truth": _TRUTH[entry.stem]}
    if entry.family is Family.MOVE and entry.stem.endswith("mv") and entry.has("vd"):
        return {"kind": Kind.FIRST if entry.kinds[0] == "s" else Kind.FILL}
    even = not entry.family or entry.result_width == entry.source_width == 1
    if not (alu_controls(entry) and even) or entry.family is Family.REDUCE:
        return None
    if not entry.has("vd"):
        return {"kind": Kind.SCALAR}
    return {"kind": Kind.COMPARE if entry.family is Family.COMPARE else Kind.ELEMENTS}


class Quick(Component):
    """Shows the `result` of a job in the next cycle. `mask` is that of v0, for a merge."""

    def __init__(self) -> None:
        super().__init__({"job": In(Job()), "mask": In(WORD_BYTES), "result": Out(RESULT)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        job = self.job
        controls = decode(m, job.instruction, quick_controls, job.valid)
        kind = controls["kind"]
        computes = named(m, "computes", kind.matches(Kind.SCALAR, Kind.ELEMENTS, Kind.COMPARE))
        elements, truths, invalid = self._alus(m, computes, kind == Kind.SCALAR)
        moved, chosen = self._moves(m, kind)
        vector = merged(m, "merger", job.c, Mux(computes, elements, moved), chosen, job.sew)

        a, b, old = (each[:WORD_BYTES] for each in (job.a, job.b, job.c))
        terms = zip(controls["truth"], (~b & ~a, ~b & a, b & ~a, b & a), strict=True)
        bits = Mux(computes, truths, any_of(Mux(wanted, term, 0) for wanted, term in terms))
        mask = Cat(old & ~job.active | bits & job.active, job.c[WORD_BYTES:])
        counted = named(m, "counted", b & job.active)
        scalar = Mux(computes, boxed(elements, job.file, ~job.sew[0]), ones_in(counted))
        whole = Mux(kind == Kind.WHOLE, job.b, vector)
        whole = Mux(kind.matches(Kind.COMPARE, Kind.MASKS), mask, whole)

        stage = Stage("stage")
        stage.load(
            m,
            job.valid,
            file=job.file,
            register=destination(job.instruction),
            flags=flags(invalid=invalid),
            scalar=scalar,
            vector=whole,
        )
        m.d.sync += stage.valid.eq(job.valid)
        stage.show(m, self.result)
        return m

    def _alus(self, m: Module, computes: Value, scalar: Value) -> tuple[Value, Value, Value]:
        """The new elements, the lowest bit of each, and whether any was invalid.

        Each 64 bits have an ALU, and a second one for their upper half.
        """
        job, double = self.job, named(m, "double", self.job.sew[0])
        controls = decode(m, job.instruction, alu_controls, computes)
        active = named(m, "active", Mux(scalar, 1, job.active[: 2 * LANES]))
        invalid = []

        def alu(name: str, a: Value, b: Value, enable: Value, size: Value) -> Value:
            own = use(m, name, ALU, a=a, b=b, size=size, **controls)
            enable = named(m, f"{name}_enable", computes & enable)
            invalid.append(Mux(enable, own.invalid, 0))
            return named(m, f"{name}_result", Mux(enable, own.result, 0))

        lows, highs = [], []
        for at, (a, b) in enumerate(zip(words(job.a, 64), words(job.b, 64), strict=True)):
            lows.append(alu(f"low{at}", a, b, Mux(double, active[at], active[2 * at]), job.sew))
            highs.append(alu(f"high{at}", a[32:], b[32:], ~double & active[2 * at + 1], Const(2)))
        pairs = list(zip(lows, highs, strict=True))
        whole = named(m, "whole", double | scalar)
        elements = Cat(Cat(low[:32], Mux(whole, low[32:], high[:32])) for low, high in pairs)
        narrow = Cat(each[0] for pair in pairs for each in pair)
        truths = Mux(double, Cat(low[0] for low in lows), narrow)
        return named(m, "elements", elements), truths, any_of(invalid)

    def _moves(self, m: Module, kind: Value) -> tuple[Value, Value]:
        """The elements of a move, and which of them are written."""
        job = self.job
        by_one = named(m, "by_one", kind.matches(Kind.UP_ONE, Kind.DOWN_ONE))
        far = job.scalar[5:].any()
        offset = named(m, "offset", Mux(by_one, 1, Mux(far, WORD_BYTES, job.scalar[:5])))
        distance = named(m, "distance", (offset << job.sew)[:5].shift_left(3))
        up = named(m, "up", kind.matches(Kind.UP, Kind.UP_ONE))
        slid = Mux(up, (job.b << distance)[:WORD_BITS], job.b >> distance)
        body = named(m, "body", thermometer(job.vl, WORD_BYTES))

        # Some elements come from `a` instead, or are zeros from beyond the end.
        others, chosen = (Signal(WORD_BYTES, name=name) for name in ("others", "chosen"))
        m.d.comb += chosen.eq(job.active)
        with m.Switch(kind):
            with m.Case(Kind.FIRST):
                m.d.comb += chosen.eq(job.active[0])
            with m.Case(Kind.MERGE):
                m.d.comb += [others.eq(self.mask), chosen.eq(body)]
            with m.Case(Kind.UP):
                m.d.comb += chosen.eq(job.active & ~thermometer(offset, WORD_BYTES))
            with m.Case(Kind.DOWN):
                m.d.comb += others.eq(~(thermometer(job.vlmax, WORD_BYTES) >> offset))
            with m.Case(Kind.UP_ONE):
                m.d.comb += others.eq(1)
            with m.Case(Kind.DOWN_ONE):
                m.d.comb += others.eq(body ^ body[1:])
        source, filler = Mux(kind == Kind.MERGE, job.b, slid), Mux(kind == Kind.DOWN, 0, job.a)
        mixed = merged(m, "mixer", source, filler, others, job.sew)
        indices = [Cat(Const(n, 8 << size) for n in range(WORD_BYTES >> size)) for size in SIZES]
        rare = Mux(kind == Kind.INDICES, select(job.sew, indices), mixed)
        return Mux(kind.matches(Kind.FILL, Kind.FIRST), job.a, rare), chosen
