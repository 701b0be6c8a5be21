"""Tiles as they lie in L1. In the model a tile is 1,024 f32 patterns, in order of face rows."""

from functools import lru_cache

import numpy as np

from waferlab.cosim.tensix.model.floats import HALF, UPPER_HALF, multiply_add, round_to_bf16
from waferlab.cosim.tensix.model.matrix import SIGN, Bits, Integers
from waferlab.firmware.floats import F32
from waferlab.firmware.tensix.commands import FACE_SIDE, TILE_ROWS, TILE_SIDE, Format
from waferlab.firmware.tensix.cores import WORD_BYTES

ELEMENTS = TILE_SIDE**2
SRC_BITS = np.uint32(0xFFFF_E000)
_EXPONENT_WORDS = TILE_ROWS // WORD_BYTES
_ROW_WORDS = {Format.BFP8: 1, Format.BF16: 2}  # of a face row. The others have 4


def square(tile: Bits) -> Bits:
    """As 32 rows of 32."""
    return tile.reshape(2, 2, FACE_SIDE, FACE_SIDE).swapaxes(1, 2).reshape(TILE_SIDE, TILE_SIDE)


def faced(rows: Bits) -> Bits:
    """The inverse of `square`."""
    return rows.reshape(2, FACE_SIDE, 2, FACE_SIDE).swapaxes(1, 2).reshape(ELEMENTS)


@lru_cache(maxsize=256)
def word_offsets(fmt: Format, stride: int, *, packing: bool = False) -> tuple[int, ...]:
    """A tile's words, counted from its address, in the order in which a unit goes through them."""
    width = _ROW_WORDS.get(fmt, 4)
    if stride:
        return tuple(
            (FACE_SIDE * down + row) * stride + width * across + word
            for down in range(2)
            for across in range(2)
            for row in range(FACE_SIDE)
            for word in range(width)
        )
    if fmt is not Format.BFP8:
        return tuple(range(TILE_ROWS * width))
    words = tuple(range(_EXPONENT_WORDS + TILE_ROWS))
    return words[_EXPONENT_WORDS:] + words[:_EXPONENT_WORDS] if packing else words


def unpack(fmt: Format, data: bytes | bytearray) -> Bits:
    """What a Src register gets from those words."""
    if fmt is Format.BFP8:
        return _from_bfp8(np.frombuffer(data, np.uint8).astype(np.int64))
    words = _stored(fmt, data)
    if fmt is Format.LOW:
        return words << HALF
    return words & (UPPER_HALF if fmt is Format.HIGH else SRC_BITS)


def pack(fmt: Format, tile: Bits, *, relu: bool, onto: bytes | bytearray | None = None) -> bytes:
    """The words that the packer writes. `onto` is those that it has read, to accumulate."""
    if onto is not None:
        tile = multiply_add(tile, np.array([F32.one], np.uint32), _stored(fmt, onto))
    if relu:
        tile = np.where(tile & SIGN, np.uint32(0), tile)
    if fmt is Format.BFP8:
        return _to_bfp8(tile)
    if fmt is Format.BF16:
        return (round_to_bf16(tile) >> 16).astype("<u2").tobytes()
    return tile.astype("<u4").tobytes()


def _stored(fmt: Format, data: bytes | bytearray) -> Bits:
    if fmt is Format.BF16:
        return np.frombuffer(data, "<u2").astype(np.uint32) << HALF
    return np.frombuffer(data, "<u4").astype(np.uint32)


def _from_bfp8(data: Integers) -> Bits:
    shared, elements = np.repeat(data[:TILE_ROWS], FACE_SIDE), data[TILE_ROWS:]
    magnitude = elements & 0x7F
    length = np.frexp(magnitude)[1].astype(np.int64)
    exponent = shared + length - 7
    bits = elements >> 7 << 31 | exponent << 23 | magnitude << 24 - length & 0x7F_FFFF
    return np.where((magnitude > 0) & (exponent > 0), bits, 0).astype(np.uint32)


def _to_bfp8(tile: Bits) -> bytes:
    words = tile.astype(np.int64).reshape(TILE_ROWS, FACE_SIDE)
    exponent = words >> 23 & 0xFF
    shared = exponent.max(axis=1, keepdims=True)
    significand = (words & 0x7F_FFFF | 1 << 23) * (exponent > 0)
    magnitude = np.minimum(np.rint(np.ldexp(significand, exponent - shared - 17)), 127)
    elements = magnitude + 128 * (words >> 31) * (magnitude > 0)
    return np.append(elements, shared).astype(np.uint8).tobytes()
