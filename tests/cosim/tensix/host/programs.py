"""Small programs, written as text."""

from pathlib import Path

from waferlab.cosim.tensix.device import Device
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.program import (
    CircularBuffer,
    KernelSpec,
    PageFormat,
    Program,
    Role,
    Source,
)

ORIGIN = (0, 0)
MESH = Floorplan(SMALL, 2, 2)
EVERYONE = list(MESH.workers)


def kernel(text, role=Role.READER, workers=(ORIGIN,), **fields):
    source = Source(Path(f"{role.name.lower()}.cpp"), text)
    return KernelSpec(source=source, role=role, workers=workers, **fields)


def ring(number, pages, page_bytes, workers=(ORIGIN,), kind=DataFormat.UInt32, **fields):
    formats = {number: PageFormat(kind, page_bytes)}
    return CircularBuffer(workers=workers, size=pages * page_bytes, formats=formats, **fields)


def program(*kernels, buffers=(), semaphores=()):
    return Program(SMALL, 2, 2, list(kernels), list(buffers), list(semaphores))


def device(backend="model", **options):
    """The engine's tests all share the build that lockstep needs."""
    if backend == "tiled":
        options |= {"lockstep": True, "threads": 1}
    return Device(MESH, backend=backend, **options)


def line_of(text, fragment):
    (number,) = (n for n, line in enumerate(text.split("\n"), 1) if fragment in line)
    return number
