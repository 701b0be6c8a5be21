"""What broadcast, chain-reduce and allreduce share. PE (0, 0) is their root. See collective.s."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, InputError, Program, Rect
from waferlab.firmware.wse.assembly import assemble_file
from waferlab.firmware.wse.kernel import Arrays, Input, Job, Runner, Setting, positive
from waferlab.firmware.wse.kernels._checks import check_shape, require, singles
from waferlab.firmware.wse.regions import Indices

SOURCE = Path(__file__).with_name("collective.s")
SETTINGS = {"words": Setting("the vector's length: by default 1, or that of x", positive)}
ON_EACH_PE = {"x": Input("a vector for each PE, as [height, width, words]")}
ROOT = Rect(0, 0)

# A color has one route in a PE, so along a chain the sums alternate between two.
_ROW_COLORS, _COLUMN_COLORS, _COPY_COLOR = (0, 1), (2, 3), 4
_PARTS = ("ROW_IN", "COLUMN_IN", "SUM_OUT", "COPY_IN", "COPY_OUT")
_NONE = -1
_CODE_BYTES = 128  # at most

Parts = dict[str, Indices]  # each PE's color for each of _PARTS, or _NONE


def words(job: Job) -> int:
    given = job.inputs["x"].shape[-1:] if "x" in job.inputs else ()
    count: int = job.settings.get("words") or max((1, *given))
    if count > (most := (job.arch.sram_bytes - _CODE_BYTES) // 4):
        raise InputError(f"a PE of {job.arch.name} holds at most {most:,} words, not {count:,}")
    return count


def example_on_each_pe(job: Job, random: np.random.Generator) -> Arrays:
    return {"x": random.standard_normal((job.height, job.width, words(job)), np.float32)}


def build(job: Job, *, reduces: bool, broadcasts: bool) -> Program:
    check_shape(job, "x", (job.height, job.width, words(job)) if reduces else (words(job),))
    arch, program = job.arch, Program(job.width, job.height, job.arch)
    require(job, "program colors", has=arch.program_colors, needs=_COPY_COLOR + broadcasts)
    if not arch.unbound_depth:
        require(job, "input queues", has=len(arch.input_queues), needs=3)
    parts = {name: np.full((job.height, job.width), _NONE) for name in _PARTS}
    if reduces:
        _route_sums(program, parts)
    if broadcasts and job.width * job.height > 1:
        _route_copies(program, parts)

    roles = np.ravel_multi_index(
        tuple(each - _NONE for each in parts.values()), (_COPY_COLOR + 2,) * len(parts)
    )
    for role, example in zip(*np.unique(roles, return_index=True), strict=True):
        defines = {name: int(colors.flat[example]) for name, colors in parts.items()}
        defines |= {"WORDS": words(job), "INPUT_QUEUES": len(arch.input_queues)}
        program.place(assemble_file(SOURCE, arch=arch, defines=defines), roles == role)
    return program


def _route_sums(program: Program, parts: Parts) -> None:
    """Westwards along every row, and then northwards along the first column."""
    y, x = np.indices((program.height, program.width))
    for part, colors, heading, chain, position, length in (
        ("ROW_IN", _ROW_COLORS, WEST, x >= 0, x, program.width),
        ("COLUMN_IN", _COLUMN_COLORS, NORTH, x == 0, y, program.height),
    ):
        for parity, color in enumerate(colors):
            senders = chain & (position % 2 == parity) & (position > 0)
            receivers = chain & (position % 2 != parity) & (position < length - 1)
            program.route(color, RAMP, heading, senders)
            program.route(color, heading.opposite, RAMP, receivers)
            parts["SUM_OUT"][senders] = parts[part][receivers] = color


def _route_copies(program: Program, parts: Parts) -> None:
    """Eastwards along the first row, and from there down every column."""
    width, height, color = program.width, program.height, _COPY_COLOR
    down = (SOUTH,) * (height > 1)
    program.route(color, NORTH, (RAMP, SOUTH))
    program.route(color, NORTH, RAMP, Rect(0, height - 1, width))
    program.route(color, WEST, (RAMP, EAST, *down), Rect(0, 0, width))
    program.route(color, WEST, (RAMP, *down), Rect(width - 1, 0))
    program.route(color, RAMP, (EAST,) * (width > 1) + down, ROOT)
    parts["COPY_IN"].flat[1:] = parts["COPY_OUT"].flat[0] = color


def run(job: Job, device: Runner) -> Arrays:
    x = singles(job, "x")
    device.write("x", x, ROOT if x.ndim == 1 else None)
    device.launch("main")
    return {"y": device.read("x", np.float32)}


def chained_sum(terms: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
    """In the order of the chain, so to the bit. A bound on rounding could hide a missing PE."""
    with np.errstate(all="ignore"):
        return np.asarray(np.flip(terms, axis).cumsum(axis).take(-1, axis))
