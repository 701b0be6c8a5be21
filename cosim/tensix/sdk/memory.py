"""Where a tensor lies: `MemoryConfig`, and the shards that it may name."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from waferlab.cosim.tensix.sdk.checks import expect, wholes
from waferlab.cosim.tensix.sdk.cores import CoreGrid, CoreRangeSet, whole_grid
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.buffers import Kind
from waferlab.firmware.tensix.tensors import Cut, Shards


class BufferType(enum.Enum):
    DRAM = 0
    L1 = 1
    L1_SMALL = 3


class TensorMemoryLayout(enum.Enum):
    INTERLEAVED = 0
    HEIGHT_SHARDED = 2
    WIDTH_SHARDED = 3
    BLOCK_SHARDED = 4


class ShardStrategy(enum.Enum):
    HEIGHT = 1
    WIDTH = 2
    BLOCK = 3


class ShardOrientation(enum.Enum):
    ROW_MAJOR = 0
    COL_MAJOR = 1


@dataclass(init=False)
class ShardSpec:
    grid: CoreRangeSet
    shape: list[int]
    orientation: ShardOrientation

    def __init__(
        self,
        grid: CoreRangeSet,
        shard_shape: Sequence[int],
        shard_orientation: ShardOrientation = ShardOrientation.ROW_MAJOR,
    ) -> None:
        self.grid, self.shape = (
            expect("grid", grid, CoreRangeSet),
            wholes("shard_shape", shard_shape),
        )
        self.orientation = expect("shard_orientation", shard_orientation, ShardOrientation)
        if len(self.shape) != 2:
            raise InputError(f"a shard has a height and a width, not the shape {self.shape}")

    def num_cores(self) -> int:
        return self.grid.num_cores()

    def __hash__(self) -> int:
        return hash((self.grid, *self.shape, self.orientation))


@dataclass(frozen=True)
class MemoryConfig:
    memory_layout: TensorMemoryLayout = TensorMemoryLayout.INTERLEAVED
    buffer_type: BufferType = BufferType.DRAM
    shard_spec: ShardSpec | None = None

    def __post_init__(self) -> None:
        expect("memory_layout", self.memory_layout, TensorMemoryLayout)
        expect("buffer_type", self.buffer_type, BufferType)
        if self.shard_spec is not None:
            expect("shard_spec", self.shard_spec, ShardSpec)

    @property
    def interleaved(self) -> bool:
        return self.memory_layout is TensorMemoryLayout.INTERLEAVED

    def is_sharded(self) -> bool:
        return not self.interleaved

    @property
    def kind(self) -> Kind:
        return "dram" if self.buffer_type is BufferType.DRAM else "l1"

    @property
    def shards(self) -> Shards | None:
        if self.interleaved:
            return None
        if not (spec := self.shard_spec):
            raise InputError(f"a {self.memory_layout.name} tensor needs a shard_spec")
        row_wise = spec.orientation is ShardOrientation.ROW_MAJOR
        cut = Cut[self.memory_layout.name.removesuffix("_SHARDED")]
        height, width = spec.shape
        return Shards(cut, (height, width), spec.grid.workers(row_wise), transposed=not row_wise)


DRAM_MEMORY_CONFIG = MemoryConfig()
L1_MEMORY_CONFIG = MemoryConfig(buffer_type=BufferType.L1)


def create_sharded_memory_config(
    shape: Sequence[int],
    core_grid: CoreGrid | CoreRangeSet,
    strategy: ShardStrategy,
    orientation: ShardOrientation | None = None,
    use_height_and_width_as_shard_shape: bool = False,
) -> MemoryConfig:
    """Equal shards in L1, one for each core."""
    layout = TensorMemoryLayout[f"{expect('strategy', strategy, ShardStrategy).name}_SHARDED"]
    orientation = orientation or ShardOrientation.ROW_MAJOR
    row_wise = orientation is ShardOrientation.ROW_MAJOR
    sides = wholes("shape", shape)
    if len(sides) < 2:
        raise InputError(f"a sharded shape has two or more dimensions, not {sides}")
    if use_height_and_width_as_shard_shape:
        shard = sides[-2:] if row_wise else [sides[-1], sides[-2]]
    else:
        grid = expect("unless shape is the shard's, core_grid", core_grid, CoreGrid)
        down, across = {
            ShardStrategy.HEIGHT: (grid.num_cores, 1),
            ShardStrategy.WIDTH: (1, grid.num_cores),
            ShardStrategy.BLOCK: (grid.y, grid.x) if row_wise else (grid.x, grid.y),
        }[strategy]
        height, width = prod(sides[:-1]), sides[-1]
        if min(down, across) < 1 or height % down or width % across:
            raise InputError(f"{height} x {width} does not divide into {down} x {across} shards")
        shard = [height // down, width // across]
    cores = core_grid if isinstance(core_grid, CoreRangeSet) else whole_grid(core_grid)
    return MemoryConfig(layout, BufferType.L1, ShardSpec(cores, shard, orientation))
