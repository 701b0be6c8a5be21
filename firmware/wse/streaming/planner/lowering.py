"""From nodes to steps. Each consumer asks for its operands in the placements that it needs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import (
    Concat,
    Constant,
    DType,
    Function,
    Graph,
    Input,
    Map,
    Matmul,
    Node,
    Reduce,
    Shape,
    View,
)
from waferlab.firmware.wse.streaming.plan import (
    Attend,
    Buffer,
    Gradient,
    ReduceFeatures,
    ReduceTokens,
    Step,
    Stream,
    SumOut,
)
from waferlab.firmware.wse.streaming.planner.gradients import (
    Parts,
    count_uses,
    product_masks,
    rearranges,
    split_sums,
)
from waferlab.firmware.wse.streaming.planner.matrices import Matrices, counts_of
from waferlab.firmware.wse.streaming.planner.modes import (
    Counts,
    Placement,
    pushed,
    reshaped,
    seam_of,
)
from waferlab.firmware.wse.streaming.planner.ordering import in_turn
from waferlab.firmware.wse.streaming.planner.products import (
    Attended,
    Streamed,
    Summed,
    streamed_into,
)
from waferlab.firmware.wse.streaming.planner.remembering import Remembering, remembered
from waferlab.firmware.wse.streaming.planner.sides import (
    FEATURES,
    Digits,
    Side,
    filled,
    has,
    placed,
    settled,
    turned,
    wished,
    without_overlaps,
)
from waferlab.firmware.wse.streaming.planner.survey import Survey

_SMALL = 1024  # elements, of which every row of PEs can afford a copy
_DEAR = {  # functions that take longer than a move along the rows
    *(Function.EXP, Function.LOG, Function.TANH, Function.SIGMOID, Function.ERF, Function.SQRT),
    *(Function.RSQRT, Function.SIN, Function.COS, Function.DIV, Function.HASH),
}


class Lowered(NamedTuple):
    """Each Apply has one instruction. Some steps may be needless."""

    steps: list[Step]
    outputs: Mapping[str, Node]
    gradients: Parts


class _Held(NamedTuple):
    """A buffer that has all of a node."""

    buffer: Buffer
    placement: Placement

    def unfolded(self, matrix: Node | None = None) -> View:
        return self.placement.unfolded(matrix or self.buffer.node, counts_of(self.buffer))


def lower(graph: Graph, wafers: int) -> Lowered:
    parts = split_sums(graph)
    survey = Survey(list(graph.outputs.values()), parts, wafers)
    lowering = _Lowering(survey, product_masks(parts, count_uses(survey.roots)), wafers)
    for node in in_turn(survey):
        lowering.matrices.origin = node.origin
        lowering.finish(partial(lowering.visit, node))
    for node in survey.roots:
        lowering.finish(partial(lowering.outside, node))
    return Lowered(
        lowering.matrices.steps,
        {name: lowering.outside(node) for name, node in graph.outputs.items()},
        {name: tuple(map(lowering.outside, terms)) for name, terms in parts.items()},
    )


class _Lowering(Remembering):
    def __init__(self, survey: Survey, masks: Mapping[Node, Node], wafers: int) -> None:
        super().__init__()
        self.survey, self.masks, self.matrices = survey, masks, Matrices(wafers)

    def visit(self, node: Node) -> None:
        """Computes a node now, unless a consumer has yet to say where."""
        facts = self.survey.facts[node]
        if isinstance(node, View | Concat) or (rearranges(node) and facts.outside):
            return
        if facts.outside or node in self.survey.sent:
            self.outside(node)
        elif isinstance(node, Reduce) or not (facts.free or has(facts.digits, Side.OPEN)):
            self._held(node)

    @remembered
    def outside(self, node: Node) -> Node:
        """A node with the same value that MemoryX can give."""
        if not (isinstance(node, View | Concat) or self.survey.facts[node].outside):
            held = self._held(node)
            return reshaped(held.unfolded(self.matrices.stored(held.buffer)), node.shape)
        if isinstance(node, Matmul | Reduce):
            sent = self._gradient(node) if isinstance(node, Matmul) else self._sum_out(node)
            return Builder(node.origin).cast(reshaped(sent, node.shape), node.dtype)
        operands = tuple(map(self.outside, node.operands))
        return node if operands == node.operands else replace(node, operands=operands)

    def _loose(self, node: Node, placement: Placement) -> Buffer:
        """Those elements, in a buffer that may lack a side along which they do not change."""
        return self._buffer(*pushed(node, placement))

    def _exact(self, node: Node, placement: Placement) -> Buffer:
        """Those elements, in a buffer that has every side of the placement."""
        return self.matrices.expanded(self._loose(node, placement), placement.counts)

    @remembered
    def _buffer(self, node: Node, placement: Placement) -> Buffer:
        """It loads the elements, computes them where they are wanted, or else moves them there."""
        facts = self.survey.facts[node]
        if facts.outside and (compact := without_overlaps(placement, node.shape)):
            held = _Held(self._loose(node, compact), compact)
            return self.matrices.move(held.unfolded(), placement)
        if facts.outside:
            return self.matrices.load(self.outside(node), placement)
        if isinstance(node, Concat) and (joined := self._concatenated(node, placement)):
            return joined
        if isinstance(node, View | Concat):
            return self.matrices.move(self._resident(node), placement)
        if facts.free and (made := self._made_there(node, placement)):
            return made
        wish = wished(placement, node.size)
        if isinstance(node, Map) and has(facts.digits, Side.OPEN):
            # Its operands must be repeated in any case, so that may as well be in this order.
            moving = all(mode.stride for mode in placement.modes) and not has(wish, Side.OPEN)
            if moving and turned(filled(facts.digits, wish), FEATURES, Side.FEATURE) == wish:
                return self._mapped(node, placement)
        held = self._held(node, wish)
        unfolded = held.unfolded()
        if (within := placement.through(unfolded)) is None:
            return self.matrices.move(unfolded, placement)
        return self.matrices.adapt(held.buffer, within)

    def _made_there(self, node: Node, placement: Placement) -> Buffer | None:
        """A free node, computed just where it is wanted."""
        features = placement.features or ()
        moving = tuple(mode for mode in features if mode.stride)
        if moving != features and not (isinstance(node, Map) and node.function not in _DEAR):
            once = placement._replace(features=moving)
            buffer = self._loose(node, once)
            inner = once.within(counts_of(buffer))
            steps = iter(inner.features or ())
            repeated = tuple(next(steps) if mode.stride else mode for mode in features)
            return self.matrices.adapt(buffer, inner._replace(features=repeated))
        if isinstance(node, Map):
            return self._mapped(node, placement)
        if isinstance(node, Matmul):
            for source, operand in enumerate(node.operands):
                product = streamed_into(node, source, placement)
                if product and self.survey.facts[operand].free:
                    return self._stream(node, product)
        return None

    def _held(self, node: Node, wish: Digits | None = None) -> _Held:
        """All of a Map, Matmul or Reduce, which is placed as wished where it has no preference."""
        if isinstance(node, Matmul | Reduce):
            return self._computed(node)
        digits = self.survey.facts[node].digits
        if has(digits, Side.OPEN):
            digits = settled(digits if wish is None else filled(digits, wish), node.shape)
        placement = placed(digits)
        assert isinstance(node, Map)
        return _Held(self._mapped(node, placement), placement)

    @remembered
    def _resident(self, node: Node) -> Node:
        """A node with the same value, as views and concatenations of buffers' nodes."""
        facts = self.survey.facts[node]
        if isinstance(node, View | Concat):
            return replace(node, operands=tuple(map(self._resident, node.operands)))
        if not facts.free:
            return reshaped(self._held(node).unfolded(), node.shape)
        digits = facts.digits
        if node.size <= _SMALL and not has(digits, Side.SAMPLE):
            digits = turned(digits, [Side.OPEN], Side.FEATURE)
        placement = placed(settled(digits, node.shape))
        return reshaped(_Held(self._loose(node, placement), placement).unfolded(), node.shape)

    def _concatenated(self, node: Concat, placement: Placement) -> Buffer | None:
        """If one mode runs all along the axis, free operands can be made beside their places."""
        if (seam := seam_of(node, placement)) is None:
            return None
        parts = []
        for operand, part in zip(node.operands, seam.parts, strict=True):
            if self.survey.facts[operand].free:
                buffer = self._loose(operand, part)
                parts.append(part.within(counts_of(buffer)).view(buffer.node))
            else:
                parts.append(part.view(self._resident(operand)))
        joined = Builder(node.origin).concat(parts, seam.mode)
        return self.matrices.move(joined, Placement.plain(placement.counts))

    @remembered
    def _mapped(self, node: Map, placement: Placement) -> Buffer:
        operands: list[Buffer | float] = []
        for operand in node.operands:
            base, within = pushed(operand, placement)
            if isinstance(base, Constant) and not within.modes:
                operands.append(float(base.value.flat[within.offset]))
            else:
                operands.append(self._buffer(base, within))
        counts = _widest(counts_of(each) for each in operands if isinstance(each, Buffer))
        return self.matrices.apply(node, node.function, operands, placement.narrowed(counts))

    @remembered
    def _computed(self, node: Matmul | Reduce) -> _Held:
        if isinstance(node, Reduce):
            return self._reduced(node)
        product = self.survey.products[node]
        if isinstance(product, Streamed):
            return _Held(self._stream(node, product), product.result)
        assert isinstance(product, Attended)
        left = self._exact(node.operands[product.first], product.left)
        right = self._exact(node.operands[1 - product.first], product.right)
        result = self.matrices.buffer(node, product.result)
        self.matrices.steps.append(
            Attend(
                origin=node.origin,
                form=product.form,
                heads=product.heads,
                left=left,
                right=right,
                result=result,
            )
        )
        return _Held(result, product.result)

    def _stream(self, node: Matmul, product: Streamed) -> Buffer:
        weights = product.weights(self.outside(node.operands[1 - product.source]))
        source = self._exact(node.operands[product.source], product.placement)
        result = self.matrices.buffer(node, product.result)
        step = Stream(origin=node.origin, weights=weights, source=source, result=result)
        self.matrices.steps.append(step)
        return result

    def _gradient(self, node: Matmul) -> Node:
        product = self.survey.products[node]
        assert isinstance(product, Summed)
        left, right = map(self._exact, node.operands, product)
        sent, mask = self._sent(node, node.shape), self.masks.get(node)
        step = Gradient(origin=node.origin, left=left, right=right, mask=mask, sent=sent)
        self.matrices.steps.append(step)
        return sent

    def _sum_out(self, node: Reduce) -> Node:
        source, sent = self._features_reduced(node), self._sent(node, (node.size,))
        self.matrices.steps.append(SumOut(origin=node.origin, source=source, sent=sent))
        order = self.survey.folds[node].result
        return order.unfolded(sent, order.counts)

    def _sent(self, node: Node, shape: Shape) -> Input:
        return self.matrices.sent(shape, _unrounded(node.dtype), node.origin)

    def _reduced(self, node: Reduce) -> _Held:
        folded, source = self.survey.folds[node], self._features_reduced(node)
        placement = folded.result
        if not folded.tokens:
            return _Held(source, placement)
        if source.layout.batched and self.matrices.wafers > 1:  # SwarmX finds no maximum
            features, samples, positions = counts_of(source)
            gathered = Placement.plain(Counts(features, 1, samples * (positions or 1)))
            source = self.matrices.adapt(source, gathered)
        result = self.matrices.buffer(node, placement)
        self.matrices.steps.append(
            ReduceTokens(origin=node.origin, reduction=node.reduction, source=source, result=result)
        )
        return _Held(result, placement)

    @remembered
    def _features_reduced(self, node: Reduce) -> Buffer:
        folded = self.survey.folds[node]
        source = self._exact(node.operands[0], folded.source)
        if folded.features == 1:
            return source
        if folded.tokens:
            tokens = source.node.size // (node.size * folded.features)
            cube = reshaped(source.node, (node.size, folded.features, tokens))
            shape, dtype = (node.size, 1, tokens), _unrounded(node.dtype)
            partial = replace(node, operands=(cube,), axes=(1,), shape=shape, dtype=dtype)
            counts = counts_of(source)._replace(features=node.size if node.size > 1 else None)
            result = self.matrices.buffer(partial, Placement.plain(counts))
        else:
            result = self.matrices.buffer(node, folded.result)
        self.matrices.steps.append(
            ReduceFeatures(
                origin=node.origin, reduction=node.reduction, source=source, result=result
            )
        )
        return result


def _unrounded(dtype: DType) -> DType:
    return DType.F32 if dtype.is_half else dtype


def _widest(counts: Iterable[Counts]) -> Counts:
    widest = Counts(None, 1, None)
    for features, samples, positions in counts:
        widest = Counts(
            widest.features or features, max(widest.samples, samples), widest.positions or positions
        )
    return widest
