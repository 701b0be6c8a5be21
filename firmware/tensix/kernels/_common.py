"""What the hosts of the built-in kernels share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix import encodings
from waferlab.firmware.tensix.buffers import Allocator, Buffer
from waferlab.firmware.tensix.commands import TILE_SIDE
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.kernel import Job
from waferlab.firmware.tensix.program import CircularBuffer, PageFormat, Source

BF16, FP32 = DataFormat.Float16_b, DataFormat.Float32
BF16_EPSILON = 2.0**-8
TILE = TILE_SIDE**2  # elements


def source(name: str) -> Source:
    return Source(Path(__file__).with_name("device") / f"{name}.cpp")


def tile_buffer(
    number: int, workers: Sequence[PE], format: DataFormat, tiles: int, at: Buffer | None = None
) -> CircularBuffer:
    return CircularBuffer(
        workers=workers,
        size=tiles * format.tile_bytes,
        formats={number: PageFormat(format, format.tile_bytes)},
        address=at.address if at else None,
    )


def on_each_worker(job: Job, allocator: Allocator, size: int) -> Buffer:
    """That many bytes of every worker's L1, all at one address."""
    return allocator.allocate(job.width * job.height, size, "l1")


def in_bf16(job: Job, name: str) -> NDArray[Any]:
    """That input, rounded, as f32. Raises InputError if the matrix unit would lose it."""
    own = job.converted(name, np.float32)
    held = encodings.decode(encodings.encode(own, BF16), BF16).reshape(own.shape)
    held[np.abs(held) < np.finfo(np.float32).smallest_normal] = 0
    if not np.isfinite(held).all():
        first = np.argwhere(~np.isfinite(held))[0].tolist()
        raise InputError(
            f"{name}{first} is {own[*first]}, but the matrix unit takes only finite BF16 numbers"
        )
    if own.size and np.abs(held - own).max() > BF16_EPSILON * float(np.abs(own).max()):
        raise InputError(f"{name} is too small for the matrix unit, which has no subnormal numbers")
    return held
