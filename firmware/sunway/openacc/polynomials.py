"""Subscripts as polynomials with integer coefficients, whose atoms are C expressions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

Monomial = tuple[str, ...]  # sorted atoms
TAG = "#"  # what follows it in an atom tells apart loops whose variables have one name


def _order(monomial: Monomial) -> tuple[int, Monomial]:
    return -len(monomial), monomial


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...] = ()  # the highest degree first

    @staticmethod
    def of(value: int | str | Polynomial) -> Polynomial:
        if isinstance(value, Polynomial):
            return value
        return _sum([((), value) if isinstance(value, int) else ((value,), 1)])

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: int | Polynomial) -> Polynomial:
        return _sum(self.terms + Polynomial.of(other).terms)

    def __sub__(self, other: int | Polynomial) -> Polynomial:
        return self + Polynomial.of(other) * -1

    def __mul__(self, other: int | Polynomial) -> Polynomial:
        return _sum(
            (tuple(sorted(left + right)), a * b)
            for left, a in self.terms
            for right, b in Polynomial.of(other).terms
        )

    @property
    def constant(self) -> int | None:
        return None if self.atoms else sum(value for _, value in self.terms)

    @property
    def atoms(self) -> set[str]:
        return {atom for monomial, _ in self.terms for atom in monomial}

    def is_affine(self, variables: Mapping[str, object] | set[str]) -> bool:
        return all(sum(atom in variables for atom in each) <= 1 for each, _ in self.terms)

    def factor(self, atom: str) -> Polynomial:
        return self.split(Polynomial.of(atom))[0]

    def without(self, atom: str) -> Polynomial:
        return _sum(term for term in self.terms if atom not in term[0])

    def split(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """A quotient and a remainder. A number's remainders are small, and may be negative."""
        if size := divisor.constant:
            quotient = _sum((each, (2 * value + size) // (2 * size)) for each, value in self.terms)
            return quotient, self - quotient * size
        quotient, remainder = ZERO, self
        while term := next(remainder._quotients(*divisor.terms[0]), None):
            quotient, remainder = quotient + term, remainder - term * divisor
        return quotient, remainder

    def _quotients(self, monomial: Monomial, value: int) -> Iterator[Polynomial]:
        for each, coefficient in self.terms:
            if Counter(monomial) <= Counter(each) and not coefficient % value:
                left = Counter(each) - Counter(monomial)
                yield _sum([(tuple(sorted(left.elements())), coefficient // value)])

    def __str__(self) -> str:
        text = ""
        for monomial, value in sorted(self.terms, key=lambda term: (not term[0], term[1] < 0)):
            factors = [atom.partition(TAG)[0] for atom in monomial]
            if abs(value) != 1 or not factors:
                factors.insert(0, str(abs(value)))
            text += f" {'-' if value < 0 else '+'} {' * '.join(factors)}"
        return "-" + text[3:] if text.startswith(" -") else text[3:] or "0"

    @property
    def operand(self) -> str:
        """As C that can stand beside `*`."""
        return f"({self})" if len(self.terms) > 1 else str(self)


ZERO = Polynomial()


def _sum(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    total: Counter[Monomial] = Counter()
    for monomial, value in terms:
        total[monomial] += value
    return Polynomial(tuple((key, total[key]) for key in sorted(total, key=_order) if total[key]))


def least(values: Iterable[Polynomial]) -> Polynomial:
    return _extreme(values, "swacc_min", 1)


def greatest(values: Iterable[Polynomial]) -> Polynomial:
    return _extreme(values, "swacc_max", -1)


def _extreme(values: Iterable[Polynomial], function: str, sign: int) -> Polynomial:
    """Values that differ by a number are compared now, and the others when the program runs."""
    best: dict[Polynomial, int] = {}
    for value in values:
        number = dict(value.terms).get((), 0)
        best[value - number] = min(best.get(value - number, sign * number), sign * number)
    left = [rest + sign * number for rest, number in best.items()]
    return reduce(lambda a, b: Polynomial.of(f"{function}({a}, {b})"), left)
