"""Where two dumps first differ."""

from typing import NamedTuple

from waferlab.cosim.record import scopes
from waferlab.cosim.record.dump import Dump, Wave, pe_of
from waferlab.cosim.record.recording import Value
from waferlab.cosim.record.transactions import cores
from waferlab.firmware.errors import InputError

_SIGNALS_SHOWN = 8


class Difference(NamedTuple):
    cycle: int
    signals: dict[str, tuple[Value, Value]]


def first_difference(ours: Dump, theirs: Dump, window: range) -> Difference | None:
    """Among the signals that both have, in cycles that both have."""
    names = [name for name in ours.waves if name in theirs.waves]
    if not (window and any(map(pe_of, names))):
        raise InputError(
            f"{ours.path} and {theirs.path} have no {'PE' if window else 'cycle'} in common"
        )
    firsts = {}
    for name in names:
        if (cycle := _first(ours.waves[name], theirs.waves[name], window)) is not None:
            firsts[name], window = cycle, range(window.start, cycle + 1)
    if not firsts:
        return None
    cycle = window[-1]
    # The trace says what happened, and the RTL's signals only how.
    differing = sorted(
        (name for name in firsts if firsts[name] == cycle), key=lambda name: ".tile." in name
    )
    return Difference(
        cycle,
        {name: (ours.waves[name].at(cycle), theirs.waves[name].at(cycle)) for name in differing},
    )


def _first(ours: Wave, theirs: Wave, window: range) -> int | None:
    if ours == theirs:
        return None
    changes = sorted(
        {window.start, *(each for each in (*ours.cycles, *theirs.cycles) if each in window)}
    )
    return next((cycle for cycle in changes if ours.at(cycle) != theirs.at(cycle)), None)


def in_words(found: Difference, ours: Dump) -> str:
    def shown(value: Value) -> str:
        return f"{value:#x}" if isinstance(value, int) else value

    names = list(found.signals)
    lines = [f"the first difference is in cycle {found.cycle}"]
    for name in names[:_SIGNALS_SHOWN]:
        lines.append(f"  {name}: {' against '.join(map(shown, found.signals[name]))}")
    if len(names) > _SIGNALS_SHOWN:
        lines.append(f"  and {len(names) - _SIGNALS_SHOWN:,} more signals")
    if pe := next(filter(None, map(pe_of, names)), None):
        for core in cores(ours, pe):
            line = ours.wave(pe, scopes.DECODED, core + scopes.LINE).at(found.cycle)
            who = f"PE {pe}" + f"'s {core[:-1]} core" * bool(core)
            lines.append(f"the last line that {who} ran in {ours.path}: {line}")
    return "\n".join(lines)
