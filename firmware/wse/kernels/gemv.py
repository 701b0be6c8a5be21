"""y = A x + b, with A resident in blocks and x streamed in from the north. See gemv.s."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, InputError, Program, Rect
from waferlab.firmware.image import Image
from waferlab.firmware.problems.rounding import rounded
from waferlab.firmware.problems.shapes import padded, round_up, share
from waferlab.firmware.wse.assembly import assemble_file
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
from waferlab.firmware.wse.kernels._matrices import (
    best_placing,
    dtype_of,
    dtype_setting,
    multiply_add,
)

SOURCE = Path(__file__).with_suffix(".s")
X_COLOR = 0
SUM_COLORS = (1, 2)  # a color has one route in a PE, so sums come in on one and leave on the other
EXAMPLE_BLOCK = (64, 32)


class Block(NamedTuple):
    """Each PE's part of A, and how it lies in memory. Zeros fill the blocks at the far edges."""

    rows: int
    columns: int
    dtype: np.dtype[Any]
    alignment: int
    skew: int = 0

    @property
    def pitch(self) -> int:
        return round_up(self.rows * self.dtype.itemsize, self.alignment)

    def end(self, start: int) -> int:
        """Where y and A end, if what comes before them ends at `start`."""
        return round_up(start, self.alignment) + self.skew + (1 + self.columns) * self.pitch


class Role(NamedTuple):
    """A PE's place in the chain of sums."""

    from_west: bool
    to_east: bool
    parity: int


