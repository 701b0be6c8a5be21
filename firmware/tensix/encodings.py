"""Numbers as the bytes of a data format, and matrices as tiles."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.firmware.conversions import converted
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.commands import FACE_SIDE, TILE_ROWS, TILE_SIDE
from waferlab.firmware.tensix.formats import DataFormat

_INTEGERS = {
    DataFormat.Int32: "<i4",
    DataFormat.UInt32: "<u4",
    DataFormat.UInt16: "<u2",
    DataFormat.UInt8: "u1",
}


def value_type(format: DataFormat) -> np.dtype[Any]:
    """The numpy type that holds each of the format's values."""
    return np.dtype(_INTEGERS.get(format, "<f4"))


def as_values(array: ArrayLike, format: DataFormat) -> NDArray[Any]:
    """In the format's `value_type`. Raises InputError if that would change an integer.

    A negative integer may stand for its bits, since PyTorch has little use for unsigned types.
    """
    array, target = np.asarray(array), value_type(format)
    if target.kind == "u" and array.dtype.kind == "i" and array.itemsize == target.itemsize:
        return array.astype(target)
    return converted("the tensor", array, target)


def tilize(matrix: NDArray[Any]) -> NDArray[Any]:
    """A row for each tile, in reading order, with the tile's elements face by face."""
    height, width = matrix.shape
    split = matrix.reshape(height // TILE_SIDE, 2, FACE_SIDE, width // TILE_SIDE, 2, FACE_SIDE)
    return split.transpose(0, 3, 1, 4, 2, 5).reshape(-1, TILE_SIDE**2)


def untilize(tiles: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    split = tiles.reshape(height // TILE_SIDE, width // TILE_SIDE, 2, 2, FACE_SIDE, FACE_SIDE)
    return split.transpose(0, 2, 4, 1, 3, 5).reshape(height, width)


def encode(values: ArrayLike, format: DataFormat) -> bytes:
    """The values in their order, rounded as the packer rounds. BFP8 takes whole tiles."""
    flat = as_values(values, format).ravel()
    if format is DataFormat.Float16_b:
        return _to_bf16(flat.view("<u4")).tobytes()
    if format is DataFormat.Bfp8_b:
        if flat.size % TILE_SIDE**2:
            raise InputError(f"BFP8 holds whole tiles, not {flat.size} elements")
        return _to_bfp8(flat.view("<u4")).tobytes()
    return flat.tobytes()


def decode(data: bytes, format: DataFormat) -> NDArray[Any]:
    """A new flat array of the format's `value_type`."""
    if format is DataFormat.Float16_b:
        bits: NDArray[np.uint32] = np.frombuffer(data, "<u2").astype("<u4") << 16
        return bits.view("<f4")
    if format is DataFormat.Bfp8_b:
        return _from_bfp8(np.frombuffer(data, np.uint8).reshape(-1, format.tile_bytes))
    return np.frombuffer(data, value_type(format)).copy()


def _to_bf16(bits: NDArray[Any]) -> NDArray[Any]:
    upper = bits >> 16
    rounded = bits + 0x7FFF + (upper & 1) >> 16
    still_nan = np.where(upper & 0x7F, upper, upper | 0x40)
    return np.asarray(np.where(bits & 0x7FFF_FFFF > 0x7F80_0000, still_nan, rounded), "<u2")


def _to_bfp8(bits: NDArray[Any]) -> NDArray[Any]:
    rows = bits.reshape(-1, TILE_ROWS, FACE_SIDE)
    exponents = rows >> 23 & 0xFF
    shared = exponents.max(axis=2, keepdims=True)
    significands = np.where(exponents, rows & 0x7F_FFFF | 0x80_0000, 0).astype(np.float32)
    shifts = np.minimum(17 + shared - exponents, 32).astype(np.int32)
    magnitudes = np.minimum(np.rint(np.ldexp(significands, -shifts)), 127).astype(np.uint8)
    elements = np.where(magnitudes, magnitudes | rows >> 31 << 7, 0)
    return np.asarray(np.hstack([shared[..., 0], elements.reshape(-1, TILE_SIDE**2)]), np.uint8)


def _from_bfp8(tiles: NDArray[Any]) -> NDArray[Any]:
    exponents = tiles[:, :TILE_ROWS, None].astype(np.int32)
    elements = tiles[:, TILE_ROWS:].reshape(-1, TILE_ROWS, FACE_SIDE)
    with np.errstate(over="ignore", under="ignore"):
        sizes = np.ldexp((elements & 0x7F).astype(np.float32), exponents - 133)
    values = np.where(elements >> 7, -sizes, sizes)
    return np.where(sizes < np.finfo(np.float32).tiny, np.float32(0), values).ravel()
