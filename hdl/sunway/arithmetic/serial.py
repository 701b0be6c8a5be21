"""The vector operations that are done one element at a time."""

import enum
from typing import Any

from amaranth import Cat, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.rvv import Family
from waferlab.firmware.sunway.cores import File
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, one_hot
from waferlab.hdl.sunway.arithmetic import integers
from waferlab.hdl.sunway.arithmetic.alu import ALU, alu_controls, is_signed
from waferlab.hdl.sunway.arithmetic.decoding import Controls, Entry, decode
from waferlab.hdl.sunway.arithmetic.elements import (
    Job,
    destination,
    extended,
    held,
    merged,
    splat,
    use,
)
from waferlab.hdl.sunway.arithmetic.numbers import FLAG_BITS, flags
from waferlab.hdl.sunway.ports import RESULT


class Step(enum.IntEnum):
    """What is done for each element."""

    ALU = 0
    GATHER = enum.auto()
    SATURATE = enum.auto()
    MULTIPLY = enum.auto()
    MULTIPLY_HIGH = enum.auto()
    ACCUMULATE = enum.auto()
    DIVIDE = enum.auto()
    SUM = enum.auto()  # of floats, on the first multiply-add lane


_STEMS = {
    Step.GATHER: "vrgather",
    Step.SATURATE: "vsadd vsaddu vssub vssubu",
    Step.MULTIPLY: "vmul vwmul vwmulu vwmulsu",
    Step.MULTIPLY_HIGH: "vmulh vmulhu vmulhsu",
    Step.ACCUMULATE: "vmacc vnmsac vmadd vnmsub vwmacc vwmaccu vwmaccsu vwmaccus",
    Step.DIVIDE: "vdiv vdivu vrem vremu",
    Step.SUM: "vfredosum vfredusum",
}
_STEPS = {stem: step for step, stems in _STEMS.items() for stem in stems.split()}
# Whether a and b are signed, where they differ.
_MIXED = {"vwmulsu": (0, 1), "vmulhsu": (0, 1), "vwmaccsu": (1, 0), "vwmaccus": (0, 1)}


def serial_controls(entry: Entry) -> Controls | None:
    step = _STEPS.get(entry.stem, Step.ALU if alu_controls(entry) else None)
    if step is None or not entry.has("vd"):
        return None
    a_signed, b_signed = _MIXED.get(entry.stem, (is_signed(entry),) * 2)
    gathers = step is Step.GATHER
    return {
        "step": step,
        "a_signed": a_signed and not gathers,
        "b_signed": b_signed,
        "wide_result": entry.result_width > 1,
        "source_shrinks": entry.source_shrinks % 4,  # sizes wrap round
        "wide_source": entry.source_width > 1,
        "reduces": entry.family is Family.REDUCE,
        "compares": entry.family is Family.COMPARE,
        "subtracts": entry.stem.startswith(("vssub", "vnms")) if step else None,
        "adds_b": entry.stem in ("vmadd", "vnmsub") if step else None,
        "modulo": entry.stem.startswith("vrem") if step is Step.DIVIDE else None,
        "by_scalar": not entry.has("vs1") if gathers else None,
    }


class Loan(wiring.Signature):
    """Asks the first multiply-add lane for `a + b`, whose `result` comes back when it is due."""

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "instruction": Out(32),
                "sew": Out(2),
                "mode": Out(3),
                **{name: Out(64) for name in "ab"},
                "result": In(RESULT),
            }
        )


