"""Embeddings, gathers and scatters, all through one-hot masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.rules.registry import Call, rule
from waferlab.firmware.graph.nodes import DType, Shape
from waferlab.firmware.graph.simplifier import literal
from waferlab.firmware.graph.terms import Operand, Term
from waferlab.firmware.graph.windows import placed


def _one_hot(ids: Term, axis: int, count: int) -> Term:
    """With a new axis after `axis`."""
    return ids.arange(count).along(axis + 1, ids.rank + 1).equals(ids.unsqueeze(axis + 1))


def _gathered(x: Term, axis: int, ids: Term) -> Term:
    hot = _one_hot(ids, axis, x.shape[axis])
    picked = hot.where(x.unsqueeze(axis), 0).sum(axis + 1)
    return picked.reshape(*picked.shape[: axis + 1], *picked.shape[axis + 2 :])


def _scattered(values: Operand, axis: int, ids: Term, count: int, adds: bool) -> Term:
    """Of several values for one place, it gives the sum or else the largest."""
    hot = _one_hot(ids, axis, count)
    spread = values.unsqueeze(axis + 1) if isinstance(values, Term) else values
    if adds or ids.shape[axis] == 1:
        merged = hot.where(spread, 0).sum(axis)
    else:
        merged = hot.where(spread, -math.inf).max(axis)
    return merged.reshape(*merged.shape[:axis], *merged.shape[axis + 1 :])


def _run_start(ids: Term) -> int | None:
    """The first of constant indices that count up by one."""
    values = literal(ids.node)
    return None if values is None or (np.diff(values.ravel()) != 1).any() else int(values.flat[0])


@dataclass(frozen=True)
class _Lookup:
    """Indices into the middle axis of [*before, count, *after]."""

    ids: Term  # [*before, number], though they may be the same along any of `before`
    before: Shape
    count: int
    after: Shape

    @property
    def _lined_up(self) -> Term:
        return self.ids.reshape(*self.ids.shape, *[1] * len(self.after))

    @property
    def _start(self) -> int | None:
        return _run_start(self.ids) if self.ids.size == self.ids.shape[-1] else None

    def take(self, x: Term) -> Term:
        x, axis = x.reshape(*self.before, self.count, *self.after), len(self.before)
        number, start = self.ids.shape[-1], self._start
        if start is not None and 0 <= start <= self.count - number:
            return x.slice(axis, start, number)
        if self.before:
            return _gathered(x, axis, self._lined_up)
        return _one_hot(self.ids, 0, self.count).to(x.dtype) @ x.reshape(self.count, -1)

    def put(self, values: Term, adds: bool) -> Term:
        values = values.reshape(*self.before, self.ids.shape[-1], *self.after)
        if (start := self._start) is not None:
            return placed(values, len(self.before), start, self.count)
        if self.before or not adds:
            return _scattered(values, len(self.before), self._lined_up, self.count, adds)
        hot = _one_hot(self.ids, 0, self.count).to(values.dtype)
        table = hot.transposed @ values.reshape(self.ids.size, -1)
        return table.reshape(self.count, *self.after)

    def written(self, x: Term, values: Term, adds: bool) -> Term:
        new = self.put(values, adds)
        x = x.reshape(*new.shape)
        if adds:
            return x + new
        hits = _scattered(1, len(self.before), self._lined_up, self.count, adds=True)
        return (hits > 0).where(new, x)


def _along(x_shape: Shape, axis: int, ids: Term) -> _Lookup:
    """The same indices for all that comes before the axis."""
    flat = ids.reshape(*[1] * axis, -1)
    return _Lookup(flat, x_shape[:axis], x_shape[axis], x_shape[axis + 1 :])


@rule("embedding")
def _embedding(call: Call, weight: Term, ids: Term, *_: object) -> Term:
    call.bounds.require(ids, "index", 0, weight.shape[0] - 1)
    ids = ids.compact()
    return _along(weight.shape, 0, ids).take(weight).reshape(*ids.shape, -1)


@rule("embedding_dense_backward")
def _embedding_backward(
    call: Call, grad: Term, ids: Term, count: int, padding: int, by_frequency: bool
) -> Term:
    if by_frequency:
        raise InputError("scale_grad_by_freq is not supported")
    few = ids.compact()
    if repeated := [axis for axis in range(ids.rank) if few.shape[axis] < ids.shape[axis]]:
        grad = grad.sum(repeated)
    few = few.equals(padding).where(-1, few) if padding >= 0 else few
    return _along(call.shape, 0, few).put(grad, adds=True)


@rule("index_select")
def _index_select(call: Call, x: Term, dim: int, ids: Term) -> Term:
    call.bounds.require(ids, "index", 0, x.shape[dim] - 1)
    return _along(x.shape, x.axis(dim), ids).take(x)


@rule("index_add")
def _index_add(call: Call, x: Term, dim: int, ids: Term, source: Term, alpha: float = 1) -> Term:
    call.bounds.require(ids, "index", 0, x.shape[dim] - 1)
    return _along(x.shape, x.axis(dim), ids).written(x, source * alpha, adds=True)


def _from_the_end(call: Call, ids: Term, count: int) -> Term:
    call.bounds.require(ids, "index", -count, count - 1)
    if (values := literal(ids.node)) is None:
        return (ids < 0).where(ids + count, ids)
    return ids.of(ids.builder.constant(values % count, DType.INT))


def _advanced(
    call: Call, x: Term, indices: Sequence[Term | None]
) -> tuple[list[int], _Lookup, Shape]:
    """An order of the axes, a lookup in that order, and the shape of what it finds."""
    given = {axis: each for axis, each in enumerate(indices) if each}
    others = [axis for axis in range(x.rank) if axis not in given]
    lead = min(given) if max(given) - min(given) < len(given) else 0
    order = [*others[:lead], *given, *others[lead:]]
    sizes = tuple(x.shape[axis] for axis in order)
    shape = np.broadcast_shapes(*(each.shape for each in given.values()))
    ids = [_from_the_end(call, each, x.shape[axis]) for axis, each in given.items()]
    # In x[arange(n), labels], the first index only lines the rows up with their labels
    lined = 0
    while lined < min(len(ids) - 1, len(shape)) and _run_start(ids[lined]) == 0:
        count, axes = sizes[lead + lined], len(shape) - lined
        if ids[lined].size != count or ids[lined].shape[-axes:] != (count, *[1] * (axes - 1)):
            break
        lined += 1
    flat, counts = ids[lined], sizes[lead + lined : lead + len(ids)]
    for each, count in zip(ids[lined + 1 :], counts[1:], strict=True):
        flat = flat * count + each
    flat = flat.broadcast(shape).reshape(*[1] * lead, *shape[:lined], -1)
    after = sizes[lead + len(ids) :]
    lookup = _Lookup(flat, sizes[: lead + lined], math.prod(counts), after)
    return order, lookup, (*sizes[:lead], *shape, *after)


@rule("index", "_unsafe_index")
def _index(call: Call, x: Term, indices: Sequence[Term | None]) -> Term:
    order, lookup, _ = _advanced(call, x, indices)
    return lookup.take(x.permute(*order))


@rule("index_put", "_unsafe_index_put")
def _index_put(
    call: Call, x: Term, indices: Sequence[Term | None], values: Term, adds: bool = False
) -> Term:
    *skipped, mask = indices
    if any(each and each.dtype is DType.BOOL for each in indices):
        if any(skipped) or not mask or values.size > 1:
            raise InputError("a boolean index must be the only one, and be given a single value")
        mask = mask.reshape(*mask.shape, *[1] * (x.rank - len(skipped) - mask.rank))
        return mask.where(x + values.reshape() if adds else values.reshape(), x)
    order, lookup, shape = _advanced(call, x, indices)
    values = values.reshape(*values.shape[max(0, values.rank - len(shape)) :]).broadcast(shape)
    turned = x.permute(*order)
    new = lookup.written(turned, values, adds).reshape(*turned.shape)
    return new.permute(*np.argsort(order).tolist())


def _cut(x: Term, shape: Shape, but: int | None = None) -> Term:
    for axis, size in enumerate(shape):
        x = x if axis == but else x.slice(axis, 0, size)
    return x


@rule("gather")
def _gather(call: Call, x: Term, dim: int, ids: Term, sparse_grad: bool = False) -> Term:
    call.bounds.require(ids, "index", 0, x.shape[dim] - 1)
    return _gathered(_cut(x, ids.shape, x.axis(dim)), x.axis(dim), ids)


def _scatter_into(call: Call, x: Term, dim: int, ids: Term, source: Operand, adds: bool) -> Term:
    call.bounds.require(ids, "index", 0, x.shape[dim] - 1)

    def scattered(values: Term, adds: bool) -> Term:
        result = _scattered(values, x.axis(dim), ids, x.shape[dim], adds)
        for axis, size in enumerate(x.shape):
            result = placed(result, axis, 0, size)
        return result

    hit = scattered(ids.full(ids.shape, 1), adds=True) > 0
    if not isinstance(source, Term):
        return hit.where(source, x)
    new = scattered(_cut(source, ids.shape), adds)
    return x + new if adds else hit.where(new, x)


@rule("scatter")
def _scatter(
    call: Call, x: Term, dim: int, ids: Term, source: Operand, reduce: str | None = None
) -> Term:
    if reduce:
        raise InputError("its argument reduce is not supported, though scatter_add is")
    return _scatter_into(call, x, dim, ids, source, adds=False)


@rule("scatter_add")
def _scatter_add(call: Call, x: Term, dim: int, ids: Term, source: Term) -> Term:
    return _scatter_into(call, x, dim, ids, source, adds=True)
