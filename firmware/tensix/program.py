"""What one launch runs: kernels, circular buffers and semaphores, each on some workers."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.formats import DataFormat


class Role(enum.Enum):
    READER = enum.auto()
    WRITER = enum.auto()
    COMPUTE = enum.auto()  # is compiled once for each of the three compute cores


@dataclass(frozen=True)
class Source:
    """A kernel's file. If there is `text`, it is the source, and `path` only names it."""

    path: Path
    text: str | None = None


@dataclass(frozen=True, kw_only=True)
class ComputeConfig:
    phases: int = 4  # of the multipliers: 1 is LoFi, and 4 is HiFi4
    fp32_dst: bool = False
    whole_dst: bool = False
    approximate: bool = False
    exact_buffers: frozenset[int] = frozenset()  # whose FP32 tiles reach Dst with all their bits


@dataclass(frozen=True, kw_only=True)
class KernelSpec:
    source: Source
    role: Role
    workers: Sequence[PE]
    compile_args: Sequence[int] = ()
    named_args: Mapping[str, int] = field(default_factory=dict)
    defines: Mapping[str, str] = field(default_factory=dict)
    include_paths: Sequence[Path] = ()
    runtime_args: Mapping[PE, Sequence[int]] = field(default_factory=dict)
    common_args: Sequence[int] = ()
    noc: int | None = None  # by default a reader has NoC 0, and a writer NoC 1
    compute: ComputeConfig = ComputeConfig()


@dataclass(frozen=True)
class PageFormat:
    format: DataFormat
    page_bytes: int


@dataclass(frozen=True, kw_only=True)
class CircularBuffer:
    """`size` bytes of each worker's L1, which all the numbers in `formats` share."""

    workers: Sequence[PE]
    size: int
    formats: Mapping[int, PageFormat]
    address: int | None = None  # of a tensor's shard. By default the launch finds it a place


@dataclass(frozen=True, kw_only=True)
class Semaphore:
    number: int
    workers: Sequence[PE]
    initial: int = 0


@dataclass
class Program:
    arch: Arch
    width: int
    height: int
    kernels: list[KernelSpec] = field(default_factory=list)
    buffers: list[CircularBuffer] = field(default_factory=list)
    semaphores: list[Semaphore] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.floorplan = Floorplan(self.arch, self.width, self.height)
