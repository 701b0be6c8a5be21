"""The DMAs, messages and direct accesses in a dump."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from waferlab.cosim.record import scopes
from waferlab.cosim.record.dump import Dump
from waferlab.cosim.record.recording import NO_TEXT
from waferlab.cosim.record.transactions import Network, Transaction
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.sunway.memory_map import LDM_BASE, MAIN_BASE, WORD_BYTES
from waferlab.firmware.sunway.trace import Access

COLUMNS, ROWS = "cpe_columns", "cpe_rows"  # of a core group, in the top scope
TRANSFERS = "transfers"

_NEEDED = re.compile(
    rf"{scopes.TOP}\.cpe_|.*\.{scopes.TRACE}\.(access|from_\w+|dma|reply)\.(?!data)"
)
_PUT = re.compile(r"(?:put|vld|ldde)([rc]) ")
_BUSES = {"r": "row", "c": "column"}


def name(pe: PE, columns: int, rows: int, *, with_group: bool) -> str:
    """A group's rows follow those of the one before, and its MPE is beyond the end of its first."""
    group, row = divmod(pe[1], rows)
    core = "MPE" if pe[0] == columns else f"CPE {row * columns + pe[0]}"
    return f"rank {group} {core}" if with_group else core


class Buses(Network):
    def __init__(self) -> None:
        super().__init__(COLUMNS, TRANSFERS)

    def needs(self, signal: str) -> bool:
        return bool(_NEEDED.match(signal))

    def name(self, dump: Dump, pe: PE) -> str:
        columns, rows = _shape(dump)
        return f"{pe} {name(pe, columns, rows, with_group=dump.pes[-1][1] >= rows)}"

    def traffic(
        self, dump: Dump, pes: list[PE], cycles: range, colors: tuple[int, ...]
    ) -> list[Transaction]:
        if colors:
            raise InputError("a Sunway chip's transfers have no colors: use --only transfers")
        readers = (_Reader(dump, pe, cycles) for pe in pes if pe[0] < _shape(dump)[0])
        return [
            each
            for reader in readers
            for find in (reader.dmas, reader.messages, reader.direct_accesses)
            for each in find()
        ]


def _shape(dump: Dump) -> tuple[int, int]:
    columns, rows = (int(dump.waves[f"{scopes.TOP}.{n}"].values[-1]) for n in (COLUMNS, ROWS))
    return columns, rows


@dataclass
class _Burst:
    first: int
    last: int
    address: int
    size: int = 0


class _Reader:
    """Of one CPE."""

    def __init__(self, dump: Dump, pe: PE, cycles: range) -> None:
        self._dump, self._pe, self._cycles = dump, pe, cycles

    def dmas(self) -> Iterator[Transaction]:
        """What the engine does in this LDM, for whichever CPE asked."""
        replies = dict(self._events("reply", "asker", "address", "value"))
        moves = dict(self._events("dma", "asker", "writes", "word", "bytes"))
        bursts: list[tuple[int, int, _Burst]] = []
        unfinished: dict[int, _Burst] = {}
        for cycle in sorted({*replies, *moves}):
            if cycle in replies:
                asker, address, value = replies[cycle]
                unfinished.pop(asker, None)
                text = f"reply for CPE {asker}: the word at {address:#x} becomes {value:,}"
                yield self._at(cycle, "DMA reply", text)
                continue
            asker, writes, word, lanes = moves[cycle]
            if asker not in unfinished:
                unfinished[asker] = _Burst(
                    cycle, cycle, _first(LDM_BASE + word * WORD_BYTES, lanes)
                )
                bursts.append((asker, writes, unfinished[asker]))
            unfinished[asker].last = cycle
            unfinished[asker].size += lanes.bit_count()
        for asker, writes, burst in bursts:
            way = "into" if writes else "out of"
            text = f"{burst.size:,} bytes {way} the LDM at {burst.address:#x}, for CPE {asker}"
            yield self._at(burst.first, "DMA", text, burst.last - burst.first + 1)

    def messages(self) -> Iterator[Transaction]:
        columns, rows = _shape(self._dump)
        x, y = self._pe[0], self._pe[1] % rows
        for bus in _BUSES.values():
            for cycle, (place,) in self._events(f"from_{bus}", "sender"):
                sender = y * columns + place if bus == "row" else place * columns + x
                yield self._at(cycle, f"{bus} in", f"message from CPE {sender}")
        for slot in ("first_", "second_"):
            for cycle, _ in self._events(slot + scopes.RETIRE):
                found = _PUT.match(text := self._text(slot, scopes.INSTRUCTION, cycle))
                if found:
                    line = self._text(slot, scopes.LINE, cycle)
                    yield self._at(cycle, f"{_BUSES[found[1]]} out", f"message by {text}  {line}")

    def direct_accesses(self) -> Iterator[Transaction]:
        for cycle, (kind, address, lanes) in self._events("access", "kind", "address", "bytes"):
            if address >= MAIN_BASE:
                at, size = _first(address - address % WORD_BYTES, lanes), lanes.bit_count()
                # It is the memory instruction of the pair, and the second unless the first is.
                first = self._text("first_", scopes.INSTRUCTION, cycle)
                line = self._text("first_" if "(" in first else "second_", scopes.LINE, cycle)
                line *= first != NO_TEXT  # the first word of two retires nothing
                text = f"{Access(kind).name.lower()} of {size} bytes at {at:#x}  {line}"
                yield self._at(cycle, "direct access", text.strip())

    def _events(self, event: str, *fields: str) -> Iterator[tuple[int, list[int]]]:
        valid, *waves = (
            self._dump.wave(self._pe, scopes.TRACE, event, n) for n in ("valid", *fields)
        )
        for span, is_valid in valid.spans(self._cycles):
            for cycle in span if is_valid else ():
                yield cycle, [int(wave.at(cycle)) for wave in waves]

    def _text(self, slot: str, what: str, cycle: int) -> str:
        return str(self._dump.wave(self._pe, scopes.DECODED, slot + what).at(cycle))

    def _at(self, cycle: int, lane: str, text: str, cycles: int = 1) -> Transaction:
        return Transaction(cycle, cycles, self._pe, TRANSFERS, lane, text)


def _first(word_address: int, lanes: int) -> int:
    return word_address + (lanes & -lanes).bit_length() - 1
