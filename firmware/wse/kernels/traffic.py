"""Full load: every PE multiplies and adds, and every link carries a wavelet a cycle each way.

A ramp moves one wavelet a cycle, and a PE has four links, so streams must pass through routers:
each row and column has one in each direction, from end to end. A corner would then end two, so
there one of them turns into the next side instead. See traffic.s.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, InputError, Program, Rect
from waferlab.firmware.grid import Indices, Mask
from waferlab.firmware.problems.rounding import to_the_bit
from waferlab.firmware.problems.shapes import check_shape
from waferlab.firmware.wse.assembly import assemble_file
from waferlab.firmware.wse.fabric import Direction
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

SOURCE = Path(__file__).with_suffix(".s")
DEFAULT_WORDS = 1000
MOST_WORDS = (1 << 24) - 1  # a descriptor's extent
RING = 16  # the values that a PE goes round, and its sums
SKEW = 2  # between a sender's two operands, which keeps them in different banks
SAMPLE = 251  # a sender reads one wavelet in so many; being odd, it comes to each of the RING
COLORS = 4
NONE = -1


class Leg(NamedTuple):
    """A stream's way along a whole row or column, or across several that lie side by side."""

    color: int
    heading: Direction
    pes: Rect
    turned_in: bool = False  # it carries on the leg before it, whose color is its partner
    turns_out: bool = False

    @property
    def start(self) -> Rect:
        return _end(self.pes, self.heading.opposite)

    @property
    def end(self) -> Rect:
        return _end(self.pes, self.heading)


class Plan(NamedTuple):
    """For each PE, as [y, x]."""

    reads: Indices  # a color
    sends: Indices  # a color, or NONE
    origin: Indices  # the number, in reading order, of the PE whose stream it reads


def example(job: Job, random: np.random.Generator) -> Arrays:
    return {"values": random.standard_normal((job.height, job.width, RING), np.float32)}


def build(job: Job) -> Program:
    check_shape(job, "values", (job.height, job.width, RING))
    plan, program = _plan(job), Program(job.width, job.height, job.arch)
    require(job, "program colors", has=job.arch.program_colors, needs=COLORS)
    job.arch.require("traffic", Feature.F32, Feature.RINGS, Feature.FILTERS, Feature.PRIORITIES)
    program.route(0, RAMP, RAMP, plan.reads == plan.sends)  # a lone PE talks to itself
    for leg in _legs(job):
        _route(program, leg, plan.reads == leg.color)
    for reads in range(COLORS):
        for sends in np.unique(plan.sends[plan.reads == reads]).tolist():
            defines = _defines(_words(job), reads, sends)
            image = assemble_file(SOURCE, arch=job.arch, defines=defines)
            program.place(image, (plan.reads == reads) & (plan.sends == sends))
    return program


def run(job: Job, device: Runner) -> Arrays:
    device.write("values", job.converted("values", np.float32))
    device.write("sums", np.zeros(RING, np.float32))
    device.launch("traffic")
    return {"sums": device.read("sums", np.float32)}


def expect(job: Job) -> dict[str, Expected]:
    plan, words, slots = _plan(job), _words(job), np.arange(RING)

    def formula(given: NDArray[Any]) -> NDArray[Any]:
        values, sums = given.reshape(-1, RING), np.zeros_like(given)
        sent = _add_half(values, np.roll(values, -SKEW, axis=1))
        for pes, step in ((plan.sends == NONE, 1), (plan.sends != NONE, SAMPLE)):
            kept = range((words - 1) % step, words, step)
            terms = sent[plan.origin[pes]][:, (kept.start + step * slots) % RING]
            totals = np.zeros_like(terms)
            for done in range(0, len(kept), RING):
                part = np.s_[:, : len(kept) - done]
                totals[part] = _add_half(totals[part], terms[part])
            sums[pes] = totals
        return sums

    return {"sums": to_the_bit(job, formula)}


