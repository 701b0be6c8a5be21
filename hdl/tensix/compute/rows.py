"""Face rows, in which data moves through the engine.

A row has the upper 16 bits of its 16 elements side by side, and after them the bits that remain:
3 for each element in SrcA and SrcB, and 16 in Dst.
"""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.utils import exact_log2

from waferlab.firmware.tensix.commands import FACE_SIDE, TILE_ROWS
from waferlab.hdl.lib.logic import named, select

HALF_BITS = 16
SRC_BITS = 19
EXTRA_BITS = SRC_BITS - HALF_BITS
HALF_ROW = FACE_SIDE * HALF_BITS
SRC_ROW = FACE_SIDE * SRC_BITS
DST_ROW = 2 * HALF_ROW
ACCESS_ROWS = 4  # the most that one access to L1 holds

# A face row's number: its line in the face, and the face's place in the tile.
ROW = data.StructLayout({"line": 4, "right": 1, "lower": 1})

_PORT_BITS = 64  # simulators are much slower on a block's wider ports


def element(row: Value, index: int) -> Value:
    lower = row[HALF_ROW:]
    return Cat(lower.word_select(index, len(lower) // FACE_SIDE), row.word_select(index, HALF_BITS))


def elements(row: Value) -> list[Value]:
    return [element(row, index) for index in range(FACE_SIDE)]


def row_of(values: Sequence[Value]) -> Value:
    return Cat(*(each[-HALF_BITS:] for each in values), *(each[:-HALF_BITS] for each in values))


def rows_at(m: Module, name: str, lanes: Sequence[Value], row: Value, count: int) -> list[Signal]:
    """`count` rows from `row`, a multiple of it, where row r is in the lane r modulo the lanes."""
    index = row[exact_log2(count) : exact_log2(len(lanes))]
    return [named(m, f"{name}{at}", select(index, lanes[at::count])) for at in range(count)]


def lanes_of(row: Value, count: Any, lanes: int) -> Value:
    """A bit for each lane that holds one of `count` rows from `row`."""
    ones: Value = (Const(1) << count) - 1
    return (ones[:lanes] << row[: exact_log2(lanes)])[:lanes]


def ends_face(row: Value, count: int) -> Value:
    return row[exact_log2(count) : exact_log2(FACE_SIDE)].all()


def ends_tile(row: Value, count: Value | int) -> Value:
    return row + count == TILE_ROWS


def pieces(flow: wiring.Flow, bits: int) -> wiring.Member:
    """A block's wide port, as an array to be joined with `Cat`. Its end may be spare."""
    return flow(_PORT_BITS).array(-(-bits // _PORT_BITS))
