"""Steps of a seven-point stencil in f32. The grid stays in main memory, with zeros round it.

Each CPE takes a box of the grid at a time, and streams it through its LDM a plane at a time.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from waferlab.firmware.problems import stencil
from waferlab.firmware.problems.shapes import share
from waferlab.firmware.sunway.kernel import (
    Arrays,
    Job,
    Kernel,
    Program,
    Runner,
    Work,
)
from waferlab.firmware.sunway.kernels._common import check_room, free_ldm, program

_PLANES = 6  # in the LDM: three in use, one arriving, and two of results
_MOST_Z = 126


class Plan(NamedTuple):
    box: tuple[int, int, int]
    haloed: tuple[int, ...]  # the grid's shape in main memory


def _plan(job: Job, shape: tuple[int, ...]) -> Plan:
    stencil.check_grid(shape)
    z = share(shape[2], share(shape[2], _MOST_Z))
    most_x = (free_ldm(job) // _PLANES - 128) // (4 * (z + 2)) - 2
    x = share(shape[1], job.width * share(shape[1], job.width * most_x))
    haloed = tuple(length + 2 for length in shape)
    check_room(job, 2 * 4 * prod(haloed))
    return Plan((share(shape[0], job.height), x, z), haloed)


def example(job: Job, random: np.random.Generator) -> Arrays:
    _plan(job, shape := stencil.example_shape(job))
    return stencil.example(shape, random)


def build(job: Job) -> Program:
    shape = job.inputs["u"].shape
    names = "Y", "X", "Z", "BOX_Y", "BOX_X", "BOX_Z"
    sizes = dict(zip(names, shape + _plan(job, shape).box, strict=True))
    return program(job, "stencil.c", STEPS=job.settings["steps"], **sizes)


def run(job: Job, device: Runner) -> Arrays:
    u = np.pad(job.converted("u", np.float32), 1)
    device.write("grids", u.tobytes())
    device.write("weights", stencil.weights(job).tobytes())
    device.launch()
    grids = np.frombuffer(device.read("grids"), np.float32).reshape(2, *u.shape)
    return {"v": grids[job.settings["steps"] % 2, 1:-1, 1:-1, 1:-1]}


KERNEL = Kernel(
    inputs=stencil.INPUTS,
    outputs=("v",),
    settings=stencil.settings("CPE", block=4),
    example=example,
    build=build,
    run=run,
    expect=stencil.expect,
    work=lambda job: Work(stencil.multiply_adds(job), "fma"),
)
