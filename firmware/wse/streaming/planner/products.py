"""Which kind of step does a matrix product, and how its operands must lie for it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from waferlab.firmware.graph.nodes import Map, Matmul, Node
from waferlab.firmware.wse.streaming.plan import Form
from waferlab.firmware.wse.streaming.planner.modes import (
    Mode,
    Modes,
    Placement,
    count,
    locate,
    pushed,
    reshaped,
    viewed,
)
from waferlab.firmware.wse.streaming.planner.sides import (
    ANY,
    FEATURES,
    Digit,
    Digits,
    Side,
    agreed,
    cut,
    has,
    joined,
    modes_of,
    turned,
    whole_batch,
)

_UNBATCHED = Side.OPEN, *FEATURES, Side.POSITION


class Streamed(NamedTuple):
    """One operand's elements come from MemoryX, as [groups, outputs, inputs]."""

    source: int  # the number of the other operand
    placement: Placement  # of the source
    groups: Modes
    outputs: Modes
    inputs: Modes
    offset: int
    result: Placement

    def weights(self, outside: Node) -> Node:
        parts = self.groups, self.outputs, self.inputs
        view = viewed(outside, [mode for part in parts for mode in part], self.offset)
        return reshaped(view, tuple(map(count, parts)))


class Summed(NamedTuple):
    """The sum is over tokens, and the result leaves the mesh."""

    left: Placement
    right: Placement


class Attended(NamedTuple):
    form: Form
    heads: int
    first: int  # the number of the operand that is the step's `left`
    left: Placement
    right: Placement
    result: Placement


Product = Streamed | Summed | Attended


class _Axis(NamedTuple):
    digits: Digits
    units: tuple[int, int, int]  # its strides in the left operand, the right, and the result

    def modes(self, tensor: int, sides: Collection[Side] = ANY) -> Modes:
        return modes_of(self.digits, sides, self.units[tensor])


_RESULT = 2


