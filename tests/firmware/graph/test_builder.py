import random

import numpy as np
import pytest

from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Function, Map, Matmul, Origin, Role, ancestry
from waferlab.firmware.graph.reference import evaluate
from waferlab.firmware.graph.simplifier import Simplifier
from waferlab.firmware.graph.terms import Term, constant
from waferlab.firmware.graph.windows import Window, folded, overwritten, unfolded


def value(term):
    return evaluate([term.node], {})[0]


def _rearranged(draw, build, node, array):
    axis = draw.randrange(array.ndim)
    match draw.randrange(4):
        case 0:
            axes = draw.sample(range(array.ndim), array.ndim)
            return build.permute(node, axes), array.transpose(axes)
        case 1:
            start, step = draw.randrange(array.shape[axis]), draw.choice([1, 2, -1])
            part = array[(*[slice(None)] * axis, slice(start, None, step))]
            return build.slice(node, axis, start, part.shape[axis], step), part
        case 2:
            return build.broadcast(node, (2, *array.shape)), np.stack([array, array])
    first = draw.choice([each for each in range(1, 25) if array.size % each == 0])
    return build.reshape(node, (first, array.size // first)), array.reshape(first, -1)


@pytest.mark.parametrize("kind", [Builder, Simplifier])
def test_chains_of_views_agree_with_numpy(kind):
    draw = random.Random(1)
    for _ in range(400):
        build, array = kind(), np.arange(120).reshape(4, 5, 6)
        node = build.constant(array)
        for _ in range(6):
            node, array = _rearranged(draw, build, node, array)
        np.testing.assert_array_equal(evaluate([node], {})[0], array)


def _input(build, *shape, dtype=DType.F32):
    return Term(build, build.input("x", shape, Role.DATA, dtype))


def test_views_that_undo_each_other_leave_nothing():
    x = _input(Simplifier(), 2, 3, 4)
    assert x.permute(2, 0, 1).reshape(4, 6).transposed.reshape(2, 3, 4).node is x.node


def test_equal_nodes_are_shared_within_a_pass_only():
    x = _input(Simplifier(), 3)
    forward = (x * 2).exp().node
    assert (x * 2).exp().node is forward
    x.builder.origin = Origin(backward=True)
    assert (x * 2).exp().node is not forward


def test_neutral_operands_are_dropped_but_nothing_is_folded():
    x = _input(Simplifier(), 3)
    assert ((1 * x + 0 - 0) / 1).node is x.node
    assert isinstance((x * 0).node, Map)
    assert isinstance((constant(x.builder, 2) * 3).node, Map)


def _sizes(term, function):
    return [x.size for x in ancestry([term.node]) if getattr(x, "function", None) is function]


def test_what_is_broadcast_is_worked_out_once():
    build = Simplifier()
    small = _input(build, 4, 1).broadcast((4, 9))
    assert _sizes(small.exp(), Function.EXP) == [4]
    assert _sizes(_input(build, 4, 9) / small, Function.DIV) == [4]


def test_a_widened_product_is_never_rounded():
    x = _input(Simplifier(), 3, 3, dtype=DType.BF16)
    narrow = x.builder.narrowed((x @ x).node, DType.BF16)
    wide = x.builder.widened(x.builder.cast(narrow, DType.F32))
    assert [each.dtype for each in ancestry([wide]) if isinstance(each, Matmul)] == [DType.F32]
    assert not any(isinstance(each, Map) for each in ancestry([wide]))


def test_folding_is_the_transpose_of_unfolding():
    draw, numbers = random.Random(2), np.random.default_rng(2)
    for _ in range(100):
        windows = [Window(*(draw.randint(low, 3) for low in (1, 1, 0, 1))) for _ in range(2)]
        lengths, counts = ((draw.randint(1, 6), draw.randint(1, 6)) for _ in range(2))
        x = constant(Simplifier(), numbers.integers(9, size=(2, *lengths)))
        seen = unfolded(x, windows, counts)
        y = constant(x.builder, numbers.integers(9, size=seen.shape))
        assert (value(seen) * value(y)).sum() == (
            value(x) * value(folded(y, windows, lengths))
        ).sum()


def test_a_write_reaches_just_the_places_of_its_view():
    draw = random.Random(3)
    for _ in range(300):
        array = np.arange(105, dtype=np.float32)
        flat = constant(Simplifier(), array)
        offset, view = draw.randrange(4), array.reshape(3, 5, 7)
        view = view[tuple(slice(draw.randrange(3), None, draw.randint(1, 3)) for _ in range(3))]
        view = view.transpose(draw.sample(range(3), 3))
        view = array[offset:][:96].reshape(8, 12)[:, 7:] if draw.random() < 0.2 else view
        strides, offset = tuple(each // 4 for each in view.strides), int(view.flat[0])
        view[...] = -1 - view
        written = overwritten(flat, constant(flat.builder, view), strides, offset)
        np.testing.assert_array_equal(value(written), array)
