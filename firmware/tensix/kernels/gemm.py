"""C = A B, from DRAM to DRAM. Each worker makes blocks of C, from operands that are multicast."""

from typing import NamedTuple

import numpy as np

from waferlab.firmware.grid import PE
from waferlab.firmware.problems.shapes import padded, product_shape, share
from waferlab.firmware.tensix.buffers import Allocator, Buffer
from waferlab.firmware.tensix.commands import DST_SLOTS, TILE_SIDE
from waferlab.firmware.tensix.kernel import (
    FIDELITIES,
    Arrays,
    Expected,
    Input,
    Job,
    Kernel,
    Runner,
    Setting,
    Work,
    one_of,
    positive,
)
from waferlab.firmware.tensix.kernels._common import BF16, FP32, in_bf16, source, tile_buffer
from waferlab.firmware.tensix.program import ComputeConfig, KernelSpec, Program, Role, Semaphore
from waferlab.firmware.tensix.tensors import TensorSpec

A, B, C = 0, 1, 16  # the circular buffers
_SEMAPHORES = 4
_DST_TILES = DST_SLOTS // 4  # of FP32, in one half
_MOST_STEP = 4  # tiles of depth. A longer step packs less often, but starts later

# As shares of |A| |B|. Seven products in eight are rounded to 10 bits of the largest of them.
_ALIGNMENT_ERROR = 7.5 * 2**-11
_DROPPED_BY_PHASES = {1: 2**-4 + 2**-6, 2: 2**-6, 3: 2**-10, 4: 0}


class Axis(NamedTuple):
    """In each of so many `passes`, so many `workers` each take a `block` of tiles."""

    passes: int
    workers: int
    block: int

    @classmethod
    def over(cls, length: int, workers: int, most: int) -> "Axis":
        tiles = share(length, TILE_SIDE)
        passes = share(tiles, workers * most)
        block = share(tiles, workers * passes)
        return cls(passes, share(tiles, passes * block), block)

    @property
    def length(self) -> int:
        return self.passes * self.workers * self.block * TILE_SIDE


class Plan(NamedTuple):
    down: Axis
    deep: Axis
    across: Axis
    specs: list[TensorSpec]  # of A, B and C, padded to whole blocks
    buffers: list[Buffer]


