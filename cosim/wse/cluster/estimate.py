"""The time of a training step on any number of wafers, by arithmetic on the links' model.

Words flow evenly through each step, and through three stages: the link down, the wafers and the
link up. A stage may be ahead of the next by no more than a buffer. Replies leave a batch at a time,
so the first of them is late by a batch's share of its step.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from waferlab.cosim.wse.cluster.marks import MARK_PACKET_WORDS, MARK_WORDS
from waferlab.cosim.wse.cluster.needs import Needs, gradient_arrivals
from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.cosim.wse.cluster.updates import Updates
from waferlab.firmware.wse.streaming.traffic import Cost

_NUDGE = 1e-3  # by which a resource is slowed, to see how much the step then loses
_BATCH = 256  # the words that a column makes before it sends any, about


class Resource(StrEnum):
    WAFERS = "the wafers"
    LINK_DOWN = "the link to the wafers"
    LINK_UP = "the link from the wafers"
    LATENCY = "the link's latency"
    UPDATE = "MemoryX's update"


class Demand(NamedTuple):
    """One step of a plan."""

    cycles: float  # that it takes if the links keep up, as in `History.step_cycles`
    cost: Cost
    needs: Needs


class Estimate(NamedTuple):
    cycles: float
    seconds: float
    critical: Mapping[Resource, float]  # the cycles of the longest path that each accounts for

    @property
    def bottleneck(self) -> Resource:
        return max(self.critical, key=self.critical.__getitem__)


def estimate(
    demands: Sequence[Demand],
    settings: ClusterSettings,
    columns: int,
    bytes_by_weight: Mapping[str, int] | None = None,
    after_all: bool = False,
) -> Estimate:
    """For a step that follows another. The last two arguments are those of `Cluster.update`."""
    needs = [each.needs for each in demands]

    def cycles(slower: Resource | None) -> float:
        pace = {each: 1 + _NUDGE * (each is slower) for each in Resource}
        updates = Updates(settings.update_rate / pace[Resource.UPDATE])
        arrivals = _arrivals(demands, settings, columns, pace, [0] * len(demands))
        if bytes_by_weight:
            end = arrivals[-1]
            updates.schedule(bytes_by_weight, gradient_arrivals(needs, arrivals), end, after_all)
            free_at = [updates.done_at(each.inputs) - end for each in needs]
            arrivals = _arrivals(demands, settings, columns, pace, free_at)
        return arrivals[-1]

    total = cycles(None)
    critical = {each: (cycles(each) - total) / _NUDGE for each in Resource}
    return Estimate(total, total / settings.hertz, critical)


def _arrivals(
    demands: Sequence[Demand],
    settings: ClusterSettings,
    columns: int,
    pace: Mapping[Resource, float],
    free_at: Sequence[float],
) -> list[float]:
    """When each step's replies are at MemoryX."""
    link, wafers = settings.link(columns), settings.wafers
    # On average, MemoryX hears and acts half a quantum late.
    down, late = link.latency * pace[Resource.LATENCY], link.quantum * pace[Resource.LATENCY] / 2
    up = down + late
    stream, replies = _Buffer(link.buffer * columns, up), _Buffer(link.buffer * columns, down)
    sent = done = arrived = 0.0
    arrivals: list[float] = []
    for (cycles, cost, needs), free in zip(demands, free_at, strict=True):
        words = cost.broadcast + cost.own + columns * MARK_PACKET_WORDS
        answers = cost.replies + columns * MARK_WORDS
        sending = (words + (wafers - 1) * cost.own) / link.rate * pace[Resource.LINK_DOWN]
        answering = answers + (0 if needs.summed else wafers - 1) * cost.replies
        answering *= pace[Resource.LINK_UP] / link.rate

        leaves = max([sent, free + late * (free > 0), *(arrivals[each] for each in needs.steps)])
        starts = max(done, leaves + down)
        working = cycles * pace[Resource.WAFERS]
        first_batch = min(1, _BATCH * columns / cost.replies) if cost.replies else 0
        heard = max(arrived, starts + working * first_batch + up)
        sent = stream.fill(words, leaves, sending, starts)
        done = replies.fill(answers, starts, working, heard)
        done = max(done, sent + down)
        arrived = max(heard + answering, done + up)
        done = max(done, replies.drained(arrived))
        sent = max(sent, stream.drained(done))
        arrivals.append(arrived)
    return arrivals


class _Buffer:
    """Its credits take `latency` to return. Each step fills it, and then drains it."""

    def __init__(self, size: float, latency: float) -> None:
        self._size, self._latency = size, latency
        self._words = 0.0
        self._drain: list[tuple[float, float]] = []  # the corners of (words taken, cycle)
        self._passed = 0  # corners whose credits the sender has used

    def fill(self, words: float, start: float, duration: float, taken_from: float) -> float:
        """When the sender is done, if it must wait for the credits of each corner on its way."""
        self._drain.append((self._words, taken_from))
        self._words += words
        end = start + duration
        for taken, cycle in map(self._drain.__getitem__, range(self._passed, len(self._drain))):
            if (left := self._words - self._size - taken) <= 0:
                break
            end = max(end, cycle + self._latency + duration * left / words)
            self._passed += 1
        return end

    def drained(self, cycle: float) -> float:
        """All is taken by `cycle`. Gives when the sender had the credit for its last word."""
        self._drain.append((self._words, cycle))
        if not self._passed:
            return 0
        (least, first), (most, last) = self._drain[self._passed - 1 : self._passed + 1]
        share = (self._words - self._size - least) / (most - least)
        return first + share * (last - first) + self._latency
