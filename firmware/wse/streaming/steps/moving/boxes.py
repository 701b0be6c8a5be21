"""Covering pairs of offsets with a few nests of loops."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

Pair = tuple[int, int]  # the offsets in a destination and in a source
MAX_LOOPS = 4


class Loop(NamedTuple):
    turns: int
    dest: int  # the strides
    source: int


class Box(NamedTuple):
    start: Pair
    loops: tuple[Loop, ...]  # outermost first


def boxes(pairs: list[Pair], innermost: Loop) -> list[Box]:
    """Each of the sorted pairs starts that loop. Evenly spaced boxes of one shape make a larger."""
    found: list[Box] = []
    left: list[tuple[tuple[Loop, ...], list[Pair]]] = [((innermost,), pairs)]
    while left:
        loops, starts = left.pop()
        larger = defaultdict[tuple[Loop, ...], list[Pair]](list)
        for start, loop in _runs(starts):
            if loop.turns == 1:
                found += _unrolled(start, _merged(loops))
            else:
                larger[(loop, *loops)].append(start)
        left += larger.items()
    return found


def _runs(pairs: list[Pair]) -> Iterator[tuple[Pair, Loop]]:
    steps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(pairs)]
    first = 0
    while first < len(pairs):
        last = first
        while last < len(steps) and steps[last] == steps[first]:
            last += 1
        # Any two make a run, but the second may be the start of a real one.
        if last == first + 1 and last + 1 < len(steps) and steps[last] == steps[last + 1]:
            last = first
        yield pairs[first], Loop(last - first + 1, *(steps[first] if last > first else (0, 0)))
        first = last + 1


def _merged(loops: tuple[Loop, ...]) -> tuple[Loop, ...]:
    kept: list[Loop] = []
    for loop in loops:
        if kept and kept[-1][1:] == (loop.turns * loop.dest, loop.turns * loop.source):
            kept[-1] = loop._replace(turns=kept[-1].turns * loop.turns)
        elif loop.turns > 1:
            kept.append(loop)
    return tuple(kept) or (Loop(1, 1, 1),)


def _unrolled(start: Pair, loops: tuple[Loop, ...]) -> Iterator[Box]:
    if len(loops) <= MAX_LOOPS:
        yield Box(start, loops)
        return
    axis = min(range(len(loops)), key=lambda each: loops[each].turns)
    turns, dest, source = loops[axis]
    for turn in range(turns):
        moved = start[0] + turn * dest, start[1] + turn * source
        yield from _unrolled(moved, loops[:axis] + loops[axis + 1 :])
