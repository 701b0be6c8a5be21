"""Writing recordings as one VCD or FST file."""

import heapq
import os
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from itertools import accumulate, takewhile
from operator import itemgetter
from pathlib import Path
from typing import Any

from vcd import VCDWriter

from waferlab.cosim.record.recording import TEXT, Change, Name, Recording, Signal, Value
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.outputs import writing_output


def check_wave_file(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"waves go to a file whose name ends in .vcd or .fst, not to {path}")
    if path.suffix.lower() == ".fst" and not find_spec("pylibfst"):
        raise InputError("writing FST needs the package pylibfst: install it, or ask for a .vcd")


def save_waves(path: Path, recordings: Sequence[Recording], end: int) -> None:
    """From the start of their window to the time `end`."""

    def numbered(recording: Recording, first: int) -> Iterator[Change]:
        return ((time, first + number, value) for time, number, value in recording.changes())

    firsts = accumulate((len(each.signals) for each in recordings), initial=0)
    changes = heapq.merge(*map(numbered, recordings, firsts), key=itemgetter(0))
    signals = [signal for each in recordings for signal in each.signals]
    values = [value for each in recordings for value in each.first]
    with writing_output(path) as partial:
        within = takewhile(lambda change: change[0] <= end, changes)
        _WRITERS[path.suffix.lower()](partial, signals, values, recordings[0].window.start, within)


def _write_vcd(
    path: Path, signals: list[Signal], values: list[Value], start: int, changes: Iterable[Change]
) -> None:
    options: dict[str, Any] = {"date": "", "init_timestamp": start, "check_values": False}
    with path.open("w", encoding="utf-8") as file, VCDWriter(file, "1 ns", **options) as writer:
        variables = []
        for ((name, *aliases), width), value in zip(signals, values, strict=True):
            kind = "string" if width == TEXT else "wire"
            variables.append(writer.register_var(name[:-1], name[-1], kind, width or 1, value))
            for alias in aliases:
                writer.register_alias(alias[:-1], alias[-1], variables[-1])
        for time, number, value in changes:
            writer.change(variables[number], time, value)


def _write_fst(
    path: Path, signals: list[Signal], values: list[Value], start: int, changes: Iterable[Change]
) -> None:
    from pylibfst import ffi, lib

    def emit(number: int, value: Value) -> None:
        if (width := signals[number].width) == TEXT:
            text = str(value).encode()
            lib.fstWriterEmitVariableLengthValueChange(file, handles[number], text, len(text))
        else:
            bits = f"{value:0{width}b}" if isinstance(value, int) else value.rjust(width, "x")
            lib.fstWriterEmitValueChange(file, handles[number], bits.encode())

    if (file := lib.fstWriterCreate(os.fsencode(path), 1)) == ffi.NULL:
        raise RunError(f"cannot write {path}")
    try:
        lib.fstWriterSetTimescale(file, -9)
        handles, scopes, now = [0] * len(signals), Name(), start
        named = ((name, number) for number, each in enumerate(signals) for name in each.names)
        for name, number in sorted(named, key=lambda each: each[0][:-1]):
            while scopes != name[: min(len(scopes), len(name) - 1)]:
                lib.fstWriterSetUpscope(file)
                scopes = scopes[:-1]
            for scope in name[len(scopes) : -1]:
                lib.fstWriterSetScope(file, lib.FST_ST_VCD_MODULE, scope.encode(), ffi.NULL)
            scopes, width = name[:-1], signals[number].width
            kind = lib.FST_VT_GEN_STRING if width == TEXT else lib.FST_VT_VCD_WIRE
            handles[number] = lib.fstWriterCreateVar(
                file, kind, lib.FST_VD_IMPLICIT, width, name[-1].encode(), handles[number]
            )
        for _ in scopes:
            lib.fstWriterSetUpscope(file)
        lib.fstWriterEmitTimeChange(file, start)
        for number, value in enumerate(values):
            emit(number, value)
        for time, number, value in changes:
            if time != now:
                lib.fstWriterEmitTimeChange(file, now := time)
            emit(number, value)
    finally:
        lib.fstWriterClose(file)


_WRITERS = {".vcd": _write_vcd, ".fst": _write_fst}