def example(job: Job, random: np.random.Generator) -> Arrays:
    dtype = dtype_of(job, "A")
    block_rows, block_columns = EXAMPLE_BLOCK
    block_columns = min(block_columns, job.arch.sram_bytes // (2 * block_rows * dtype.itemsize))
    rows = job.settings.get("rows") or block_rows * job.height
    columns = job.settings.get("columns") or block_columns * job.width
    _fit(job, rows, columns, dtype)
    shapes = {"A": (rows, columns), "x": (columns,), "b": (rows,)}
    return {
        name: random.standard_normal(shape, np.float32).astype(dtype, copy=False)
        for name, shape in shapes.items()
    }


def build(job: Job) -> Program:
    block = _block(job)
    program = Program(job.width, job.height, job.arch)
    program.route(X_COLOR, rx=NORTH, tx=(RAMP, SOUTH))
    program.route(X_COLOR, rx=NORTH, tx=RAMP, where=Rect(0, job.height - 1, job.width, 1))
    for role, columns in _roles(job.width).items():
        where = np.tile(np.isin(np.arange(job.width), columns), (job.height, 1))
        program.place(_assemble(job, block, role), where)
        if role.from_west:
            program.route(SUM_COLORS[1 - role.parity], rx=WEST, tx=RAMP, where=where)
        if role.to_east:
            program.route(SUM_COLORS[role.parity], rx=RAMP, tx=EAST, where=where)
    return program


def run(job: Job, device: Runner) -> Arrays:
    block = _block(job)
    blocks, x, b = _tiled(
        job, block, {each: job.converted(each, block.dtype) for each in job.inputs}
    )
    padding = block.pitch // block.dtype.itemsize - block.rows
    by_column = np.pad(blocks.transpose(0, 2, 3, 1), [(0, 0), (0, 0), (0, 0), (0, padding)])
    device.write("A", by_column.reshape(job.height, job.width, -1))
    device.write("y", np.pad(b[:, None], [(0, 0), (0, job.width - 1), (0, 0)]))
    device.launch("gemv", wait=False)
    device.send(X_COLOR, x[None], where=Rect(0, 0, job.width, 1))
    y = device.read("y", block.dtype, block.rows, where=Rect(job.width - 1, 0, 1, job.height))
    return {"y": y.ravel()[: len(job.inputs["A"])]}


def expect(job: Job) -> dict[str, Expected]:
    block, rows = _block(job), len(job.inputs["A"])

    def formula(inputs: Arrays) -> Expected:
        blocks, x, b = _tiled(job, block, inputs)
        # Not `@`, since BLAS may skip a zero that meets an infinity.
        terms = (blocks * x).reshape(-1, job.width, block.columns)
        y = terms.sum(axis=(1, 2)) + b.ravel()
        terms[:, 0, 0] += b.ravel()
        return Expected(y[:rows], _rounding_bound(terms, block.dtype)[:rows])

    return {"y": rounded(job, block.dtype, formula)}


def work(job: Job) -> Work:
    return Work(job.inputs["A"].size, multiply_add(dtype_of(job, "A")))


def _rounding_bound(terms: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[np.float64]:
    """The worst that rounding can do to each sum of terms[row, PE, column], added in our order.

    Each step rounds by at most half a unit in the last place of its own partial sum. That is far
    tighter than the usual bound, which takes every partial sum to be as large as it could be.
    """
    info = np.finfo(dtype)
    roundoff = float(info.eps) / 2
    within = np.where(np.isfinite(terms), terms, 0).cumsum(axis=2)
    across = within[:, :, -1].cumsum(axis=1)[:, 1:]
    sums = np.abs(np.hstack([within.reshape(len(terms), -1), across]))
    longest_chain = terms.shape[1] + terms.shape[2]
    steps = np.maximum(sums, float(info.smallest_normal))
    return np.asarray(roundoff * steps.sum(axis=1) * (1 + roundoff) ** longest_chain)


def _block(job: Job) -> Block:
    shape = job.inputs["A"].shape
    if len(shape) != 2:
        raise InputError(f"A must be a matrix, but its shape is {shape}")
    for name, setting, length in (("b", "rows", shape[0]), ("x", "columns", shape[1])):
        vector = job.inputs.get(name)
        if vector is not None and vector.shape not in ((length,), (length, 1), (1, length)):
            raise InputError(
                f"A is {shape[0]} x {shape[1]}, so {name} must have shape ({length},), "
                f"not {vector.shape}"
            )
        if job.settings.get(setting) not in (None, length):
            raise InputError(f"{setting} is set to {job.settings[setting]}, but A has {length}")
    return _fit(job, shape[0], shape[1], dtype_of(job, "A"))


def _fit(job: Job, rows: int, columns: int, dtype: np.dtype[Any]) -> Block:
    """The best placed block that memory allows."""
    _check_arch(job)
    smallest = Block(1, 1, dtype, dtype.itemsize)
    start = max(_assemble(job, smallest, role).symbols["y"].address for role in _roles(job.width))
    shape = share(rows, job.height), share(columns, job.width)
    placing = best_placing(
        job,
        dtype.itemsize,
        lambda each: Block(*shape, dtype, *each).end(start),
        f"a {rows} x {columns} {dtype} matrix",
    )
    return Block(*shape, dtype, *placing)


def _check_arch(job: Job) -> None:
    arch = job.arch
    for what, has, needs in (
        ("program colors", arch.program_colors, min(job.width, 1 + len(SUM_COLORS))),
        ("input queues", len(arch.input_queues), min(job.width, 2)),
        ("DSRs in its dest and src1 files", min(arch.dsrs[0], arch.dsrs[2]), 2),
    ):
        if has < needs:
            raise InputError(
                f"on a mesh {job.width} wide gemv needs a tile with {needs} {what}, "
                f"and {arch.name} has {has}"
            )


def _roles(width: int) -> dict[Role, list[int]]:
    roles: dict[Role, list[int]] = {}
    for x in range(width):
        roles.setdefault(Role(x > 0, x < width - 1, x % 2), []).append(x)
    return roles


def _assemble(job: Job, block: Block, role: Role) -> Image:
    defines = {
        "ROWS": block.rows,
        "COLUMNS": block.columns,
        "ELEMENT": block.dtype.itemsize,
        "PITCH": block.pitch,
        "ALIGNMENT": block.alignment,
        "SKEW": block.skew,
        "X_COLOR": X_COLOR,
        "FROM_WEST": int(role.from_west),
        "TO_EAST": int(role.to_east),
        "WEST_COLOR": SUM_COLORS[1 - role.parity],
        "EAST_COLOR": SUM_COLORS[role.parity],
    }
    return assemble_file(SOURCE, arch=job.arch, defines=defines)


def _tiled(
    job: Job, block: Block, inputs: Arrays
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """A as [PE y, row, PE x, column], x as [PE x, column] and b as [PE y, row]."""
    rows, columns = job.height * block.rows, job.width * block.columns
    a, x, b = inputs["A"], inputs["x"], inputs.get("b", np.zeros(0, inputs["A"].dtype))
    return (
        padded(a, rows, columns).reshape(job.height, block.rows, job.width, block.columns),
        padded(x.ravel(), columns).reshape(job.width, block.columns),
        padded(b.ravel(), rows).reshape(job.height, block.rows),
    )


KERNEL = Kernel(
    inputs={
        "A": Input("the matrix"),
        "x": Input("the vector that it multiplies"),
        "b": Input("the vector to add, zeros if left out", optional=True),
    },
    outputs=("y",),
    settings={
        "rows": Setting("the example matrix's rows", positive),
        "columns": Setting("the example matrix's columns", positive),
        "dtype": dtype_setting("A"),
    },
    example=example,
    build=build,
    run=run,
    expect=expect,
    work=work,
)
