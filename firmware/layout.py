"""Bit layouts as plain data, so that the RTL, the model and the assembler share one definition."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

from waferlab.firmware.errors import InputError


class Layout:
    """Named fields packed from bit 0 upwards. A field is a width in bits, or another layout."""

    def __init__(self, **fields: int | Layout) -> None:
        self.fields = fields
        self.widths = {
            name: field if isinstance(field, int) else field.width for name, field in fields.items()
        }
        self.offsets: dict[str, int] = {}
        self.width: int = 0
        for name, width in self.widths.items():
            self.offsets[name] = self.width
            self.width += width
        self._record: Any = namedtuple("Record", list(fields))  # type: ignore[misc]
        self._slices = [(self.offsets[name], (1 << self.widths[name]) - 1) for name in fields]

    def pack(self, **values: int) -> int:
        """Build a word. Fields left out are zero; a nested field is given already packed."""
        word = 0
        for name, value in values.items():
            if name not in self.fields:
                raise InputError(f"no field is named {name}; choose from {', '.join(self.fields)}")
            if not 0 <= value < 1 << self.widths[name]:
                raise InputError(f"{name} must be 0 to {(1 << self.widths[name]) - 1}, not {value}")
            word |= int(value) << self.offsets[name]
        return word

    def unpack(self, word: int) -> Any:
        """Split a word into a named tuple. Nested fields stay packed."""
        return self._record._make([word >> offset & mask for offset, mask in self._slices])

    def mask(self, name: str) -> int:
        """The bits of one field, in place."""
        return (1 << self.widths[name]) - 1 << self.offsets[name]


class Part:
    """A field of a trace word, found by its path."""

    def __init__(self, layout: Layout, *path: str) -> None:
        field: Any = layout
        self._offset = 0
        for name in path:
            self._offset += field.offsets[name]
            self._mask: int = (1 << field.widths[name]) - 1
            field = field.fields[name]
        self._layout = field
        # The bits that are zero when there is nothing to check.
        self.flag: int = (1 if isinstance(field, Layout) else self._mask) << self._offset

    def bits(self, word: int) -> int:
        return word >> self._offset & self._mask

    def fields(self, word: int) -> Any:
        return self._layout.unpack(word >> self._offset & self._mask)
