"""Layouts as sizes and strides, which can be pushed through views without listing elements."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

from waferlab.firmware.graph.nodes import Concat, Node, Shape, View, row_major


class Mode(NamedTuple):
    """A counter from 0 below `size`, each step of which is `stride` elements of a tensor."""

    size: int
    stride: int


Modes = tuple[Mode, ...]  # the slowest first


def count(modes: Iterable[Mode]) -> int:
    return math.prod(mode.size for mode in modes)


def merged(modes: Iterable[Mode]) -> Modes:
    """The fewest modes that visit the same elements in the same order."""
    fewest: list[Mode] = []
    for size, stride in modes:
        if size > 1 and fewest and fewest[-1].stride == size * stride:
            size *= fewest.pop().size
        fewest += [Mode(size, stride)] * (size > 1)
    return tuple(fewest)


def axes(view: View) -> Modes:
    return tuple(map(Mode, view.shape, view.strides))


def viewed(node: Node, modes: Sequence[Mode], offset: int = 0) -> View:
    """A view with one axis for each mode, of that very node, even if it is a view itself."""
    shape = tuple(mode.size for mode in modes)
    strides = tuple(mode.stride * (mode.size > 1) for mode in modes)
    return View(
        operands=(node,),
        shape=shape,
        strides=strides,
        offset=offset,
        dtype=node.dtype,
        origin=node.origin,
    )


def reshaped(node: Node, shape: Shape) -> Node:
    return node if node.shape == shape else viewed(node, [*map(Mode, shape, row_major(shape))])


class Piece(NamedTuple):
    """A part of a mode that runs along one axis, `step` at a time. None stays in one place."""

    size: int
    axis: int | None
    step: int


class Located(NamedTuple):
    pieces: list[list[Piece]]  # of each mode
    start: list[int]  # on each axis


def locate(modes: Modes, offset: int, shape: Sequence[int]) -> Located | None:
    """Those elements by the axes of a shape, unless an index would carry from axis to axis."""
    units = row_major(tuple(shape))
    start = [offset // unit % size for unit, size in zip(units, shape, strict=True)]
    low, high, found = list(start), list(start), []
    for size, stride in modes:
        pieces = [Piece(size, None, 0)] * (stride == 0)
        while stride and size > 1:
            axis = next(axis for axis, unit in enumerate(units) if unit <= abs(stride))
            step, odd = divmod(stride, units[axis])
            part = size if abs(step) * (size - 1) < shape[axis] else shape[axis] // abs(step)
            if odd or part < 2 or size % part:
                return None
            (high if step > 0 else low)[axis] += step * (part - 1)
            pieces.insert(0, Piece(part, axis, step))
            size, stride = size // part, stride * part
        found.append(pieces)
    inside = min(low, default=0) >= 0 and all(map(int.__lt__, high, shape))
    return Located(found, start) if inside else None


class Counts(NamedTuple):
    """The size of a matrix on the mesh. None is as in `Layout`. Several samples are a batch."""

    features: int | None
    samples: int
    positions: int | None


class Placement(NamedTuple):
    """Which of a node's elements make a matrix. They may be some of them, and may repeat.

    Positions of None mean that there are no tokens, and so no samples either.
    """

    features: Modes | None
    samples: Modes = ()
    positions: Modes | None = None
    offset: int = 0

    @classmethod
    def plain(cls, counts: Counts) -> Self:
        """That of a node which is the matrix itself."""
        features, samples, positions = counts
        tokens = samples * (positions or 1)
        return cls(
            None if features is None else merged([Mode(features, tokens)]),
            merged([Mode(samples, positions or 1)]),
            None if positions is None else merged([Mode(positions, 1)]),
        )

    @property
    def modes(self) -> Modes:
        return (*(self.features or ()), *self.samples, *(self.positions or ()))

    @property
    def counts(self) -> Counts:
        return Counts(
            None if self.features is None else count(self.features),
            count(self.samples),
            None if self.positions is None else count(self.positions),
        )

    def view(self, node: Node) -> View:
        return viewed(node, self.modes or (Mode(1, 0),), self.offset)

    def substituted(self, groups: Iterable[Iterable[Mode]], offset: int = 0) -> "Placement":
        """With the next of those groups in place of each of its modes."""
        remaining = iter(groups)

        def side(modes: Modes) -> Modes:
            return tuple(mode for _ in modes for mode in next(remaining))

        features = self.features and side(self.features)
        samples = side(self.samples)
        return Placement(features, samples, self.positions and side(self.positions), offset)

    def loosened(self) -> "Placement":
        """With the fewest modes, and None for a side along which the elements do not change."""
        features, samples, positions = (merged(side or ()) for side in self[:3])
        varies = any(mode.stride for mode in samples + positions)
        return Placement(
            features if any(mode.stride for mode in features) else None,
            samples if varies else (),
            positions if varies else None,
            self.offset,
        )

    def within(self, counts: Counts) -> "Placement":
        """Its modes, as they step through the matrix that they make, which may lack a side."""
        plain = self.narrowed(counts).modes
        strides = [*row_major(tuple(mode.size for mode in plain))]
        if counts.features is None:
            strides = [0] * len(self.features or ()) + strides
        strides += [0] * (len(self.modes) - len(strides))
        pairs = zip(self.modes, strides, strict=True)
        return self.substituted([Mode(mode.size, stride)] for mode, stride in pairs)

    def narrowed(self, counts: Counts) -> "Placement":
        """Without the sides that those counts lack."""
        narrow = self if counts.features is not None else self._replace(features=None)
        if counts.positions is None:
            return narrow._replace(samples=(), positions=None)
        return narrow

    def through(self, view: View) -> "Placement | None":
        """The same elements, as those of the view's operand, if sizes and strides can say so."""
        return _through(self, merged(axes(view)), view.offset)

    def is_permutation(self, size: int) -> bool:
        """Whether it visits each of so many elements, if its modes that stand still are omitted."""
        moving = sorted((mode for mode in self.modes if mode.stride), key=lambda mode: -mode.stride)
        return merged(moving) == merged([Mode(size, 1)])

    def unfolded(self, matrix: Node, counts: Counts) -> View:
        """Of a permutation: the node's elements in their order, as a view of the matrix."""
        pairs = zip(self.modes, self.within(counts).modes, strict=True)
        ordered = sorted(pairs, key=lambda pair: -pair[0].stride)
        return viewed(matrix, [inner for _, inner in ordered] or [Mode(1, 0)])


