"""The NoCs' transfers in a dump, put together from the flits that enter and leave each worker."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from waferlab.cosim.record import scopes
from waferlab.cosim.record.dump import Dump
from waferlab.cosim.record.transactions import Network, Transaction
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.flits import FLIT, READ_REQUEST, Kind
from waferlab.firmware.tensix.floorplan import NOCS

MARK, WORKER_ROWS = "worker_columns", "worker_rows"  # in the top scope, as masks of places
TRANSFERS = "transfers"

_NEEDED = re.compile(rf"{scopes.TOP}\.worker_|.*\.{scopes.TRACE}\.noc\d_(sent|received)\.")
_STARTERS = {Kind.READ: ("noc.read",), Kind.WRITE: ("noc.write", "noc.put"), Kind.ADD: ("noc.add",)}


@dataclass
class _Burst:
    """The flits of one transfer. `flit` has the fields of the first."""

    first: int
    last: int
    flit: dict[str, int]
    size: int


class Nocs(Network):
    def __init__(self) -> None:
        super().__init__(MARK, TRANSFERS)

    def needs(self, signal: str) -> bool:
        return bool(_NEEDED.match(signal))

    def traffic(
        self, dump: Dump, pes: list[PE], cycles: range, colors: tuple[int, ...]
    ) -> list[Transaction]:
        if colors:
            raise InputError("a Tensix chip's transfers have no colors: use --only transfers")
        return [each for pe in pes if cycles for each in _Reader(dump, pe).transfers(cycles)]


class _Reader:
    def __init__(self, dump: Dump, pe: PE) -> None:
        self._dump, self._pe = dump, pe
        masks = (int(dump.waves[f"{scopes.TOP}.{n}"].values[-1]) for n in (MARK, WORKER_ROWS))
        self._xs, self._ys = ([n for n in range(m.bit_length()) if m >> n & 1] for m in masks)

    def transfers(self, cycles: range) -> Iterator[Transaction]:
        for noc in range(NOCS):
            for event, way in (("sent", "out"), ("received", "in")):
                for burst in self._bursts(f"noc{noc}_{event}", cycles):
                    text = self._words(burst, is_sent=event == "sent")
                    length, lane = burst.last - burst.first + 1, f"NoC {noc} {way}"
                    yield Transaction(burst.first, length, self._pe, TRANSFERS, lane, text, None)

    def _bursts(self, event: str, cycles: range) -> list[_Burst]:
        waves = {
            n: self._dump.wave(self._pe, scopes.TRACE, event, n) for n in ("valid", *FLIT.fields)
        }
        found: list[_Burst] = []
        unfinished: dict[tuple[int, ...], _Burst] = {}  # by what its next flit would have
        for cycle in (
            each for span, valid in waves["valid"].spans(cycles) if valid for each in span
        ):
            flit = {name: int(wave.at(cycle)) for name, wave in waves.items()}
            key = tuple(flit[name] for name in ("kind", "core", "x", "y", "source_x", "source_y"))
            if not (burst := unfinished.pop((*key, flit["address"]), None)):
                found.append(burst := _Burst(cycle, cycle, flit, 0))
            burst.last, burst.size = cycle, burst.size + flit["size"]
            if flit["kind"] in (Kind.WRITE, Kind.DATA) and not flit["last"]:
                unfinished[*key, flit["address"] + flit["size"]] = burst
        return found

    def _words(self, burst: _Burst, *, is_sent: bool) -> str:
        flit, kind = burst.flit, Kind(burst.flit["kind"])
        peer = self._place(flit["source_x"], flit["source_y"])
        if is_sent:
            peer = self._place(flit["x"], flit["y"])
            if flit["multicast"]:
                corners = (flit["start_x"], flit["start_y"]), (flit["x"], flit["y"])
                peer = " .. ".join(self._place(x, y, "place") for x, y in corners)
        at, party = f"{flit['address']:#x}", f"{'to' if is_sent else 'from'} {peer}"
        request = READ_REQUEST.unpack(flit["data"])
        text = {
            Kind.READ: f"request {party} to read {request.length:,} bytes at {at}",
            Kind.WRITE: f"write of {burst.size:,} bytes {party}, at {at}",
            Kind.ADD: f"increment by {flit['data'] & 0xFFFF_FFFF:,} {party}, at {at}",
            Kind.DATA: f"answer of {burst.size:,} bytes {party}, at {at}",
        }.get(kind, f"acknowledgement {party}")
        if is_sent and kind in _STARTERS:
            text += self._origin(Core(flit["core"]), kind, burst.first)
        return text

    def _place(self, x: int, y: int, other: str = "the DRAM at") -> str:
        if x in self._xs and y in self._ys:
            return f"worker {self._xs.index(x), self._ys.index(y)}"
        return f"{other} {x, y}"

    def _origin(self, core: Core, kind: Kind, cycle: int) -> str:
        """The line of the core's latest instruction that starts such a transfer."""
        name = core.name.lower()
        texts, lines = (
            self._dump.wave(self._pe, scopes.DECODED, f"{name}_{each}")
            for each in (scopes.INSTRUCTION, scopes.LINE)
        )
        for at in reversed(range(bisect_right(texts.cycles, cycle - 1))):
            if str(texts.values[at]).startswith(_STARTERS[kind]):
                return f"  {lines.at(texts.cycles[at])}"
        return ""
