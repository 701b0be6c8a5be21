"""The order of the steps, and the fusing of element-wise ones.

Products, reductions and whatever leaves the mesh keep their order. Loads, moves and element-wise
steps wait until one of those needs them, unless they free memory.
"""

from collections import defaultdict
from collections.abc import Sequence

from waferlab.firmware.graph.nodes import Origin
from waferlab.firmware.wse.streaming.plan import (
    Apply,
    Buffer,
    Instruction,
    Load,
    Move,
    Sending,
    Step,
)
from waferlab.firmware.wse.streaming.planner.matrices import bytes_of

_MOST_FUSED = 48  # instructions. `work` has room for the values of 200, even if all are live


def needed(steps: Sequence[Step]) -> list[Step]:
    """Those whose work leaves the mesh in the end."""
    wanted, kept = set[Buffer](), []
    for step in reversed(steps):
        if isinstance(step, Sending) or not wanted.isdisjoint(step.writes):
            wanted.update(step.reads)
            kept.append(step)
    return kept[::-1]


def scheduled(steps: Sequence[Step]) -> list[Step]:
    """The steps must be in an order that works, and each Apply must have one instruction."""
    scheduler, due = _Scheduler(steps), []
    for step in steps:
        if isinstance(step, Load | Move | Apply):
            due += [step] * scheduler.frees_memory(step)
            continue
        scheduler.provide(step.reads)
        scheduler.provide([each for lazy in due for each in lazy.writes])
        scheduler.take([step])
        due.clear()
    return scheduler.taken


class _Scheduler:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.taken: list[Step] = []
        self._places = {step: place for place, step in enumerate(steps)}
        self._makers = {each: step for step in steps for each in step.writes}  # not yet taken
        self._readers: dict[Buffer, set[Step]] = defaultdict(set)  # likewise
        for step in steps:
            for each in step.reads:
                self._readers[each].add(step)

    def frees_memory(self, step: Step) -> bool:
        ending = (
            each
            for each in step.reads
            if each not in self._makers and self._readers[each] == {step}
        )
        return sum(map(bytes_of, ending)) > sum(map(bytes_of, step.writes))

    def provide(self, buffers: Sequence[Buffer]) -> None:
        left = self._missing(buffers)
        while left:
            if (maker := self._makers.get(left[-1])) is None:
                left.pop()
                continue
            group = self._cone(maker) if isinstance(maker, Apply) else [maker]
            inner = {each for step in group for each in step.writes}
            reads = [each for step in group for each in step.reads if each not in inner]
            if missing := self._missing(reads):
                left.append(missing[-1])
            else:
                self.take(self._with_followers(group))

    def take(self, group: Sequence[Step]) -> None:
        for step in group:
            for each in step.reads:
                self._readers[each].discard(step)
            for each in step.writes:
                del self._makers[each]
        applies = [step for step in group if isinstance(step, Apply)]
        if not applies:
            self.taken += group
            return
        stored = [each for step in group for each in step.writes if self._readers[each]]
        applies.sort(key=self._places.__getitem__)
        self.taken.append(_fused(applies, stored, group[0].origin))

    def _missing(self, buffers: Sequence[Buffer]) -> list[Buffer]:
        """Those not yet made, with the most urgent last. A load frees nothing, so it can wait."""
        makers = {each: self._makers[each] for each in buffers if each in self._makers}
        return sorted(
            makers,
            key=lambda each: (not isinstance(makers[each], Load), -self._places[makers[each]]),
        )

    def _cone(self, root: Apply) -> list[Step]:
        """It, and the element-wise steps before it that can be fused with it."""
        group: list[Step] = [root]
        for step in group:
            for each in step.reads:
                maker = self._makers.get(each)
                if isinstance(maker, Apply) and maker not in group and len(group) < _MOST_FUSED:
                    # A smaller value is fused only if no buffer need hold it.
                    alike = each.layout is root.writes[0].layout
                    group += [maker] * (alike or self._readers[each] <= {*group})
        return group

    def _with_followers(self, group: list[Step]) -> list[Step]:
        """With the element-wise steps whose results can be kept in place of the group's own."""
        if not isinstance(group[0], Apply):
            return group
        for step in group:
            (value,) = step.writes
            if len(readers := self._readers[value] - {*group}) == 1:
                (reader,) = readers
                makers = {self._makers[each] for each in reader.reads if each in self._makers}
                if (
                    isinstance(reader, Apply)
                    and step is not group[0]
                    and makers <= {*group}
                    and reader.writes[0].layout is value.layout
                    and reader.writes[0].element_bytes <= value.element_bytes
                    and len(group) < _MOST_FUSED
                ):
                    group.append(reader)
        return group


def _fused(steps: Sequence[Apply], stored: Sequence[Buffer], origin: Origin) -> Apply:
    values = [each for step in steps for each in step.writes]
    reads = dict.fromkeys(each for step in steps for each in step.sources)
    sources = tuple(each for each in reads if each not in values)
    numbers = {each: number for number, each in enumerate([*sources, *values])}
    body = []
    for step in steps:
        ((function, operands, dtype),) = step.body
        renumbered = (numbers[step.sources[at]] if isinstance(at, int) else at for at in operands)
        body.append(Instruction(function, tuple(renumbered), dtype))
    results = tuple((numbers[each], each) for each in stored)
    return Apply(origin=origin, sources=sources, body=tuple(body), results=results)
