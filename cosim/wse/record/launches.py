"""Lining up a board's waves with others.

The host takes other times on a board than in a simulator, so only launches can be compared.
"""

import copy
import re
from typing import NamedTuple

from waferlab.cosim.record import scopes
from waferlab.cosim.record.dump import Dump, Wave
from waferlab.cosim.record.recording import Value
from waferlab.cosim.record.transactions import Comparison
from waferlab.firmware.errors import InputError

# In a board's top scope: the launch that is running, from 1, and its first cycle.
LAUNCH, LAUNCHED_AT = "launch", "launched_at"
_NUMBER, _START = (f"{scopes.TOP}.{each}" for each in (LAUNCH, LAUNCHED_AT))
_is_of_launches = re.compile(rf".*\.{scopes.TRACE}\.(busy|hold)$").match


class _Launch(NamedTuple):
    start: int
    cycles: range  # those that the dump has


def is_from_a_board(dump: Dump) -> bool:
    return _NUMBER in dump.names


def by_launch(ours: Dump, theirs: Dump) -> list[Comparison]:
    """The trace's events in each launch that both have, in our cycles."""
    found, others = [], _launches(theirs)
    shared = ours.waves.keys() & theirs.waves.keys()
    names = [name for name in ours.waves if name in shared and f".{scopes.TRACE}." in name]
    for number, launch in _launches(ours).items():
        if other := others.get(number):
            shift = launch.start - other.start
            start = max(launch.cycles.start, other.cycles.start + shift)
            if cycles := range(start, min(launch.cycles.stop, other.cycles.stop + shift)):
                pair = _events(ours, names, cycles, 0), _events(theirs, names, cycles, shift)
                title = f"launch {number}, which starts in cycle {other.start} of {theirs.path}"
                found.append(Comparison(*pair, cycles, f"{title} and here in {launch.start}"))
    if not found:
        raise InputError(f"{ours.path} and {theirs.path} have no part of a launch in common")
    return found


def _launches(dump: Dump) -> dict[int, _Launch]:
    if is_from_a_board(dump):
        return {
            int(number): _Launch(int(dump.waves[_START].at(span.start)), span)
            for span, number in dump.waves[_NUMBER].spans(dump.cycles)
            if number
        }
    if dump.cycles.start:
        raise InputError(
            f"a board's waves are compared launch by launch, so {dump.path} must start at cycle 0"
        )
    whole = Dump(dump.path, _is_of_launches)  # whichever PEs are being compared
    pes = [[whole.wave(pe, scopes.TRACE, each) for each in ("busy", "hold")] for pe in whole.pes]
    starts, is_running = [], False
    for cycle in sorted({cycle for wave in whole.waves.values() for cycle in wave.cycles}):
        holds = [hold.at(cycle) for busy, hold in pes if busy.at(cycle)]
        if not is_running and not all(holds):
            starts.append(cycle)
        is_running = bool(holds) and (is_running or not all(holds))
    return {
        number: _Launch(start, range(start, dump.cycles.stop))
        for number, start in enumerate(starts, 1)
    }


def _events(dump: Dump, names: list[str], cycles: range, shift: int) -> Dump:
    """Moved by `shift`. A field is 0 between its events, where it would show an earlier one."""
    moved, own = copy.copy(dump), range(cycles.start - shift, cycles.stop - shift)
    moved.waves = {}
    for name in names:
        values: dict[int, Value] = {cycles.start: 0}
        for span, is_valid in dump.waves[f"{name.rpartition('.')[0]}.valid"].spans(own):
            for cycle in span if is_valid else ():
                values |= {cycle + shift: dump.waves[name].at(cycle), cycle + shift + 1: 0}
        moved.waves[name] = Wave([*values], [*values.values()])
    return moved
