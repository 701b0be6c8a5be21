"""The vector unit: its program, its registers and its lanes."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import (
    DEFINE,
    FACE_SIDE,
    FACES,
    RUN,
    VECTOR_PROGRAM,
    VECTOR_REGISTERS,
    Function,
)
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.lib.planes import lowest_position
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.tensix.compute.decode import (
    OPERAND_NAMES,
    is_immediate,
    read_as,
    reads_register,
    stores,
)
from waferlab.hdl.tensix.compute.dst import PLACE, SLOTS, DstAccess, DstWrite, dst_lanes, locate
from waferlab.hdl.tensix.compute.lane import CONTROL, LANE, ROUNDER, Origin
from waferlab.hdl.tensix.compute.rows import ROW, elements, ends_face, row_of, rows_at

_STEP = data.StructLayout(
    {
        "control": CONTROL,
        **dict.fromkeys(("d", *OPERAND_NAMES), range(VECTOR_REGISTERS)),
        "stores": 1,
        "value": 32,
        "place": PLACE,
        "row": ROW,
    }
)


class VectorUnit(Component):
    """Runs the whole program on one group of face rows, and then on the next.

    No element sees another, so registers for one group are enough. An instruction is decoded and
    reads Dst in its first cycle. In its second it executes, or writes Dst. In its third an FMA is
    rounded, and the register is written.
    """

    def __init__(self, arch: Arch) -> None:
        self._rows = arch.vector_lanes // FACE_SIDE
        super().__init__(
            {
                "define": In(1),
                "run": In(1),
                "command": In(DEFINE.width),
                "half": In(1),
                "dst": Out(DstAccess(dst_lanes(arch))),
                "write": Out(DstWrite(self._rows)),
                "finished": Out(1),
                "active": Out(1),
                "multiply_adds": Out(16),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        program = RegisterFile(m, "program", shape=struct(DEFINE), depth=VECTOR_PROGRAM)
        length, pc = Signal(range(VECTOR_PROGRAM + 1)), Signal(range(VECTOR_PROGRAM))
        faces, line = Signal(FACES), Signal(range(FACE_SIDE))  # what is still to do
        executing, step = Signal(), Signal(_STEP, reset_less=True)

        instruction = program.read(pc)
        row = named(m, "row", Cat(line, lowest_position(m, faces)))
        decoded, waits = self._decode(m, instruction, row, step, follows=executing & pc.any())
        issuing = named(m, "issuing", faces.any() & ~waits)
        ends_group = named(m, "ends_group", pc + 1 == length)
        others = named(m, "other_faces", (faces & faces - 1)[:FACES])
        leaves_face = named(m, "leaves_face", ends_group & ends_face(line, self._rows))

        # A face stays cleared until its last group is stored, though this group may have been.
        stored, dst = Signal(SLOTS), self.dst
        m.d.comb += [
            dst.read.eq(issuing & (instruction.function == Function.LOAD)),
            dst.written.eq(stored.bit_select(decoded.place.slot, 1)),
            dst.claim.eq(issuing & decoded.stores & ends_face(line, self._rows)),
            dst.place.eq(decoded.place),
            dst.row.eq(row),
        ]
        m.d.sync += [executing.eq(issuing), self.finished.eq(issuing & leaves_face & (others == 0))]
        with m.If(issuing):
            m.d.sync += [step.eq(decoded), pc.eq(pc + 1)]
            m.d.sync += stored.eq(stored | one_hot(decoded.place.slot, SLOTS, decoded.stores))
            with m.If(ends_group):
                m.d.sync += [pc.eq(0), stored.eq(0), line.eq(line + self._rows)]
            with m.If(leaves_face):
                m.d.sync += faces.eq(others)

        program.write(length[:-1], self.command, when=self.define)
        with m.If(self.define | self.finished):
            m.d.sync += length.eq(Mux(self.define, length + 1, 0))
        with m.If(self.run):
            chosen = Mux(length.any(), read_as(RUN, self.command).faces, 0)
            m.d.sync += [faces.eq(chosen), self.finished.eq(chosen == 0)]

        retiring = self._execute(m, executing, step)
        m.d.comb += self.active.eq(faces.any() | executing | retiring | self.finished)
        m.d.sync += [
            Assert(~(self.active & (self.run | self.define)), "the vector unit is still at work"),
            Assert(~self.define | (length < VECTOR_PROGRAM), "the vector program overflows"),
        ]
        return m

    def _decode(
        self, m: Module, instruction: Any, row: Value, ahead: Any, *, follows: Value
    ) -> tuple[Any, Value]:
        """Also says whether it must wait for the step `ahead`, if it `follows` that."""
        step: Any = Signal(_STEP, name="decoded")
        place = locate(m, "place", instruction.value[:5], instruction, self.half)
        is_raw = step.stores & place.wide
        m.d.comb += [
            step.control.function.eq(Mux(is_raw, Function.STORE_RAW, instruction.function)),
            step.control.negate_product.eq(instruction.negate_product),
            step.control.negate_c.eq(instruction.negate_c),
            *(step[name].eq(instruction[name]) for name in ("d", *OPERAND_NAMES, "value")),
            step.stores.eq(stores(instruction)),
            step.place.eq(place),
            step.row.eq(row),
        ]
        depends = []
        for name in OPERAND_NAMES:
            is_fresh = follows & ~ahead.stores & (ahead.d == instruction[name])
            depends.append(
                named(m, f"{name}_depends", is_fresh & reads_register(instruction, name))
            )
            held = Mux(depends[-1], Origin.PREVIOUS, Origin.REGISTER)
            m.d.comb += step.control[name].eq(
                Mux(is_immediate(instruction, name), Origin.VALUE, held)
            )
        needs_sum = any_of(depends) & (ahead.control.function == Function.FMA)
        reloads = (instruction.function == Function.LOAD) & (ahead.place.slot == place.slot)
        return step, needs_sum | follows & ahead.stores & reloads

    def _execute(self, m: Module, executing: Value, step: Any) -> Signal:
        """The second and third stages. Gives whether the third is at work."""
        count = self._rows * FACE_SIDE
        computes, retiring = named(m, "computes", executing & ~step.stores), Signal()
        m.d.sync += retiring.eq(computes)
        is_fma = named(m, "is_fma", step.control.function == Function.FMA)
        was_fma = registered(m, "was_fma", is_fma, computes)
        target = registered(m, "target", step.d, computes)

        loaded = rows_at(m, "loaded", self.dst.data, step.row.as_value(), self._rows)
        at, results = step.row, []
        for y, row in enumerate(loaded):
            for x, number in enumerate(elements(row)):
                name = f"lane{y * FACE_SIDE + x}"
                m.submodules[name] = lane = LANE.copy()
                m.submodules[f"{name}_rounder"] = rounder = ROUNDER.copy()
                registers = RegisterFile(m, f"{name}_registers", shape=32, depth=VECTOR_REGISTERS)
                result = registered(m, f"{name}_result", lane.result, computes)
                scale = registered(m, f"{name}_scale", lane.scale.as_value(), computes)
                registers.write(target, Mux(was_fma, rounder.result, result[:32]), when=retiring)
                m.d.comb += [
                    lane.control.eq(step.control),
                    *(getattr(lane, each).eq(registers.read(step[each])) for each in OPERAND_NAMES),
                    lane.previous.eq(result),
                    lane.value.eq(step.value),
                    lane.loaded.eq(number),
                    lane.index.eq(Cat(Const(x, 4), at.right, at.line | y, at.lower)),
                    rounder.sum.eq(result),
                    rounder.scale.eq(scale),
                ]
                results.append(lane.result[:32])
            m.d.comb += self.write.data[y].eq(row_of(results[-FACE_SIDE:]))
        m.d.comb += [
            self.write.valid.eq(executing & step.stores),
            self.write.place.eq(step.place),
            self.write.row.eq(step.row),
            self.multiply_adds.eq(Mux(executing & is_fma, count, 0)),
        ]
        return retiring
