"""What happened in a dump: tasks and instructions on any machine, and its network's traffic."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from waferlab.cosim.record import scopes
from waferlab.cosim.record.dump import Dump
from waferlab.cosim.record.recording import NO_TEXT
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE

TASKS, INSTRUCTIONS = "tasks", "instructions"
is_needed = re.compile(rf".*\.({scopes.DECODED}|{scopes.TRACE}\.\w*{scopes.RETIRE})\.").match


class Transaction(NamedTuple):
    cycle: int
    cycles: int  # that it lasts
    pe: PE
    kind: str
    lane: str
    text: str
    color: int | None = None  # the virtual channel of traffic


class Comparison(NamedTuple):
    """Two dumps whose cycles are numbered alike, and the cycles in which they should agree."""

    ours: Dump
    theirs: Dump
    cycles: range
    title: str = ""


class Network:
    """Reads one machine's traffic from a dump. As it stands, it finds none."""

    def __init__(self, mark: str, kind: str = "packets") -> None:
        self.mark = mark  # a signal in the top scope, which only this machine's dumps have
        self.kind = kind  # what the traffic is called, in the plural

    def needs(self, signal: str) -> bool:
        return False

    def name(self, dump: Dump, pe: PE) -> str:
        return str(pe)

    def lined_up(self, ours: Dump, theirs: Dump) -> list[Comparison]:
        """What there is to compare, in order of time."""
        start = max(ours.cycles.start, theirs.cycles.start)
        return [Comparison(ours, theirs, range(start, min(ours.cycles.stop, theirs.cycles.stop)))]

    def traffic(
        self, dump: Dump, pes: list[PE], cycles: range, colors: tuple[int, ...]
    ) -> list[Transaction]:
        """What passes those PEs. With no `colors`, that is all that belongs to the program."""
        return []

    def follow(
        self, dump: Dump, pes: list[PE], cycles: range, colors: tuple[int, ...]
    ) -> tuple[list[Transaction], list[str]]:
        """The whole way of the first of that traffic, and notes on where its trail is lost."""
        raise InputError(f"this machine's {self.kind} cannot be followed")


def tasks(dump: Dump, pe: PE, window: range) -> Iterator[Transaction]:
    """And what the threads do for them."""
    prefix = ".".join((*scopes.pe_scope(pe), scopes.DECODED, ""))
    for name, wave in dump.waves.items():
        lane = name.removeprefix(prefix)
        if lane != name and not scopes.is_of_core(lane):
            for span, text in wave.spans(window):
                if text != NO_TEXT:
                    yield Transaction(
                        span.start, len(span), pe, TASKS, lane.replace("_", " "), str(text)
                    )


def cores(dump: Dump, pe: PE) -> list[str]:
    """How the names of each core's signals start. For a lone core that is empty."""
    line = re.compile(rf"{'.'.join(scopes.pe_scope(pe))}\.{scopes.DECODED}\.(\w*){scopes.LINE}")
    return [found[1] for name in dump.waves if (found := line.fullmatch(name))]


def instructions(dump: Dump, pe: PE, window: range) -> Iterator[Transaction]:
    for core in cores(dump, pe):
        valid, pc = (dump.wave(pe, scopes.TRACE, core + scopes.RETIRE, n) for n in ("valid", "pc"))
        text, line = (
            dump.wave(pe, scopes.DECODED, core + n) for n in (scopes.INSTRUCTION, scopes.LINE)
        )
        lane = (core + scopes.INSTRUCTION).replace("_", " ")
        for span, is_valid in valid.spans(window):
            for cycle in span if is_valid else ():
                shown = f"{text.at(cycle):<28}  {pc.at(cycle):#06x}  {line.at(cycle)}"
                yield Transaction(cycle, 1, pe, INSTRUCTIONS, lane, shown)
