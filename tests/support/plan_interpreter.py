"""Running a plan in numpy, with each PE's memory held by address, and checking its contracts.

Holes and freed space hold NaN, and a wafer sees only what its own PEs hold.
"""

from collections import Counter

import numpy as np

from waferlab.firmware.graph.nodes import (
    Concat,
    Constant,
    DType,
    Function,
    Input,
    Map,
    Role,
    View,
    ancestry,
)
from waferlab.firmware.graph.reference import FUNCTIONS, REDUCTIONS, evaluate, rounded
from waferlab.firmware.wse.streaming import plan as steps
from waferlab.firmware.wse.streaming.firmware import first_free
from waferlab.firmware.wse.streaming.layout import HOLE
from waferlab.firmware.wse.streaming.plan import Form

_FORMS = {
    Form.SCORE: "hcbi,hcbj->hjbi",
    Form.MIX: "hjbi,hcbj->hcbi",
    Form.GATHER: "hjbi,hcbi->hcbj",
}


def interpret(plan, inputs):
    """Gives the outputs and the gradients. Inputs are by name, and an absent mask is all ones."""
    machine = _Machine(plan, inputs)
    with np.errstate(all="ignore"):
        for step in plan.steps:
            machine.take(step)
    outputs = {name: machine.outside(node) for name, node in plan.outputs.items()}
    gradients = {name: sum(map(machine.outside, parts)) for name, parts in plan.gradients.items()}
    return outputs, gradients


def moves(plan):
    """How many moves shift only whole `lines`, stay inside a `row`, or go `across` rows."""
    target, kinds = plan.target, Counter()
    for step in plan.steps:
        if isinstance(step, steps.Move):
            y, place = (_token_moves(target, step, axis) for axis in (1, 4))
            kinds["across" if y else "row" if place else "lines"] += 1
    return kinds


def _token_moves(target, step, axis):
    """Whether any element changes that coordinate. One that all tokens have never does."""
    known = {}
    for source in step.sources:
        places, at = target.elements(source.layout), np.full(source.node.size + 1, -1, np.float32)
        if source.layout.tokens is not None:
            at[places] = np.indices(places.shape)[axis]
        known[source.node] = at[:-1].reshape(source.node.shape)
    (before,) = evaluate([_as_f32(step.result.node, known)], known)
    places = target.elements(step.result.layout)
    before, after = np.ravel(before)[places], np.indices(places.shape)[axis]
    return bool(((places != HOLE) & (before >= 0) & (before != after)).any())


def _as_f32(node, known):
    if node in known:
        return node
    fields = {name: value for name, value in vars(node).items() if name != "serial"}
    operands = tuple(_as_f32(each, known) for each in node.operands)
    return type(node)(**fields | {"operands": operands, "dtype": DType.F32})


def _counts(layout):
    features = None if layout.features is None else len(layout.features)
    return features, None if layout.tokens is None else (*layout.tokens.shape, layout.batched)


def _indices(layout):
    """The element of each entry of the matrix, as [feature, sample, position]."""
    features = np.zeros(1, int) if layout.features is None else layout.features
    return features[:, None, None] + (
        np.zeros((1, 1), int) if layout.tokens is None else layout.tokens
    )


