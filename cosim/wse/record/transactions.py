"""Wavelets, tasks and instructions, from the trace ports in a dump."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from waferlab.cosim.record import scopes
from waferlab.cosim.record.dump import Dump
from waferlab.cosim.record.recording import NO_TEXT
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.fabric import RAMP, Direction

KINDS = WAVELETS, TASKS, INSTRUCTIONS = "wavelets", "tasks", "instructions"
PROGRAM_COLORS = f"{scopes.TOP}.{scopes.PROGRAM_COLORS}"
is_needed = re.compile(
    rf"{PROGRAM_COLORS}$|.*\.({scopes.DECODED}|{scopes.TRACE}\.(in_\w+|out_\w+|retire))\."
).match


class Move(NamedTuple):
    """A wavelet enters or leaves a router."""

    cycle: int
    pe: PE
    leaves: bool
    side: Direction
    color: int
    payload: int
    control: int

    @property
    def port(self) -> str:
        return f"{'to' if self.leaves else 'from'} {self.side.name.lower()}"

    def transaction(self) -> "Transaction":
        (number,) = struct.unpack("<f", self.payload.to_bytes(4, "little"))
        as_float = f" (f32 {number:.7g})" if 1e-9 < abs(number) < 1e9 and not self.control else ""
        text = f"color {self.color}{' control' * self.control} {self.payload:#010x}{as_float}"
        return Transaction(self.cycle, 1, self.pe, WAVELETS, self.port, text, self.color)


class Transaction(NamedTuple):
    cycle: int
    cycles: int  # that it lasts
    pe: PE
    kind: str
    lane: str
    text: str
    color: int | None = None


def moves(dump: Dump, pe: PE, window: range) -> list[Move]:
    """In order of time. Within a cycle, those that leave come first, as in the router."""
    found = []
    for way in ("out", "in"):
        for side in Direction:
            valid, *fields = (
                dump.wave(pe, scopes.TRACE, f"{way}_{side.name.lower()}", name)
                for name in ("valid", "color", "payload", "control")
            )
            found += [
                Move(cycle, pe, way == "out", side, *(int(each.at(cycle)) for each in fields))
                for span, is_valid in valid.spans(window)
                if is_valid
                for cycle in span
            ]
    return sorted(found, key=lambda move: (move.cycle, not move.leaves, move.side is not RAMP))


def tasks(dump: Dump, pe: PE, window: range) -> Iterator[Transaction]:
    """And what the threads do for them."""
    prefix = ".".join((*scopes.pe_scope(pe), scopes.DECODED, ""))
    for name, wave in dump.waves.items():
        lane = name.removeprefix(prefix)
        if lane not in (name, scopes.LINE, scopes.INSTRUCTION):
            for span, text in wave.spans(window):
                if text != NO_TEXT:
                    yield Transaction(
                        span.start, len(span), pe, TASKS, lane.replace("_", " "), str(text)
                    )


def instructions(dump: Dump, pe: PE, window: range) -> Iterator[Transaction]:
    valid, pc = (dump.wave(pe, scopes.TRACE, "retire", name) for name in ("valid", "pc"))
    text, line = (dump.wave(pe, scopes.DECODED, name) for name in (scopes.INSTRUCTION, scopes.LINE))
    for span, is_valid in valid.spans(window):
        for cycle in span if is_valid else ():
            shown = f"{text.at(cycle):<28}  {pc.at(cycle):#06x}  {line.at(cycle)}"
            yield Transaction(cycle, 1, pe, INSTRUCTIONS, "instruction", shown)
