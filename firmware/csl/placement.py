"""What a layout block decides: each PE's program, and its colors."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from waferlab.firmware.csl import syntax
from waferlab.firmware.csl.colors import ColorConfig
from waferlab.firmware.csl.source import Span
from waferlab.firmware.csl.values import Value
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask

UNSET = -1


class Tile(NamedTuple):
    """PEs that agree on this share an image."""

    file: syntax.File
    params: Value
    filtered: tuple[int, ...] = ()  # the colors that the layout filters, which take the first IDs


class Placement:
    def __init__(self, width: int, height: int) -> None:
        self.shape = height, width
        self.configs: dict[ColorConfig, int] = {}
        self.colors: dict[int, np.ndarray] = defaultdict(self._unset)  # a config's number, by PE
        self._numbered: list[ColorConfig] = []
        self._tiles: dict[Tile, int] = {}
        self._spans: list[Span] = []
        self._code = self._unset()
        self._placed = 0

    def set_code(self, x: int, y: int, tile: Tile, span: Span) -> bool:
        """Returns whether the tile is new."""
        self._check(x, y)
        if self._code[y, x] != UNSET:
            raise InputError(f"PE ({x}, {y}) already has its code")
        self._code[y, x] = number = self._tiles.setdefault(tile, len(self._tiles))
        self._placed += 1
        if is_new := number == len(self._spans):
            self._spans.append(span)
        return is_new

    def news(self) -> str:
        """How far the layout has come."""
        return f"running the layout: {self._placed:,} of {self._code.size:,} PEs placed"

    def runs(self, file: syntax.File) -> bool:
        return any(each.file is file for each in self._tiles)

    def set_color(self, x: int, y: int, color: int, config: ColorConfig) -> None:
        self._check(x, y)
        if self.colors[color][y, x] != UNSET:
            raise InputError(f"color {color} is already configured on PE ({x}, {y})")
        self.colors[color][y, x] = number = self.configs.setdefault(config, len(self.configs))
        if number == len(self._numbered):
            self._numbered.append(config)

    def configs_at(self, x: int, y: int) -> dict[int, ColorConfig]:
        numbers = ((color, int(chosen[y, x])) for color, chosen in self.colors.items())
        return {color: self._numbered[at] for color, at in numbers if at != UNSET}

    def without_code(self) -> Mask:
        return np.asarray(self._code == UNSET)

    def tiles(self) -> tuple[list[tuple[Tile, Span]], np.ndarray]:
        """Each distinct tile with the call that first set it, and its number on each PE.

        A PE with no code has the number UNSET.
        """
        filters = np.array([bool(each.filter_kind) for each in self.configs] + [False])
        keys = self._code.astype(np.int64) << 32
        for color, numbers in self.colors.items():
            keys |= filters[numbers].astype(np.int64) << color
        index, has_code = self._unset(), self._code != UNSET
        distinct, index[has_code] = np.unique(keys[has_code], return_inverse=True)
        plain, found = list(self._tiles), []
        for key in distinct.tolist():
            filtered = tuple(color for color in sorted(self.colors) if key >> color & 1)
            found.append((plain[key >> 32]._replace(filtered=filtered), self._spans[key >> 32]))
        return found, index

    def _unset(self) -> np.ndarray:
        return np.full(self.shape, UNSET, np.int32)

    def _check(self, x: int, y: int) -> None:
        height, width = self.shape
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"PE ({x}, {y}) is outside the {width} x {height} rectangle")
