"""Cutting a product into pieces that fit, and finding the columns that each piece concerns."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Buffer


def pieces(whole: range, most: int, multiple: int = 1) -> list[range]:
    """As few as will do, and nearly equal. They start at multiples, of which `most` is one."""
    units, count = -(-len(whole) // multiple), share(len(whole), most)
    cuts = [-(-each * units // count) * multiple for each in range(count + 1)]
    return [whole[start:stop] for start, stop in pairwise(cuts) if whole]


def lengths(total: int, most: int, multiple: int = 1) -> Counter[int]:
    """How many of the `pieces` have each length."""
    units, count = -(-total // multiple), share(total, most)
    short, longer = divmod(units, count)
    found = Counter({(short + 1) * multiple: longer, short * multiple: count - longer - 1})
    found[total - (units - short) * multiple] += 1  # the last is short, and may be ragged
    return +found


def overlap(a: range, b: range) -> range:
    start = max(a.start, b.start)
    return range(start, max(start, min(a.stop, b.stop)))


def hull(*columns: range) -> range:
    return range(min(each.start for each in columns), max(each.stop for each in columns))


class Matrix:
    """A buffer whose features fall into equal groups."""

    def __init__(self, buffer: Buffer, target: Target, groups: int) -> None:
        assert buffer.layout.features is not None
        self.buffer, self.size = buffer, buffer.element_bytes
        self.each = len(buffer.layout.features) // groups
        self.bounds: list[int] = target.bounds(len(buffer.layout.features)).tolist()
        self.lines, self.pitch = target.block(buffer.layout)
        self.spread = target.spread(buffer.layout)
        self.tokens = range(self.spread.samples * self.spread.positions)

    def group(self, number: int) -> range:
        return range(number * self.each, (number + 1) * self.each)

    def held(self, x: int, features: range) -> range:
        return overlap(features, range(self.bounds[x], self.bounds[x + 1]))

    def columns(self, features: range) -> range:
        """From the first that holds any to the last. Some between them may hold none."""
        first, last = (bisect_right(self.bounds, features[end]) for end in (0, -1))
        return range(first - 1, last)

    def most_held(self, features: range) -> int:
        return max(len(self.held(x, features)) for x in self.columns(features))

    def batches(self, features: range, most: int) -> Iterator[tuple[int, range]]:
        """Runs of features that one column holds, each with that column."""
        for x in self.columns(features):
            yield from ((x, each) for each in pieces(self.held(x, features), most))

    def tiles(self, x: int, features: range, most: int) -> list[range]:
        """A column's features in pieces. All columns get as many, so the last may be empty."""
        own = pieces(self.held(x, features), most)
        return own + [range(0)] * (share(self.most_held(features), most) - len(own))

    def walk(self, x: int, features: range, tokens: range) -> Walk:
        first = (features.start - self.bounds[x]) * self.pitch + tokens.start
        shape = len(features), len(tokens)
        return Walk(self.buffer.address + first * self.size, shape, (self.pitch, 1))


def packed(address: int, lines: int, length: int, size: int = 4) -> Walk:
    """A matrix in scratch memory, whose lines start at words."""
    return Walk(address, (lines, length), (round_up(length, 4 // size), 1))


def part(matrix: Walk, lines: range, places: range, size: int = 4) -> Walk:
    first = lines.start * matrix.strides[0] + places.start * matrix.strides[1]
    return Walk(matrix.address + first * size, (len(lines), len(places)), matrix.strides)


def turned(matrix: Walk) -> Walk:
    return Walk(matrix.address, matrix.shape[::-1], matrix.strides[::-1])


def schedule(groups: int, *matrices: Matrix) -> list[tuple[int, range]]:
    """Each group with the columns that it concerns, in an order that lets them work at once.

    In their own order, each group that shares a column with the one before would wait for it. So
    they go in rounds, in which no two share a column, and those that need one column go last.
    """
    ends: list[int] = []  # of each round's latest group
    order = []
    for number in range(groups):
        columns = hull(*(each.columns(each.group(number)) for each in matrices))
        turn = groups
        if len(columns) > 1:
            turn = next((at for at, end in enumerate(ends) if end <= columns.start), len(ends))
            ends[turn : turn + 1] = [columns.stop]
        order.append((turn, number, columns))
    return [(number, columns) for _, number, columns in sorted(order)]
