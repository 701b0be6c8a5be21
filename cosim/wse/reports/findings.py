"""Sentences about PEs, each said once for all the PEs of which it is true."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.wse.program import NO_IMAGE, Program
from waferlab.firmware.wse.regions import Indices, Mask, describe

GROUPS_SHOWN = 12
GROUPS_EXAMINED = 256  # on a wafer, every PE may have a record of its own


class Findings:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._masks: dict[str, Mask] = defaultdict(lambda: ~program.select(None))
        self._unexamined = ~program.select(None)

    def distinct(
        self, records: NDArray[Any], mask: Mask
    ) -> Iterator[tuple[list[int], Callable[[int], str], Mask]]:
        """Each distinct records[y, x, :] and image, with a namer of its lines, and its PEs."""
        images, rows = self._program.image_index[mask], records[mask]
        labels = _labels([images, *rows.T])
        self._unexamined[mask] |= labels >= GROUPS_EXAMINED
        examples = np.unique(labels, return_index=True)[1]
        for label, example in enumerate(examples[:GROUPS_EXAMINED]):
            image, record, here = int(images[example]), rows[example].tolist(), mask.copy()
            here[mask] = labels == label

            def at(pc: int, image: int = image) -> str:
                line = None if image == NO_IMAGE else self._program.images[image].lines.get(pc)
                return f"\n      at {line or f'pc {pc:#06x}'}"

            yield record, at, here

    def add(self, text: str, mask: Mask) -> None:
        if mask.any():
            self._masks[text] |= mask

    def lines(self) -> list[str]:
        found = list(self._masks.items())
        lines = [f"  {describe(mask)}: {text}" for text, mask in found[:GROUPS_SHOWN]]
        if len(found) > GROUPS_SHOWN:
            lines.append(f"  and {len(found) - GROUPS_SHOWN:,} more findings")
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
