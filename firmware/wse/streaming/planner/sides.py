"""Along which side of the mesh each part of a tensor's index would best lie.

An element's index is written in mixed radix, and each digit has a side. These are only wishes, but
for SAMPLE: an element with that digit follows from the same sample of the tensors before it.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from waferlab.firmware.graph.nodes import Concat, Shape, View, row_major
from waferlab.firmware.wse.streaming.planner.modes import (
    Mode,
    Modes,
    Piece,
    Placement,
    axes,
    count,
    locate,
    merged,
)

_FEW_FEATURES = 16
_MOST_REPEATS = 2  # of an element in a load
_MOST_STRETCH = 8  # of a line, for which a wider mesh could not make room


class Side(Enum):
    OPEN = auto()  # whichever a consumer likes
    FEATURE = auto()
    KEY = auto()  # a feature that stands for a position, as in attention's scores
    SAMPLE = auto()
    POSITION = auto()


ANY = tuple(Side)
FEATURES = Side.FEATURE, Side.KEY
TOKENS = Side.SAMPLE, Side.POSITION


class Digit(NamedTuple):
    size: int
    side: Side


Digits = tuple[Digit, ...]  # the highest first


def joined(*parts: Iterable[Digit]) -> Digits:
    """Those in a row, as the fewest digits."""
    fewest: list[Digit] = []
    for size, side in (digit for part in parts for digit in part):
        if size > 1 and fewest and fewest[-1].side is side:
            size *= fewest.pop().size
        fewest += [Digit(size, side)] * (size > 1)
    return tuple(fewest)


def undecided(size: int) -> Digits:
    return joined([Digit(size, Side.OPEN)])


def extent(digits: Digits, sides: Collection[Side] = ANY) -> int:
    """How far the digits of those sides count."""
    return math.prod(size for size, side in digits if side in sides)


def has(digits: Digits, *sides: Side) -> bool:
    return any(side in sides for _, side in digits)


def turned(digits: Digits, old: Collection[Side], new: Side) -> Digits:
    return joined(Digit(size, new if side in old else side) for size, side in digits)


def only_samples(digits: Digits) -> Digits:
    return turned(digits, (*FEATURES, Side.POSITION), Side.OPEN)


def cut(digits: Digits, shape: Sequence[int]) -> list[Digits]:
    """The digits of each axis. Those that do not divide at the axes' ends are left open."""
    for attempt in (digits, only_samples(digits)):
        if (parts := _cut(attempt, shape)) is not None:
            return parts
    return [undecided(size) for size in shape]


def whole_batch(parts: Sequence[Digits]) -> list[Digits]:
    """Those parts, with positions for samples if the batch has been cut."""
    if sum(has(part, Side.SAMPLE) for part in parts) > 1:
        return [turned(part, [Side.SAMPLE], Side.POSITION) for part in parts]
    return list(parts)


