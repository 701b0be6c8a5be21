"""Trading time for memory: the backward pass makes again what it can make from less."""

from collections.abc import Sequence
from dataclasses import replace

from waferlab.firmware.wse.streaming.plan import Apply, Buffer, Load, Move, Step
from waferlab.firmware.wse.streaming.planner.matrices import bytes_of

_MOST_STEPS = 24  # for one buffer


def recomputed(steps: Sequence[Step]) -> list[Step]:
    """The steps, with copies of some forward ones just before the backward ones that need them."""
    forward = {each: step for step in steps if not step.origin.backward for each in step.writes}
    kept = {each for step in steps if step.origin.backward for each in step.reads} & forward.keys()
    again: set[Buffer] = set()
    for buffer in forward:
        if buffer in kept and (way := _way_back(buffer, forward, kept)):
            again |= way[0]
            kept |= way[1]
    copies: dict[Buffer, Buffer] = {}
    made: list[Step] = []
    for step in steps:
        left = [each for each in step.reads if each in again] if step.origin.backward else []
        while left:
            maker = forward[left[-1]]
            if missing := [each for each in maker.reads if each in again and each not in copies]:
                left += missing
            elif (buffer := left.pop()) not in copies:
                copies[buffer] = replace(buffer)
                made.append(replace(_rewired(maker, copies), origin=step.origin))
        made.append(_rewired(step, copies) if step.origin.backward else step)
    return made


def _way_back(
    buffer: Buffer, forward: dict[Buffer, Step], kept: set[Buffer]
) -> tuple[set[Buffer], set[Buffer]] | None:
    """What to compute again to get the buffer, and what else to keep for it, if that is less."""
    again, needed, left, size = set[Buffer](), set[Buffer](), [buffer], bytes_of(buffer)
    while left and len(again) <= _MOST_STEPS:
        each = left.pop()
        if each in again or (each in kept and each is not buffer):
            continue
        maker = forward.get(each)
        large = 4 * bytes_of(each) > size
        if isinstance(maker, Load) or (isinstance(maker, Apply | Move) and large):
            again.add(each)
            left += maker.reads
        else:
            needed.add(each)
    return (again, needed) if not left and sum(map(bytes_of, needed)) < size else None


def _rewired(step: Step, copies: dict[Buffer, Buffer]) -> Step:
    buffers = {name: each for name, each in vars(step).items() if isinstance(each, Buffer)}
    changes: dict[str, object] = {name: copies.get(each, each) for name, each in buffers.items()}
    if isinstance(step, Apply | Move):
        changes["sources"] = tuple(copies.get(each, each) for each in step.sources)
    if isinstance(step, Apply):
        changes["results"] = tuple((at, copies.get(each, each)) for at, each in step.results)
    return replace(step, **changes)  # type: ignore[arg-type]
