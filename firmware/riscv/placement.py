"""Gives the sections addresses, relaxing what does not reach, and builds the image."""

from collections.abc import Iterable, Iterator

from waferlab.firmware.riscv.image import Image, SourceLine, Symbol
from waferlab.firmware.riscv.sections import Piece, Region, Section
from waferlab.firmware.riscv.symbols import SymbolTable

MAX_PASSES = 100
MAX_NOTE_BYTES = 1 << 20


def build_image(sections: Iterable[Section], symbols: SymbolTable, memory_bytes: int) -> Image:
    ordered = sorted(sections, key=lambda section: section.region)
    loaded = [section for section in ordered if section.region is not Region.NOTE]
    notes = [section for section in ordered if section.region is Region.NOTE]
    _settle_addresses(ordered, symbols)
    _check_sizes(loaded, notes, memory_bytes)
    symbols.settle()

    def end_of(last: Region) -> int:
        return max((each.end for each in loaded if each.region <= last), default=0)

    memory = bytearray(end_of(Region.BSS))
    for section in loaded:
        memory[section.start : section.end] = _render(section)
    return Image(
        data=bytes(memory[: end_of(Region.DATA)]),
        size=len(memory),
        code_end=end_of(Region.TEXT),
        symbols=_labels(symbols),
        lines=dict(_lines(loaded)),
        notes={section.name: _render(section) for section in notes if section.end},
    )


def _pieces(sections: Iterable[Section]) -> Iterator[tuple[int, Piece]]:
    for section in sections:
        for fragment in section.fragments:
            for piece in fragment.pieces:
                yield fragment.address + piece.offset, piece


def _settle_addresses(sections: list[Section], symbols: SymbolTable) -> None:
    """Code only grows, and only once the padding has settled, so none grows needlessly."""
    _assign_addresses(sections, measure=False)
    for passes in range(MAX_PASSES + 1):
        symbols.place()
        changed = _assign_addresses(sections, measure=True) or _grow_code(sections)
        if not changed:
            return
        if passes == MAX_PASSES:
            raise changed.span.error(
                f"this still changes size after {MAX_PASSES} passes: does it depend on itself?"
            )
        _assign_addresses(sections, measure=False)


def _assign_addresses(sections: list[Section], *, measure: bool) -> Piece | None:
    """Lay the fragments end to end. Returns padding whose size changed, if there is any."""
    changed, address = None, 0
    for section in sections:
        if section.region is Region.NOTE:
            address = 0
        elif section.fragments[0].pieces:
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


def _check_sizes(loaded: list[Section], notes: list[Section], memory_bytes: int) -> None:
    size = max(section.end for section in loaded)
    if size > memory_bytes:
        culprit = next(piece for at, piece in _pieces(loaded) if at + piece.size > memory_bytes)
        excess = size - memory_bytes
        raise culprit.span.error(
            f"the program needs {size:,} bytes, which is {excess:,} "
            f"byte{'s' * (excess > 1)} more than the {memory_bytes:,} of memory"
        )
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
        if section.region is Region.BSS and any(data):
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
