"""A logic analyser's capture, saved as the simulators save their waves."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from waferlab.cosim.record import scopes
from waferlab.cosim.record.recording import Name, Recording
from waferlab.cosim.record.scopes import NS_PER_CYCLE, TOP, pe_scope
from waferlab.cosim.record.waves import Waves
from waferlab.cosim.wse.backends.serial.analyser import Capture
from waferlab.cosim.wse.record.decoder import TileDecoder
from waferlab.cosim.wse.record.launches import LAUNCH, LAUNCHED_AT
from waferlab.firmware.grid import PE, Mask
from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.analyser import (
    FAULT,
    LINKS,
    MOST_ROWS,
    RETIRE,
    STAMP,
    TASK,
    THREAD_EVENTS,
    Source,
    parts_of,
)
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.trace import trace_layout

TRIGGER = "trigger"  # in the top scope


def save_capture(
    capture: Capture,
    path: Path,
    program: Program,
    pes: Mask | None,
    warn: Callable[[str], None],
) -> range:
    """Returns its cycles. `program` gives the names of functions and lines, if it has images."""
    if not capture.rows:
        warn(f"the analyser saw nothing that it watches, so {path} was not written")
        return range(0)
    cycles = capture["cycle"]
    window = range(cycles[0], cycles[-1] + 1)
    events = {pe: _watched(capture, pe) for pe in capture.plan.pes if pes is None or pes[pe[::-1]]}
    of_scope: dict[Name, set[str]] = {pe_scope(pe): each for pe, each in events.items()}

    def keeps(name: Name) -> bool:
        scope, first = name[2:4]
        if scope == scopes.DECODED:
            first = RETIRE if scopes.is_of_core(first) else TASK
        return first in of_scope[name[:2]]

    waves = Waves(TileDecoder(program), [*events], window, keeps=keeps)
    waves.awake_in(np.unique(cycles))
    for pe, each in events.items():
        for cycle, word in zip(cycles, _trace_words(capture, pe, each), strict=True):
            waves.take(cycle, pe, word)
    _add_stamps(capture, waves.others)
    waves.save(path, window.stop)
    for message in _shortcomings(capture, window):
        warn(message)
    return window


def _watched(capture: Capture, pe: PE) -> set[str]:
    plan, bits = capture.plan, capture.settings.watched
    sources = {source for at, source in enumerate(plan.sources) if bits >> at & 1}
    events = {
        each for each in (*LINKS, TASK, RETIRE, FAULT) if plan.origin(Source(pe, each)) in sources
    }
    return events | set(THREAD_EVENTS) if TASK in events else events


def _trace_words(capture: Capture, pe: PE, events: set[str]) -> list[int]:
    """A task's first and last instructions say where it starts and ends."""
    layout, words = trace_layout(capture.plan.arch), [0] * capture.rows
    for event in events | {RETIRE} if TASK in events else events:
        fields = {part: capture.plan.field(Source(pe, event), part) for part in parts_of(event)}
        rows = [row for row, valid in enumerate(capture[fields["valid"]]) if valid]
        if event in LINKS and not capture.settings.host_colors:
            colors, running = capture[fields["color"]], capture["running"]
            rows = [
                at for at in rows if running[at] or colors[at] < capture.plan.arch.program_colors
            ]
        parts = Layout(**parts_of(event))
        for part, field in fields.items() if rows else ():
            values, offset = capture[field], layout.offsets[event] + parts.offsets[part]
            for row in rows:
                words[row] |= values[row] << offset
    return words


def _add_stamps(capture: Capture, recording: Recording) -> None:
    launch = recording.add((TOP, LAUNCH), STAMP.widths["launches"])
    start = recording.add((TOP, LAUNCHED_AT), STAMP.widths["launched_at"])
    trigger = recording.add((TOP, TRIGGER), 1)
    rows = zip(*(capture[name] for name in STAMP.fields), strict=True)
    for cycle, launches, launched_at, running, begins, is_trigger in rows:
        time = NS_PER_CYCLE * cycle
        recording.set(time, launch, (launches + begins) % (1 << STAMP.widths["launches"]) * running)
        recording.set(time, start, (cycle if begins else launched_at) * running)
        if is_trigger:
            recording.set(time, trigger, 1)


def _shortcomings(capture: Capture, window: range) -> list[str]:
    state, settings, messages = capture.state, capture.settings, []
    if not state.triggered and (settings.triggers or settings.on_launch):
        messages.append("the analyser's trigger never came, so its waves are of the latest cycles")
    if state.wrapped and not state.triggered:
        messages.append(f"the analyser dropped what came before cycle {window.start:,}")
    if state.overflowed:
        messages.append(
            f"the analyser's {MOST_ROWS} rows were full at cycle {window[-1]:,}, and it missed "
            "what came later: watch less, or choose a later trigger"
        )
    return messages