def _cut(digits: Digits, shape: Sequence[int]) -> list[Digits] | None:
    left, parts = list(reversed(digits)), []
    for room in shape:
        part = []
        while room > 1:
            size, side = left.pop()
            if max(size, room) % (taken := min(size, room)):
                return None
            left += [Digit(size // taken, side)] * (size > taken)
            part.append(Digit(taken, side))
            room //= taken
        parts.append(tuple(part))
    return parts


@lru_cache(maxsize=4096)
def agreed(*wishes: Digits) -> Digits:
    """The most decided wish, with the others' sides where it is open."""
    best, *others = sorted(
        wishes, key=lambda each: (not has(each, Side.SAMPLE), extent(each, [Side.OPEN]))
    )
    for other in others:
        best = filled(best, turned(other, [Side.SAMPLE], Side.OPEN))
    return best


def filled(digits: Digits, wish: Digits) -> Digits:
    """With the wish's sides where the digits are open."""
    if has(digits, Side.SAMPLE):
        wish = turned(wish, [Side.SAMPLE], Side.POSITION)
    parts = whole_batch(cut(wish, [size for size, _ in digits]))
    pairs = zip(digits, parts, strict=True)
    return joined(*(part if digit.side is Side.OPEN else [digit] for digit, part in pairs))


def settled(digits: Digits, shape: Shape) -> Digits:
    """With no open digit. If nothing says otherwise, the last axis has the features."""
    if not has(digits, *FEATURES) and has(digits, Side.POSITION):
        return turned(digits, [Side.OPEN], Side.FEATURE)
    if not has(digits, *FEATURES):
        sizes, last = [size for size in shape if size > 1], 1
        while sizes and (last == 1 or (last < _FEW_FEATURES and len(sizes) > 2)):
            last *= sizes.pop()
        high, low = cut(digits, [math.prod(sizes), last])
        digits = filled(digits, joined(high, turned(low, [Side.OPEN], Side.FEATURE)))
    return turned(digits, [Side.OPEN], Side.POSITION)


def through_view(digits: Digits, view: View) -> Digits:
    return _through_view(digits, merged(axes(view)), view.offset)


@lru_cache(maxsize=4096)
def _through_view(digits: Digits, modes: Modes, offset: int) -> Digits:
    for attempt in (digits, only_samples(digits)):
        if located := locate(modes, offset, [size for size, _ in attempt]):
            pieces = [piece for each in located.pieces for piece in each]
            sides = [Side.OPEN if axis is None else attempt[axis].side for _, axis, _ in pieces]
            found = tuple(map(Digit, (piece.size for piece in pieces), sides))
            samples = [
                (size, step)
                for (size, _, step), side in zip(pieces, sides, strict=True)
                if side is Side.SAMPLE
            ]
            in_order = samples == [(extent(digits, [Side.SAMPLE]), 1)]
            return joined(found) if in_order else turned(found, [Side.SAMPLE], Side.POSITION)
    return undecided(math.prod(mode.size for mode in modes))


def through_concat(digits: Digits, concat: Concat, length: int) -> Digits:
    """What an operand that is so long on the axis wishes for the whole."""
    total = concat.shape[concat.axis]
    inner = row_major(concat.shape)[concat.axis]
    high, along, low = whole_batch(cut(digits, [concat.size // total // inner, length, inner]))
    if has(along, Side.SAMPLE) and length * len(concat.operands) == total:
        alike = all(each.shape[concat.axis] == length for each in concat.operands)
        if alike:
            return joined(high, undecided(len(concat.operands)), along, low)
    along = turned(along, [Side.SAMPLE], Side.POSITION)
    order = *FEATURES, Side.POSITION
    side = next((side for side in order if has(along, side)), Side.OPEN)
    return joined(high, [Digit(total, side)], low)


def modes_of(digits: Digits, sides: Collection[Side] = ANY, unit: int = 1) -> Modes:
    """The digits of those sides, where the lowest digit of all has the stride `unit`."""
    strides = row_major(tuple(size for size, _ in digits))
    pairs = zip(digits, strides, strict=True)
    return tuple(Mode(size, stride * unit) for (size, side), stride in pairs if side in sides)


@lru_cache(maxsize=4096)
def placed(digits: Digits) -> Placement:
    """The placement of a whole node with no open digit, which keeps the digits in their order."""
    sides = FEATURES, [Side.SAMPLE], [Side.POSITION]
    features, samples, positions = (modes_of(digits, each) for each in sides)
    return Placement(features, samples, positions).loosened()


@lru_cache(maxsize=4096)
def wished(placement: Placement, size: int) -> Digits:
    """The sides that a placement gives to a node of so many elements."""
    if not placement.is_permutation(size):
        return undecided(size)
    samples = Side.SAMPLE if len(placement.samples) == 1 else Side.POSITION
    sides = zip(placement[:3], (Side.FEATURE, samples, Side.POSITION), strict=True)
    found = {stride: Digit(size, side) for modes, side in sides for size, stride in modes or ()}
    return joined(found[stride] for stride in sorted(found, reverse=True) if stride)


def without_overlaps(windows: Placement, shape: Shape) -> Placement | None:
    """Where to load a batch, if the placement is of windows that overlap, as a convolution's do.

    The rows of a column load one after another, but they can all cut their windows at once.
    """
    entries = count(mode for mode in windows.modes if mode.stride)
    if not windows.samples or entries <= _MOST_REPEATS * math.prod(shape):
        return None
    if (located := locate(windows.modes, windows.offset, shape)) is None:
        return None
    samples, *positions = located.pieces[len(windows.features or ()) :]
    if samples != [Piece(shape[0], 0, 1)]:
        return None
    along = {piece.axis for each in positions for piece in each}
    sides = [Side.POSITION if axis in along else Side.FEATURE for axis in range(1, len(shape))]
    digits = joined(map(Digit, shape, [Side.SAMPLE, *sides]))
    longest = _MOST_STRETCH * count(windows.positions or ())
    return placed(digits) if extent(digits, [Side.POSITION]) <= longest else None
