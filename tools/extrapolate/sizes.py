"""Which meshes to run: those that a law is fitted to, and larger ones that test it."""

import math
from typing import NamedTuple

from waferlab.firmware.errors import InputError
from waferlab.tools.extrapolate.laws import Size

LARGEST_RUN, SMALLEST_BUDGET = 4096, 256  # PEs
_FEWEST = 4
_THICKNESS = 8  # of a strip, which has PEs far enough from both its edges to behave as most do


class Plan(NamedTuple):
    fit: list[Size]
    test: list[Size]


def default_budget(target: Size) -> int:
    return min(max(math.prod(target) // 16, SMALLEST_BUDGET), LARGEST_RUN)


def automatic(target: Size, budget: int) -> Plan:
    """Squares and thin strips of at most `budget` PEs. A target as small as that is just run."""
    if math.prod(target) <= budget:
        return Plan([], [target])
    side = math.isqrt(budget)
    thin = min(_THICKNESS, side // 4)

    def both_ways(*shapes: tuple[float, int]) -> list[Size]:
        """Each is its share of the longest that fits, and its thickness."""
        sizes = []
        for axis in (0, 1):
            for part, thickness in shapes:
                across = min(thickness, target[1 - axis])
                longest = min(budget // across, target[axis])
                along = min(max(round(part * longest), thin), longest)
                sizes.append((along, across) if axis == 0 else (across, along))
        return list(dict.fromkeys(sizes))

    # Strips of just two thicknesses could not tell a law in W H from one in max(W, H).
    strips = [(part, thin) for part in (0, 0.07, 0.16, 0.33, 0.5)]
    fit = both_ways(*strips, (0.15, 3 * thin // 2), (0.15, 2 * thin + 1), (0.3, 5 * side // 8))
    test = both_ways((1, thin), (1, side))
    return Plan([each for each in fit if each not in test], test)


def given(sizes: list[Size]) -> Plan:
    """The largest third are the test."""
    ordered = sorted(set(sizes), key=lambda size: (math.prod(size), size))
    if len(ordered) < _FEWEST:
        raise InputError(f"give at least {_FEWEST} different sizes: some to fit, and one to test")
    count = len(ordered) // 3
    return Plan(ordered[:-count], ordered[-count:])
