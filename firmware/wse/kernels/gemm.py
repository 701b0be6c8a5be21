"""C = A B, dense, with both operands resident. See gemm.s."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from waferlab.firmware import EAST, RAMP, SOUTH, Direction, Program
from waferlab.firmware.grid import Indices
from waferlab.firmware.problems.rounding import RunningSum, rounded
from waferlab.firmware.problems.shapes import padded, product_shape, round_up, share
from waferlab.firmware.wse.assembly import assemble_file
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.kernel import (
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
from waferlab.firmware.wse.kernels._checks import require
from waferlab.firmware.wse.kernels._matrices import (
    Placing,
    best_placing,
    dtype_of,
    dtype_setting,
    multiply_add,
)

SOURCE = Path(__file__).with_suffix(".s")
# Each pair are partners: one gathers to the head of a line, and the other broadcasts from there.
A_COLORS, B_COLORS = (0, 1), (2, 3)
_CODE_BYTES = 352  # at most


class Plan(NamedTuple):
    """Each PE has `rows` x `columns` of C, `a_depth` columns of A and `b_depth` rows of B."""

    rows: int
    columns: int
    a_depth: int
    b_depth: int
    dtype: np.dtype[Any]
    placing: Placing

    @property
    def pitch(self) -> int:
        return round_up(self.columns * self.dtype.itemsize, self.placing.alignment)

    @property
    def end(self) -> int:
        operands = (self.a_depth + 1) * self.rows + (self.b_depth + 1) * self.columns
        room = _CODE_BYTES + sum(self.placing) + self.rows * self.pitch
        return room + operands * self.dtype.itemsize


def example(job: Job, random: np.random.Generator) -> Arrays:
    block, depth = job.settings["block"], job.settings["depth"]
    dtype = _fit(job, block * job.height, depth, block * job.width).dtype
    shapes = {"A": (block * job.height, depth), "B": (depth, block * job.width)}
    return {
        name: random.standard_normal(each, np.float32).astype(dtype)
        for name, each in shapes.items()
    }


def build(job: Job) -> Program:
    plan, arch = _plan(job), job.arch
    arch.require("gemm", Feature.SWITCHES, Feature.COLOR_SWAP)
    require(job, "program colors", has=arch.program_colors, needs=4)
    sizes = len(arch.input_queues), len(arch.output_queues), arch.microthreads
    require(job, "queues each way, and microthreads", has=min(sizes), needs=2)
    require(job, "DSRs in each file", has=min(arch.dsrs), needs=3)
    program, (y, x) = Program(job.width, job.height, arch), np.indices((job.height, job.width))
    _route_line(program, A_COLORS, EAST, x)
    _route_line(program, B_COLORS, SOUTH, y)
    defines = {name.upper(): getattr(plan, name) for name in (*Plan._fields[:4], "pitch")}
    defines |= {"DEPTH": len(job.inputs["B"]), "ELEMENT": plan.dtype.itemsize}
    defines |= {"A_IN": A_COLORS[1], "B_IN": B_COLORS[1], **plan.placing.defines()}
    for heads_row in {True, job.width == 1}:
        for heads_column in {True, job.height == 1}:
            outs = {"A_OUT": A_COLORS[heads_row], "B_OUT": B_COLORS[heads_column]}
            outs |= {"HEADS_ROW": int(heads_row), "HEADS_COLUMN": int(heads_column)}
            image = assemble_file(SOURCE, arch=arch, defines=defines | outs)
            program.place(image, ((x == 0) == heads_row) & ((y == 0) == heads_column))
    return program


def _route_line(program: Program, colors: tuple[int, int], onward: Direction, at: Indices) -> None:
    """A PE sends its own part, and then passes on those of the PEs beyond it."""
    (gather, spread), back = colors, onward.opposite
    head, last = at == 0, at == at.max()
    swap = {"swap_ew" if onward is EAST else "swap_ns": True}
    program.route(gather, RAMP, back, ~head)
    program.switch(gather, ~head & ~last, rx1=onward)
    program.route(spread, back, (RAMP, onward), ~head & ~last)
    program.route(spread, back, RAMP, ~head & last)
    program.route(spread, RAMP, (RAMP, onward), head & ~last, **swap)  # type: ignore[arg-type]
    program.switch(spread, head & ~last, rx1=onward)
    program.route(spread, RAMP, RAMP, head & last)


def run(job: Job, device: Runner) -> Arrays:
    plan, width, height = _plan(job), job.width, job.height
    rows, depth, columns = product_shape(job, "A", "B")
    a = padded(job.converted("A", plan.dtype), height * plan.rows, width * plan.a_depth)
    b = padded(job.converted("B", plan.dtype), height * plan.b_depth, width * plan.columns)
    a = a.reshape(height, plan.rows, width, -1).transpose(0, 2, 3, 1)
    b = b.reshape(height, plan.b_depth, width, -1).transpose(0, 2, 1, 3)
    y, x = np.indices((height, width))
    counts = [
        np.clip(depth - at * each, 0, each) * length
        for at, each, length in ((x, plan.a_depth, plan.rows), (y, plan.b_depth, plan.columns))
    ]
    device.write("A", a.reshape(height, width, -1))
    device.write("B", b.reshape(height, width, -1))
    device.write("counts", np.dstack(counts).astype(np.uint32))
    device.launch("main")
    c = device.read("C", plan.dtype, plan.rows * plan.pitch // plan.dtype.itemsize)
    c = c.reshape(height, width, plan.rows, -1)[..., : plan.columns]
    return {"C": c.swapaxes(1, 2).reshape(height * plan.rows, -1)[:rows, :columns]}


def expect(job: Job) -> dict[str, Expected]:
    dtype = dtype_of(job, "A")

    def formula(inputs: Arrays) -> Expected:
        total = RunningSum(dtype)
        for column, row in zip(inputs["A"].T, inputs["B"], strict=True):
            total.add(np.outer(column, row))
        return total.expected()

    return {"C": rounded(job, dtype, formula)}


def work(job: Job) -> Work:
    return Work(job.inputs["A"].size * job.inputs["B"].shape[1], multiply_add(dtype_of(job, "A")))


def _plan(job: Job) -> Plan:
    return _fit(job, *product_shape(job, "A", "B"))


def _fit(job: Job, rows: int, depth: int, columns: int) -> Plan:
    dtype, width, height = dtype_of(job, "A"), job.width, job.height
    shape = share(rows, height), share(columns, width), share(depth, width), share(depth, height)
    what = f"a {dtype} product of {rows} x {depth} and {depth} x {columns}"
    placing = best_placing(job, dtype.itemsize, lambda each: Plan(*shape, dtype, each).end, what)
    return Plan(*shape, dtype, placing)


KERNEL = Kernel(
    inputs={"A": Input("the left matrix"), "B": Input("the right matrix")},
    outputs=("C",),
    settings={
        "block": Setting("the rows and the columns of the example's C on each PE", positive, 8),
        "depth": Setting("the columns of the example's A", positive, 4),
        "dtype": dtype_setting("A"),
    },
    example=example,
    build=build,
    run=run,
    expect=expect,
    work=work,
)
