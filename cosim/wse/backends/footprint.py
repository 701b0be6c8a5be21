"""Whether a mesh fits in memory, judged before any of it is made."""

from typing import Protocol

import numpy as np

from waferlab.cosim.run.limits import require_memory
from waferlab.cosim.wse.link.rectangles import is_scattered
from waferlab.firmware.wse.program import Program

# Measured as the growth of the resident set with the mesh, on wse2.
MODEL_BYTES_PER_PE = 16_000  # besides its SRAM
HOST_BYTES_PER_PE = 200  # the routes, masks and event counts, which every rank has in full


class Sizes(Protocol):
    """What the tiled `Engine` says of itself."""

    def bytes_for(self, kind: int, tiles: int) -> int: ...

    def page_bytes(self, kind: int, memory: int) -> int: ...


def tiled_bytes(program: Program, rows: range, sizes: Sizes, lockstep: bool) -> int:
    """For a rank that holds `rows`. Tiles share pages, except those with data or the stack."""
    pages, bytes_per_page = 0, sizes.page_bytes(0, 0)
    for index, image in enumerate(program.images):
        mask = program.image_index == index
        first = 0 if is_scattered(mask) else image.code_end // bytes_per_page
        owned = -(-image.size // bytes_per_page) - first + 1
        pages += owned * int(np.count_nonzero(mask[rows.start : rows.stop]))
    return (
        sizes.bytes_for(0, len(rows) * program.width)
        + pages * bytes_per_page
        + program.image_index.size * HOST_BYTES_PER_PE
        + (model_bytes(program) if lockstep else 0)
    )


def model_bytes(program: Program) -> int:
    return program.image_index.size * (MODEL_BYTES_PER_PE + program.arch.sram_bytes)


def cocotb_bytes(program: Program, *, lockstep: bool) -> int:
    """At the least: the SRAM, and not what the simulator and its compiler need."""
    sram = program.image_index.size * program.arch.sram_bytes
    return sram + (model_bytes(program) if lockstep else 0)


def require_tiled(program: Program, rows: range, sizes: Sizes, lockstep: bool) -> None:
    remedy = "no lockstep" if lockstep else "more machines, with mpiexec"
    require(program, tiled_bytes(program, rows, sizes, lockstep), remedy)


def require(program: Program, needed: int, remedy: str) -> None:
    require_memory((program.width, program.height), needed, remedy)
