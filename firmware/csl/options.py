"""What a compilation is told, besides its source."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from waferlab.firmware.csl import limits
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import WSE2, Arch
from waferlab.firmware.wse.host_io import HostIo

# The PEs that Cerebras's memcpy takes on each side of the rectangle, besides its buffers.
WEST_MARGIN, EAST_MARGIN, ROW_MARGIN = 4, 3, 1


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
    packs: bool = False  # two 16-bit elements a wavelet, where a fabric DSD has no `.simd_mode`
    sections: Mapping[str, int] = field(default_factory=dict)  # the address of a `linksection`

    def with_environment(self) -> Self:
        """With the folders of CSL_IMPORT_PATH after its own."""
        named = filter(None, os.environ.get("CSL_IMPORT_PATH", "").split(os.pathsep))
        return replace(self, import_paths=(*self.import_paths, *map(Path, named)))

    def check_fabric(self, width: int, height: int) -> None:
        """Refuse a rectangle that does not fit. With no `fabric_dims` the fabric has any size."""
        if not (self.fabric_dims or any(self.fabric_offsets)):
            return
        x, y = self.fabric_offsets
        left, right, above = 0, 0, 0
        if self.memcpy:
            left, above = WEST_MARGIN + self.host_io.width_west_buf, ROW_MARGIN
            right = EAST_MARGIN + self.host_io.width_east_buf
        least_x, least_y = max(x, left), max(y, above)
        needed = least_x + width + right, least_y + height + above
        columns, rows = self.fabric_dims or needed
        if (x, y) != (least_x, least_y) or needed[0] > columns or needed[1] > rows:
            why = ", with the PEs that --memcpy puts round it" if self.memcpy else ""
            raise InputError(
                f"a {width} x {height} rectangle at ({x}, {y}) does not fit in a fabric of "
                f"{columns} x {rows}{why}: it needs at least --fabric-dims={needed[0]},{needed[1]} "
                f"with --fabric-offsets={least_x},{least_y}"
            )
