"""Every worker gets the sum of every worker's vector x, added in f32 by the vector units.

Sums pass east along each row, and south along the last column. The corner multicasts the total.
"""

from typing import Any

import numpy as np

from waferlab.firmware.grid import PE
from waferlab.firmware.problems import allreduce
from waferlab.firmware.problems.shapes import check_shape, padded, share
from waferlab.firmware.tensix.buffers import Allocator, Buffer
from waferlab.firmware.tensix.kernel import (
    Arrays,
    Input,
    Job,
    Kernel,
    Runner,
)
from waferlab.firmware.tensix.kernels._common import (
    FP32,
    TILE,
    on_each_worker,
    source,
    tile_buffer,
)
from waferlab.firmware.tensix.program import ComputeConfig, KernelSpec, Program, Role, Semaphore

# Each has a whole vector in L1, and a semaphore of that number counts what has arrived there.
OWN, FROM_WEST, FROM_NORTH, TOTAL = range(4)
SUM = 16


def _vectors(job: Job) -> list[Buffer]:
    allocator, size = Allocator(job.floorplan), share(allreduce.words(job), TILE) * FP32.tile_bytes
    return [on_each_worker(job, allocator, size) for _ in range(TOTAL + 1)]


def example(job: Job, random: np.random.Generator) -> Arrays:
    _vectors(job)
    return {"x": random.standard_normal((job.height, job.width, allreduce.words(job)), np.float32)}


def build(job: Job) -> Program:
    check_shape(job, "x", (job.height, job.width, allreduce.words(job)))
    workers, vectors, tiles = job.workers, _vectors(job), share(allreduce.words(job), TILE)
    last_x = job.width - 1

    def onward(x: int, y: int) -> list[int]:
        following: tuple[int, PE] = TOTAL, (0, 0)
        if (x, y) != workers[-1]:
            following = (FROM_WEST, (x + 1, y)) if x < last_x else (FROM_NORTH, (x, y + 1))
        vector, worker = following
        return [vector, vectors[vector].address, *job.floorplan.virtual(worker)]

    sources = {(x, y): [x > 0, x == last_x and y > 0] for x, y in workers}
    shared: dict[str, Any] = {"workers": workers, "compile_args": [allreduce.words(job)]}
    exact = ComputeConfig(fp32_dst=True, exact_buffers=frozenset((OWN, FROM_WEST, FROM_NORTH)))
    kernels = [
        KernelSpec(
            source=source("allreduce_reader"),
            role=Role.READER,
            runtime_args=sources,
            noc=1,
            **shared,
        ),
        KernelSpec(
            source=source("allreduce_writer"),
            role=Role.WRITER,
            runtime_args={pe: [*onward(*pe), len(workers)] for pe in workers},
            noc=0,
            **shared,
        ),
        KernelSpec(
            source=source("allreduce_compute"),
            role=Role.COMPUTE,
            runtime_args=sources,
            compute=exact,
            **shared,
        ),
    ]
    buffers = [tile_buffer(each, workers, FP32, tiles, vectors[each]) for each in range(TOTAL)]
    buffers.append(tile_buffer(SUM, workers, FP32, 2))
    semaphores = [Semaphore(number=each, workers=workers) for each in range(TOTAL + 1)]
    return Program(job.arch, job.width, job.height, kernels, buffers, semaphores)


def run(job: Job, device: Runner) -> Arrays:
    x, vectors = job.converted("x", np.float32), _vectors(job)
    shape = job.height, job.width, share(allreduce.words(job), TILE) * TILE
    device.write(vectors[OWN], padded(x, *shape).tobytes())
    device.launch(build(job), l1_end=min(each.address for each in vectors))
    totals = np.frombuffer(device.read(vectors[TOTAL]), np.float32).reshape(shape)
    return {"y": totals[..., : allreduce.words(job)]}


KERNEL = Kernel(
    inputs={"x": Input("a vector for each worker, as [height, width, words]")},
    outputs=("y",),
    settings=allreduce.SETTINGS,
    example=example,
    build=build,
    run=run,
    expect=allreduce.expect,
)
