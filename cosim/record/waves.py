"""Waves of the chosen PEs: their trace ports, those decoded, and their RTL."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from waferlab.cosim.record import scopes
from waferlab.cosim.record.recording import NO_TEXT, TEXT, Name, Recording, record_dump
from waferlab.cosim.record.scopes import NS_PER_CYCLE, TOP, pe_scope
from waferlab.cosim.record.trace import Bytes, Numbers, Placed, TraceDecoder, brief
from waferlab.cosim.record.views import save_views
from waferlab.cosim.record.wave_files import save_waves
from waferlab.firmware.grid import PE
from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.disassembler import disassemble_word

_LONGEST_TEXT = 120


class Waves:
    """`window` is of cycles. The `sampled` PEs, by default all, are in reading order.

    Of the traces' signals it has those that `keeps` accepts, by default all. `others` has the rest.
    """

    def __init__(
        self,
        decoder: TraceDecoder,
        pes: list[PE],
        window: range,
        sampled: list[PE] | None = None,
        keeps: Callable[[Name], bool] | None = None,
    ) -> None:
        self._decoder, self._window = decoder, window
        self._sampled = pes if sampled is None else sampled
        self._skips: list[range] = []
        self._awake_until = 0
        self._times = range(NS_PER_CYCLE * window.start, NS_PER_CYCLE * window.stop)
        self._traces = {pe: _Trace(decoder, pe, Recording(self._times, keeps)) for pe in pes}
        self.others = Recording(self._times)
        self._signals: _Signals | None = None

    def take(self, cycle: int, pe: PE, word: int) -> None:
        self._traces[pe].take(cycle, word)

    def awake_in(self, cycles: Numbers) -> None:
        """If a host skips the cycles in which all is asleep: the next that it ran, in order."""
        starts = np.append(self._awake_until, cycles + 1)
        self._awake_until, gaps = int(starts[-1]), np.flatnonzero(cycles > starts[:-1])
        self._skips += map(range, starts[gaps].tolist(), cycles[gaps].tolist())

    def forget_lines(self) -> None:
        """Another program has been loaded."""
        for trace in self._traces.values():
            trace.retired.cache_clear()

    def name_signals(self, signals: Iterable[Placed]) -> None:
        self._signals = _Signals(self.others, self._sampled, [*signals])

    def sample(self, cycle: int, states: Bytes) -> None:
        assert self._signals
        self._signals.sample(NS_PER_CYCLE * cycle, states)

    def add_dump(self, dump: Path) -> None:
        """A simulator's, which starts with a cycle of reset."""
        chosen = {pe_scope(pe) for pe in self._traces}

        def keeps(name: Name) -> bool:
            return name[:2] in chosen or name in ((TOP, "clk"), (TOP, "hold"))

        skipped = [*accumulate(map(len, self._skips), initial=0)]
        places = [each.start - before for each, before in zip(self._skips, skipped, strict=False)]

        def moved(time: int) -> int:
            time -= NS_PER_CYCLE
            return time + NS_PER_CYCLE * skipped[bisect_right(places, time // NS_PER_CYCLE)]

        record_dump(self.others, dump, keeps, moved)

    def save(self, path: Path, end_cycle: int) -> None:
        cycles = range(self._window.start, min(end_cycle, self._window.stop))
        end = NS_PER_CYCLE * max(cycles.stop, cycles.start + 1)
        top = Recording(range(self._times.start, end + 1))
        now = top.add((TOP, scopes.CYCLE), 48)
        for name, value in self._decoder.constants.items():
            top.set(0, top.add((TOP, name), max(8, value.bit_length())), value)
        complete = top.add((TOP, scopes.COMPLETE), 1)
        top.set(self._times.start, now, cycles.start * bool(cycles))
        for before, skip in pairwise([range(0), *self._skips, range(cycles.stop, cycles.stop)]):
            for cycle in range(max(before.stop, cycles.start), min(skip.start, cycles.stop)):
                top.set(NS_PER_CYCLE * cycle, now, cycle)
        top.set(end, complete, 1)
        for trace in self._traces.values():
            trace.rest()
        recordings = [top, *(each.recording for each in self._traces.values()), self.others]
        save_waves(path, recordings, end)
        first_task = min(each.first_task for each in self._traces.values())
        shown = range(max(self._times.start, first_task * (first_task < end)), end)
        used = {pe: trace.used for pe, trace in self._traces.items()}
        signals = [signal for each in recordings for signal in each.signals]
        save_views(path, signals, used, shown, self._decoder.blocks)
        for recording in recordings:
            recording.close()


class _Trace:
    """An event's fields keep their values until it is next valid."""

    def __init__(self, decoder: TraceDecoder, pe: PE, recording: Recording) -> None:
        self.recording = recording
        self.used: set[str] = set()  # the lanes and events that show anything
        self._decoder, self._pe, self._activity = decoder, pe, decoder.activity(pe)
        self._layout, self.retired = decoder.layout, cache(self._decoded)
        decoded, trace = (*pe_scope(pe), scopes.DECODED), (*pe_scope(pe), scopes.TRACE)
        own = [core + each for core in decoder.cores for each in (scopes.LINE, scopes.INSTRUCTION)]
        self._texts = {
            name: recording.add((*decoded, name), TEXT) for name in (*decoder.lanes, *own)
        }
        self._instructions = [self._texts[core + scopes.INSTRUCTION] for core in decoder.cores]
        self._events: dict[str, tuple[Layout, list[int]]] = {}
        self._plain: dict[str, int] = {}
        for name, field in self._layout.fields.items():
            if isinstance(field, Layout):
                parts = field.widths.items()
                self._events[name] = field, [recording.add((*trace, name, n), w) for n, w in parts]
            else:
                self._plain[name] = recording.add((*trace, name), field)
        recording.set(0, self._plain["asleep"], 1)
        self._pulses: list[int] = []  # the signals that fall unless the next word says otherwise
        self._endings: list[int] = []
        self.first_task = recording.window.stop
        self._next = 0  # the time after that of the last word

    def take(self, cycle: int, word: int) -> None:
        recording, time = self.recording, NS_PER_CYCLE * cycle
        if time > self._next:
            self.rest()
        values: dict[int, int | str] = dict.fromkeys(self._pulses, 0)
        values |= dict.fromkeys((*self._endings, *self._instructions), NO_TEXT)
        self._pulses, self._endings, self._next = [], [], time + NS_PER_CYCLE
        for at, lane, text in self._activity(cycle, word):
            if at == cycle:
                values[self._texts[lane]] = _plain_text(text) or NO_TEXT
                self.used.add(lane)
                self.first_task = min(self.first_task, time)
            else:
                self._endings.append(self._texts[lane])
        if time in recording.window:
            self._add_fields(word, values)
        for number, value in values.items():
            recording.set(time, number, value)

    def rest(self) -> None:
        """The PE was asleep after its last word."""
        for numbers, value in (
            (self._pulses, 0),
            ((*self._endings, *self._instructions), NO_TEXT),
            ((self._plain["asleep"],), 1),
        ):
            for number in numbers:
                self.recording.set(self._next, number, value)
        self._pulses, self._endings = [], []

    def _add_fields(self, word: int, values: dict[int, int | str]) -> None:
        fields = self._layout.unpack(word)
        for name, number in self._plain.items():
            values[number] = getattr(fields, name)
            self._pulses += [number] * (name not in self._decoder.levels)
        for name, (layout, numbers) in self._events.items():
            if (event := getattr(fields, name)) & 1:
                values.update(zip(numbers, parts := layout.unpack(event), strict=True))
                self._pulses += numbers[:1] * (name not in self._decoder.levels)
                if self._decoder.is_shown(parts):
                    self.used.add(name)
            elif name in self._decoder.levels:
                values[numbers[0]] = 0
        for core, instruction in zip(self._decoder.cores, self._instructions, strict=True):
            if (retire := getattr(fields, core + scopes.RETIRE)) & 1:
                line = self._texts[core + scopes.LINE]
                values[instruction], values[line] = self.retired(core, retire)

    def _decoded(self, core: str, retire: int) -> tuple[str, str]:
        _, pc, word = self._events[core + scopes.RETIRE][0].unpack(retire)
        text = " ".join(disassemble_word(word, pc, self._decoder.instructions).split())
        return text, _plain_text(brief(self._decoder.line_on(self._pe, core, pc), pc))


def _plain_text(text: str) -> str:
    """Viewers show only ASCII."""
    return "".join(
        each if " " <= each <= "~" else " " if each.isspace() else "?"
        for each in text[:_LONGEST_TEXT]
    )


class _Signals:
    """Picks the signals out of the tiles' bytes. Those that lie in one place are aliases."""

    def __init__(self, recording: Recording, pes: list[PE], signals: list[Placed]) -> None:
        paths: dict[tuple[int, int], list[Sequence[str]]] = defaultdict(list)
        for path, start, width in signals:
            paths[start, width].append(path)
        self._recording, self._first = recording, len(recording.signals)
        for pe in pes:
            for (_, width), names in paths.items():
                recording.add_aliases([(*pe_scope(pe), *path) for path in names], width)
        self._places = [(start, start + -(-width // 8)) for start, width in paths]
        # The signal that each byte belongs to, if any. The bits above a signal's are zero.
        self._owners = np.full(max(end for _, end in self._places), -1)
        for number, (start, end) in enumerate(self._places):
            self._owners[start:end] = number
        self._states = np.zeros((len(pes), len(self._owners)), np.uint8)

    def sample(self, time: int, states: Bytes) -> None:
        states = states[:, : len(self._owners)]
        for pe, (state, before) in enumerate(zip(states, self._states, strict=True)):
            changed = dict.fromkeys(self._owners[np.flatnonzero(state != before)].tolist())
            changed.pop(-1, None)
            data, first = state.tobytes(), self._first + pe * len(self._places)
            for number in changed:
                start, end = self._places[number]
                self._recording.set(time, first + number, int.from_bytes(data[start:end], "little"))
        self._states = states
