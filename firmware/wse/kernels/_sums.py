"""Who adds whose vector, and in what order, in a sum over the whole mesh."""

from itertools import pairwise
from typing import Any, NamedTuple

from numpy.typing import NDArray

from waferlab.firmware.grid import PE

MOST_STAGES = 6
_ADDING = 6  # the cycles that a PE adds to a sum's journey, beyond the hop
_INTO_ONE_ELEMENT = 4  # the cycles between two additions to the same number


class Link(NamedTuple):
    """The PE at one position of a row or column sends its sum to another."""

    sender: int
    to: int
    color: int

    @property
    def passes(self) -> range:
        return range(min(self.sender, self.to) + 1, max(self.sender, self.to))


class Stage(NamedTuple):
    """The same links in each of some rows, or columns, in the order of their additions."""

    in_rows: bool
    lines: list[int]
    links: list[Link]
    queue: int  # for input. Stages share one only if no PE receives in both

    def along(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view of [y, x, ...] as [line, position, ...]."""
        return array if self.in_rows else array.swapaxes(0, 1)


def summed(stages: list[Stage], x: NDArray[Any]) -> NDArray[Any]:
    """Each PE's sum after those stages, added in their order."""
    sums = x.copy()
    for stage in stages:
        lines = stage.along(sums)[stage.lines]
        for sender, to, _ in stage.links:
            lines[:, to] += lines[:, sender]
        stage.along(sums)[stage.lines] = lines
    return sums


def chains(width: int, height: int) -> list[Stage]:
    """Westwards along every row, and then northwards along the first column."""
    return [
        Stage(True, [*range(height)], _chain(range(width)[::-1], (1, 0)), queue=0),
        Stage(False, [0], _chain(range(height)[::-1], (3, 2)), queue=2),
    ]


def centre(width: int, height: int) -> PE:
    """A little past the middle, so that odd and even sides take the same time for each PE."""
    return (width // 2, height // 2)


def towards_centre(width: int, height: int, words: int) -> list[Stage]:
    """Each quarter of the mesh sums to its innermost PE, and then those four do.

    Short chains sum blocks of PEs. Routers carry the blocks' sums along the columns, and then along
    the middle rows, with no addition on the way. So the farthest number meets few adders.
    Columns come first because a row whose PEs all do the same is quicker to simulate.
    """
    x, y = (
        _Axis(length, root, words)
        for length, root in zip((width, height), centre(width, height), strict=True)
    )
    # No PE uses one color for two things: a chain's last link has the first color of its pair.
    return [
        Stage(False, [*range(width)], y.chains((0, 1)), queue=0),
        Stage(True, y.leaders, x.chains((1, 2)), queue=2),
        Stage(False, x.leaders, y.gathers(2), queue=0),
        Stage(True, y.middles, x.gathers(0), queue=2),
        Stage(False, x.middles, y.join(1), queue=3),
        Stage(True, y.middles[:1], x.join(3), queue=4),
    ]


def outermost_group(words: int) -> int:
    """Its sum must not reach the middle before the next group's has been added."""
    return words + _INTO_ONE_ELEMENT


class _Axis:
    """The two halves of a row or column, each in groups from its edge to its PE at the middle."""

    def __init__(self, length: int, root: int, words: int) -> None:
        halves = [half for half in (range(root + 1), range(length - 1, root, -1)) if half]
        self._groups = {half[-1]: _groups(half[:-1], words) for half in halves}
        self.middles = [*self._groups]
        self.leaders = [group[-1] for each in self._groups.values() for group in each]
        self.leaders += self.middles

    def chains(self, colors: tuple[int, int]) -> list[Link]:
        groups = (group for each in self._groups.values() for group in each)
        return [link for group in groups for link in _chain(group, colors)]

    def gathers(self, color: int) -> list[Link]:
        """The nearest goes first, and then switches its router to pass on the others."""
        return [
            Link(group[-1], middle, color)
            for middle, groups in self._groups.items()
            for group in reversed(groups)
        ]

    def join(self, color: int) -> list[Link]:
        return [Link(other, self.middles[0], color) for other in self.middles[1:]]


def _groups(positions: range, words: int) -> list[range]:
    """Each is as long as it can be without holding up those farther out.

    Few groups make few hops, and it is the hops that take the time in a simulation.
    """
    first, margin = outermost_group(words), words + 1  # a switch turns after the last word
    groups: list[range] = []
    while len(positions) > (start := sum(map(len, groups))):
        spare = max(start - max(words, _INTO_ONE_ELEMENT) * len(groups) - margin, 0)
        groups.append(positions[start : start + first + spare // _ADDING])
    return groups


def _chain(positions: range, colors: tuple[int, int]) -> list[Link]:
    """A color has one route in a PE, so the sums alternate between two."""
    pairs = list(pairwise(positions))
    return [Link(*pair, colors[(len(pairs) - 1 - at) % 2]) for at, pair in enumerate(pairs)]
