"""Where a tile's face rows lie in L1."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from waferlab.firmware.tensix.commands import FACE_SIDE, TILE_ROWS, TILE_SIDE, Format
from waferlab.firmware.tensix.cores import WORD_BYTES
from waferlab.firmware.tensix.trace import WORD_BITS
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.compute.rows import ACCESS_ROWS, ROW

ACCESS_WORDS = 4
WORD_SHIFT = WORD_BYTES.bit_length() - 1
EXPONENT_WORDS = TILE_ROWS // WORD_BYTES  # at the start of a BFP8 tile
ACCESS = data.StructLayout({"word": WORD_BITS, "count": 3, "rows": range(ACCESS_ROWS + 1)})


def _row_words(tile: Any) -> Value:
    """Of a face row."""
    return Mux(tile.format == Format.BFP8, 1, Mux(tile.format == Format.BF16, 2, 4))


def _exponent_words(tile: Any) -> Value:
    return Mux(tile.format == Format.BFP8, EXPONENT_WORDS, 0)


def extent(tile: Any) -> Value:
    """The words from the first of an UNPACK's or a PACK's tile to its last."""
    strided = tile.stride * (TILE_SIDE - 1) + _row_words(tile) * (TILE_SIDE // FACE_SIDE)
    return Mux(tile.stride.any(), strided, _row_words(tile) * TILE_ROWS + _exponent_words(tile))


def access_at(m: Module, tile: Any, row: Value, exponents: Value) -> Any:
    """The `ACCESS` that starts with that face row, or the one for a BFP8 tile's `exponents`."""
    access: Any = Signal(ACCESS)
    words, at = named(m, "row_words", _row_words(tile)), ROW(row)
    first = tile.address[WORD_SHIFT:][:WORD_BITS]
    with m.If(exponents):
        m.d.comb += [access.word.eq(first), access.count.eq(EXPONENT_WORDS)]
    with m.Elif(tile.stride.any()):
        word = first + Cat(at.line, at.lower) * tile.stride + Mux(at.right, words, 0)
        m.d.comb += [access.word.eq(word), access.count.eq(words), access.rows.eq(1)]
    with m.Else():
        m.d.comb += [
            access.word.eq(first + _exponent_words(tile) + row * words),
            access.count.eq(ACCESS_WORDS),
            access.rows.eq(words[::-1]),  # 4 divided by a power of two
        ]
    return access
