"""The source line of each instruction, from an executable's DWARF."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from waferlab.firmware.image import SourceLine, Symbol


class _Row(NamedTuple):
    """The code from `start` up to `end` comes from `line`. Line 0 stands for none."""

    start: int
    end: int
    line: SourceLine


def source_lines(elf: Any, code: list[range], symbols: Iterable[Symbol]) -> dict[int, SourceLine]:
    """`code` is in order of address. Without DWARF there are no lines."""
    if not elf.has_section(".debug_line") or elf.has_section(".zdebug_info"):
        return {}
    sequences = _linked(list(_sequences(_dwarf(elf))), code, symbols)
    rows = sorted((row for each in sequences for row in each), key=lambda row: row.start)
    lines, index = {}, 0
    for address in (each for span in code for each in range(span.start + 3 & ~3, span.stop, 4)):
        while index < len(rows) and rows[index].end <= address:
            index += 1
        if index < len(rows) and rows[index].start <= address and rows[index].line.line:
            lines[address] = rows[index].line
    return lines


class LazyLines(Mapping[int, SourceLine]):
    """A large program's lines take seconds to read, and a run that goes well needs none."""

    def __init__(self, elf: Any, code: list[range], symbols: Iterable[Symbol]) -> None:
        self._arguments = elf, code, symbols

    @cached_property
    def _lines(self) -> dict[int, SourceLine]:
        try:
            return source_lines(*self._arguments)
        except Exception:  # damage must not hide the failure that the lines were to explain
            return {}

    def inlined_at(self, address: int) -> list[SourceLine]:
        """The lines of the calls whose inlined code holds that instruction, innermost first."""
        return [row.line for row in reversed(self._inlined) if row.start <= address < row.end]

    @cached_property
    def _inlined(self) -> list[_Row]:
        try:
            return list(_inlined_calls(_dwarf(self._arguments[0])))
        except Exception:
            return []

    def __getitem__(self, address: int) -> SourceLine:
        return self._lines[address]

    def __iter__(self) -> Iterator[int]:
        return iter(self._lines)

    def __len__(self) -> int:
        return len(self._lines)


def _dwarf(elf: Any) -> Any:
    return elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)


def _inlined_calls(dwarf: Any) -> Iterator[_Row]:
    """A call comes before those that are inlined into it."""
    for unit in dwarf.iter_CUs():
        files = _files(unit, dwarf.line_program_for_CU(unit))
        for entry in unit.iter_DIEs():
            values = {name: each.value for name, each in entry.attributes.items()}
            if entry.tag == "DW_TAG_inlined_subroutine" and values.get("DW_AT_call_line"):
                line = SourceLine(files[values["DW_AT_call_file"]], values["DW_AT_call_line"], "")
                yield from (_Row(*span, line) for span in _spans(dwarf, unit, values))


def _spans(dwarf: Any, unit: Any, values: dict[str, int]) -> Iterator[tuple[int, int]]:
    if "DW_AT_ranges" not in values:
        yield values["DW_AT_low_pc"], values["DW_AT_low_pc"] + values["DW_AT_high_pc"]
        return
    base = unit.get_top_DIE().attributes["DW_AT_low_pc"].value
    for each in dwarf.range_lists().get_range_list_at_offset(values["DW_AT_ranges"], unit):
        if hasattr(each, "base_address"):
            base = each.base_address
        else:
            start = 0 if each.is_absolute else base
            yield start + each.begin_offset, start + each.end_offset


def _sequences(dwarf: Any) -> Iterator[list[_Row]]:
    """Each unbroken run of code that has lines."""
    seen = set()
    for unit in dwarf.iter_CUs() if dwarf.debug_info_sec else ():
        program = dwarf.line_program_for_CU(unit)
        if program is None or program.program_start_offset in seen:
            continue
        seen.add(program.program_start_offset)
        files, states = _files(unit, program), []
        for state in filter(None, (entry.state for entry in program.get_entries())):
            states.append(state)
            if state.end_sequence:
                rows = [
                    _Row(this.address, after.address, SourceLine(files[this.file], this.line, ""))
                    for this, after in pairwise(states)
                    if this.address < after.address
                ]
                states = []
                if rows:
                    yield rows


def _files(unit: Any, program: Any) -> dict[int, str]:
    """Paths by number. Before DWARF 5, the tables leave out their first entries."""
    home = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    first = 0 if program["version"] >= 5 else 1
    folders = [b""] * first + list(program["include_directory"])
    paths = {}
    for number, file in enumerate(program["file_entry"], first):
        parts = home.value if home else b"", folders[file.dir_index], file.name
        paths[number] = str(PurePosixPath(*(part.decode(errors="replace") for part in parts)))
    return paths


def _linked(
    sequences: list[list[_Row]], code: list[range], symbols: Iterable[Symbol]
) -> list[list[_Row]]:
    """A linker keeps the lines of the functions that it drops, and moves them to address 0.

    So lines that start there are believed only if they alone fit the code that is there.
    """
    others = [each for each in sequences if each[0].start]
    room = min((each[0].start for each in others), default=code[-1].stop)
    ends = {room, *(span.stop for span in code), *(each.address + each.size for each in symbols)}
    fitting = [
        each
        for each in sequences
        if not each[0].start and room >= each[-1].end and each[-1].end in ends
    ]
    return others + fitting if len(fitting) == 1 else others