class Factors:
    """A product's axes, with the sides that its operands wish for them."""

    def __init__(self, node: Matmul, wishes: Sequence[Digits]) -> None:
        self.node = node
        (_, rows, depth), columns = node.operands[0].shape, node.shape[2]
        left, right = (
            whole_batch(cut(wish, each.shape))
            for wish, each in zip(wishes, node.operands, strict=True)
        )
        units = rows * depth, depth * columns, rows * columns
        self.group = _Axis(agreed(left[0], right[0]), units)
        self.free = _Axis(left[1], (depth, 0, columns)), _Axis(right[2], (0, 1, 1))
        self.depth = _Axis(agreed(left[2], right[1]), (1, columns, 0))
        self.depths = left[2], right[1]

    def choose(self, streamable: Sequence[int], gradient: bool) -> tuple[Product, Digits]:
        """The product, and its result's sides.

        `streamable` ranks each operand as a weight, and is 0 for one that depends on the data.
        `gradient` says whether the result is needed only as a weight's gradient.
        """
        batched = [has(axis.digits, Side.SAMPLE) for axis in self.free]
        likelier = int(streamable[0] > streamable[1])  # to be the source
        if any(batched):
            return self._streamed(likelier if all(batched) else batched.index(True))
        if has(self.depth.digits, Side.SAMPLE):
            return self._summed()
        if has(self.group.digits, Side.SAMPLE):
            for source in (likelier, 1 - likelier):
                if self._shared(1 - source, self.group.modes(1 - source, [Side.SAMPLE])):
                    return self._streamed(source)
            return self._attended()
        if gradient:
            return self._summed()
        return self._streamed(likelier) if any(streamable) else self._attended()

    def _shared(self, operand: int, modes: Modes) -> bool:
        """Whether that operand is the same all along those modes of its groups."""
        node = self.node.operands[operand]
        (mode,) = modes
        high = Mode(node.size // (mode.size * mode.stride), mode.size * mode.stride)
        node, placement = pushed(node, Placement((high, Mode(mode.stride, 1)), (), modes))
        while isinstance(node, Map) and len(node.operands) == 1:
            node, placement = pushed(node.operands[0], placement)
        return placement.positions is None

    def _streamed(self, source: int) -> tuple[Product, Digits]:
        """Groups that share their weights become tokens, unless they are features already."""
        weights, own = 1 - source, self.free[source]
        digits = []
        for (size, side), mode in zip(self.group.digits, self.group.modes(weights), strict=True):
            token = side not in FEATURES and self._shared(weights, (mode,))
            taken = side is Side.SAMPLE and not has(own.digits, Side.SAMPLE)
            as_token = Side.SAMPLE if taken else Side.POSITION
            digits.append(Digit(size, as_token if token else Side.FEATURE))
        group = self.group._replace(digits=joined(digits))
        own = own._replace(digits=turned(own.digits, _UNBATCHED, Side.POSITION))

        def placement(tensor: int, features: _Axis) -> Placement:
            samples, positions = (
                group.modes(tensor, [side]) + own.modes(tensor, [side])
                for side in (Side.SAMPLE, Side.POSITION)
            )
            return Placement(
                group.modes(tensor, FEATURES) + features.modes(tensor), samples, positions
            )

        other = self.free[weights]
        product = Streamed(
            source,
            placement(source, self.depth),
            group.modes(weights, FEATURES),
            other.modes(weights),
            self.depth.modes(weights),
            0,
            placement(_RESULT, other),
        )
        free = [own.digits, turned(other.digits, ANY, Side.FEATURE)]
        return product, joined(group.digits, free[source], free[weights])

    def _summed(self) -> tuple[Product, Digits]:
        left, right = (
            Placement(
                self.group.modes(each) + self.free[each].modes(each),
                self.depth.modes(each, [Side.SAMPLE]),
                self.depth.modes(each, _UNBATCHED),
            )
            for each in (0, 1)
        )
        return Summed(left, right), joined([Digit(self.node.size, Side.OPEN)])

    def _attended(self) -> tuple[Product, Digits]:
        deep = [self._depth_is_features(each) for each in (0, 1)]
        if all(deep):
            form, first = Form.SCORE, 0
        elif any(deep):
            form, first = Form.MIX, deep.index(True)
        else:  # features that stand for positions become positions again
            keys = [has(axis.digits, Side.KEY) for axis in self.free]
            form, first = Form.GATHER, int(keys[1] > keys[0])
        second = 1 - first
        own, other = self.free[first], self.free[second]

        def placement(tensor: int, features: _Axis, positions: _Axis) -> Placement:
            heads = self.group.modes(tensor, _UNBATCHED)
            samples = self.group.modes(tensor, [Side.SAMPLE])
            return Placement(heads + features.modes(tensor), samples, positions.modes(tensor))

        left, right = (
            placement(each, self.depth, axis) if deep[each] else placement(each, axis, self.depth)
            for each, axis in ((first, own), (second, other))
        )
        heads = count(self.group.modes(_RESULT, _UNBATCHED))
        product = Attended(form, heads, first, left, right, placement(_RESULT, other, own))
        free = [
            turned(own.digits, ANY, Side.POSITION),
            turned(other.digits, ANY, Side.KEY if form is Form.SCORE else Side.FEATURE),
        ]
        group = turned(self.group.digits, _UNBATCHED, Side.FEATURE)
        return product, joined(group, free[first], free[second])

    def _depth_is_features(self, operand: int) -> bool:
        depth, free, other = self.depths[operand], self.free[operand].digits, self.depths[~operand]
        if has(depth, *FEATURES, Side.POSITION):
            return has(depth, *FEATURES)
        if has(free, *FEATURES, Side.POSITION):
            return not has(free, *FEATURES)
        return not has(other, Side.KEY, Side.POSITION)


def streamed_into(node: Matmul, source: int, result: Placement) -> Streamed | None:
    """A product of one group whose result lies just so, if its tokens run along the source."""
    located = locate(result.modes, result.offset, node.shape[1:]) if node.shape[0] == 1 else None
    if located is None or result.features is None or result.positions is None:
        return None
    weights, split = 1 - source, len(result.features)
    for number, pieces in enumerate(located.pieces):
        if any(piece.axis == (source if number < split else weights) for piece in pieces):
            return None
    depth, columns = node.operands[1].shape[1:]
    units, inputs = (depth, 1), [(Mode(depth, 1),), (Mode(depth, columns),)]
    groups = (
        [Mode(size, 0 if axis is None else step * units[axis]) for size, axis, step in pieces]
        for pieces in located.pieces
    )
    both = result.substituted(groups, located.start[source] * units[source])
    placement, offset = both._replace(features=inputs[source]), located.start[weights]
    outputs = both.features or ()
    return Streamed(
        source, placement, (), outputs, inputs[weights], offset * units[weights], result
    )
