"""C = A B in f64. Each CPE keeps a block of C, and gets A and B from its row and its column."""

from typing import NamedTuple

import numpy as np

from waferlab.firmware.problems.shapes import padded, product_shape, round_up, share
from waferlab.firmware.sunway.kernel import (
    Arrays,
    Expected,
    Input,
    Job,
    Kernel,
    Program,
    Runner,
    Setting,
    Work,
    positive,
)
from waferlab.firmware.sunway.kernels._common import check_room, free_ldm, program

_BLOCKS = (32, 32, 64), (16, 32, 32), (16, 16, 16)  # rows, depth and columns, the best first
_TILE = 4, 2, 16  # what the inner kernel takes at a time


class Plan(NamedTuple):
    block: list[int]  # rows, depth and columns
    whole: list[int]  # likewise, padded to whole blocks on every CPE


def _plan(job: Job, shape: tuple[int, int, int]) -> Plan:
    largest = next(
        (m, k, n) for m, k, n in _BLOCKS if 8 * (m * k + k * n + 2 * m * n) <= free_ldm(job)
    )
    plan = Plan([], [])
    for length, cpes, most, tile in zip(
        shape, (job.height, 1, job.width), largest, _TILE, strict=True
    ):
        turns = share(length, cpes * most)
        plan.block.append(round_up(share(length, cpes * turns), tile))
        plan.whole.append(plan.block[-1] * cpes * turns)
    m, k, n = plan.whole
    check_room(job, 8 * (m * k + k * n + m * n))
    return plan


def example(job: Job, random: np.random.Generator) -> Arrays:
    block, depth = job.settings["block"], job.settings["depth"]
    rows, columns = block * job.height, block * job.width
    _plan(job, (rows, depth, columns))
    return {"A": random.standard_normal((rows, depth)), "B": random.normal(size=(depth, columns))}


def build(job: Job) -> Program:
    block, whole = _plan(job, product_shape(job, "A", "B"))
    names = "BLOCK_M", "BLOCK_K", "BLOCK_N", "M", "K", "N"
    return program(job, "gemm.c", "gemm_strip.S", **dict(zip(names, block + whole, strict=True)))


def run(job: Job, device: Runner) -> Arrays:
    shape = product_shape(job, "A", "B")
    m, k, n = _plan(job, shape).whole
    device.write("A", padded(job.converted("A", np.float64), m, k).tobytes())
    device.write("B", padded(job.converted("B", np.float64), k, n).tobytes())
    device.launch()
    return {"C": np.frombuffer(device.read("C")).reshape(m, n)[: shape[0], : shape[2]]}


def expect(job: Job) -> dict[str, Expected]:
    a, b = (job.converted(name, np.float64) for name in "AB")
    info = np.finfo(np.float64)
    with np.errstate(all="ignore"):
        # Each step of our sum may be off by half a place, and so may each of numpy's.
        step = info.eps * (np.abs(a) @ np.abs(b)) + info.smallest_subnormal
        return {"C": Expected(a @ b, len(b) * np.nan_to_num(step, posinf=0))}


KERNEL = Kernel(
    inputs={"A": Input("the left matrix"), "B": Input("the right matrix")},
    outputs=("C",),
    settings={
        "block": Setting("the rows and the columns of the example's C on each CPE", positive, 16),
        "depth": Setting("the columns of the example's A", positive, 64),
    },
    example=example,
    build=build,
    run=run,
    expect=expect,
    work=lambda job: Work(job.inputs["A"].size * job.inputs["B"].shape[1], "fma"),
)
