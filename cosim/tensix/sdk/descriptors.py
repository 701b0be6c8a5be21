"""The descriptors from which a script builds a program. Their fields may be changed later."""

import enum
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from waferlab.cosim.tensix.sdk.checks import expect, whole, wholes
from waferlab.cosim.tensix.sdk.cores import Core, CoreCoord, CoreRangeSet
from waferlab.cosim.tensix.sdk.specs import DataType, Tile
from waferlab.cosim.tensix.sdk.tensors import Tensor
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.commands import TILE_SIDE
from waferlab.firmware.tensix.cores import BUFFERS

CBIndex = enum.IntEnum("CBIndex", {f"c_{each}": each for each in range(BUFFERS)})  # type: ignore[misc]


class MathFidelity(enum.Enum):
    LoFi = 0
    HiFi2 = 2
    HiFi3 = 3
    HiFi4 = 4


class UnpackToDestMode(enum.Enum):
    UnpackToDestFp32 = 0
    Default = 1


class DataMovementProcessor(enum.Enum):
    RISCV_0 = 0
    RISCV_1 = 1


class NOC(enum.Enum):
    RISCV_0_default = 0
    RISCV_1_default = 1
    NOC_0, NOC_1 = RISCV_0_default, RISCV_1_default


class NOC_MODE(enum.Enum):
    DM_DEDICATED_NOC = 0
    DM_DYNAMIC_NOC = 1


class CoreType(enum.Enum):
    WORKER = 0
    TENSIX = WORKER


class KernelBuildOptLevel(enum.Enum):
    O0, O1, O2, O3, Os, Ofast, Oz = range(7)


def _nowhere() -> CoreRangeSet:
    return CoreRangeSet([])


@dataclass(init=False)
class TileDescriptor:
    height: int = TILE_SIDE
    width: int = TILE_SIDE
    transpose: bool = False

    def __init__(
        self, height: int | Tile = TILE_SIDE, width: int = TILE_SIDE, transpose: bool = False
    ) -> None:
        if not isinstance(height, Tile):
            Tile((height, width), transpose)


# With slots, a misspelt field is an error, as it is in the real module.
@dataclass(slots=True)
class CBFormatDescriptor:
    buffer_index: int = 0
    data_format: DataType = DataType.FLOAT32
    page_size: int = 0
    tile: TileDescriptor | None = None


@dataclass(slots=True)
class CBDescriptor:
    total_size: int = 0
    core_ranges: CoreRangeSet = field(default_factory=_nowhere)
    format_descriptors: list[CBFormatDescriptor] = field(default_factory=list)
    address_offset: int = field(default=0, init=False)
    tensor: Tensor | None = field(default=None, init=False)  # whose shards are its memory

    def has_buffer(self) -> bool:
        return self.tensor is not None

    def buffer_address(self) -> int | None:
        return None if self.tensor is None else self.tensor.buffer_address()

    def set_buffer_from_cb(self, other: "CBDescriptor") -> None:
        self.tensor = other.tensor


def cb_descriptor_from_sharded_tensor(
    cb_index: int,
    tensor: Tensor,
    address_offset: int = 0,
    total_size: int = 0,
    core_ranges: CoreRangeSet | None = None,
) -> CBDescriptor:
    buffer, config = expect("tensor", tensor, Tensor).buffer, tensor.memory_config()
    if not (buffer.sharding and config.shard_spec and buffer.kind == "l1"):
        raise InputError("a circular buffer can lie only in a tensor that is sharded in L1")
    page = CBFormatDescriptor(cb_index, tensor.dtype, buffer.aligned_page_bytes)
    size = total_size or buffer.bank_bytes - address_offset
    descriptor = CBDescriptor(size, core_ranges or config.shard_spec.grid, [page])
    descriptor.tensor, descriptor.address_offset = tensor, address_offset
    return descriptor


def get_cb_address(descriptor: CBDescriptor) -> int:
    return (descriptor.buffer_address() or 0) + descriptor.address_offset


@dataclass(slots=True)
class SemaphoreDescriptor:
    id: int | None = None  # older scripts leave it out, and count their semaphores from 0
    core_type: CoreType = CoreType.WORKER
    core_ranges: CoreRangeSet = field(default_factory=_nowhere)
    initial_value: int = 0


@dataclass(slots=True)
class ReaderConfigDescriptor:
    pass


@dataclass(slots=True)
class WriterConfigDescriptor:
    pass


@dataclass(slots=True)
class DataMovementConfigDescriptor:
    processor: DataMovementProcessor = DataMovementProcessor.RISCV_0
    noc: NOC = NOC.NOC_0
    noc_mode: NOC_MODE = NOC_MODE.DM_DEDICATED_NOC


