"""Computes every signal of one tile from a sample of its state and its inputs."""

import ctypes
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS
from waferlab.cosim.rtl.engine.kinds import CompiledKind
from waferlab.cosim.rtl.engine.plan import cell_count

_CELL_BYTES = CELL_BITS // 8
_LARGEST_MEMORY = 32  # words, and bits in each. Verilator's dumps leave out deeper ones too


class Probe:
    """The kind must have been compiled as `probed`."""

    def __init__(self, kind: CompiledKind) -> None:
        self._map, self._cells = kind.map, cell_count(kind)
        self._function = ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 5)(
            kind.functions["probe", "probe"]
        )
        self._scratch = np.zeros(kind.map.scratch_bytes["probe"] // 8 + 1, np.uint64)

    def signals(self) -> Iterator[tuple[Sequence[str], int, int]]:
        """The path, the first byte and the width of each, in a row of what `values` gives."""
        for path, slot in self._map.signals:
            yield path, _CELL_BYTES * (self._cells + slot.cell), slot.width
        for label, slot in self._map.state:
            for row in range(slot.depth if max(slot.depth, slot.width) <= _LARGEST_MEMORY else 0):
                path = [*label.split("."), f"word{row}"]
                yield path, _CELL_BYTES * (slot.cell + row * slot.stride), slot.width

    def values(self, samples: NDArray[np.uint16]) -> NDArray[np.uint8]:
        """A row of bytes for each row of `samples`, which are as from `Grid.sample`."""
        rows = np.zeros((len(samples), self._cells + self._map.probed), np.uint16)
        rows[:, : samples.shape[1]] = samples
        for row in rows:
            pins = row[self._cells :]
            self._function(row.ctypes.data, pins.ctypes.data, self._scratch.ctypes.data, 0, 0)
        return rows.view(np.uint8)