def work(job: Job) -> Work:
    words, senders = _words(job), int((_plan(job).sends != NONE).sum())
    return Work(job.width * job.height * words + senders * -(-words // SAMPLE), "fmacs")


def _add_half(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """a + b / 2 with the bits of a fused multiply-add: float64 is wide enough to round twice."""
    return np.asarray(a + b.astype(np.float64) / 2, a.dtype)


def _words(job: Job) -> int:
    words: int = job.settings.get("words") or DEFAULT_WORDS
    if words > MOST_WORDS:
        raise InputError(f"words must be at most {MOST_WORDS:,}, not {words:,}")
    return words


def _legs(job: Job) -> Iterator[Leg]:
    """Rows have colors 0 and 2, and columns 1 and 3, so that a swap turns a stream."""
    width, height = job.width, job.height
    rim = int(width > 1 and height > 1)
    if rim:
        top, bottom = Rect(0, 0, width), Rect(0, height - 1, width)
        left, right = Rect(0, 0, 1, height), Rect(width - 1, 0, 1, height)
        for color, (along, row), (across, column) in (
            (0, (EAST, top), (SOUTH, right)),
            (0, (WEST, bottom), (NORTH, left)),
            (2, (WEST, top), (SOUTH, left)),
            (2, (EAST, bottom), (NORTH, right)),
        ):
            yield Leg(color, along, row, turns_out=True)
            yield Leg(color + 1, across, column, turned_in=True)
    if width > 1 and height > 2 * rim:
        rows = Rect(0, rim, width, height - 2 * rim)
        yield from (Leg(0, EAST, rows), Leg(2, WEST, rows))
    if height > 1 and width > 2 * rim:
        columns = Rect(rim, 0, width - 2 * rim, height)
        yield from (Leg(1, SOUTH, columns), Leg(3, NORTH, columns))


def _end(pes: Rect, side: Direction) -> Rect:
    if side in (EAST, WEST):
        return pes._replace(x=pes.x + (pes.width - 1) * (side is EAST), width=1)
    return pes._replace(y=pes.y + (pes.height - 1) * (side is SOUTH), height=1)


def _plan(job: Job) -> Plan:
    y, x = np.indices((job.height, job.width))
    numbers = y * job.width + x
    # PEs that only listen take turns among the streams that pass them.
    reads = (x + 2 * y) % COLORS if min(job.width, job.height) > 1 else 2 * (numbers % 2) + (y > 0)
    sends, origins = np.full_like(x, NONE), np.zeros((COLORS, *x.shape), np.intp)
    if numbers.size == 1:
        sends[:] = reads
    for leg in _legs(job):
        start = leg.start.slices
        if not leg.turns_out:
            reads[leg.end.slices] = leg.color
        if not leg.turned_in:
            sends[start] = leg.color
        senders = origins[leg.color ^ 1] if leg.turned_in else numbers
        origins[leg.color][leg.pes.slices] = senders[start]
    return Plan(reads, sends, origins[reads, y, x])


def _route(program: Program, leg: Leg, reading: Mask) -> None:
    color, back, pes = leg.color, leg.heading.opposite, program.select(leg.pes)
    pes[leg.end.slices] = False
    program.route(color, back, leg.heading, pes)
    program.route(color, back, (leg.heading, RAMP), pes & reading)
    if leg.turned_in:
        row_side = WEST if leg.start.x else EAST
        program.route(color, row_side, leg.heading, leg.start, swap_ew=True)
    else:
        program.route(color, RAMP, leg.heading, leg.start)
    if not leg.turns_out:
        program.route(color, back, RAMP, leg.end)


def _defines(words: int, reads: int, sends: int) -> dict[str, int]:
    step = 1 if sends == NONE else SAMPLE
    return {
        "WORDS": words,
        "RING": RING,
        "SKEW": SKEW,
        "IN_COLOR": reads,
        "OUT_COLOR": sends,
        "SENDS": int(sends != NONE),
        "STEP": step,
        "KEPT": -(-words // step),
        "FIRST_COUNT": (1 - words) % step,  # so that the last wavelet is one that is kept
    }


KERNEL = Kernel(
    inputs={"values": Input(f"{RING} numbers for each PE, from which it makes its stream")},
    outputs=("sums",),
    settings={"words": Setting("the wavelets that cross each link", positive, DEFAULT_WORDS)},
    example=example,
    build=build,
    run=run,
    expect=expect,
    work=work,
)
