"""Sets of colors, tasks and directions are bit masks."""

from functools import lru_cache


@lru_cache(maxsize=4096)
def members(mask: int) -> tuple[int, ...]:
    """The set bits, lowest first."""
    return tuple(bit for bit in range(mask.bit_length()) if mask >> bit & 1)
