"""Paths through a grid that share no PE, since a router has one route for each color."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from waferlab.firmware.grid import PE

ROUNDS = 40  # of negotiation, before giving up

Cost = Callable[[PE], int | None]  # of passing a PE: at least 1, or None if that cannot be
Path = list[PE]


class Wanted(NamedTuple):
    """The ends are not passed, so they have no cost."""

    start: PE
    end: PE | None  # or else any PE on the west or the north edge


def disjoint_paths(wanted: Sequence[Wanted], cost: Cost) -> list[Path] | None:
    """A path for each, with both its ends, or None if none were found."""
    # The lanes of a bus fit if they are laid from the inside of its bend, whichever side that is.
    for order in (1, -1):
        for axis in (0, 1):
            if (paths := _in_turn(wanted[::order], cost, axis)) is not None:
                return paths[::order]
    return _negotiated(wanted, cost)


def _in_turn(wanted: Sequence[Wanted], cost: Cost, axis: int) -> list[Path] | None:
    paths: list[Path] = []
    taken: set[PE] = set()
    for each in wanted:
        if not (path := _shortest(each, lambda pe: None if pe in taken else cost(pe), axis)):
            return None
        paths.append(path)
        taken.update(path)
    return paths


def _negotiated(wanted: Sequence[Wanted], cost: Cost) -> list[Path] | None:
    """PathFinder: paths may share a PE, at a price that rises until they no longer do."""
    paths: list[Path] = [[] for _ in wanted]
    users: Counter[PE] = Counter()
    history: Counter[PE] = Counter()

    def price(pe: PE) -> int | None:
        return (base := cost(pe)) and (base + history[pe]) * (1 + pressure * users[pe])

    for pressure in range(1, ROUNDS + 1):  # noqa: B007 (`price` reads it)
        for number, each in enumerate(wanted):
            users.subtract(paths[number])
            if not (path := _shortest(each, price, number % 2)):
                return None
            paths[number] = path
            users.update(path)
        if not (shared := [pe for pe, count in users.items() if count > 1 and cost(pe)]):
            return paths
        history.update(shared * 2)
    return None


def _shortest(wanted: Wanted, cost: Cost, axis: int) -> Path | None:
    """A*. Of equal paths it takes the one that first moves along that axis."""
    start, end = wanted

    def left(pe: PE) -> tuple[int, int]:
        if end is None:
            return min(pe), pe[0]
        return abs(pe[0] - end[0]) + abs(pe[1] - end[1]), abs(pe[axis] - end[axis])

    spent, before = {start: 0}, {start: start}
    queue = [(0, left(start), start)]
    while queue:
        _, (distance, _), pe = heapq.heappop(queue)
        if not distance:
            return _back(before, pe)
        for following in _neighbours(pe):
            step = 1 if following == end else cost(following)
            if step and (total := spent[pe] + step) < spent.get(following, total + 1):
                spent[following], before[following] = total, pe
                heapq.heappush(queue, (total + left(following)[0], left(following), following))
    return None


def _neighbours(pe: PE) -> Iterator[PE]:
    x, y = pe
    yield from ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1))


def _back(before: dict[PE, PE], last: PE) -> Path:
    path = [last]
    while before[path[-1]] != path[-1]:
        path.append(before[path[-1]])
    return path[::-1]
