"""Where each function keeps its caller's registers, from an executable's unwinding tables."""

from functools import cached_property
from typing import Any, NamedTuple

from elftools.dwarf.callframe import FDE


class Frame(NamedTuple):
    """Its top, which was the caller's sp, is `size` bytes above the register `base`."""

    base: int
    size: int
    saved: dict[int, int]  # by register, the offset from the top


class FrameTables:
    """They are read when first asked for, and damaged ones count as none."""

    def __init__(self, elf: Any) -> None:
        self._elf = elf

    def at(self, pc: int) -> Frame | None:
        try:
            entry = next(each for span, each in self._entries if pc in span)
            row = [each for each in entry.get_decoded().table if each["pc"] <= pc][-1]
        except Exception:
            return None
        rules = ((n, rule) for n, rule in row.items() if isinstance(n, int))
        saved = {n: rule.arg for n, rule in rules if rule.type == "OFFSET"}
        return None if row["cfa"].expr else Frame(row["cfa"].reg, row["cfa"].offset, saved)

    @cached_property
    def _entries(self) -> list[tuple[range, Any]]:
        dwarf = self._elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        found = (each for each in dwarf.EH_CFI_entries() if isinstance(each, FDE))
        starts = ((each["initial_location"], each) for each in found)
        return [(range(start, start + each["address_range"]), each) for start, each in starts]
