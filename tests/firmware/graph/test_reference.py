import math

import numpy as np
import pytest

from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import MAX_INT, DType, Function, Graph, Reduction, Role
from waferlab.firmware.graph.reference import evaluate, rounded

build = Builder()


def value(node):
    return evaluate([node], {})[0].tolist()


@pytest.mark.parametrize(
    ("function", "operands", "expected"),
    [
        (Function.NEG, [2], -2),
        (Function.ABS, [-2], 2),
        (Function.FLOOR, [-1.5], -2),
        (Function.EXP, [1], math.e),
        (Function.LOG, [0], -math.inf),
        (Function.TANH, [math.log(2)], 0.6),
        (Function.SIGMOID, [math.log(3)], 0.75),
        (Function.SIGMOID, [-1000], 0),
        (Function.ERF, [1], 0.8427008),
        (Function.SQRT, [9], 3),
        (Function.RSQRT, [4], 0.5),
        (Function.SIN, [math.pi / 6], 0.5),
        (Function.COS, [math.pi / 3], 0.5),
        (Function.RELU, [-3], 0),
        (Function.ADD, [2, 3], 5),
        (Function.SUB, [2, 3], -1),
        (Function.MUL, [2, 3], 6),
        (Function.DIV, [3, 2], 1.5),
        (Function.MAXIMUM, [2, 3], 3),
        (Function.LESS, [2, 2], 0),
        (Function.EQUAL, [math.nan, math.nan], 0),
        (Function.WHERE, [0, math.nan, 7], 7),
    ],
)
def test_functions(function, operands, expected):
    assert value(build.map(function, *map(build.constant, operands))) == pytest.approx(expected)


def test_halves_round_to_even_and_overflow():
    assert rounded([2049, 2051, 65520], DType.F16).tolist() == [2048, 2052, math.inf]
    assert rounded([257, 259], DType.BF16).tolist() == [256, 260]


def test_a_product_of_halves_is_rounded_only_at_its_end():
    left, right = build.constant([[2048, 1, 1]], DType.F16), build.constant([[1]] * 3, DType.F16)
    assert value(build.matmul(left, right)) == [[2050]]


def test_reductions_keep_their_axes_and_max_passes_over_nan():
    x = build.constant([[1, math.nan], [3, 2]])
    assert value(build.reduce(Reduction.MAX, x, [1])) == [[1], [3]]
    assert value(build.reduce(Reduction.SUM, build.slice(x, 1, 0, 1), [0, 1])) == [[4]]


def test_hashes_are_spread_evenly_and_neighbours_are_unrelated():
    indices = build.constant(np.arange(1 << 14))
    first, second = (np.array(value(build.map(Function.HASH, x, indices))) for x in (1.0, 2.0))
    counts = np.bincount((first * 16 // MAX_INT).astype(int))
    assert len(counts) == 16
    assert abs(counts - 1024).max() < 128
    assert abs(np.corrcoef([first[1:], first[:-1], second[1:]]) - np.eye(3)).max() < 0.03


def test_a_known_node_needs_no_inputs_and_a_missing_input_is_named():
    negated = build.map(Function.NEG, build.input("x", (), Role.DATA))
    doubled = build.map(Function.MUL, negated, 2)
    assert evaluate([doubled], {negated: np.float32(3)}) == [6]
    with pytest.raises(KeyError, match="the input x has no value"):
        evaluate([doubled], {})


def test_a_graph_lists_each_node_once_and_after_its_operands():
    x = build.input("x", (2,), Role.DATA)
    square = build.map(Function.MUL, x, x)
    build.map(Function.EXP, x)
    total = build.map(Function.ADD, square, x)
    assert Graph({"y": total}, {"w": square}).nodes() == [x, square, total]
