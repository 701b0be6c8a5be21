"""The matrix unit: a grid of cells, and the pipeline round it."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out, connect, flipped

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import FACE_SIDE
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.tensix.compute.cell import CONTROL, Mode, cell_block
from waferlab.hdl.tensix.compute.dst import DstAccess, DstWrite, dst_lanes
from waferlab.hdl.tensix.compute.feeders import ROW_FEEDER, column_feeder
from waferlab.hdl.tensix.compute.maxima import reduce_to_maxima
from waferlab.hdl.tensix.compute.rows import (
    SRC_BITS,
    element,
    elements,
    row_of,
    rows_at,
)
from waferlab.hdl.tensix.compute.sequencer import ENDING, JOB, STEP, Sequencer
from waferlab.hdl.tensix.compute.source import SourceRead, SourceWrite


class MatrixUnit(Component):
    """Makes `matrix_rows` face rows in a step, and starts a step in every cycle.

    A step reads Dst in its first cycle, computes in its second, and writes Dst in the cycle
    `matrix_latency`. A sweep of the tile is never shorter than that, so no step waits for another.
    `moving` warns the unpackers a cycle before a MOVE writes their register.
    """

    def __init__(self, arch: Arch) -> None:
        self._cell = cell_block(erratum=bool(arch.sum_erratum))
        self._arch, self._rows = arch, arch.matrix_rows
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
        m.submodules.sequencer = sequencer = Sequencer(self._arch)
        connect(m, sequencer.dst, flipped(self.dst))
        issuing = sequencer.valid
        m.d.comb += [
            sequencer.start.eq(self.start),
            sequencer.job.eq(self.job),
            self.ready.eq(sequencer.ready),
            self.moving.eq(Mux(issuing, sequencer.step.moves, 0)),
            self.multiply_adds.eq(sequencer.multiply_adds),
        ]
        valid, step = Signal(), STEP(registered(m, "step", sequencer.step.as_value(), issuing))
        m.d.sync += valid.eq(issuing)

        own = rows_at(m, "own", self.dst.data, step.ending.row.as_value(), self._rows)
        results = self._compute(m, valid, step, own)
        self._move(m, valid, step, own)

        # The stages after the cells are there to be retimed into them.
        stages, ending = [issuing, valid], step.ending
        for stage in range(2, self._arch.matrix_latency):
            writes = stages[-1] & ending.writes
            results = [
                registered(m, f"stage{stage}_row{at}", row, writes)
                for at, row in enumerate(results)
            ]
            ending = ENDING(registered(m, f"stage{stage}_ending", ending.as_value(), stages[-1]))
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
        return m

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
            signal: Any = Signal(CONTROL, name=f"control_{is_top:d}{is_left:d}")
            m.d.comb += signal.eq(step.control)
            m.d.comb += signal.blank.eq((step.kept & Cat(below, beside)).any())
            return signal

        controls = {(y, x): control(y, x) for y in (False, True) for x in (False, True)}
        results = []
        for y, (row, old) in enumerate(zip(rows, own, strict=True)):
            cells = [self._cell.copy() for _ in columns]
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