@lru_cache(maxsize=4096)
def _through(placement: Placement, view: Modes, offset: int) -> Placement | None:
    located = locate(placement.modes, placement.offset, [mode.size for mode in view])
    if located is None:
        return None
    groups = (
        [Mode(size, 0 if axis is None else step * view[axis].stride) for size, axis, step in pieces]
        for pieces in located.pieces
    )
    offset += sum(at * mode.stride for at, mode in zip(located.start, view, strict=True))
    return placement.substituted(groups, offset).loosened()


def pushed(node: Node, placement: Placement) -> tuple[Node, Placement]:
    """The same elements, as those of the deepest node below views that can say so."""
    placement = placement.loosened()
    while isinstance(node, View) and (below := placement.through(node)) is not None:
        node, placement = node.operands[0], below
    return node, placement


class Seam(NamedTuple):
    """The operands' parts of a concatenation's placement, which differ in one mode's size."""

    mode: int
    parts: list[Placement]


def seam_of(node: Concat, placement: Placement) -> Seam | None:
    """If one mode runs all along the axis, and it is not that of the samples."""
    total, inner = node.shape[node.axis], row_major(node.shape)[node.axis]
    shape = node.size // total // inner, total, inner
    if (located := locate(placement.modes, placement.offset, shape)) is None:
        return None
    pieces, whole = [piece for each in located.pieces for piece in each], Piece(total, 1, 1)
    if [piece for piece in pieces if piece.axis == 1] != [whole]:
        return None
    parts, (high, _, low) = [], located.start
    for length in (each.shape[node.axis] for each in node.operands):
        units = {None: 0, 0: length * inner, 1: inner, 2: 1}
        groups = [
            [Mode(length if axis == 1 else size, step * units[axis]) for size, axis, step in each]
            for each in located.pieces
        ]
        parts.append(placement.substituted(groups, high * units[0] + low))
    same_batch = parts[0].counts.samples == placement.counts.samples
    return Seam(pieces.index(whole), parts) if same_batch else None
