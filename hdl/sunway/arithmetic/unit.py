"""The arithmetic unit: it checks an instruction, gathers its operands and hands it to a part."""

from typing import Any

from amaranth import Cat, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import F32
from waferlab.firmware.riscv.isa import Kind as OperandKind
from waferlab.firmware.riscv.rv32 import Rounding
from waferlab.firmware.riscv.rvv import Family
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.cores import File
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, thermometer
from waferlab.hdl.sunway.arithmetic.decoding import Controls, Entry, decode, is_vector
from waferlab.hdl.sunway.arithmetic.divider import Divider, divider_controls
from waferlab.hdl.sunway.arithmetic.elements import LANES, splat
from waferlab.hdl.sunway.arithmetic.pipe import Pipe, pipe_controls
from waferlab.hdl.sunway.arithmetic.quick import Quick, quick_controls
from waferlab.hdl.sunway.arithmetic.serial import Serial, serial_controls
from waferlab.hdl.sunway.ports import RESULT, ArithmeticPort

_FILES = {"rd": File.INTEGER, "fd": File.FLOAT, "vd": File.VECTOR}
_LENT = 3  # in place of a file: the result belongs to the serial unit


def _is_piped(entry: Entry) -> bool:
    return pipe_controls(entry) is not None and entry.family is not Family.REDUCE


def _part_controls(entry: Entry) -> Controls | None:
    """Where an instruction goes that is not for the pipe."""
    if _is_piped(entry):
        return None
    quick = quick_controls(entry) is not None
    return {
        "divides": divider_controls(entry) is not None,
        "quick": quick,
        "needs_wide_elements": serial_controls(entry) is not None if quick else None,
    }


def _issue_controls(entry: Entry) -> Controls:
    operands = {each.name: each for each in entry.instruction.operands}
    controls = {"file": _FILES[entry.instruction.operands[0].name], "piped": _is_piped(entry)}
    if entry.family is None:
        return {
            **controls,
            "is_double": entry.double,
            "rounds": entry.has("rm"),
            "unary": not entry.has("fs2"),
            "from_integer": None if entry.has("fs2") else entry.has("rs1"),
            "unboxes": entry.has("fs1") and entry.stem != "fmv" and entry.source_width == 1,
        }
    from_scalar, immediate = entry.has("rs1", "fs1", "imm"), operands.get("imm")
    return {
        **controls,
        "floating": entry.floating,
        "widens": max(entry.result_width, entry.source_width) > 1,
        "least_sew": None if entry.floating else max(0, entry.source_shrinks),
        "truncates": "rtz" in entry.kinds if entry.floating else None,
        "from_scalar": from_scalar if entry.has("vs1") or from_scalar else None,
        "immediate": immediate is not None if from_scalar else None,
        "signed": immediate.kind is OperandKind.SIGNED if immediate else None,
    }


def _unboxed(value: Value, single: Value) -> Value:
    """An f32 that lacks the ones above it counts as the canonical NaN."""
    return Cat(Mux(single & ~value[32:64].all(), F32.nan, value[:32]), value[32:])


