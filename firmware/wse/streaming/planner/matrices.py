"""The buffers of a plan, and the steps that bring values to them, between them, and away.

Each buffer's node is a view whose elements are in the order [feature, sample, position]. So a
layout follows from its counts alone, and buffers with the same counts share one.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from waferlab.firmware.graph.nodes import (
    Concat,
    DType,
    Function,
    Input,
    Node,
    Origin,
    Role,
    Shape,
    View,
    ancestry,
)
from waferlab.firmware.wse.streaming.layout import Layout
from waferlab.firmware.wse.streaming.plan import Apply, Buffer, Instruction, Load, Move, Step, Store
from waferlab.firmware.wse.streaming.planner.modes import Counts, Placement
from waferlab.firmware.wse.streaming.planner.sides import (
    Digit,
    Digits,
    Side,
    joined,
    only_samples,
    through_concat,
    through_view,
    undecided,
)


def counts_of(buffer: Buffer) -> Counts:
    features, tokens = buffer.layout.features, buffer.layout.tokens
    samples, positions = (1, None) if tokens is None else tokens.shape
    return Counts(None if features is None else len(features), samples, positions)


def bytes_of(buffer: Buffer) -> int:
    """Its bytes without their copies, by which buffers can be compared before there is a mesh."""
    features, samples, positions = counts_of(buffer)
    return (features or 1) * samples * (positions or 1) * buffer.element_bytes


class Matrices:
    """`steps` are in an order that works. Those that only carry values get the present `origin`."""

    def __init__(self, wafers: int) -> None:
        self.wafers, self.origin = wafers, Origin()
        self.steps: list[Step] = []
        self._residents: dict[Node, Buffer] = {}
        self._results = 0
        self._layout, self._counting = cache(self._new_layout), cache(np.arange)
        self.stored, self.expanded = cache(self._store), cache(self._expand)

    def buffer(self, node: Node, placement: Placement) -> Buffer:
        made = Buffer(placement.view(node), self._layout(placement.counts))
        self._residents[made.node] = made
        return made

    def sent(self, shape: Shape, dtype: DType, origin: Origin) -> Input:
        self._results += 1
        name = f"result {self._results}"
        return Input(name=name, role=Role.RESULT, shape=shape, dtype=dtype, origin=origin)

    def load(self, outside: Node, placement: Placement) -> Buffer:
        result = self.buffer(outside, placement)
        self.steps.append(Load(origin=self.origin, result=result))
        return result

    def apply(
        self, node: Node, function: Function, operands: Sequence[Buffer | float], at: Placement
    ) -> Buffer:
        sources = tuple(dict.fromkeys(each for each in operands if isinstance(each, Buffer)))
        numbers = (sources.index(each) if isinstance(each, Buffer) else each for each in operands)
        body, result = (Instruction(function, tuple(numbers), node.dtype),), self.buffer(node, at)
        results = ((len(sources), result),)
        origin = node.origin if node.origin.operation else self.origin
        self.steps.append(Apply(origin=origin, sources=sources, body=body, results=results))
        return result

    def adapt(self, buffer: Buffer, placement: Placement) -> Buffer:
        """Those elements of the buffer's own node."""
        placement = placement.loosened()
        if placement == Placement.plain(counts_of(buffer)):
            return buffer
        return self.move(buffer.node, placement)

    def move(self, node: Node, placement: Placement) -> Buffer:
        """Those elements of a node that is views and concatenations of buffers' nodes."""
        result = self.buffer(node, placement)
        chain = ancestry([node], self._residents)
        if self.wafers == 1 or self._keeps_samples([*chain, result.node], result):
            sources = tuple(self._residents[each] for each in chain if each in self._residents)
            self.steps.append(Move(origin=self.origin, sources=sources, result=result))
            return result
        outside: dict[Node, Node] = {}  # only MemoryX can take a value from one wafer to another
        for each in chain:
            if each in self._residents:
                outside[each] = self.stored(self._residents[each])
            else:
                outside[each] = replace(
                    each, operands=tuple(map(outside.__getitem__, each.operands))
                )
        return self.load(outside[node], placement)

    def _keeps_samples(self, chain: Sequence[Node], result: Buffer) -> bool:
        """Whether each sample of the result needs only the same sample of batched sources."""
        found: dict[Node, set[Digits]] = {}
        for node in chain:
            if node is not result.node and node in self._residents:
                source = self._residents[node]
                found[node] = {_samples(source)} if source.layout.batched else set()
            elif isinstance(node, View):
                found[node] = {through_view(each, node) for each in found[node.operands[0]]}
            else:
                assert isinstance(node, Concat)
                found[node] = {
                    only_samples(through_concat(digits, node, each.shape[node.axis]))
                    for each in node.operands
                    for digits in found[each]
                }
        wanted = {_samples(result)} if result.layout.batched else set()
        return {*map(only_samples, found[result.node])} <= wanted

    def _store(self, buffer: Buffer) -> Input:
        sent = self.sent(buffer.node.shape, buffer.node.dtype, self.origin)
        self.steps.append(Store(origin=self.origin, source=buffer, sent=sent))
        return sent

    def _expand(self, buffer: Buffer, counts: Counts) -> Buffer:
        """With copies along a side that the buffer lacks."""
        if (own := counts_of(buffer)) == counts:
            return buffer
        return self.apply(buffer.node, Function.CAST, [buffer], Placement.plain(counts).within(own))

    def _new_layout(self, counts: Counts) -> Layout:
        features, samples, positions = counts
        tokens = samples * (positions or 1)
        return Layout(
            None if features is None else np.arange(features) * tokens,
            None if positions is None else self._counting(tokens).reshape(samples, positions),
            samples > 1,
        )


def _samples(buffer: Buffer) -> Digits:
    features, samples, positions = counts_of(buffer)
    batch = [Digit(samples, Side.SAMPLE)]
    return joined(undecided(features or 1), batch, undecided(positions or 1))
