"""What describes a tensor: its shape, data type and layout."""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from waferlab.cosim.tensix.sdk.checks import expect, refuse, wholes
from waferlab.cosim.tensix.sdk.memory import BufferType, MemoryConfig, ShardSpec, TensorMemoryLayout
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix import tensors
from waferlab.firmware.tensix.commands import FACE_SIDE, FACES, TILE_SIDE
from waferlab.firmware.tensix.formats import DataFormat


class DataType(enum.Enum):
    BFLOAT16 = 0
    FLOAT32 = 1
    UINT32 = 2
    BFLOAT8_B = 3
    BFLOAT4_B = 4
    UINT8 = 5
    UINT16 = 6
    INT32 = 7


_FORMATS = {
    DataType.BFLOAT16: DataFormat.Float16_b,
    DataType.FLOAT32: DataFormat.Float32,
    DataType.UINT32: DataFormat.UInt32,
    DataType.BFLOAT8_B: DataFormat.Bfp8_b,
    DataType.UINT8: DataFormat.UInt8,
    DataType.UINT16: DataFormat.UInt16,
    DataType.INT32: DataFormat.Int32,
}


def data_format(dtype: DataType) -> DataFormat:
    if expect("a data type", dtype, DataType) not in _FORMATS:
        raise InputError(f"this Tensix has no {dtype.name.lower()}: use bfloat8_b")
    return _FORMATS[dtype]


def tile_size(dtype: DataType) -> int:
    return data_format(dtype).tile_bytes


def element_size(dtype: DataType) -> int:
    return data_format(dtype).element_bytes


class Layout(enum.Enum):
    ROW_MAJOR = 0
    TILE = 1


class Shape(tuple[int, ...]):
    def __new__(cls, shape: Iterable[int]) -> "Shape":
        return super().__new__(cls, wholes("shape", shape))

    @property
    def rank(self) -> int:
        return len(self)

    def to_rank(self, rank: int) -> "Shape":
        extra = len(self) - rank
        if any(side != 1 for side in self[: max(extra, 0)]):
            raise InputError(f"{self} cannot have the rank {rank}")
        return Shape(self[extra:] if extra > 0 else (1,) * -extra + self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | list) and [*self] == [*other]

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        return f"Shape({[*self]})"


@dataclass(init=False)
class Tile:
    tile_shape: list[int]

    def __init__(
        self, tile_shape: Sequence[int] = (TILE_SIDE, TILE_SIDE), transpose_tile: bool = False
    ) -> None:
        refuse(transpose_tile=transpose_tile)
        self.tile_shape = wholes("tile_shape", tile_shape)
        self.face_shape, self.num_faces = [FACE_SIDE, FACE_SIDE], FACES
        if self.tile_shape != [TILE_SIDE, TILE_SIDE]:
            raise InputError(f"this Tensix has only tiles of 32 x 32, not {self.tile_shape}")

    def get_tile_size(self, dtype: DataType) -> int:
        return tile_size(dtype)


@dataclass(init=False)
class TensorSpec:
    shape: Shape
    dtype: DataType
    layout: Layout
    memory_config: MemoryConfig

    def __init__(
        self,
        shape: Sequence[int],
        dtype: DataType,
        layout: Layout,
        memory_layout: TensorMemoryLayout | BufferType = TensorMemoryLayout.INTERLEAVED,
        shard_spec: ShardSpec | None = None,
        buffer_type: BufferType = BufferType.DRAM,
        tile: Tile | None = None,
    ) -> None:
        if isinstance(memory_layout, BufferType):  # the short form has it in this place
            buffer_type = memory_layout
            memory_layout = TensorMemoryLayout.INTERLEAVED
        self.shape, self.dtype, self.layout = Shape(shape), dtype, expect("layout", layout, Layout)
        self.memory_config = config = MemoryConfig(memory_layout, buffer_type, shard_spec)
        self.tile = tile or Tile()
        self.paging = tensors.TensorSpec(
            (*self.shape,), data_format(dtype), layout is Layout.TILE, config.kind, config.shards
        )


def make_spec(
    shape: Sequence[int], dtype: DataType, layout: Layout | None, config: MemoryConfig | None = None
) -> TensorSpec:
    """By default the tensor is interleaved in DRAM, and row-major if its type allows."""
    layout = layout or (Layout.TILE if dtype is DataType.BFLOAT8_B else Layout.ROW_MAJOR)
    config = expect("memory_config", config or MemoryConfig(), MemoryConfig)
    return TensorSpec(
        shape, dtype, layout, config.memory_layout, config.shard_spec, config.buffer_type
    )
