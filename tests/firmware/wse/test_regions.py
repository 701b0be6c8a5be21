import numpy as np
import pytest

from waferlab.firmware import InputError, Rect
from waferlab.firmware.grid import describe, rectangles, row_runs, select


@pytest.mark.parametrize("density", [0, 0.3, 0.8, 1])
def test_rectangles_cover_each_pe_once(density):
    mask = np.random.default_rng(1).random((9, 13)) < density
    covered = np.zeros(mask.shape, int)
    for rect in rectangles(mask):
        covered[Rect(*rect).slices] += 1
    assert (covered == mask).all()


def test_runs_split_where_the_value_changes():
    runs = row_runs(np.array([[7, 7, 3, 0], [0, 3, 0, 3]]))
    assert np.transpose(runs).tolist() == [[0, 0, 1], [0, 2, 2], [1, 1, 1], [1, 3, 3]]


def test_describe_folds_and_abbreviates():
    assert describe(select(Rect(1, 0), 3, 2)) == "PE (1, 0)"
    assert describe(select(None, 757, 996)) == "PEs (0..756, 0..995)"
    assert describe(np.eye(7, dtype=bool)) == "PEs (0, 0), (1, 1), (2, 2), (3, 3) and 3 more"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (Rect(2, 0, 2), "does not lie within the 3 x 2 mesh"),
        (Rect(-1, 0), "does not lie within"),
        (Rect(0.5, 0), "whole numbers"),
        (np.ones((3, 2), bool), r"mask of shape \(2, 3\)"),
        ((0, 0), "must be a Rect"),
    ],
)
def test_refusals(where, message):
    with pytest.raises(InputError, match=message):
        select(where, 3, 2)