def _plan(job: Job, rows: int, depth: int, columns: int) -> Plan:
    def block_bytes(side: int) -> int:
        return 4 * side * min(side, _MOST_STEP) * BF16.tile_bytes + side**2 * FP32.tile_bytes

    side = next(side for side in (8, 4, 2, 1) if block_bytes(side) <= job.arch.l1_bytes * 3 // 4)
    down, across = Axis.over(rows, job.height, side), Axis.over(columns, job.width, side)
    deep, allocator = Axis.over(depth, 1, min(side, _MOST_STEP)), Allocator(job.floorplan)
    specs = [
        TensorSpec((first.length, second.length), format)
        for first, second, format in (
            (down, deep, BF16),
            (deep, across, BF16),
            (down, across, FP32),
        )
    ]
    return Plan(down, deep, across, specs, [spec.allocate(allocator) for spec in specs])


def example(job: Job, random: np.random.Generator) -> Arrays:
    block, depth = job.settings["block"], job.settings["depth"]
    _plan(job, block * job.height, depth, block * job.width)
    shapes = {"A": (block * job.height, depth), "B": (depth, block * job.width)}
    return {name: random.standard_normal(each, np.float32) for name, each in shapes.items()}


def build(job: Job) -> Program:
    down, deep, across, _, (a, b, c) = _plan(job, *product_shape(job, "A", "B"))
    in_bf16(job, "A"), in_bf16(job, "B")
    workers = [(x, y) for y in range(down.workers) for x in range(across.workers)]
    shape = [*down, *across, deep.passes, deep.block]
    rows = 2 - down.block % 2
    columns = max(each for each in range(1, _DST_TILES // rows + 1) if not across.block % each)

    def line(pe: PE, first: PE, last: PE, sender: PE) -> list[int]:
        places = (job.floorplan.virtual(each) for each in (first, last, sender))
        return [*pe, pe == sender, *(number for place in places for number in place)]

    # The senders lie on diagonals, so that their reads come down different columns of the NoC.
    last_x, last_y = workers[-1]
    in_row = {
        (x, y): line((x, y), (0, y), (last_x, y), (y % across.workers, y)) for x, y in workers
    }
    in_column = {
        (x, y): line((x, y), (x, 0), (x, last_y), (x, (x + 1) % down.workers)) for x, y in workers
    }
    kernels = [
        KernelSpec(
            source=source("gemm_reader"),
            role=Role.READER,
            workers=workers,
            compile_args=[*shape, *a.accessor_args()],
            runtime_args=in_row,
            common_args=[a.address],
        ),
        KernelSpec(
            source=source("gemm_writer"),
            role=Role.WRITER,
            workers=workers,
            compile_args=[*shape, *b.accessor_args(), *c.accessor_args()],
            runtime_args=in_column,
            common_args=[b.address, c.address],
        ),
        KernelSpec(
            source=source("gemm_compute"),
            role=Role.COMPUTE,
            workers=workers,
            compile_args=[*shape, rows, columns],
            compute=ComputeConfig(phases=FIDELITIES[job.settings["fidelity"]], fp32_dst=True),
        ),
    ]
    buffers = [
        tile_buffer(A, workers, BF16, 2 * down.block * deep.block),
        tile_buffer(B, workers, BF16, 2 * deep.block * across.block),
        tile_buffer(C, workers, FP32, down.block * across.block),
    ]
    semaphores = [Semaphore(number=number, workers=workers) for number in range(_SEMAPHORES)]
    return Program(job.arch, job.width, job.height, kernels, buffers, semaphores)


def run(job: Job, device: Runner) -> Arrays:
    rows, depth, columns = product_shape(job, "A", "B")
    *_, specs, buffers = _plan(job, rows, depth, columns)
    for name, spec, buffer in zip("AB", specs, buffers, strict=False):
        device.write(buffer, spec.encode(padded(in_bf16(job, name), *spec.shape)))
    device.launch(build(job))
    return {"C": specs[-1].decode(device.read(buffers[-1]))[:rows, :columns]}


def expect(job: Job) -> dict[str, Expected]:
    a, b = (in_bf16(job, name).astype(np.float64) for name in "AB")
    exact = np.asarray(job.inputs["A"], np.float64) @ np.asarray(job.inputs["B"], np.float64)
    phases, scale = FIDELITIES[job.settings["fidelity"]], np.abs(a) @ np.abs(b)
    additions = 2 * phases * share(len(b), TILE_SIDE)
    error = _ALIGNMENT_ERROR + _DROPPED_BY_PHASES[phases] + additions * 2.0**-22
    # An underflow is excused only where it is as nothing beside the largest answer.
    underflow = min(len(b) * 2.0**-112, 2.0**-24 * scale.max())
    return {"C": Expected(exact, np.abs(a @ b - exact) + error * scale + underflow)}


def work(job: Job) -> Work:
    return Work(job.inputs["A"].size * job.inputs["B"].shape[1], job.settings["fidelity"])


KERNEL = Kernel(
    inputs={"A": Input("the left matrix"), "B": Input("the right matrix")},
    outputs=("C",),
    settings={
        "block": Setting(
            "the rows and the columns of the example's C on each worker", positive, 64
        ),
        "depth": Setting("the columns of the example's A", positive, 64),
        "fidelity": Setting("lofi, hifi2, hifi3 or hifi4", one_of(*FIDELITIES), "hifi4"),
    },
    example=example,
    build=build,
    run=run,
    expect=expect,
    work=work,
    rounding=lambda _: "A and B to BF16 (bfloat16). C is summed and stored in FP32",
)
