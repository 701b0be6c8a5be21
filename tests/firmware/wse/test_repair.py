"""The mapper, against a search of every choice."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from waferlab.firmware import InputError, Unrepairable, find_repair
from waferlab.firmware.wse.repair import yields


def is_legal(columns, dead, reach):
    along, down = np.diff(columns, axis=1), np.diff(columns, axis=0)
    alive = not np.take_along_axis(dead, columns, axis=1).any()
    return alive and ((along >= 1) & (along <= reach + 1)).all() and (abs(down) <= reach).all()


def can_be_repaired(width, dead, reach):
    possible = None
    for row in dead:
        rows = [
            each
            for each in combinations(np.flatnonzero(~row), width)
            if all(b - a <= reach + 1 for a, b in pairwise(each))
        ]
        if possible is not None:
            near = lambda each: any(abs(np.subtract(each, up)).max() <= reach for up in possible)  # noqa: E731, B023
            rows = list(filter(near, rows))
        possible = rows
    return bool(possible)


@pytest.mark.parametrize("reach", [1, 2])
def test_it_finds_a_repair_whenever_there_is_one(reach):
    random, outcomes = np.random.default_rng(reach), []
    for _ in range(300):
        width, spares = random.integers(1, 5), random.integers(0, 5)
        dead = random.random((4, width + spares)) < 0.25
        outcomes.append(can_be_repaired(width, dead, reach))
        try:
            repair = find_repair(width, 4, spares, np.argwhere(dead.T), reach)
        except Unrepairable:
            assert not outcomes[-1]
        else:
            assert is_legal(repair.columns, dead, reach)
            assert (repair.skipped().sum(axis=1) == spares).all()
    assert 50 < sum(outcomes) < 250


def test_a_whole_wafer():
    dead = np.random.default_rng(1).integers((765, 996), size=(50, 2))
    repair = find_repair(757, 996, 8, dead)
    assert is_legal(repair.columns, repair.dead, 1)
    assert repair.dead.sum() == 50


@pytest.mark.parametrize(
    ("dead", "reason"),
    [
        ([(0, 1), (2, 1), (4, 1)], "row 1 has 3 dead tiles, but only 2 to spare"),
        ([(3, 2), (4, 2)], "in row 2, the tiles from column 3 to 4 are all dead"),
        ([(0, 0), (1, 0), (4, 1), (6, 1)], "row 1 has only 2 dead, but it must also shift"),
    ],
)
def test_why_there_is_none(dead, reason):
    with pytest.raises(Unrepairable, match=reason):
        find_repair(8, 3, 2, dead)


def test_a_defect_off_the_mesh():
    with pytest.raises(InputError, match=r"\(10, 0\) is outside the 10 x 3 tiles"):
        find_repair(8, 3, 2, [(10, 0)])


def test_yield_against_probability():
    """With one spare, every row must have at most one dead tile."""
    per_tile, width, height = 0.002, 20, 30
    good = np.exp(-per_tile)
    one_spare = (good ** (width + 1) + (width + 1) * (1 - good) * good**width) ** height
    found = yields(width, height, 1, per_tile, reach=1, trials=4000, seed=0)
    assert found == pytest.approx([good ** (width * height), one_spare], abs=0.02)
