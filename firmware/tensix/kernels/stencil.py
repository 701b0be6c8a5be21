"""Steps of a seven-point stencil in f32. Each worker keeps a block of the grid in L1.

A block is a flat array with a halo round it, so a neighbour of every cell lies a fixed distance
away, and the vector unit can take any 1,024 cells in a row for a tile. The NoC moves only whole
words of four cells. So z is folded: a word holds one cell from each quarter of a column.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.problems import stencil
from waferlab.firmware.problems.shapes import padded, share
from waferlab.firmware.tensix.buffers import Allocator, Buffer
from waferlab.firmware.tensix.kernel import Arrays, Job, Kernel, Runner, Work
from waferlab.firmware.tensix.kernels._common import (
    FP32,
    TILE,
    on_each_worker,
    source,
    tile_buffer,
)
from waferlab.firmware.tensix.program import ComputeConfig, KernelSpec, Program, Role, Semaphore

TERMS, RESULT = 0, 16  # the circular buffers
FOLDS = 4
_SIDES = ((0, 0), (0, -1), (0, 1), (-1, 0), (1, 0))  # as in stencil.h: itself, and its neighbours


class Plan(NamedTuple):
    block: tuple[int, int, int]  # rows, columns and words, without the halo
    arrays: list[Buffer]  # the cells before even steps and before odd ones, and a mask of them


def _plan(job: Job, shape: tuple[int, ...]) -> Plan:
    stencil.check_grid(shape)
    block = share(shape[0], job.height), share(shape[1], job.width), share(shape[2], FOLDS)
    cells = FOLDS * (block[0] + 2) * (block[1] + 2) * (block[2] + 2) + TILE  # the last overhangs
    allocator = Allocator(job.floorplan)
    return Plan(block, [on_each_worker(job, allocator, 4 * cells) for _ in range(3)])


def example(job: Job, random: np.random.Generator) -> Arrays:
    _plan(job, shape := stencil.example_shape(job))
    return stencil.example(shape, random)


def build(job: Job) -> Program:
    (block, arrays), workers = _plan(job, job.inputs["u"].shape), job.workers

    def places(x: int, y: int) -> list[int]:
        sides = ((x + east, y + south) for east, south in _SIDES)
        found = (job.floorplan.virtual(pe) if pe in workers else (0, 0) for pe in sides)
        return [number for place in found for number in place]

    shared: dict[str, Any] = {"workers": workers, "compile_args": [job.settings["steps"], *block]}
    moving: dict[str, Any] = {
        "runtime_args": {pe: places(*pe) for pe in workers},
        "common_args": [each.address for each in arrays],
    }
    kernels = [
        KernelSpec(source=source("stencil_reader"), role=Role.READER, **shared, **moving),
        KernelSpec(source=source("stencil_writer"), role=Role.WRITER, **shared, **moving),
        KernelSpec(
            source=source("stencil_compute"),
            role=Role.COMPUTE,
            common_args=stencil.weights(job).view(np.uint32).tolist(),
            compute=ComputeConfig(fp32_dst=True, exact_buffers=frozenset((TERMS,))),
            **shared,
        ),
    ]
    buffers = [tile_buffer(TERMS, workers, FP32, 4), tile_buffer(RESULT, workers, FP32, 2)]
    semaphores = [Semaphore(number=side, workers=workers) for side in range(len(_SIDES))]
    return Program(job.arch, job.width, job.height, kernels, buffers, semaphores)


def run(job: Job, device: Runner) -> Arrays:
    u = job.converted("u", np.float32)
    (rows, columns, words), arrays = _plan(job, u.shape)
    whole = job.height * rows, job.width * columns, FOLDS * words

    def cells(blocks: NDArray[Any]) -> NDArray[Any]:
        """A view of the workers' arrays, whose axes are those of the grid."""
        haloed = blocks[:, :-TILE].reshape(job.height, job.width, rows + 2, columns + 2, -1, FOLDS)
        return haloed[:, :, 1:-1, 1:-1, 1:-1].transpose(0, 2, 1, 3, 5, 4)

    blocks = np.zeros((len(job.workers), arrays[0].page_bytes // 4), np.float32)
    for array, grid in ((arrays[0], u), (arrays[2], np.ones_like(u))):
        cells(blocks)[:] = padded(grid, *whole).reshape(cells(blocks).shape)
        device.write(array, blocks.tobytes())
    device.launch(build(job), l1_end=min(each.address for each in arrays))
    blocks.ravel()[:] = np.frombuffer(device.read(arrays[job.settings["steps"] % 2]), np.float32)
    return {"v": cells(blocks).reshape(whole)[tuple(map(slice, u.shape))]}


KERNEL = Kernel(
    inputs=stencil.INPUTS,
    outputs=("v",),
    settings=stencil.settings("worker", block=4),
    example=example,
    build=build,
    run=run,
    expect=lambda job: stencil.expect(job, fused=False),
    work=lambda job: Work(stencil.multiply_adds(job), "vector"),
)
