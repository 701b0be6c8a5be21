"""Turns the matrix unit's commands into steps."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import FACE_SIDE, TILE_ROWS, Op, Shape, Src
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.compute.cell import CONTROL, Mode
from waferlab.hdl.tensix.compute.decode import MATH
from waferlab.hdl.tensix.compute.dst import PLACE, DstAccess, dst_lanes
from waferlab.hdl.tensix.compute.rows import (
    ROW,
    ends_face,
    ends_tile,
)

# `banks` and `frees` have a bit for each of SrcA and SrcB.
JOB = data.StructLayout({"command": struct(MATH), "place": PLACE, "banks": 2, "frees": 2})
ENDING = data.StructLayout({"writes": 1, "last": 1, "frees": 2, "place": PLACE, "row": ROW})
STEP = data.StructLayout(
    {
        "control": CONTROL,
        "banks": 2,
        "transpose": 1,
        "a_row": ROW,
        "b_row": ROW,
        "broadcast": 2,  # a `Shape`, as is the next
        "kept": 2,
        "scans": 1,
        "moves": 2,
        "ending": ENDING,
    }
)
_MODES = {
    Op.MATMUL: Mode.DOT,
    Op.ADD: Mode.ADD,
    Op.SUBTRACT: Mode.SUBTRACT,
    Op.MULTIPLY: Mode.MULTIPLY,
    Op.MAX: Mode.MAX,
}


class Sequencer(Component):
    """Gives a `step` in each cycle from the one after `start`, and reads Dst for it.

    A command is one or more *sweeps* of the whole tile, in order of face rows. The next may `start`
    during the last step.
    """

    def __init__(self, arch: Arch) -> None:
        self._rows = arch.matrix_rows
        super().__init__(
            {
                "start": In(1),
                "job": In(JOB),
                "ready": Out(1),
                "valid": Out(1),
                "step": Out(STEP),
                "dst": Out(DstAccess(dst_lanes(arch))),
                "multiply_adds": Out(16),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, issuing, step = Module(), self.valid, self.step
        job: Any = Signal(JOB, name="current", reset_less=True)
        row, sweep = Signal(range(TILE_ROWS)), Signal(3)
        command, place, dst = job.command, job.place, self.dst
        is_matmul, is_multiply, is_max, is_move = (
            named(m, f"is_{op.name.lower()}", command.op == op)
            for op in (Op.MATMUL, Op.MULTIPLY, Op.MAX, Op.MOVE)
        )
        # MATMUL has two sweeps in a phase. MAX finds its maxima in one, and writes them in another.
        fidelity = command.fidelity
        last_sweep = Mux(is_matmul, Cat(1, fidelity), Mux(is_multiply, fidelity, is_max))
        ends_sweep = named(m, "ends_sweep", ends_tile(row, self._rows))
        last = named(m, "last", ends_sweep & (sweep == last_sweep))
        m.d.comb += self.ready.eq(~issuing | last)
        with m.If(issuing):
            m.d.sync += [row.eq(row + self._rows), issuing.eq(~last)]
            m.d.sync += sweep.eq(Mux(last, 0, sweep + ends_sweep))
        with m.If(self.start):
            m.d.sync += [job.eq(self.job), issuing.eq(1)]

        self._plan(m, job, ROW(row), sweep)
        was_cleared = registered(m, "was_cleared", dst.cleared, issuing & step.scans & (row == 0))
        accumulate = Mux(
            is_max, command.accumulate & ~was_cleared, command.accumulate | sweep.any()
        )
        per_element = Mux(is_matmul, FACE_SIDE, is_multiply)
        m.d.comb += [
            step.control.accumulate.eq(accumulate),
            step.ending.last.eq(last),
            dst.read.eq(issuing & (is_move | step.ending.writes & accumulate)),
            dst.claim.eq(issuing & step.ending.writes & ends_face(row, self._rows)),
            dst.place.eq(place),
            dst.row.eq(row),
            self.multiply_adds.eq(
                Mux(issuing & (step.control.phase == 0), per_element * FACE_SIDE * self._rows, 0)
            ),
        ]
        m.d.sync += Assert(self.ready | ~self.start, "the matrix unit is started too soon")
        return m

    def _plan(self, m: Module, job: Any, row: Any, sweep: Value) -> None:
        step, command = self.step, job.command
        op, shape, control = command.op, command.part, step.control
        is_matmul, is_max = op == Op.MATMUL, op == Op.MAX
        with m.Switch(op):
            for each, mode in _MODES.items():
                with m.Case(each):
                    m.d.comb += control.mode.eq(mode)
            with m.Default():
                of_b = Mux(command.src == Src.B, Mode.COPY_B, Mode.COPY_BOTH)
                m.d.comb += control.mode.eq(Mux(command.src == Src.A, Mode.COPY_A, of_b))

        # A product's face is the sum of two, and the sweep's lowest bit says which.
        a_lower = Mux(is_matmul, sweep[0], row.lower)
        one_row, one_column = step.broadcast
        m.d.comb += [
            control.phase.eq(Mux(is_matmul, sweep[1:], sweep)),
            control.wide.eq(job.place.wide),
            step.banks.eq(job.banks),
            step.transpose.eq(command.transpose ^ (is_max & (shape == Shape.COLUMN))),
            step.a_row.right.eq(Mux(step.transpose, a_lower, row.right)),
            step.a_row.lower.eq(Mux(step.transpose, row.right, a_lower)),
            step.b_row.line.eq(Mux(one_row, 0, row.line)),
            step.b_row.right.eq(Mux(is_matmul, sweep[0], row.right & ~one_column)),
            step.b_row.lower.eq(row.lower & ~one_row),
            step.broadcast.eq(Mux(is_matmul, Shape.WHOLE, shape)),
            step.kept.eq(Mux(is_matmul | is_max, shape, Shape.WHOLE)),
            step.scans.eq(is_max & ~sweep[0]),
            step.moves.eq(Mux(op == Op.MOVE, command.src, 0)),
            step.ending.writes.eq(~step.scans & (op != Op.MOVE)),
            step.ending.frees.eq(job.frees),
            step.ending.place.eq(job.place),
            step.ending.row.eq(row),
        ]
