"""Which meshes to run: those that a law is fitted to, and larger ones that test it."""

import math
from typing import NamedTuple

from waferlab.firmware.errors import InputError
from waferlab.tools.extrapolate.laws import Size

LARGEST_RUN, SMALLEST_BUDGET = 4096, 256  # PEs
LARGEST_LAST_RESORT = 256 * 256
_FEWEST = 4
_THICKNESS = 8  # of a strip, which has PEs far enough from both its edges to behave as most do


class Plan(NamedTuple):
    fit: list[Size]
    test: list[Size]


def just(target: Size) -> Plan:
    return Plan([], [target])


def default_budget(target: Size, least: int = 1) -> int:
    if math.prod(target) <= LARGEST_RUN:
        return LARGEST_RUN
    return max(min(max(math.prod(target) // 16, SMALLEST_BUDGET), LARGEST_RUN), (2 * least) ** 2)


def automatic(target: Size, budget: int, least: int = 1) -> Plan:
    """Squares and strips of at most `budget` PEs. A target as small as that is just run.

    No side is shorter than `least`, unless the target's is.
    """
    if math.prod(target) <= budget:
        return just(target)
    side = math.isqrt(budget)
    if side < least + 2:
        raise InputError(f"{_unlike(least)}: give --largest-run {(least + 2) ** 2} or more")
    thin = min(_THICKNESS, side // 4)
    start, thin = (least, least) if least > thin else (0, thin)

    def both_ways(*shapes: tuple[float, int]) -> list[Size]:
        """Each is its share of the longest that fits, and its thickness."""
        sizes = []
        for axis in (0, 1):
            for part, thickness in shapes:
                across = min(max(thickness, thin), target[1 - axis], budget // thin)
                longest = min(budget // across, target[axis])
                along = min(max(round(start + part * (longest - start)), thin), longest)
                sizes.append((along, across) if axis == 0 else (across, along))
        return list(dict.fromkeys(sizes))

    # Strips of just two thicknesses could not tell a law in W H from one in max(W, H).
    strips = [(part, thin) for part in (0, 0.07, 0.16, 0.33, 0.5)]
    fit = both_ways(*strips, (0.15, 3 * thin // 2), (0.15, 2 * thin + 1), (0.3, 5 * side // 8))
    test = both_ways((1, thin), (1, side))
    return Plan([each for each in fit if each not in test], test)


def given(sizes: list[Size], target: Size, least: int = 1) -> Plan:
    """The largest third are the test."""
    ordered = sorted(set(sizes), key=lambda size: (math.prod(size), size))
    if len(ordered) < _FEWEST:
        raise InputError(f"give at least {_FEWEST} different sizes: some to fit, and one to test")
    if any(size[axis] < min(least, target[axis]) for size in sizes for axis in (0, 1)):
        raise InputError(f"{_unlike(least)}: give larger --sizes")
    count = len(ordered) // 3
    return Plan(ordered[:-count], ordered[-count:])


def _unlike(least: int) -> str:
    return f"on a mesh with a side under {least} PEs, the kernel does not behave as on the target"
