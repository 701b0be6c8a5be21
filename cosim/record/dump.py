"""A VCD or FST file, as each signal's value in each cycle."""

import os
import re
import shutil
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from waferlab.cosim.record import scopes
from waferlab.cosim.record.recording import Value
from waferlab.firmware.diagnostics import printable
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE

_CYCLE, _COMPLETE = (f"{scopes.TOP}.{each}" for each in (scopes.CYCLE, scopes.COMPLETE))
_PE = re.compile(rf"{scopes.TOP}\.pe_(\d+)_(\d+)\.")
_SECONDS_PER_CYCLE = Fraction(scopes.NS_PER_CYCLE, 10**9)
_LONGEST_LINE = 1 << 16

Changes = dict[str, Iterable[tuple[int, Value]]]  # by signal, in the file's unit of time


class Wave(NamedTuple):
    """A value holds from its cycle. Of several changes in one cycle, the last counts."""

    cycles: list[int]
    values: list[Value]

    def at(self, cycle: int) -> Value:
        position = bisect_right(self.cycles, cycle)
        return self.values[position - 1] if position else "x"

    def spans(self, window: range) -> Iterator[tuple[range, Value]]:
        ends = [*self.cycles[1:], window.stop]
        for start, end, value in zip(self.cycles, ends, self.values, strict=False):
            if span := range(max(start, window.start), min(end, window.stop)):
                yield span, value


class Dump:
    """Reads the signals that are `wanted`. `cycles` are those that it holds in full."""

    def __init__(self, path: Path, wanted: Callable[[str], object]) -> None:
        def chosen(name: str) -> bool:
            return name in (_CYCLE, _COMPLETE) or bool(wanted(name))

        with path.open("rb") as file:
            is_fst = file.read(1) == b"\0"  # the kind of its first block
        self.path = path
        self.names, changes, unit = (_read_fst if is_fst else _read_vcd)(path, chosen)
        if _COMPLETE not in changes:
            raise InputError(f"{path} was not written by waferlab's --waves: it has no {_COMPLETE}")
        self.waves = {
            name: _by_cycle(each, unit / _SECONDS_PER_CYCLE) for name, each in changes.items()
        }
        counter, complete = self.waves.pop(_CYCLE), self.waves.pop(_COMPLETE)
        self.is_cut_off = complete.values[-1:] != [1]
        ends = counter.cycles if self.is_cut_off else complete.cycles
        self.cycles = range(counter.cycles[0], ends[-1]) if counter.cycles else range(0)
        self.pes = sorted(filter(None, set(map(pe_of, self.names))), key=lambda pe: pe[::-1])

    def has(self, pe: PE, *path: str) -> bool:
        return ".".join((*scopes.pe_scope(pe), *path)) in self.waves

    def wave(self, pe: PE, *path: str) -> Wave:
        return self.waves[".".join((*scopes.pe_scope(pe), *path))]


def pe_of(name: str) -> PE | None:
    found = _PE.match(name)
    return (int(found[1]), int(found[2])) if found else None


def _by_cycle(changes: Iterable[tuple[int, Value]], cycles_per_unit: Fraction) -> Wave:
    above, below = cycles_per_unit.as_integer_ratio()
    wave = Wave([], [])
    for cycle, value in {time * above // below: value for time, value in changes}.items():
        if wave.values[-1:] != [value]:
            wave.cycles.append(cycle)
            wave.values.append(value)
    return wave


def _read_vcd(path: Path, chosen: Callable[[str], bool]) -> tuple[list[str], Changes, Fraction]:
    from vcdvcd import VCDVCD  # here, since importing it changes how SIGPIPE is handled

    class WithText(VCDVCD):  # type: ignore[misc]
        _VECTOR_VALUE_CHANGE = VCDVCD._VECTOR_VALUE_CHANGE | {"s"}

    def decoded(signal: Any) -> Iterator[tuple[int, Value]]:
        if signal.var_type == "string":
            return (
                (time, _text(value.encode().decode("unicode_escape"))) for time, value in signal.tv
            )
        return (
            (time, int(value, 2) if value.isdigit() else _text(value)) for time, value in signal.tv
        )

    try:
        with _whole_lines(path) as whole:
            names = VCDVCD(whole, only_sigs=True).signals
            dump = WithText(whole, signals=[*filter(chosen, names), ""])
        unit = Fraction(dump.timescale["timescale"])
        return names, {name: [*decoded(dump[name])] for name in dump.signals}, unit
    except InputError:
        raise
    except (ValueError, LookupError, ArithmeticError):
        raise InputError(f"{path} is not a VCD or an FST file, or it is damaged") from None


@contextmanager
def _whole_lines(path: Path) -> Iterator[str]:
    """The file, or a copy of it without a last line that was cut short."""
    with path.open("rb") as file:
        if not any(line.strip() == b"$enddefinitions $end" for line in file):
            raise InputError(f"{path} holds no values: it is no dump, or was cut off in its header")
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _LONGEST_LINE))
        spare = len(file.read().rpartition(b"\n")[2])
    if not spare:
        yield str(path)
        return
    with tempfile.TemporaryDirectory(prefix="waferlab-") as folder:
        copy = shutil.copyfile(path, Path(folder, "dump.vcd"))
        os.truncate(copy, size - spare)
        yield str(copy)


def _read_fst(path: Path, chosen: Callable[[str], bool]) -> tuple[list[str], Changes, Fraction]:
    if not find_spec("pywellen"):
        raise InputError("reading FST needs the package pywellen: install it, or use a .vcd")
    import pywellen

    try:
        dump = pywellen.Waveform(str(path))
        variables = {each.full_name.replace(".[", "["): each for each in dump.all_vars()}
        changes: Changes = {
            name: [
                (time, _text(value) if isinstance(value, str) else value) for time, value in each.tv
            ]
            for name, each in variables.items()
            if chosen(name)
        }
        unit = dump.timescale.factor * Fraction(10) ** dump.timescale.unit.to_exponent()
    except KeyboardInterrupt:
        raise
    except BaseException:  # which a panic in its Rust is
        raise InputError(
            f"{path} is damaged or cut off. An FST keeps its names at its end, so it is all lost"
        ) from None
    return list(variables), changes, unit


def _text(value: str) -> str:
    return value if value.isprintable() else printable(value)
