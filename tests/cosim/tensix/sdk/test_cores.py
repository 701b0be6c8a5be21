"""The expected texts are what ttnn 0.81.1 prints."""

import pytest

from waferlab.cosim.tensix.sdk import cores
from waferlab.cosim.tensix.sdk.cores import CoreCoord, CoreRange, CoreRangeSet, split_work_to_cores
from waferlab.firmware.errors import InputError

APART = CoreRangeSet([CoreRange((3, 0), (4, 2)), CoreRange((0, 0), (1, 1))])


@pytest.mark.parametrize(
    ("grid", "units", "row_wise", "text"),
    [
        ((4, 3), 0, False, "(0, {}, {}, {}, 0, 0)"),
        ((4, 3), 7, True, "(7, {[0-0 - 3-0], [0-1 - 2-1]}, {[0-0 - 3-0], [0-1 - 2-1]}, {}, 1, 0)"),
        ((4, 3), 24, False, "(12, {[0-0 - 3-2]}, {[0-0 - 3-2]}, {}, 2, 0)"),
        (
            (4, 3),
            17,
            False,
            "(12, {[0-0 - 3-2]}, {[0-0 - 0-2], [1-0 - 1-1]}, {[1-2 - 1-2], [2-0 - 3-2]}, 2, 1)",
        ),
        (
            APART,
            13,
            True,
            "(10, {[3-0 - 4-2], [0-0 - 1-1]}, {[3-0 - 4-0], [3-1 - 3-1]}, "
            "{[4-1 - 4-1], [3-2 - 4-2], [0-0 - 1-1]}, 2, 1)",
        ),
    ],
)
def test_work_is_split_as_ttnn_splits_it(grid, units, row_wise, text):
    assert str(split_work_to_cores(grid, units, row_wise)) == text


def test_cores_are_listed_range_by_range():
    assert str(cores.corerange_to_cores(APART, 8)) == "[3-0, 3-1, 3-2, 4-0, 4-1, 4-2, 0-0, 0-1]"
    assert str(cores.grid_to_cores(5, 2, 3)) == "[0-0, 0-1, 0-2, 1-0, 1-1]"
    assert str(cores.grid_to_cores(CoreCoord(1, 1), (2, 2), True)) == "[1-1, 2-1, 1-2, 2-2]"
    assert str(CoreRangeSet({*APART.ranges()})) == "{[0-0 - 1-1], [3-0 - 4-2]}"
    part = cores.num_cores_to_corerangeset_in_subcoregrids((4, 1), 3, APART)
    assert str(part) == "{[4-1 - 4-2], [0-0 - 0-0]}"


def test_sets_merge_and_subtract():
    bridge = CoreRangeSet([CoreRange((2, 0), (2, 0))])
    merged = APART.merge(bridge)
    assert str(merged) == "{[0-0 - 4-0], [0-1 - 1-1], [3-1 - 4-2]}"
    assert sorted(merged.subtract(APART).workers()) == [(2, 0)]
    assert merged.contains(bridge)
    assert not APART.contains(CoreCoord(2, 0))
    assert APART.bounding_box().grid_size() == (5, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CoreCoord(-1, 0), "two coordinates from 0"),
        (lambda: CoreCoord(0.5, 0), "whole number, not 0.5"),
        (lambda: CoreRange((1, 1), (0, 1)), "ends before it starts"),
        (lambda: CoreRangeSet([CoreRange((0, 0), (1, 1)), CoreRange((1, 1), (2, 2))]), "overlap"),
        (
            lambda: CoreRangeSet(CoreRange((0, 0), (1, 1))),
            "must be a list, even if it holds only one CoreRange",
        ),
        (lambda: cores.num_cores_to_corerangeset(7, (2, 3)), "has no 7 cores"),
        (lambda: split_work_to_cores(CoreRangeSet([]), 3), "no cores"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
