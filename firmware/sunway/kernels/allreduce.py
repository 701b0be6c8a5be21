"""Every CPE gets the sum of every CPE's vector x in f32, by register communication.

Sums pass east along each row, and south along the last column. The corner broadcasts the total.
"""

import numpy as np

from waferlab.firmware.problems import allreduce
from waferlab.firmware.problems.shapes import check_shape, padded, round_up, share
from waferlab.firmware.sunway.kernel import (
    Arrays,
    Input,
    Job,
    Kernel,
    Program,
    Runner,
)
from waferlab.firmware.sunway.kernels._common import check_room, program

_MESSAGE, _PIECE = 8, 2048  # in words. A piece is what the LDM holds at a time


def _plan(job: Job) -> tuple[int, int, int]:
    """The vector's words, and the number and the words of its pieces."""
    words = allreduce.words(job)
    pieces = share(words, _PIECE)
    piece = round_up(share(words, pieces), _MESSAGE)
    check_room(job, 4 * job.width * job.height * pieces * piece)
    return words, pieces, piece


def example(job: Job, random: np.random.Generator) -> Arrays:
    return {"x": random.standard_normal((job.height, job.width, _plan(job)[0]), np.float32)}


def build(job: Job) -> Program:
    words, pieces, piece = _plan(job)
    check_shape(job, "x", (job.height, job.width, words))
    return program(job, "allreduce.c", PIECES=pieces, MESSAGES=piece // _MESSAGE)


def run(job: Job, device: Runner) -> Arrays:
    words, pieces, piece = _plan(job)
    x = padded(job.converted("x", np.float32), job.height, job.width, pieces * piece)
    device.write("x", x.tobytes())
    device.launch()
    return {"y": np.frombuffer(device.read("x"), np.float32).reshape(x.shape)[..., :words]}


KERNEL = Kernel(
    inputs={"x": Input("a vector for each CPE, as [height, width, words]")},
    outputs=("y",),
    settings=allreduce.SETTINGS,
    example=example,
    build=build,
    run=run,
    expect=allreduce.expect,
)
