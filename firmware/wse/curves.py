"""The tables behind exp2, log2 and the reciprocals.

docs/how-it-works/tensors.md says how they are used.
"""

import math
from collections.abc import Callable

SEGMENT_BITS = 7
VALUE_BITS = 24  # after the binary point


def _table(function: Callable[[float], float]) -> tuple[int, ...]:
    segments = 1 << SEGMENT_BITS
    return tuple(round(function(i / segments) * (1 << VALUE_BITS)) for i in range(segments + 1))


EXP2 = _table(lambda t: 2**t)
LOG2 = _table(lambda t: math.log2(1 + t))
RECIPROCAL = _table(lambda t: 1 / (1 + t))
ROOT_EVEN = _table(lambda t: 1 / math.sqrt(1 + t))
ROOT_ODD = _table(lambda t: 1 / math.sqrt(2 * (1 + t)))
