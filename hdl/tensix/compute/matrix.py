"""The matrix unit: a grid of cells, and the pipeline that sweeps them over a tile."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import FACE_SIDE, TILE_ROWS, Op, Shape, Src
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.tensix.compute.cell import CELL, CONTROL, Mode
from waferlab.hdl.tensix.compute.decode import MATH
from waferlab.hdl.tensix.compute.dst import PLACE, DstAccess, DstWrite, dst_lanes
from waferlab.hdl.tensix.compute.feeders import ROW_FEEDER, column_feeder
from waferlab.hdl.tensix.compute.maxima import reduce_to_maxima
from waferlab.hdl.tensix.compute.rows import (
    ROW,
    SRC_BITS,
    element,
    elements,
    ends_face,
    ends_tile,
    row_of,
    rows_at,
)
from waferlab.hdl.tensix.compute.source import SourceRead, SourceWrite

# `banks` and `frees` have a bit for each of SrcA and SrcB.
JOB = data.StructLayout({"command": struct(MATH), "place": PLACE, "banks": 2, "frees": 2})
_ENDING = data.StructLayout({"writes": 1, "last": 1, "frees": 2, "place": PLACE, "row": ROW})
_STEP = data.StructLayout(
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
        "ending": _ENDING,
    }
)
_MODES = {
    Op.MATMUL: Mode.DOT,
    Op.ADD: Mode.ADD,
    Op.SUBTRACT: Mode.SUBTRACT,
    Op.MULTIPLY: Mode.MULTIPLY,
    Op.MAX: Mode.MAX,
}


class MatrixUnit(Component):
    """Makes `matrix_rows` face rows in a step, and starts a step in every cycle.

    A command is one or more *sweeps* of the whole tile in order of face rows. A step reads Dst in
    its first cycle, computes in its second, and writes Dst in cycle `matrix_latency`. A sweep is
    never shorter than that, so no step waits for another. `moving` warns the unpackers a cycle
    before a MOVE writes their register.
    """

    def __init__(self, arch: Arch) -> None:
        self._rows, self._latency = arch.matrix_rows, arch.matrix_latency
        super().__init__(
            {
                "start": In(1),
                "job": In(JOB),
                "ready": Out(1),
                "src_a": Out(SourceRead(FACE_SIDE)),
                "src_b": Out(SourceRead(dst_lanes(arch))),
                "moving": Out(2),
                "moves": Out(SourceWrite(self._rows)).array(2),
                "dst": Out(DstAccess(dst_lanes(arch))),
                "write": Out(DstWrite(self._rows)),
                "finished": Out(1),
                "frees": Out(2),
                "active": Out(1),
                "multiply_adds": Out(16),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        issuing, planned = self._sequence(m)
        valid, step = (
            Signal(name="computing"),
            _STEP(registered(m, "step", planned.as_value(), issuing)),
        )
        m.d.sync += valid.eq(issuing)

        own = rows_at(m, "own", self.dst.data, step.ending.row.as_value(), self._rows)
        results = self._compute(m, valid, step, own)
        self._move(m, valid, step, own)

        # The stages after the cells are there to be retimed into them.
        stages, ending = [issuing, valid], step.ending
        for stage in range(2, self._latency):
            writes = stages[-1] & ending.writes
            results = [
                registered(m, f"stage{stage}_row{at}", row, writes)
                for at, row in enumerate(results)
            ]
            ending = _ENDING(registered(m, f"stage{stage}_ending", ending.as_value(), stages[-1]))
            stages.append(Signal(name=f"stage{stage}_valid"))
            m.d.sync += stages[-1].eq(stages[-2])
        m.d.comb += [
            self.write.valid.eq(stages[-1] & ending.writes),
            self.write.place.eq(ending.place),
            self.write.row.eq(ending.row),
            *(port.eq(row) for port, row in zip(self.write.data, results, strict=True)),
            self.finished.eq(stages[-1] & ending.last),
            self.frees.eq(Mux(self.finished, ending.frees, 0)),
            self.active.eq(any_of(stages)),
        ]
        m.d.sync += Assert(self.ready | ~self.start, "the matrix unit is started too soon")
        return m

    def _sequence(self, m: Module) -> tuple[Signal, Any]:
        """Whether a step starts in this cycle, and what it is to do."""
        issuing, job = Signal(), Signal(JOB, reset_less=True)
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

        step = self._plan(m, job, ROW(row), sweep)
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
            self.moving.eq(Mux(issuing, step.moves, 0)),
            self.multiply_adds.eq(
                Mux(issuing & (step.control.phase == 0), per_element * FACE_SIDE * self._rows, 0)
            ),
        ]
        return issuing, step

    def _plan(self, m: Module, job: Any, row: Any, sweep: Value) -> Any:
        step, command = Signal(_STEP, name="planned"), job.command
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
        return step

    def _feed(self, m: Module, step: Any) -> tuple[list[Component], list[Component]]:
        """The feeders of the columns of cells, and those of the rows."""
        m.d.comb += [
            self.src_a.bank.eq(step.banks[0]),
            self.src_a.row.eq(step.a_row),
            self.src_b.bank.eq(step.banks[1]),
            self.src_b.row.eq(step.b_row),
        ]
        face, block = self.src_a.data, column_feeder(self._rows)
        columns = [block.copy() for _ in face]
        for index, feeder in enumerate(columns):
            m.submodules[f"column{index}"] = feeder
            m.d.comb += [
                Cat(feeder.column).eq(row_of([element(row, index) for row in face])),
                Cat(feeder.row).eq(face[index]),
                feeder.transpose.eq(step.transpose),
                feeder.second.eq(step.control.phase[0]),
                feeder.line.eq(step.ending.row.line),
            ]
        one_row, one_column = step.broadcast
        lines = rows_at(m, "b", self.src_b.data, step.b_row.as_value(), self._rows)
        rows = [ROW_FEEDER.copy() for _ in lines]
        for index, feeder in enumerate(rows):
            m.submodules[f"row{index}"] = feeder
            m.d.comb += [
                Cat(feeder.row).eq(Mux(one_row, lines[0], lines[index])),
                feeder.broadcast.eq(one_column),
                feeder.second.eq(step.control.phase[1]),
            ]
        return columns, rows

    def _compute(self, m: Module, valid: Value, step: Any, own: list[Signal]) -> list[Any]:
        columns, rows = self._feed(m, step)
        at = step.ending.row
        top, left = reduce_to_maxima(
            m,
            [feeder.elements for feeder in columns],
            row=at,
            shape=step.kept,
            scanning=named(m, "scanning", valid & step.scans),
        )
        is_max = named(m, "gives_maxima", step.control.mode == Mode.MAX)

        def control(is_top: bool, is_left: bool) -> Any:
            below = at.line.any() | at.lower if is_top else Const(1)
            beside = at.right if is_left else Const(1)
            signal = Signal(CONTROL, name=f"control_{is_top:d}{is_left:d}")
            m.d.comb += signal.eq(step.control)
            m.d.comb += signal.blank.eq((step.kept & Cat(below, beside)).any())
            return signal

        controls = {(y, x): control(y, x) for y in (False, True) for x in (False, True)}
        results = []
        for y, (row, old) in enumerate(zip(rows, own, strict=True)):
            cells = [CELL.copy() for _ in columns]
            for x, (cell, column) in enumerate(zip(cells, columns, strict=True)):
                m.submodules[f"cell{y}_{x}"] = cell
                number = column.elements[y]
                if not (x and y):
                    number = Mux(is_max, top[x] if x else left[y], number)
                m.d.comb += [
                    cell.control.eq(controls[y == 0, x == 0]),
                    Cat(cell.a).eq(Cat(column.factors)),
                    Cat(cell.b).eq(Cat(row.factors)),
                    cell.x.eq(number),
                    cell.y.eq(row.elements[x]),
                    cell.d.eq(element(old, x)),
                ]
            results.append(row_of([cell.result for cell in cells]))
        return results

    def _move(self, m: Module, valid: Value, step: Any, own: list[Signal]) -> None:
        rows = [
            named(m, f"moved{at}", row_of([each[-SRC_BITS:] for each in elements(row)]))
            for at, row in enumerate(own)
        ]
        for index, port in enumerate(self.moves):
            m.d.comb += [
                port.valid.eq(valid & step.moves[index]),
                port.bank.eq(step.banks[index]),
                port.row.eq(step.ending.row),
                port.count.eq(self._rows),
                *(each.eq(row) for each, row in zip(port.data, rows, strict=True)),
            ]
