"""The marks that PEs send between steps, and the tallies that follow from them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.cluster.history import Tally
from waferlab.firmware.graph.nodes import DType
from waferlab.firmware.wse.streaming.commands import Column, Mark
from waferlab.firmware.wse.streaming.plan import Attend, Gradient, Plan, Step, Stream
from waferlab.firmware.wse.streaming.steps.beats import width
from waferlab.firmware.wse.streaming.traffic import Words

MARK_PACKET_WORDS = 3
MARK_WORDS = len(Mark._fields)  # that a column replies
_MODULUS = 1 << 32  # of a count


def mark(plan: Plan, *, first: bool = False) -> Words:
    """A packet for every column. The first of a run also sets the format of halves."""
    column = Column(plan.target.arch)
    if first:
        column.command("float_mode", plan.half is DType.BF16)
    column.command("mark")
    return column.words()


class Marks:
    """One run's, as [mark, wafer, column, count]. The first precedes the first step.

    `starts` has what each wafer's clock read as the run began, and `reached_at` the cycle of
    the run at which each step's words could first reach the wafers.
    """

    def __init__(
        self, plan: Plan, marks: Sequence[Words], starts: Sequence[int], reached_at: Sequence[int]
    ) -> None:
        self._plan = plan
        before = np.zeros_like(marks[0])
        before[..., 0] = np.array(starts).astype(np.uint32)[:, None]
        self._spans = _unwrapped(np.diff([before, *marks], axis=0), reached_at)
        done_at = self._spans[..., 0].cumsum(axis=0).max(axis=(1, 2))
        self._late = np.maximum(np.array(reached_at, np.int64) - done_at[:-1], 0)
        self.step_cycles: list[int] = (np.diff(done_at) - self._late).tolist()

    def tallies(self, multiply_adds: int, cycles: int | None) -> list[Tally]:
        """Marks come from the first row, so the run's `multiply_adds` are divided as its were."""
        steps, target = self._plan.steps, self._plan.target
        means = self._spans.mean(axis=(1, 2))
        whole, stalled, starved, words, counted = means[1:].T
        done = (counted * multiply_adds / (counted.sum() or 1)).tolist()
        if cycles is None or not steps:
            return [Tally(multiply_adds=each) for each in done]
        parts = np.stack([whole - stalled - words, starved + words, stalled - starved], 1)
        # Before the first mark and after the last, the PEs wait for the stream.
        parts[0, 1] += means[0, 0]
        parts[-1, 1] += cycles - means[:, 0].sum()
        pes = target.wafers * target.width * target.height
        return [
            Tally(
                compute=own[0],
                streaming=own[1],
                waiting=own[2],
                products=busy * _is_product(step),
                multiply_adds=count,
                peak=sum(own) * pes * width(target.arch, _multiply_add(step)),
            )
            for step, own, busy, count in zip(
                steps, parts.tolist(), (whole - self._late).tolist(), done, strict=True
            )
        ]


def _unwrapped(differences: Words, reached_at: Sequence[int]) -> NDArray[np.int64]:
    """The counts have 32 bits, which a wait for the stream may outlast, though no work does."""
    spans = differences.astype(np.int64)
    early = np.array([0, *reached_at])[:, None, None] - spans[..., 0].cumsum(axis=0)
    wraps = np.maximum.accumulate((early + _MODULUS // 2) // _MODULUS, axis=0).clip(0)
    spans[..., 0] += _MODULUS * np.diff(wraps, axis=0, prepend=0)
    cycles, waits = spans[1:, ..., :1], spans[1:, ..., 1:3]
    waits += (cycles - waits).clip(0) // _MODULUS * _MODULUS
    return spans


def _is_product(step: Step) -> bool:
    return isinstance(step, Stream | Gradient | Attend)


def _multiply_add(step: Step) -> str:
    of_halves = _is_product(step) and step.reads[0].node.dtype.is_half
    return "fmachs" if of_halves else "fmacs"