class Serial(Component):
    """One job at a time. It is `busy` until it has shown its `result`, which waits if `blocked`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "job": In(Job()),
                "loan": Out(Loan()),
                "blocked": In(1),
                "busy": Out(1),
                "result": Out(RESULT),
            }
        )

    def elaborate(self, platform: Any) -> Any:
        m = Module()
        kept = "instruction", "sew", "vl", "vlmax", "mode", "active", "scalar", "a", "b", "c"
        job = held(m, self.job, *kept)
        controls = decode(m, job["instruction"], serial_controls, self.busy)
        index = Signal(range(WORD_BYTES + 1))
        raised = Signal(FLAG_BITS)
        working = named(m, "working", self.busy & (index != job["vl"]))
        active = named(m, "active", working & job["active"].bit_select(index[:5], 1))
        size = named(m, "size", (job["sew"] + controls["wide_result"])[:2])
        reduces = controls["reduces"]
        place = named(m, "place", Mux(reduces, 0, index[:5]))
        value, new_flags, ready = self._element(m, job, controls, index, place, size, active)

        # A reduction keeps its total in `a`, and copies it to `c` even past an inactive element.
        value = named(m, "value", Mux(active, value, job["a"][:64]))
        chosen = named(m, "chosen", one_hot(place, WORD_BYTES))
        word = merged(m, "merger", job["c"], splat(value, size).replicate(4), chosen, size)
        mask = job["c"][:WORD_BYTES] & ~chosen | Mux(value[0], chosen, 0)
        with m.If(self.job.valid):
            m.d.sync += [self.busy.eq(1), index.eq(0), raised.eq(0)]
        with m.If(working & (ready | ~active)):
            m.d.sync += index.eq(index + 1)
            with m.If(active):
                m.d.sync += raised.eq(raised | new_flags)
            with m.If(reduces):
                m.d.sync += job["a"][:64].eq(value)
            with m.If(active | reduces):
                compared = Cat(mask, job["c"][WORD_BYTES:])
                m.d.sync += job["c"].eq(Mux(controls["compares"], compared, word))
        with m.If(self.result.valid):
            m.d.sync += self.busy.eq(0)
        m.d.comb += [
            self.result.valid.eq(self.busy & ~working & ~self.blocked),
            self.result.file.eq(File.VECTOR),
            self.result.register.eq(destination(job["instruction"])),
            self.result.value.eq(job["c"]),
            self.result.flags.eq(raised),
        ]
        return EnableInserter(named(m, "awake", self.job.valid | self.busy))(m)

    def _element(
        self,
        m: Module,
        job: dict[str, Signal],
        controls: dict[str, Signal],
        index: Value,
        place: Value,
        size: Value,
        active: Value,
    ) -> tuple[Value, Value, Value]:
        """The new element, its flags, and whether they are ready."""
        step, sew = controls["step"], job["sew"]
        a_signed, b_signed = controls["a_signed"], controls["b_signed"]

        def element(name: str, at: Value, own_size: Value, signed: Value) -> Value:
            start = named(m, f"{name}_start", (at[:5] << own_size)[:5].shift_left(3))
            low = named(m, f"{name}_low", (job[name] >> start)[:64])
            return extended(m, f"{name}_element", low, own_size, signed)

        a = element("a", place, sew, a_signed)
        wanted = named(m, "wanted", Mux(controls["by_scalar"], job["scalar"], a))
        b_size = named(m, "b_size", (sew - controls["source_shrinks"])[:2])
        b = element("b", Mux(step == Step.GATHER, wanted[:5], index), b_size, b_signed)
        c = element("c", place, size, b_signed)

        alu_size = Mux(controls["wide_source"], b_size, size)
        for_alu = decode(m, job["instruction"], alu_controls, active & (step == Step.ALU))
        alu = use(m, "alu", ALU, a=a, b=b, size=alu_size, **for_alu)
        factor = named(m, "factor", Mux(controls["adds_b"], c, b))
        addend = Mux(controls["adds_b"], b, c)
        low, high = integers.multiply(m, a, factor, a_signed, b_signed, sew)
        divides = named(m, "divides", active & (step == Step.DIVIDE))
        quotient, divided = integers.divide(
            m, b, a, signed=b_signed, size=sew, modulo=controls["modulo"], wanted=divides
        )
        loan, sums = self.loan, named(m, "sums", active & (step == Step.SUM))
        lent = Signal()
        with m.If(sums):
            m.d.sync += [lent.eq(~loan.result.valid), loan.valid.eq(~lent), loan.b.eq(b)]
        m.d.comb += loan.a.eq(job["a"])
        m.d.comb += [getattr(loan, name).eq(job[name]) for name in ("instruction", "sew", "mode")]

        results = {
            Step.ALU: alu.result,
            Step.GATHER: Mux(wanted < job["vlmax"], b, 0),
            Step.SATURATE: integers.saturate(m, b, a, controls["subtracts"], b_signed, sew),
            Step.MULTIPLY: low,
            Step.MULTIPLY_HIGH: high,
            Step.ACCUMULATE: Mux(controls["subtracts"], addend - low, addend + low),
            Step.DIVIDE: quotient,
            Step.SUM: loan.result.value,
        }
        value = Signal(64)
        with m.Switch(step):
            for case, result in results.items():
                with m.Case(case):
                    m.d.comb += value.eq(result)
        invalid = Mux(step == Step.ALU, alu.invalid, 0)
        raised = Mux(sums, loan.result.flags, flags(invalid=invalid))
        return value, raised, Mux(sums, loan.result.valid, divided | ~divides)
