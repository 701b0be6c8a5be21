"""The cycles of a plan's steps, by a formula whose constants are fitted to runs of the RTL."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from waferlab.firmware.wse.streaming.traffic import Cost

_EACH_STEP = "step"
_STEP_CYCLES = 100  # about what a step's mark and first packet take
# A constant leaves 1 only as far as the runs demand: a term that they hardly have stays as it is.
_PULL = 0.05


class Sample(NamedTuple):
    """A step that was run."""

    cost: Cost
    cycles: int
    run_cycles: int  # of all the steps of its run


class Timing(NamedTuple):
    constants: Mapping[str, float]  # by term

    def cycles(self, cost: Cost) -> float:
        return sum(self.constants.get(name, 1) * each for name, each in _terms(cost).items())


def fitted(samples: Sequence[Sample]) -> Timing:
    """By least squares. Runs count alike, and a step's error counts as noise that adds up would."""
    terms = [_terms(each.cost) for each in samples]
    names = sorted({name for each in terms for name in each})
    counts = np.array([[each.get(name, 0) for name in names] for each in terms])
    cycles = np.array([each.cycles for each in samples])
    weights = (np.maximum(counts.sum(axis=1), 1) * [each.run_cycles for each in samples]) ** -0.5
    equations = np.vstack([counts * weights[:, None], _PULL * np.eye(len(names))])
    wanted = np.concatenate([cycles * weights, np.full(len(names), _PULL)])
    constants = np.linalg.lstsq(equations, wanted)[0]
    return Timing(dict(zip(names, constants.tolist(), strict=True)))


def _terms(cost: Cost) -> dict[str, float]:
    return {**cost.terms, _EACH_STEP: _STEP_CYCLES}
