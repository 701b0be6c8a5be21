"""Laws in width and height: choosing one, testing it, and saying how sure it is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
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
_MOST_TERMS = 3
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
    return np.column_stack([np.ones(len(sizes)), *(TERMS[each](widths, heights) for each in terms)])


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


def _candidates(points: Points) -> list[_Candidate]:
    found = []
    for count in range(min(_MOST_TERMS, len(points) - 2) + 1):
        for terms in combinations(TERMS, count):
            refits = {
                size: _fitted(terms, {key: each for key, each in points.items() if key != size})
                for size in points
            }
            laws = [each for each in refits.values() if each]
            if len(laws) == len(points) and (law := _fitted(terms, points)):
                errors = (
                    abs(each(size) - points[size]) for size, each in zip(points, laws, strict=True)
                )
                found.append(_Candidate(law, laws, max(errors)))
    return found


def _best(points: Points) -> list[_Candidate]:
    """The best with as few terms as will do, and after it those that are just as good."""

    def cost(each: _Candidate) -> float:
        error = max(each.error, _RESOLUTION, 1e-9 * max(map(abs, points.values())))
        return float(f"{error * _WORTH_A_TERM ** len(each.law.terms):.6g}")

    candidates = _candidates(points)
    least = min(map(cost, candidates))
    equals = [each for each in candidates if cost(each) == least]
    return sorted(equals, key=lambda each: round(each.error, 3))


def predict(fit: Points, test: Points, target: Size) -> Prediction:
    """Choose and fit a law on `fit` alone, and judge it on `test`.

    The range takes in the law with each point left out, and any rival that does as well on both
    sets. Then it is widened by the share by which the test was missed.
    """

    def errors(law: Law) -> dict[Size, float]:
        return {size: abs(law(size) - each) / max(abs(each), 1) for size, each in test.items()}

    chosen, *rivals = _best(fit)
    missed = errors(chosen.law)
    worst = max(missed, key=missed.__getitem__)
    alike = [each.law for each in rivals if max(errors(each.law).values()) <= missed[worst] + 1e-9]
    values = [law(target) for law in (chosen.law, *chosen.refits, *alike)]
    margin = abs(values[0]) * missed[worst]
    return Prediction(
        chosen.law, values[0], min(values) - margin, max(values) + margin, missed[worst], worst
    )
