"""PEs and cycles, as a user writes them."""

import re
from collections.abc import Iterable

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Rect

FOREVER = 1 << 56  # cycles

_SPAN = r"\s*(\d{1,4})\s*(?:\.\.\s*(\d{1,4})\s*)?"
_PES = re.compile(rf"[\s;,]*\(?{_SPAN},{_SPAN}\)?[\s;,]*")
_CYCLE = r"\s*(\d[\d_,]{0,17})?\s*"
_CYCLES = re.compile(rf"{_CYCLE}(\.\.|:|-)?{_CYCLE}")


def parse_pes(texts: Iterable[str]) -> list[Rect]:
    """Each text has one or more like `3,4` or `(0..3, 2)`, which is how messages name them."""
    rectangles = []
    for text in texts:
        if not text.strip() or _PES.sub("", text):
            raise InputError(f"write PEs as X,Y or as X..X,Y..Y, not {text!r}")
        for left, right, top, bottom in _PES.findall(text):
            (x, last_x), (y, last_y) = (
                sorted((int(first), int(last or first)))
                for first, last in ((left, right), (top, bottom))
            )
            rectangles.append(Rect(x, y, last_x - x + 1, last_y - y + 1))
    return rectangles


def parse_cycles(text: str) -> range:
    """`100..200` has both ends, and either may be left out."""
    if not text.strip() or not (found := _CYCLES.fullmatch(text)):
        raise InputError(f"write cycles as FIRST..LAST, such as 100..200, not {text!r}")
    first, last = (int(re.sub("[_,]", "", each)) if each else None for each in found.group(1, 3))
    if not found[2]:
        if last is not None:
            raise InputError(f"put .. between the cycles of {text!r}")
        last = first
    if not (cycles := range(first or 0, FOREVER if last is None else last + 1)):
        raise InputError(f"the cycles {text} end before they begin")
    return cycles
