"""Laws in width and height: choosing one, testing it, and saying how sure it is."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

Size = tuple[int, int]
Points = Mapping[Size, float]

# Where the sizes cannot tell some apart, as when all are square, the earlier is taken.
TERMS: dict[str, Callable[[Any, Any], Any]] = {
    "(W + H)": lambda w, h: w + h,
    "W": lambda w, _: w,
    "H": lambda _, h: h,
    "W H": lambda w, h: w * h,
    "max(W, H)": np.maximum,
    "min(W, H)": np.minimum,
    "log2 W": lambda w, _: np.log2(w),
    "log2 H": lambda _, h: np.log2(h),
    "W^2": lambda w, _: w * w,
    "H^2": lambda _, h: h * h,
}
# A kernel's start-up hides the first hops of whatever is on its way, so a slope may begin late.
_KNEES = {
    axis: {f"max({name}, {at})": at for at in range(2, 129)} for axis, name in enumerate("WH")
}
_FUNCTIONS = TERMS | {
    name: partial(lambda axis, at, *size: np.maximum(size[axis], at), axis, at)
    for axis, knees in _KNEES.items()
    for name, at in knees.items()
}
_MOST_TERMS = 3
_BEYOND_A_KNEE = 2  # lengths, so that the slope is still known with one left out
_WORTH_A_TERM = 2  # how many times smaller one more must make the error
_RESOLUTION = 1.0  # cycles are whole, so smaller errors say nothing


@dataclass(frozen=True)
class Law:
    """A constant, plus a multiple of each term."""

    terms: tuple[str, ...]
    coefficients: tuple[float, ...]

    def __call__(self, size: Size) -> float:
        return float(_rows(self.terms, [size])[0] @ self.coefficients)

    def __str__(self) -> str:
        first, *others = (float(f"{each:.6g}") for each in np.round(self.coefficients, 9))
        parts = [
            f" {'-' if factor < 0 else '+'} {f'{abs(factor):g} ' * (abs(factor) != 1)}{term}"
            for factor, term in zip(others, self.terms, strict=True)
        ]
        return f"{first + 0:g}{''.join(parts)}"


class Prediction(NamedTuple):
    """`error` is the law's worst on the sizes that it did not fit, as a share, at `worst`."""

    law: Law
    value: float
    low: float
    high: float
    error: float
    worst: Size


def _rows(terms: tuple[str, ...], sizes: list[Size]) -> Any:
    widths, heights = np.array(sizes, float).T
    columns = (_FUNCTIONS[each](widths, heights) for each in terms)
    return np.column_stack([np.ones(len(sizes)), *columns])


def _fitted(terms: tuple[str, ...], points: Points) -> Law | None:
    """By least squares, unless the points leave it open."""
    rows = _rows(terms, list(points))
    scales = np.abs(rows).max(axis=0).clip(min=1)
    solution, _, rank, _ = np.linalg.lstsq(rows / scales, np.array([*points.values()], float), 1e-9)
    return Law(terms, tuple(solution / scales)) if rank > len(terms) else None


class _Candidate(NamedTuple):
    law: Law
    refits: list[Law]  # each with one point left out
    error: float  # the worst of those, on the point that it left out


def _candidate(terms: tuple[str, ...], points: Points) -> _Candidate | None:
    refits, errors = [], []
    for size, cycles in points.items():
        refit = _fitted(terms, {key: each for key, each in points.items() if key != size})
        if not refit:
            return None
        refits.append(refit)
        errors.append(abs(refit(size) - cycles))
    law = _fitted(terms, points)
    return _Candidate(law, refits, max(errors)) if law else None


def _plain_terms(most: int) -> Iterator[tuple[str, ...]]:
    for count in range(most + 1):
        yield from combinations(TERMS, count)


def _terms_with_a_knee(points: Points) -> Iterator[tuple[str, ...]]:
    """Each has the knee that fits it best."""
    cycles = np.array([*points.values()], float)
    for axis, knees in _KNEES.items():
        lengths = sorted({size[axis] for size in points})
        last = lengths[-_BEYOND_A_KNEE] if len(lengths) > _BEYOND_A_KNEE else 0
        names = tuple(name for name, at in knees.items() if lengths[0] < at < last)
        columns = _rows(names, list(points))[:, 1:].T
        for others in _plain_terms(min(_MOST_TERMS - 1, len(points) - 4)) if names else ():
            rows = _rows(others, list(points))
            choices = np.array([np.column_stack([rows, each]) for each in columns])
            misses = choices @ np.linalg.pinv(choices) @ cycles - cycles
            yield (*others, names[np.square(misses).sum(axis=1).argmin()])


def _best(points: Points) -> list[_Candidate]:
    """The best with as few terms as will do, and after it those that are just as good."""
    resolution = max(_RESOLUTION, 1e-9 * max(map(abs, points.values())))

    def cost(each: _Candidate) -> float:
        numbers = sum(1 if term in TERMS else 2 for term in each.law.terms)
        return float(f"{max(each.error, resolution) * _WORTH_A_TERM**numbers:.6g}")

    choices = [*_plain_terms(min(_MOST_TERMS, len(points) - 2)), *_terms_with_a_knee(points)]
    candidates = [found for terms in choices if (found := _candidate(terms, points))]
    least = min(map(cost, candidates))
    equals = [each for each in candidates if cost(each) == least]
    return sorted(equals, key=lambda each: round(each.error, 3))


def _unseen_path(law: Law, sizes: list[Size], target: Size) -> float:
    """What a path that crosses the mesh both ways could add to a law of only the longer way.

    If it starts with less work than the others, it is the longest only on meshes thicker than ours.
    """
    slopes = dict(zip(law.terms, law.coefficients[1:], strict=True))
    hidden = slopes.get("max(W, H)", 0) - slopes.get("min(W, H)", 0)
    return max(hidden, 0) * max(min(target) - max(map(min, sizes)), 0)


def predict(fit: Points, test: Points, target: Size) -> Prediction:
    """Choose and fit a law on `fit` alone, and judge it on `test`.

    The range takes in the law with each point left out, and any rival that does as well on both
    sets, and a path that they could not show. Then it is widened by the test's error.
    """

    def errors(law: Law) -> dict[Size, float]:
        return {size: abs(law(size) - each) / max(abs(each), 1) for size, each in test.items()}

    chosen, *rivals = _best(fit)
    missed = errors(chosen.law)
    worst = max(missed, key=missed.__getitem__)
    alike = [each.law for each in rivals if max(errors(each.law).values()) <= missed[worst] + 1e-9]
    values = [law(target) for law in (chosen.law, *chosen.refits, *alike)]
    values.append(values[0] + _unseen_path(chosen.law, [*fit, *test], target))
    margin = abs(values[0]) * missed[worst]
    return Prediction(
        chosen.law, values[0], min(values) - margin, max(values) + margin, missed[worst], worst
    )