class Arithmetic(Component):
    """A scalar result has zeros above its 64 bits.

    `multiply_adds` counts the elements whose add, multiply or multiply-add begins in this cycle.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {"port": In(ArithmeticPort()), "asleep": Out(1), "multiply_adds": Out(range(LANES + 1))}
        )

    def elaborate(self, platform: Any) -> Any:
        m = Module()
        m.submodules.pipe = pipe = Pipe(self._arch.fma_cycles)
        m.submodules.divider = divider = Divider(self._arch.divide_bits)
        m.submodules.quick = quick = Quick()
        m.submodules.serial = serial = Serial()
        port = self.port
        # Every instruction has bit 0. All hangs on `awake`, so that an idle unit costs one branch.
        awake = named(m, "awake", port.instruction[0] | ~port.idle)
        offered = named(m, "offered", awake & port.instruction[0])
        controls = decode(m, port.instruction, _issue_controls, offered)
        controls |= decode(m, port.instruction, _part_controls, offered & ~controls["piped"])
        controls["vector"] = named(m, "vector", is_vector(port.instruction))
        job = {name: named(m, f"job_{name}", each) for name, each in self._job(m, controls).items()}
        m.d.comb += port.illegal.eq(Mux(offered, self._illegal(m, controls), 0))

        # Nothing passes the serial unit, and a quick result makes way for the divider's.
        parts = pipe, divider, quick, serial
        chosen = [Signal(name=f"for_{name}") for name in ("pipe", "divider", "quick", "serial")]
        with m.If(offered & ~port.illegal & ~serial.busy):
            with m.If(controls["piped"]):
                m.d.comb += [chosen[0].eq(1), port.ready.eq(~pipe.busy)]
            with m.Elif(controls["divides"]):
                m.d.comb += [chosen[1].eq(1), port.ready.eq(~divider.busy)]
            with m.Elif(controls["quick"] & (job["sew"][1] | ~controls["needs_wide_elements"])):
                m.d.comb += [chosen[2].eq(1), port.ready.eq(~divider.finishing)]
            with m.Else():
                m.d.comb += [chosen[3].eq(1), port.ready.eq(1)]
        taken = named(m, "taken", port.valid & port.ready)
        for part, wanted in zip(parts, chosen, strict=True):
            m.d.comb += part.job.valid.eq(taken & wanted)
            m.d.comb += [getattr(part.job, name).eq(value) for name, value in job.items()]

        loan = serial.loan
        with m.If(loan.valid):
            m.d.comb += [pipe.job.valid.eq(1), pipe.job.active.eq(1), pipe.job.file.eq(_LENT)]
            for name in ("instruction", "sew", "mode", "a", "b"):
                lent = getattr(loan, name)
                m.d.comb += getattr(pipe.job, name)[: len(lent)].eq(lent)

        for name in RESULT.members:
            piped, value = pipe.result[name], quick.result[name]
            for part in (serial, divider):
                value = Mux(part.result.valid, part.result[name], value)
            m.d.comb += port.other[name].eq(value)
            if name != "valid":
                m.d.comb += [port.piped[name].eq(piped), loan.result[name].eq(piped)]
        m.d.comb += [
            port.piped.valid.eq(pipe.result.valid & (pipe.result.file != _LENT)),
            loan.result.valid.eq(pipe.result.valid & (pipe.result.file == _LENT)),
            quick.mask.eq(port.mask),
            serial.blocked.eq(divider.result.valid),
            port.idle.eq(pipe.idle & ~(divider.busy | quick.result.valid | serial.busy)),
            self.asleep.eq(port.idle & ~taken),
            self.multiply_adds.eq(Mux(awake, pipe.multiply_adds, 0)),
        ]
        return EnableInserter(awake)(m)

    def _job(self, m: Module, controls: dict[str, Signal]) -> dict[str, Value]:
        port, word, vector = self.port, self.port.instruction, controls["vector"]
        sew = Mux(vector, port.sew, Cat(controls["is_double"], 1))
        vector_mode = Mux(controls["truncates"], Rounding.RTZ.value, port.frm)
        unmasked = Mux(word[25], (1 << WORD_BYTES) - 1, port.mask)

        immediate = Cat(word[15:20], (controls["signed"] & word[19]).replicate(59))
        given = _unboxed(port.scalar, controls["floating"] & ~port.sew[0])
        scalar = named(m, "scalar", Mux(controls["immediate"], immediate, given))
        splats = named(m, "splats", vector & controls["from_scalar"])
        copies = named(m, "copies", splat(scalar, port.sew))

        single = named(m, "single", ~vector & ~controls["is_double"] & controls["unboxes"])
        only = Mux(controls["from_integer"], port.scalar, port.a[:64])
        b = named(m, "b", Mux(~vector & controls["unary"], only, port.b[:64]))
        return {
            "instruction": word,
            "file": controls["file"],
            "sew": sew,
            "vl": port.vl,
            "vlmax": port.vlmax,
            "mode": Mux(vector, vector_mode, self._scalar_mode()),
            "active": Mux(vector, thermometer(port.vl, WORD_BYTES) & unmasked, 1),
            "scalar": scalar,
            "a": Mux(splats, copies.replicate(LANES), _unboxed(port.a, single)),
            "b": Cat(_unboxed(b, single), port.b[64:]),
            "c": _unboxed(port.c, single),
        }

    def _scalar_mode(self) -> Value:
        given = self.port.instruction[12:15]
        return Mux(given == Rounding.DYN, self.port.frm, given)

    def _illegal(self, m: Module, controls: dict[str, Signal]) -> Value:
        port = self.port
        too_long = port.vl > (WORD_BYTES // 2) >> port.sew
        too_wide = controls["widens"] & ((port.sew == 3) | too_long)
        bad_floats = ~port.sew[1] | (port.frm > Rounding.RMM)
        bad_elements = Mux(controls["floating"], bad_floats, port.sew < controls["least_sew"])
        bad_mode = (self._scalar_mode() > Rounding.RMM) & controls["rounds"]
        return Mux(controls["vector"], too_wide | bad_elements, bad_mode)
