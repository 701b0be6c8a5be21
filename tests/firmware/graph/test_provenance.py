import numpy as np

from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import Role
from waferlab.firmware.graph.provenance import trace_back, trace_matrix

BUILD = Builder()
LEFT, RIGHT = BUILD.input("left", (2, 3), Role.DATA), BUILD.input("right", (2, 1), Role.DATA)
JOINED = BUILD.concat([BUILD.slice(LEFT, 1, 2, 3, -1), RIGHT], 1)


def test_each_element_is_followed_to_its_source():
    which, elements = trace_back(JOINED, np.arange(8).reshape(2, 4), [RIGHT, LEFT])
    assert which.tolist() == [[1, 1, 1, 0]] * 2
    assert elements.tolist() == [[2, 1, 0, 0], [5, 4, 3, 1]]


def test_a_matrix_stays_a_sum_of_rows_and_columns():
    parts = trace_matrix(JOINED, np.arange(4), np.array([0, 4]))
    found = {
        each.node: (each.at.tolist(), np.add.outer(each.rows, each.columns).tolist())
        for each in parts
    }
    assert found == {LEFT: ([0, 1, 2], [[2, 5], [1, 4], [0, 3]]), RIGHT: ([3], [[0, 1]])}


def test_a_row_with_two_sources_is_not_followed():
    assert trace_matrix(JOINED, np.array([0, 4]), np.arange(4)) is None


def test_sums_that_carry_into_the_next_axis_are_not_followed():
    assert trace_matrix(BUILD.permute(LEFT, (1, 0)), np.array([0, 3]), np.arange(3)) is None