class _Machine:
    def __init__(self, plan, inputs):
        self.plan, self.target, self.inputs, self.sent = plan, plan.target, inputs, {}
        size = plan.target.wafers, plan.target.height, plan.target.width, plan.bytes_used // 2
        self.memory = np.full(size, np.nan, np.float32)  # a value for every two bytes
        self.owners = np.full(size[-1], None)
        self.last = {each: step for step in plan.steps for each in step.reads}

    def outside(self, node):
        known = {}
        for each in ancestry([node]):
            if isinstance(each, Input) and each.role is Role.RESULT:
                known[each] = self.sent[each]
            elif isinstance(each, Input):
                absent = each.role is Role.MASK and each.name not in self.inputs
                value = np.ones(each.shape) if absent else self.inputs[each.name]
                assert np.shape(value) == each.shape
                known[each] = rounded(value, each.dtype)
            elif not isinstance(each, Constant | View | Concat):
                assert isinstance(each, Map), f"MemoryX would compute {each}"
                assert each.function is Function.CAST, f"MemoryX would compute {each.function}"
        return evaluate([node], known)[0]

    def take(self, step):
        for number, buffer in enumerate(step.writes):
            assert buffer in self.last, "a step writes what nothing reads"
            assert not buffer.node.dtype.is_half or buffer.node.dtype is self.plan.half
            assert buffer.layout.tokens is not None or not buffer.layout.batched
            span = self._span(buffer)
            for other in (*step.reads, *step.writes[:number]):
                assert span.stop <= self._span(other).start or self._span(other).stop <= span.start
        parts = [self._work(step, wafer) for wafer in range(self.target.wafers)]
        if isinstance(step, steps.Sending):
            assert step.sent not in self.sent
            self.sent[step.sent] = self._collect(step, parts)
        else:
            for wafer, values in enumerate(parts):
                for buffer, value in zip(step.writes, values, strict=True):
                    self._write(buffer, wafer, value)
        for buffer in step.reads:
            if self.last[buffer] is step:
                self.memory[..., self._span(buffer)] = np.nan
                self.owners[self._span(buffer)] = None

    def _collect(self, step, parts):
        if isinstance(step, steps.Store):
            assert step.sent.shape == step.source.node.shape
            assert np.unique(_indices(step.source.layout)).size == step.source.node.size
            return np.fmax.reduce(parts)
        return rounded(sum(parts) if step.summed else parts[0], DType.F32).reshape(step.sent.shape)

    def _work(self, step, wafer):
        """This wafer's part of `sent`, or each result as a matrix."""
        matrices = [self._matrix(each, wafer) for each in step.reads]
        counts = [_counts(each.layout) for each in (*step.reads, *step.writes)]
        tokens = {each[1] for each in counts}
        match step:
            case steps.Load():
                return [np.ravel(self.outside(step.result.node))[_indices(step.result.layout)]]
            case steps.Store():
                return self._read(step.source, wafer)
            case steps.Move():
                known = {each.node: self._read(each, wafer) for each in step.sources}
                chain = ancestry([step.result.node], known)
                assert all(each in known or isinstance(each, View | Concat) for each in chain)
                return [np.ravel(evaluate(chain[-1:], known)[0])[_indices(step.result.layout)]]
            case steps.Apply():
                assert len(set(counts[len(matrices) :])) == 1
                for own in counts:
                    assert all(a in (None, b) for a, b in zip(own, counts[-1], strict=True))
                for function, operands, dtype in step.body:
                    values = (matrices[at] if isinstance(at, int) else at for at in operands)
                    value = FUNCTIONS[function](*(np.asarray(each, float) for each in values))
                    matrices.append(rounded(value, dtype))
                shape = _indices(step.writes[0].layout).shape
                return [np.broadcast_to(matrices[at], shape) for at, _ in step.results]
            case steps.ReduceFeatures():
                assert counts[0][0] is not None
                assert len(tokens) == 1
                grouped = matrices[0].reshape(counts[1][0] or 1, -1, *matrices[0].shape[1:])
                return [REDUCTIONS[step.reduction].reduce(grouped, 1)]
            case steps.ReduceTokens():
                assert counts[1] == (counts[0][0], None)
                assert counts[0][1] is not None
                return [REDUCTIONS[step.reduction].reduce(self._own(step, wafer)[0], (1, 2))]
            case steps.SumOut():
                assert None not in tokens
                return self._own(step, wafer)[0].sum((1, 2))
        assert all(None not in each for each in counts)
        assert len({each.node.dtype for each in step.reads}) == 1
        match step:
            case steps.Stream():
                assert len(tokens) == 1
                assert step.weights.dtype is step.source.node.dtype
                weights = self.outside(step.weights).astype(float)
                return [weights @ matrices[0].reshape(len(weights), weights.shape[2], -1)]
            case steps.Gradient():
                assert len(tokens) == 1
                (groups, rows, columns), (left, right) = step.sent.shape, self._own(step, wafer)
                sent = left.reshape(groups, rows, -1) @ right.reshape(groups, columns, -1).mT
                assert step.mask is None or step.mask.shape == step.sent.shape
                return sent if step.mask is None else np.where(self.outside(step.mask), sent, 0)
        assert len({(samples, batched) for samples, _, batched in tokens}) == 1
        heads = (each.reshape(step.heads, -1, *each.shape[1:]) for each in matrices)
        result = np.einsum(_FORMS[step.form], *heads)
        assert result.shape[2:] == step.result.layout.tokens.shape
        return [result]

    def _own(self, step, wafer):
        """The matrices that a step reads, with only this wafer's samples."""
        layout = step.reads[0].layout
        each = self.target.wafer_samples(layout)
        start = wafer * each * layout.batched
        return [self._matrix(buffer, wafer)[:, start : start + each] for buffer in step.reads]

    def _span(self, buffer):
        lines, pitch = self.target.block(buffer.layout)
        end = buffer.address + lines * pitch * buffer.element_bytes
        assert buffer.address % 32 == 0
        assert first_free(self.target.arch) <= buffer.address < end <= self.plan.bytes_used
        return slice(buffer.address // 2, end // 2, buffer.element_bytes // 2)

    def _places(self, buffer, wafer):
        places = self.target.elements(buffer.layout)[wafer]
        return places.reshape(*places.shape[:2], -1)

    def _read(self, buffer, wafer):
        """The node's value, with NaN for the elements that this wafer lacks."""
        span = self._span(buffer)
        assert all(each is buffer for each in self.owners[span]), "a live buffer was overwritten"
        value = np.full(buffer.node.size + 1, np.nan, np.float32)
        value[self._places(buffer, wafer)] = self.memory[wafer, ..., span]
        return value[:-1].reshape(buffer.node.shape)

    def _matrix(self, buffer, wafer):
        return np.ravel(self._read(buffer, wafer))[_indices(buffer.layout)].astype(float)

    def _write(self, buffer, wafer, matrix):
        indices, span = _indices(buffer.layout), self._span(buffer)
        value = np.full(buffer.node.size + 1, np.nan, np.float32)
        value[indices] = rounded(matrix, buffer.node.dtype).reshape(indices.shape)
        self.memory[wafer, ..., span] = value[self._places(buffer, wafer)]
        self.owners[span.start : span.stop] = buffer
