"""The comparators and the registers with which MAX reduces a tile."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from amaranth import Module, Mux, Value
from amaranth.lib.wiring import In, Out, Signature

from waferlab.firmware.tensix.commands import Shape
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.tensix.compute.numbers import greatest
from waferlab.hdl.tensix.compute.rows import SRC_BITS, SRC_ROW, elements, row_of, rows_at

_LEAST = (1 << SRC_BITS) - 1


def _ports(count: int) -> Signature:
    return Signature({"numbers": In(SRC_BITS).array(count), "result": Out(SRC_BITS)})


class _Comparators(Component):
    def __init__(self, count: int) -> None:
        super().__init__(_ports(count))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.result.eq(greatest(m, "greatest", self.numbers))
        return m


def _greatest(m: Module, name: str, numbers: Sequence[Value]) -> Value:
    count = len(numbers)
    block = Block(
        f"greatest{count}", _ports(count), partial(_Comparators, count), combinational=True
    )
    m.submodules[name] = comparators = block.copy()
    m.d.comb += [port.eq(each) for port, each in zip(comparators.numbers, numbers, strict=True)]
    result: Value = comparators.result
    return result


def reduce_to_maxima(
    m: Module, columns: Sequence[Sequence[Value]], *, row: Any, shape: Value, scanning: Value
) -> tuple[list[Value], list[Value]]:
    """The maxima for the top row of cells, and for their left column.

    While `scanning`, `columns` has each column's elements from `row` on, and the maxima of the
    tile's 32 columns are kept. For the shape COLUMN, the tile must be transposed meanwhile.
    """
    maxima = RegisterFile(m, "maxima", shape=SRC_ROW, depth=2)
    side = Mux(shape == Shape.COLUMN, Mux(scanning, row.right, row.lower), row.right)
    side = named(m, "maxima_side", side & (shape != Shape.ELEMENT))
    kept = elements(maxima.read(side))

    first = named(m, "scan_starts", (row.line == 0) & ~row.lower & (row.right == side))
    raised = [
        _greatest(m, f"column{index}_maximum", [Mux(first, _LEAST, old), *column])
        for index, (old, column) in enumerate(zip(kept, columns, strict=True))
    ]
    maxima.write(side, row_of(raised), when=scanning)

    left: list[Value] = [*rows_at(m, "row_maximum", kept, row.line, len(columns[0]))]
    left[0] = Mux(shape == Shape.ELEMENT, _greatest(m, "tile_maximum", kept), left[0])
    return [left[0], *kept[1:]], left
