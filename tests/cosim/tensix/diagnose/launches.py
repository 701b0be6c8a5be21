"""Small launches, whose kernels are given as the bodies of their `kernel_main`."""

import re
import textwrap
from pathlib import Path

import pytest

from waferlab.cosim.tensix.device import Device
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.program import (
    CircularBuffer,
    KernelSpec,
    PageFormat,
    Program,
    Role,
    Semaphore,
    Source,
)

RTL = {"backend": "tiled", "lockstep": True, "threads": 1}
MODEL = {"backend": "model"}
TILE = PageFormat(DataFormat.Float16_b, 2048)

_DATA = """\
#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    [[maybe_unused]] const uint32_t x = get_absolute_logical_x(), flag = get_semaphore(0);
    [[maybe_unused]] auto* const word = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(flag);
"""
_COMPUTE = """\
#include "api/compute/eltwise_binary.h"
#include "api/compute/tile_move_copy.h"
void kernel_main() {
    compute_kernel_hw_startup(0, 16);
    copy_tile_init(0);
"""


def program(*, mesh=(1, 1), pages=2, page=TILE, **bodies):
    """Every worker gets each kernel, the buffers 0, 1 and 16, and the semaphores 0 and 1."""
    made = Program(SMALL, *mesh)
    workers = list(made.floorplan.workers)
    for name, body in bodies.items():
        text = (_COMPUTE if name == "compute" else _DATA) + textwrap.dedent(body) + "\n}\n"
        source = Source(Path(f"{name}.cpp"), text)
        made.kernels.append(KernelSpec(source=source, role=Role[name.upper()], workers=workers))
    for number in (0, 1, 16):
        size = pages * page.page_bytes
        made.buffers.append(CircularBuffer(workers=workers, size=size, formats={number: page}))
    made.semaphores += [Semaphore(number=number, workers=workers) for number in (0, 1)]
    return made


def failure(kind, made, options=RTL):
    with Device(made.floorplan, **options) as device, pytest.raises(kind) as caught:
        device.launch(made)
    return caught.value


def marked(made, mark):
    """How a report shows the one line that ends with that comment."""
    [line] = [
        f"{kernel.source.path}:{number}: {text.strip()}"
        for kernel in made.kernels
        for number, text in enumerate(kernel.source.text.split("\n"), 1)
        if text.endswith(f"// {mark}")
    ]
    return line


def likely_cause(error):
    """The report's first finding, without the listing of every core."""
    return re.search(r"^the likely cause.*?(?=\n\n|\nalso)", str(error), re.M | re.S)[0]


def reader(pages, buffer=0):
    return f"""
    for (int page = 0; page < {pages}; page++) {{
        cb_reserve_back({buffer}, 1);  // reserves
        cb_push_back({buffer}, 1);  // pushes
    }}"""


def writer(pages):
    return f"""
    for (int page = 0; page < {pages}; page++) {{
        cb_wait_front(16, 1);  // writer waits
        cb_pop_front(16, 1);  // writer pops
    }}"""


def copier(pages, **instead):
    """A compute kernel that copies buffer 0 to 16. Any of its steps can be replaced."""
    steps = {
        "waits": "cb_wait_front(0, 1);",
        "acquires": "tile_regs_acquire();",
        "copies": "copy_tile(0, 0, 0);",
        "commits": "tile_regs_commit();",
        "pops": "cb_pop_front(0, 1);",
        "finds_room": "cb_reserve_back(16, 1);",
        "awaits_dst": "tile_regs_wait();",
        "packs": "pack_tile(0, 16);",
        "releases": "tile_regs_release();",
        "publishes": "cb_push_back(16, 1);",
    } | instead
    lines = [f"    {call}  // {name}" for name, call in steps.items() if call]
    return "\n".join([f"for (int page = 0; page < {pages}; page++) {{", *lines, "}"])


def pipeline(pages=5, **others):
    kernels = {"reader": reader(pages), "compute": copier(pages), "writer": writer(pages)}
    return program(**kernels | others)