@dataclass(slots=True)
class ComputeConfigDescriptor:
    math_fidelity: MathFidelity = MathFidelity.HiFi4
    math_approx_mode: bool = False
    fp32_dest_acc_en: bool = False
    dst_full_sync_en: bool = False
    bfp8_pack_precise: bool = False
    unpack_to_dest_mode: list[UnpackToDestMode] = field(default_factory=list)


class RuntimeArgs:
    """Each core's arguments, as `args[x][y]`."""

    def __init__(self) -> None:
        self.by_core: dict[PE, list[int]] = {}

    def __getitem__(self, x: int) -> "RuntimeArgsColProxy":
        return RuntimeArgsColProxy(self.by_core, x)

    def append(self, coord: Core, values: Iterable[int]) -> None:
        self.by_core[CoreCoord(coord).pe] = wholes("runtime_args", values)

    def to_list(self) -> list[tuple[CoreCoord, list[int]]]:
        return [(CoreCoord(pe), values) for pe, values in self.by_core.items()]

    def get(self, idx: int) -> tuple[CoreCoord, list[int]]:
        return self.to_list()[idx]

    def clear(self) -> None:
        self.by_core.clear()

    def __len__(self) -> int:
        return len(self.by_core)

    def __iter__(self) -> Iterator[tuple[CoreCoord, list[int]]]:
        return iter(self.to_list())


@dataclass
class RuntimeArgsColProxy:
    by_core: dict[PE, list[int]]
    x: int

    def __getitem__(self, y: int) -> list[int]:
        return self.by_core.setdefault(CoreCoord(self.x, y).pe, [])

    def __setitem__(self, y: int, values: Iterable[int]) -> None:
        self[y][:] = wholes("runtime_args", values)

    def extend(self, y: int, values: Iterable[int]) -> None:
        self[y].extend(wholes("runtime_args", values))

    def append(self, y: int, value: int) -> None:
        self[y].append(whole("a runtime argument", value))


def _runtime_args(given: Any) -> RuntimeArgs:
    """From pairs of a core and its arguments, or from the older lists that are indexed [x][y]."""
    made = RuntimeArgs()
    shapes = "runtime_args must hold pairs of a core and a list, or be indexed [x][y]"
    if not isinstance(given, Iterable):
        raise InputError(shapes)
    for x, entry in enumerate(given):
        match entry:
            case (CoreCoord() as core, values) | tuple((tuple() as core, values)):
                made.append(core, values)
            case [*column]:
                for y, values in enumerate(column):
                    if wholes(f"runtime_args[{x}][{y}]", values):
                        made.append((x, y), values)
            case _:
                raise InputError(shapes)
    return made


Config = (
    ReaderConfigDescriptor
    | WriterConfigDescriptor
    | DataMovementConfigDescriptor
    | ComputeConfigDescriptor
)


@dataclass(slots=True)
class KernelDescriptor:
    class SourceType(enum.Enum):
        FILE_PATH = 0
        SOURCE_CODE = 1

    kernel_source: str | os.PathLike[str] = ""
    source_type: SourceType = SourceType.FILE_PATH
    core_ranges: CoreRangeSet = field(default_factory=_nowhere)
    compile_time_args: Sequence[int] = field(default_factory=list)
    named_compile_time_args: Sequence[tuple[str, int]] = field(default_factory=list)
    defines: Sequence[tuple[str, str]] = field(default_factory=list)
    runtime_args: RuntimeArgs = field(default_factory=RuntimeArgs)
    common_runtime_args: Sequence[int] = field(default_factory=list)
    opt_level: KernelBuildOptLevel | None = None
    config: Config | None = None
    compiler_include_paths: Sequence[str | os.PathLike[str]] = field(default_factory=list)

    def __setattr__(self, name: str, value: Any) -> None:
        # Lists are copied, as the real ones are, so a script may use its own again.
        if name == "runtime_args":
            value = _runtime_args(value)
        object.__setattr__(self, name, [*value] if isinstance(value, list) else value)

    def clear_runtime_args(self) -> None:
        self.runtime_args.clear()


@dataclass(slots=True)
class ProgramDescriptor:
    kernels: list[KernelDescriptor] = field(default_factory=list)
    semaphores: list[SemaphoreDescriptor] = field(default_factory=list)
    cbs: list[CBDescriptor] = field(default_factory=list)
    custom_program_hash: int | None = field(default=None, init=False)


def merge_program_descriptors(descriptors: Sequence[ProgramDescriptor]) -> ProgramDescriptor:
    return ProgramDescriptor(
        [kernel for each in descriptors for kernel in each.kernels],
        [semaphore for each in descriptors for semaphore in each.semaphores],
        [cb for each in descriptors for cb in each.cbs],
    )


class TensorAccessorArgs:
    def __init__(self, tensor: Tensor) -> None:
        self._buffer = expect("tensor", tensor, Tensor).buffer

    def get_compile_time_args(self) -> list[int]:
        return self._buffer.accessor_args()

    def get_common_runtime_args(self) -> list[int]:
        return []
