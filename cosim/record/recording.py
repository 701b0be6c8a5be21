"""Signals and their changes, kept on disk until they are written as waves."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

Name = tuple[str, ...]  # its scopes, and then its own
Value = int | str  # text, or for a signal that has a width, bits with an x or a z among them
Change = tuple[int, int, Value]  # the time in ns, the signal's number, and its value

TEXT = 0  # in place of a width
NO_TEXT = "-"  # since not every reader takes an empty string
_BATCH = 4096
_IGNORED = -1  # in place of a signal's number


class Signal(NamedTuple):
    names: list[Name]
    width: int


class Recording:
    """What is set before `window` only gives the first values. Set them in order of time.

    It ignores a signal if `keeps` refuses its name.
    """

    def __init__(self, window: range, keeps: Callable[[Name], bool] | None = None) -> None:
        self.window, self._keeps = window, keeps
        self.signals: list[Signal] = []
        self.first: list[Value] = []
        self._latest: list[Value] = []
        self._batch: list[Change] = []
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115

    def add(self, name: Name, width: int) -> int:
        if self._keeps and not self._keeps(name):
            return _IGNORED
        return self.add_aliases([name], width)

    def add_aliases(self, names: list[Name], width: int) -> int:
        self.signals.append(Signal(names, width))
        for values in (self.first, self._latest):
            values.append(NO_TEXT if width == TEXT else 0)
        return len(self.signals) - 1

    def set(self, time: int, number: int, value: Value) -> None:
        if number == _IGNORED or value == self._latest[number] or time >= self.window.stop:
            return
        self._latest[number] = value
        if time <= self.window.start:
            self.first[number] = value
            return
        self._batch.append((time, number, value))
        if len(self._batch) == _BATCH:
            pickle.dump(self._batch, self._spool)
            self._batch = []

    def changes(self) -> Iterator[Change]:
        end = self._spool.tell()
        self._spool.seek(0)
        while self._spool.tell() < end:
            yield from pickle.load(self._spool)
        yield from self._batch

    def close(self) -> None:
        self._spool.close()


def record_dump(
    recording: Recording, dump: Path, keeps: Callable[[Name], bool], moved: Callable[[int], int]
) -> None:
    """Add what `saving_waves` wrote from a simulator's dump in ps. `moved` corrects its ns."""
    numbers: dict[str, int] = {}
    scopes: list[str] = []
    with dump.open() as lines:
        for line in lines:
            match line.split():
                case ["$scope", _, name, _]:
                    scopes.append(name)
                case ["$upscope", _]:
                    scopes.pop()
                case ["$var", _, width, code, name, *_] if keeps((*scopes, name)):
                    if code in numbers:
                        recording.signals[numbers[code]].names.append((*scopes, name))
                    else:
                        numbers[code] = recording.add((*scopes, name), int(width))
                case ["$enddefinitions", *_]:
                    break
        time = 0
        for line in lines:
            if line[0] == "#":
                time = moved(int(line[1:]) // 1000)
                continue
            bits, code = line[1:-1].split() if line[0] == "b" else (line[0], line[1:-1])
            if (number := numbers.get(code)) is not None and line[0] != "$":
                recording.set(time, number, int(bits, 2) if bits.isdigit() else bits)
