"""Gives the sections addresses, relaxing what does not reach, and builds the image."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from waferlab.firmware.errors import InputError
from waferlab.firmware.image import Image, SourceLine, Symbol
from waferlab.firmware.riscv.sections import Piece, Region, Scratchpad, Section, is_variant
from waferlab.firmware.riscv.symbols import SymbolTable

MAX_PASSES = 100
MAX_NOTE_BYTES = 1 << 20
PINNED = ".at."  # a section of data with this name and a decimal address starts there

# Sections that lie end to end, from an address.
Run = tuple[int, list[Section]]


def build_image(
    sections: Iterable[Section],
    symbols: SymbolTable,
    memory_bytes: int,
    scratchpads: Iterable[Scratchpad] = (),
) -> Image:
    ordered = sorted(sections, key=lambda section: section.region)
    loaded = [section for section in ordered if section.region <= Region.BSS]
    notes = [section for section in ordered if section.region is Region.NOTE]
    apart = [section for section in ordered if section.region is Region.SCRATCHPAD]
    held = {pad: [each for each in apart if is_variant(each.name, pad.name)] for pad in scratchpads}
    in_memory = _runs(loaded)
    runs = [*in_memory, *((0, [note]) for note in notes)]
    _settle_addresses([*runs, *((pad.address, held[pad]) for pad in held)], symbols)
    _check_fit((0, loaded), memory_bytes, "the program", "of memory")
    _check_apart(in_memory)
    for pad in held:
        _check_fit((pad.address, held[pad]), pad.size, pad.name, "that it has")
    _check_notes(notes)
    symbols.settle()

    def end_of(last: Region) -> int:
        return max((each.end for each in loaded if each.region <= last), default=0)

    memory = bytearray(end_of(Region.BSS))
    for section in loaded:
        memory[section.start : section.end] = _render(section)
    for section in apart:
        _render(section)  # which refuses anything but zeros
    return Image(
        data=bytes(memory[: end_of(Region.DATA)]),
        size=len(memory),
        code_end=end_of(Region.TEXT),
        symbols=_labels(symbols),
        lines=dict(_lines(loaded)),
        notes={section.name: _render(section) for section in notes if section.end},
    )


def _runs(loaded: list[Section]) -> list[Run]:
    """The sections that follow each other from address 0, and then each that is pinned."""
    pinned = {
        each: int(match[1])
        for each in loaded
        if each.region is not Region.TEXT
        and (match := re.fullmatch(rf"{re.escape(PINNED)}(\d{{1,9}})", each.name))
    }
    for each in pinned:
        each.alignment = 1
    others = [each for each in loaded if each not in pinned]
    return [
        (0, others),
        *((pinned[each], [each]) for each in sorted(pinned, key=pinned.__getitem__)),
    ]


def _check_apart(runs: list[Run]) -> None:
    for (_, before), (start, _) in pairwise(runs):
        if (end := before[-1].end) > start:
            raise InputError(
                f"a section is to start at byte {start:,}, but what lies before it ends at {end:,}"
            )


def _pieces(sections: Iterable[Section]) -> Iterator[tuple[int, Piece]]:
    for section in sections:
        for fragment in section.fragments:
            for piece in fragment.pieces:
                yield fragment.address + piece.offset, piece


def _settle_addresses(runs: list[Run], symbols: SymbolTable) -> None:
    """Code only grows, and only once the padding has settled, so none grows needlessly."""
    sections = [section for _, run in runs for section in run]
    _assign_addresses(runs, measure=False)
    for passes in range(MAX_PASSES + 1):
        symbols.place()
        changed = _assign_addresses(runs, measure=True) or _grow_code(sections)
        if not changed:
            return
        if passes == MAX_PASSES:
            raise changed.span.error(
                f"this still changes size after {MAX_PASSES} passes: does it depend on itself?"
            )
        _assign_addresses(runs, measure=False)


def _assign_addresses(runs: list[Run], *, measure: bool) -> Piece | None:
    changes = [_lay_out(*run, measure=measure) for run in runs]
    return next(filter(None, reversed(changes)), None)


def _lay_out(address: int, sections: list[Section], *, measure: bool) -> Piece | None:
    """Lay the fragments end to end. Returns padding whose size changed, if there is any."""
    changed = None
    for section in sections:
        if section.fragments[0].pieces:
            address += -address % section.alignment
        for fragment in section.fragments:
            fragment.address = address
            if measure and fragment.pieces:
                last = fragment.pieces[-1]
                if last.measure and not last.is_code:
                    size = max(0, last.measure(address + last.offset))
                    if size != last.size:
                        last.size, changed = size, last
            address += fragment.size
    return changed


def _grow_code(sections: list[Section]) -> Piece | None:
    grown = None
    for section in sections:
        for fragment in section.fragments[:-1]:
            last = fragment.pieces[-1]
            if last.measure and last.is_code:
                size = last.measure(fragment.address + last.offset)
                if size > last.size:
                    last.size, grown = size, last
    return grown


def _check_fit(run: Run, room: int, subject: str, of_what: str) -> None:
    start, sections = run
    size = max((section.end - start for section in sections), default=0)
    if size > room:
        culprit = next(piece for at, piece in _pieces(sections) if at + piece.size > start + room)
        excess = size - room
        raise culprit.span.error(
            f"{subject} needs {size:,} bytes, which is {excess:,} "
            f"byte{'s' * (excess > 1)} more than the {room:,} {of_what}"
        )


def _check_notes(notes: list[Section]) -> None:
    total = 0
    for _, piece in _pieces(notes):
        total += piece.size
        if total > MAX_NOTE_BYTES:
            raise piece.span.error(
                f"sections that are not loaded may hold {MAX_NOTE_BYTES:,} bytes in all"
            )


def _render(section: Section) -> bytes:
    parts = []
    for address, piece in _pieces([section]):
        if piece.is_code and address % 4:
            raise piece.span.error(
                f"this instruction is at {address:#x}, not a multiple of 4; put .balign 4 before it"
            )
        content = piece.content
        data = content if isinstance(content, bytes) else content(address, piece.size)
        if section.region in (Region.BSS, Region.SCRATCHPAD) and any(data):
            raise piece.span.error(f"{section.name} holds only zeros; put this in .data or .text")
        parts.append(data)
    return b"".join(parts)


def _lines(loaded: list[Section]) -> Iterator[tuple[int, SourceLine]]:
    for start, piece in _pieces(loaded):
        if piece.is_code:
            line = piece.span.line.as_written_by_user()
            for address in range(start, start + piece.size, 4):
                yield address, line


def _labels(symbols: SymbolTable) -> dict[str, Symbol]:
    found: dict[str, Symbol] = {}
    next_label: dict[Section, int] = {}
    for name, position in reversed(symbols.labels.items()):
        section, address = position.fragment.section, position.address
        if section.region is Region.NOTE:
            continue
        size = next_label.get(section, section.end) - address
        if name in symbols.sizes:
            size = symbols.sizes[name].within(0, section.end - address, f"the size of {name}")
        found[name] = Symbol(address, size)
        next_label[section] = address
    return dict(reversed(found.items()))
