"""Y = W X in f16, with X resident and the non-zeros of W streamed in. See stream_gemm.s."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, InputError, Program, Rect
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
    one_of,
    positive,
)
from waferlab.firmware.wse.kernels._checks import require
from waferlab.firmware.wse.kernels._matrices import Placing, best_placing

SOURCE = Path(__file__).with_suffix(".s")
WEIGHT_COLOR, RETURN_COLOR = 0, 3
RING_COLORS = (1, 2)  # a color has one route in a PE, so sums come in on one and leave on the other
COMMANDS = {"FIRST": 0, "PSUM": 1, "FSUM": 2, "END": 3}
_COMMAND = 1 << 31
_CODE_BYTES = 320  # at most


class Plan(NamedTuple):
    """Each PE has `hidden` x `tokens` of X, and room for `slots` rows of Y."""

    hidden: int
    tokens: int
    slots: int
    placing: Placing

    @property
    def pitch(self) -> int:
        """In elements."""
        return round_up(2 * self.tokens, self.placing.alignment) // 2

    @property
    def end(self) -> int:
        start = round_up(_CODE_BYTES, self.placing.alignment) + self.placing.skew
        return start + 2 * self.pitch * (2 + self.slots + self.hidden)


def _fraction(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise InputError("it must be from 0 to 1")
    return value


def example(job: Job, random: np.random.Generator) -> Arrays:
    rows, hidden, tokens, sparsity = (
        job.settings[name] for name in ("rows", "hidden", "tokens", "sparsity")
    )
    _fit(job, rows, hidden * job.width, tokens * job.height)
    draws = random.random((rows, job.width, hidden), np.float32)
    if job.settings["pattern"] == "balanced":
        kept = draws.argsort(axis=2) < round(hidden * (1 - sparsity))
    else:
        kept = draws >= sparsity
    # No weight rounds to zero, so the sparsity is just what was asked for.
    weights = random.uniform(0.1, 1, draws.shape) * random.choice([-1, 1], draws.shape) * kept
    x = random.standard_normal((hidden * job.width, tokens * job.height), np.float32)
    return {"W": weights.reshape(rows, -1).astype(np.float16), "X": x.astype(np.float16)}


def build(job: Job) -> Program:
    plan, width, height = _plan(job), job.width, job.height
    job.arch.require(
        "stream-gemm", Feature.F16, Feature.INDEXING, Feature.WAVELET_MODES, Feature.PRIORITIES
    )
    require(job, "program colors", has=job.arch.program_colors, needs=RETURN_COLOR + 1)
    require(job, "input queues", has=len(job.arch.input_queues), needs=2)
    require(job, "DSRs in each file", has=min(job.arch.dsrs), needs=3)
    program, x = Program(width, height, job.arch), np.indices((height, width))[1]
    program.route(WEIGHT_COLOR, NORTH, (RAMP, SOUTH))
    program.route(WEIGHT_COLOR, NORTH, RAMP, Rect(0, height - 1, width))
    outs = np.where(x == width - 1, RETURN_COLOR, np.take(RING_COLORS, x % 2))
    ins = np.roll(outs, 1, axis=1)
    if width > 1:
        program.route(RETURN_COLOR, EAST, WEST)
        for color in (*RING_COLORS, RETURN_COLOR):
            heading = WEST if color == RETURN_COLOR else EAST
            program.route(color, RAMP, heading, outs == color)
            program.route(color, heading.opposite, RAMP, ins == color)
    defines = COMMANDS | plan.placing.defines()
    defines |= {"HIDDEN": plan.hidden, "TOKENS": plan.tokens, "SLOTS": plan.slots}
    defines |= {"PITCH": 2 * plan.pitch, "WEIGHT_COLOR": WEIGHT_COLOR, "HAS_RING": int(width > 1)}
    for arrives, leaves in sorted(set(zip(ins[0].tolist(), outs[0].tolist(), strict=True))):
        colors = {"IN_COLOR": arrives, "OUT_COLOR": leaves}
        image = assemble_file(SOURCE, arch=job.arch, defines=defines | colors)
        program.place(image, (ins == arrives) & (outs == leaves))
    return program


def run(job: Job, device: Runner) -> Arrays:
    """Row m of Y ends up on column m mod width. When those are full, the host empties them."""
    plan, width, height = _plan(job), job.width, job.height
    weights, x = _tiled(job, plan, {name: job.converted(name, np.float16) for name in "WX"})
    blocks = x.reshape(width, plan.hidden, height, plan.tokens).transpose(2, 0, 1, 3)
    spaced = padded(blocks, height, width, plan.hidden, plan.pitch)
    device.write("X", spaced.reshape(height, width, -1))
    parts = []
    for first in range(0, len(weights), plan.slots * width):
        device.launch("main", wait=False)
        wavelets, sent = _wavelets(weights[first : first + plan.slots * width], plan)
        lengths = sent.sum(axis=1)
        for length in np.unique(lengths):
            streams, where = (
                np.zeros((1, width, length), np.uint32),
                np.zeros((height, width), bool),
            )
            where[0] = alike = lengths == length
            streams[0, alike] = wavelets[alike][sent[alike]].reshape(-1, length)
            device.send(WEIGHT_COLOR, np.broadcast_to(streams, (height, width, length)), where)
        stored = device.read("Y", np.float16, plan.slots * plan.pitch)
        stored = stored.reshape(height, width, plan.slots, -1)[..., : plan.tokens]
        parts.append(stored.transpose(2, 1, 0, 3).reshape(plan.slots * width, -1))
    return {"Y": np.vstack(parts)[: len(weights), : job.inputs["X"].shape[1]]}


def _wavelets(weights: NDArray[Any], plan: Plan) -> tuple[NDArray[np.uint32], NDArray[np.bool_]]:
    """For each column, a wavelet for every weight and command, and which of them are sent."""
    rows, width, hidden = weights.shape
    row, column = np.indices((rows, width))
    behind = (column - row) % width  # the column that stores this row
    kinds = np.select(
        [behind == 0, behind == 1], [COMMANDS["FSUM"], COMMANDS["FIRST"]], COMMANDS["PSUM"]
    )
    commands = _COMMAND | kinds << 16 | row // width * plan.pitch
    tagged = np.arange(hidden) * plan.pitch << 16 | weights.view(np.uint16)

    def in_order(of_weights: NDArray[Any], of_commands: NDArray[Any], last: int) -> NDArray[Any]:
        by_column = np.dstack([of_weights, of_commands]).swapaxes(0, 1).reshape(width, -1)
        return np.pad(by_column, [(0, 0), (0, 1)], constant_values=last)

    wavelets = in_order(tagged, commands, _COMMAND | COMMANDS["END"] << 16).astype(np.uint32)
    return wavelets, in_order(weights != 0, np.ones((rows, width), bool), True)


def expect(job: Job) -> dict[str, Expected]:
    plan, tokens = _plan(job), job.inputs["X"].shape[1]

    def formula(inputs: Arrays) -> Expected:
        weights, x = _tiled(job, plan, inputs)
        x, rows = x.reshape(job.width, plan.hidden, -1), np.arange(len(weights))
        total = RunningSum(np.float16)
        for step in range(1, job.width + 1):  # round the ring
            columns, partial = (rows + step) % job.width, RunningSum(np.float16)
            for at in range(plan.hidden):
                weight = weights[rows, columns, at, None]
                partial.add(weight * x[columns, at], where=weight != 0)
            total.add(partial.value, partial.bound)
        return Expected(total.value[:, :tokens], total.bound[:, :tokens])

    return {"Y": rounded(job, np.float16, formula)}


def work(job: Job) -> Work:
    weights = int(np.count_nonzero(job.converted("W", np.float16)))
    return Work(weights * job.inputs["X"].shape[1], "fmach")


def _plan(job: Job) -> Plan:
    return _fit(job, *product_shape(job, "W", "X"))


def _fit(job: Job, rows: int, depth: int, columns: int) -> Plan:
    shape = share(depth, job.width), share(columns, job.height)
    what = f"a {depth} x {columns} float16 X"
    least = Plan(*shape, 1, best_placing(job, 2, lambda each: Plan(*shape, 1, each).end, what))
    spare = (job.arch.sram_bytes - least.end) // (2 * least.pitch)
    return least._replace(slots=min(1 + spare, share(rows, job.width)))


def _tiled(job: Job, plan: Plan, inputs: Arrays) -> tuple[NDArray[Any], NDArray[Any]]:
    """W as [row, PE x, hidden], and X, padded."""
    weights, depth = inputs["W"], job.width * plan.hidden
    return (
        padded(weights, len(weights), depth).reshape(-1, job.width, plan.hidden),
        padded(inputs["X"], depth, job.height * plan.tokens),
    )


KERNEL = Kernel(
    inputs={
        "W": Input("the weights, [rows, hidden]"),
        "X": Input("the activations, [hidden, tokens]"),
    },
    outputs=("Y",),
    settings={
        "rows": Setting("the example's rows of weights", positive, 8),
        "hidden": Setting("the example's rows of X on each PE", positive, 8),
        "tokens": Setting("the example's columns of X on each PE", positive, 32),
        "sparsity": Setting("the share of the example's weights that are zero", _fraction, 0.0),
        "pattern": Setting(
            "balanced, with as many non-zeros of a row on each column of PEs; or random",
            one_of("balanced", "random"),
            "balanced",
        ),
    },
    example=example,
    build=build,
    run=run,
    expect=expect,
    work=work,
)
