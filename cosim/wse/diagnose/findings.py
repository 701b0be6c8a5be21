"""Sentences about PEs, each said once for all the PEs of which it is true."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.grid import PE, Indices, Mask, describe
from waferlab.firmware.wse.program import Program

GROUPS_SHOWN = 12
GROUPS_EXAMINED = 256  # on a wafer, every PE may have a record of its own


class Findings:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.masks: dict[str, Mask] = defaultdict(lambda: ~program.select(None))
        self._unexamined = ~program.select(None)

    def distinct(self, records: NDArray[Any], mask: Mask) -> Iterator[tuple[PE, Mask]]:
        """The PEs that have each distinct records[y, x, :] and image, and the first of them."""
        labels = _labels([self._program.image_index[mask], *records[mask].T])
        self._unexamined[mask] |= labels >= GROUPS_EXAMINED
        examples = np.unique(labels, return_index=True)[1][:GROUPS_EXAMINED]
        for label, (y, x) in enumerate(np.argwhere(mask)[examples].tolist()):
            here = mask.copy()
            here[mask] = labels == label
            yield (x, y), here

    def add(self, text: str, mask: Mask) -> None:
        if mask.any():
            self.masks[text] |= mask

    def lines(self, most: int = GROUPS_SHOWN) -> list[str]:
        found = list(self.masks.items())
        lines = [f"  {describe(mask)}: {text}" for text, mask in found[:most]]
        if (others := len(found) - most) > 0:
            lines.append(f"  and {others:,} more finding{'s' * (others > 1)}")
        if self._unexamined.any():
            lines.append(f"  and others, on {describe(self._unexamined)}")
        return lines


def _labels(columns: list[NDArray[Any]]) -> Indices:
    """Number the distinct rows in order. Most columns are constant, and so cost no sort."""
    labels = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        if (column != column[:1]).any():
            # A value has at most 32 bits, and is at least -1.
            labels = np.unique((labels << 33) + column, return_inverse=True)[1]
    return labels
