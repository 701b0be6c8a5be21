"""The marks that PEs send between steps, and the tallies that follow from them."""

import numpy as np

from waferlab.cosim.wse.cluster.history import Tally
from waferlab.firmware.graph.nodes import DType
from waferlab.firmware.wse.operations import OPERATIONS
from waferlab.firmware.wse.streaming.commands import Column, Mark
from waferlab.firmware.wse.streaming.plan import Attend, Gradient, Plan, Step, Stream
from waferlab.firmware.wse.streaming.traffic import Words

MARK_WORDS = len(Mark._fields)  # that a column replies


def mark(plan: Plan, *, first: bool = False) -> Words:
    """A packet for every column. The first of a run also sets the format of halves."""
    column = Column(plan.target.arch)
    if first:
        column.command("float_mode", plan.half is DType.BF16)
    column.command("mark")
    return column.words()


def tallies(
    plan: Plan, marks: Words, multiply_adds: int, cycles: int | None, latency: int
) -> list[Tally]:
    """One for each step. `marks` is [mark, wafer, column, count], from before the first step.

    Marks come from the first row, so the run's `multiply_adds` are divided as that row's were.
    """
    if not plan.steps:
        return []
    spans = np.diff(marks, axis=0).mean(axis=(1, 2))
    whole, stalled, starved, words, counted = spans.T
    done = (counted * multiply_adds / (counted.sum() or 1)).tolist()
    if cycles is None:
        return [Tally(multiply_adds=each) for each in done]
    # Before the first mark and after the last, the PEs wait for the stream.
    for at, outside in ((0, latency), (-1, cycles - latency - whole.sum())):
        whole[at], stalled[at], starved[at] = spans[at, :3] + outside
    target = plan.target
    pes = target.wafers * target.width * target.height
    parts = np.stack([whole - stalled - words, starved + words, stalled - starved, starved], 1)
    return [
        Tally(
            *own,
            products=total * is_product(step),
            multiply_adds=count,
            peak=total * pes * OPERATIONS[_multiply_add(step)].width(target.arch),
        )
        for step, own, total, count in zip(
            plan.steps, parts.tolist(), whole.tolist(), done, strict=True
        )
    ]


def is_product(step: Step) -> bool:
    return isinstance(step, Stream | Gradient | Attend)


def _multiply_add(step: Step) -> str:
    return "fmachs" if is_product(step) and step.reads[0].node.dtype.is_half else "fmacs"
