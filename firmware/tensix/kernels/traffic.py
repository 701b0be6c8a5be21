"""Full load, for measuring simulators: every worker sends on both NoCs, and adds up what it gets.

Streams go east on NoC 0 and north on NoC 1, and wrap round at the edges of the mesh.
"""

from typing import Any

import numpy as np

from waferlab.firmware.errors import InputError
from waferlab.firmware.problems.shapes import check_shape, share
from waferlab.firmware.tensix import encodings
from waferlab.firmware.tensix.buffers import Allocator, Buffer
from waferlab.firmware.tensix.commands import FACE_SIDE
from waferlab.firmware.tensix.flits import FLIT_BYTES, MAX_TRANSFER
from waferlab.firmware.tensix.kernel import (
    Arrays,
    Expected,
    Input,
    Job,
    Kernel,
    Runner,
    Setting,
    Work,
    positive,
)
from waferlab.firmware.tensix.kernels._common import (
    BF16,
    FP32,
    TILE,
    in_bf16,
    on_each_worker,
    source,
    tile_buffer,
)
from waferlab.firmware.tensix.program import ComputeConfig, KernelSpec, Program, Role, Semaphore

SUMS = 16  # the circular buffer. Each NoC's stream has that of its number
BATCH = MAX_TRANSFER // BF16.tile_bytes  # tiles
MOST_WORDS = 1 << 20  # beyond it, FP32 would round too much of the sums away
_SLOTS = 4  # of a stream's buffer, in batches
_HEADINGS = ((1, 0), (0, -1))


def _batches(job: Job) -> int:
    if job.settings["words"] > MOST_WORDS:
        raise InputError(f"words may be at most {MOST_WORDS:,}, not {job.settings['words']:,}")
    return share(job.settings["words"] * FLIT_BYTES, MAX_TRANSFER)


def _buffers(job: Job) -> list[Buffer]:
    """What is sent, and the sums."""
    allocator = Allocator(job.floorplan)
    return [on_each_worker(job, allocator, size) for size in (MAX_TRANSFER, FP32.tile_bytes)]


def example(job: Job, random: np.random.Generator) -> Arrays:
    return {"values": random.integers(-9, 10, (job.height, job.width, FACE_SIDE)).astype("f4")}


def build(job: Job) -> Program:
    check_shape(job, "values", (job.height, job.width, FACE_SIDE))
    in_bf16(job, "values")
    workers, (batch, sums) = job.workers, _buffers(job)
    program = Program(job.arch, job.width, job.height)
    for noc, (role, (east, south)) in enumerate(
        zip((Role.READER, Role.WRITER), _HEADINGS, strict=True)
    ):
        ends = {
            (x, y): [
                number
                for way in (1, -1)
                for number in job.floorplan.virtual(
                    ((x + way * east) % job.width, (y + way * south) % job.height)
                )
            ]
            for x, y in workers
        }
        program.kernels.append(
            KernelSpec(
                source=source("traffic_stream"),
                role=role,
                workers=workers,
                compile_args=[_batches(job), BATCH, batch.address],
                runtime_args=ends,
            )
        )
        program.buffers.append(tile_buffer(noc, workers, BF16, _SLOTS * BATCH))
        program.semaphores += [Semaphore(number=2 * noc + at, workers=workers) for at in (0, 1)]
    program.kernels.append(
        KernelSpec(
            source=source("traffic_compute"),
            role=Role.COMPUTE,
            workers=workers,
            compile_args=[_batches(job) * BATCH],
            compute=ComputeConfig(fp32_dst=True),
        )
    )
    program.buffers.append(tile_buffer(SUMS, workers, FP32, 1, sums))
    return program


def run(job: Job, device: Runner) -> Arrays:
    batch, sums = _buffers(job)
    stream = np.tile(in_bf16(job, "values"), BATCH * TILE // FACE_SIDE)
    device.write(batch, encodings.encode(stream, BF16))
    device.launch(build(job), l1_end=sums.address)
    tiles = encodings.decode(device.read(sums), FP32).reshape(job.height, job.width, TILE)
    return {"sums": tiles[..., -FACE_SIDE:]}


def expect(job: Job) -> dict[str, Expected]:
    """Small whole numbers must be exact. The matrix unit keeps 11 bits of any other two."""
    tiles, held = _batches(job) * BATCH, in_bf16(job, "values").astype(np.float64)

    def received(values: Any) -> Any:
        return tiles * np.sum([np.roll(values, way, axis=(1, 0)) for way in _HEADINGS], axis=0)

    exact = received(np.asarray(job.inputs["values"], np.float64))
    is_whole = (held == np.rint(held)).all() and np.abs(held).max() <= 256
    error = 0 if is_whole else 2.0**-11 + tiles * 2.0**-23
    return {"sums": Expected(exact, np.abs(received(held) - exact) + error * received(abs(held)))}


KERNEL = Kernel(
    inputs={"values": Input("16 numbers for each worker, from which it makes its streams")},
    outputs=("sums",),
    settings={"words": Setting("the flits of each stream", positive, 1000)},
    example=example,
    build=build,
    run=run,
    expect=expect,
    work=lambda job: Work(_batches(job) * BATCH * TILE * job.width * job.height, "add"),
    rounding=lambda _: "values to BF16 (bfloat16). The sums are kept in FP32",
)
