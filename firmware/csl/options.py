"""What a compilation is told, besides its source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from waferlab.firmware.csl import limits
from waferlab.firmware.wse.arch import WSE2, Arch
from waferlab.firmware.wse.host_io import HostIo


@dataclass(frozen=True)
class Options:
    """`params` and `colors` set the layout file's params. The rectangle must fit the fabric."""

    arch: Arch = WSE2
    params: Mapping[str, int | float] = field(default_factory=dict)
    colors: Mapping[str, int] = field(default_factory=dict)
    fabric_dims: tuple[int, int] | None = None
    fabric_offsets: tuple[int, int] = (0, 0)
    bf16: bool = False  # as the 16-bit float of tensor operations, and of `@fp16()`
    import_paths: tuple[Path, ...] = ()  # where `<name>` is looked for, after our own library
    steps: int = limits.STEPS
    processes: int | None = None  # by default one for each processor
    memcpy: bool = False  # whether the flag was given; the library works without it
    host_io: HostIo = HostIo()  # noqa: RUF009 (a tuple)
