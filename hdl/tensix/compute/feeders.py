"""What stands between the Src registers and the matrix unit's cells."""

from functools import partial
from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib.wiring import In, Out, Signature

from waferlab.firmware.tensix.commands import FACE_SIDE
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.compute.cell import factor_of_a, factor_of_b
from waferlab.hdl.tensix.compute.rows import HALF_ROW, SRC_BITS, SRC_ROW, elements, pieces, rows_at


def _column_ports(rows: int) -> Signature:
    return Signature(
        {
            "column": pieces(In, SRC_ROW),
            "row": pieces(In, SRC_ROW),
            "transpose": In(1),
            "second": In(1),
            "line": In(range(FACE_SIDE)),
            "factors": pieces(Out, HALF_ROW),
            "elements": Out(SRC_BITS).array(rows),
        }
    )


class ColumnFeeder(Component):
    """Feeds a column of cells from that column of a face of SrcA, or from the row of that number.

    `factors` has the first or the `second` slice of all 16 elements, and `elements` has the whole
    of those from `line` on.
    """

    def __init__(self, rows: int) -> None:
        super().__init__(_column_ports(rows))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        chosen = Mux(self.transpose, Cat(self.row), Cat(self.column))[:SRC_ROW]
        numbers = elements(named(m, "chosen", chosen))
        m.d.comb += [
            Cat(self.factors).eq(Cat(factor_of_a(each, self.second) for each in numbers)),
            Cat(self.elements).eq(Cat(rows_at(m, "at", numbers, self.line, len(self.elements)))),
        ]
        return m


def _row_ports() -> Signature:
    return Signature(
        {
            "row": pieces(In, SRC_ROW),
            "broadcast": In(1),
            "second": In(1),
            "factors": pieces(Out, HALF_ROW),
            "elements": Out(SRC_BITS).array(FACE_SIDE),
        }
    )


class RowFeeder(Component):
    """Feeds a row of cells from a row of SrcB. `broadcast` repeats its first element."""

    def __init__(self) -> None:
        super().__init__(_row_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        numbers = elements(Cat(self.row)[:SRC_ROW])
        m.d.comb += Cat(self.factors).eq(Cat(factor_of_b(each, self.second) for each in numbers))
        for port, own in zip(self.elements, numbers, strict=True):
            m.d.comb += port.eq(Mux(self.broadcast, numbers[0], own))
        return m


def column_feeder(rows: int) -> Block:
    make = partial(ColumnFeeder, rows)
    return Block(f"column_feeder{rows}", _column_ports(rows), make, combinational=True)


ROW_FEEDER = Block("row_feeder", _row_ports(), RowFeeder, combinational=True)
