"""Sentences about PEs, each said once for all the PEs of which it is true."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.wse.program import NO_IMAGE, Program
from waferlab.firmware.wse.regions import Mask, describe

GROUPS_SHOWN = 12


class Findings:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._masks: dict[str, Mask] = defaultdict(lambda: ~program.select(None))

    def distinct(
        self, records: NDArray[Any], mask: Mask
    ) -> Iterator[tuple[list[int], Callable[[int], str], Mask]]:
        """Each distinct records[y, x, :] and image, with a namer of its lines, and its PEs."""
        rows = np.column_stack([self._program.image_index[mask], records[mask]])
        unique, labels = np.unique(rows, axis=0, return_inverse=True)
        for label, (image, *record) in enumerate(unique.tolist()):
            here = mask.copy()
            here[mask] = labels.ravel() == label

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
        return lines
