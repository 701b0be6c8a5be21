"""Steps of a 3-D seven-point stencil in f32, with zeros outside the grid. See stencil.s."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, Program
from waferlab.firmware.grid import Indices
from waferlab.firmware.problems import stencil
from waferlab.firmware.problems.shapes import padded, share
from waferlab.firmware.wse.assembly import assemble_file
from waferlab.firmware.wse.fabric import directions_in
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.kernel import (
    Arrays,
    Job,
    Kernel,
    Runner,
    Work,
)
from waferlab.firmware.wse.kernels._checks import require
from waferlab.firmware.wse.kernels._matrices import best_placing

SOURCE = Path(__file__).with_suffix(".s")
OUT_COLOR, IN_COLOR = 0, 1  # partners
_FEATURES = (
    *(Feature.F32, Feature.MULTIPLY, Feature.LOOPS, Feature.PRIORITIES),
    *(Feature.SWITCHES, Feature.TEARDOWN, Feature.COLOR_SWAP),
)
_SENDING_ORDER = (SOUTH, NORTH, EAST, WEST)
_CODE_BYTES = 704  # at most, with the small arrays


def example(job: Job, random: np.random.Generator) -> Arrays:
    _fit(job, shape := stencil.example_shape(job))
    return stencil.example(shape, random)


def _fit(job: Job, shape: tuple[int, ...]) -> tuple[int, int, int]:
    """The shape of the largest block."""
    stencil.check_grid(shape)
    block = share(shape[0], job.height), share(shape[1], job.width), shape[2]
    needed = _CODE_BYTES + 8 * block[0] * block[1] * block[2]
    best_placing(job, 4, lambda _: needed, f"a grid of {' x '.join(map(str, shape))}")
    return block


def _shapes(job: Job) -> tuple[Indices, Indices, Indices]:
    """For each PE, the rows and columns of its block, and the sides on which the grid goes on."""
    shape = job.inputs["u"].shape
    most_rows, most_columns, _ = _fit(job, shape)
    y, x = np.indices((job.height, job.width))
    south, east = shape[0] - y * most_rows, shape[1] - x * most_columns  # of the PE's first cell
    goes_on = {NORTH: y > 0, SOUTH: south > most_rows, WEST: x > 0, EAST: east > most_columns}
    sides: Any = sum(mask.astype(int) << side for side, mask in goes_on.items())
    return np.clip(south, 0, most_rows), np.clip(east, 0, most_columns), sides


def build(job: Job) -> Program:
    job.arch.require("stencil", *_FEATURES)
    require(job, "program colors", has=job.arch.program_colors, needs=2)
    stencil.weights(job)
    (rows, columns, sides), program = _shapes(job), Program(job.width, job.height, job.arch)
    used, cells = rows * columns > 0, int(np.prod(_fit(job, job.inputs["u"].shape)))
    defines = {"CELLS": cells, "STEPS": job.settings["steps"]}
    defines |= {"OUT_COLOR": OUT_COLOR, "IN_COLOR": IN_COLOR}
    program.place(assemble_file(SOURCE, arch=job.arch, defines=defines), used)
    for mask in np.unique(sides[used & (sides > 0)]).tolist():
        first, *others = sorted(directions_in(mask), key=_SENDING_ORDER.index)
        positions: dict[str, Any] = {f"tx{at}": side for at, side in enumerate(others, 1)}
        where = used & (sides == mask)
        program.route(OUT_COLOR, RAMP, first, where)
        program.switch(OUT_COLOR, where, ring=True, **positions)
        program.route(IN_COLOR, (), RAMP, where, swap_ns=True, swap_ew=True, teardown=True)
    return program


def run(job: Job, device: Runner) -> Arrays:
    u, (rows, columns, sides) = job.inputs["u"], _shapes(job)
    block, mesh = _fit(job, u.shape), (job.height, job.width)
    whole = mesh[0] * block[0], mesh[1] * block[1], block[2]

    def by_pe(grid: NDArray[Any]) -> NDArray[Any]:
        return grid.reshape(mesh[0], block[0], mesh[1], -1).swapaxes(1, 2).reshape(*mesh, -1)

    # A block at the far edges is smaller, and its cells close up.
    cells = rows * columns * block[2]
    numbers = by_pe(padded(np.arange(1, u.size + 1).reshape(u.shape), *whole))
    order, held = numbers[numbers > 0] - 1, np.arange(numbers.shape[2]) < cells[..., None]
    blocks = np.zeros(held.shape, np.float32)
    blocks[held] = job.converted("u", np.float32).ravel()[order]
    shape = np.broadcast_arrays(block[2], columns * block[2], cells, sides)
    device.write("blocks", blocks)
    device.write("shape", np.dstack(shape).astype(np.uint32))
    device.write("weights", stencil.weights(job))
    device.launch("main")
    both = device.read("blocks", np.float32, 2 * held.shape[2])
    result = np.empty(u.size, np.float32)
    result[order] = np.split(both, 2, axis=2)[job.settings["steps"] % 2][held]
    return {"v": result.reshape(u.shape)}


KERNEL = Kernel(
    inputs=stencil.INPUTS,
    outputs=("v",),
    settings=stencil.settings("PE", block=1),
    example=example,
    build=build,
    run=run,
    expect=stencil.expect,
    work=lambda job: Work(stencil.multiply_adds(job), "fmacs"),
)
