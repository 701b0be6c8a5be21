"""Repeating a host's calls on the model, under other schedules, to find what depends on timing."""

import copy
import inspect
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from waferlab.cosim.run.failures import Race
from waferlab.cosim.wse.backend import Bytes
from waferlab.cosim.wse.backends import footprint
from waferlab.cosim.wse.backends.model import ModelBackend
from waferlab.cosim.wse.host.host import Host
from waferlab.cosim.wse.link.link import SETTLE_CYCLES
from waferlab.cosim.wse.model.monitor import TileMonitor
from waferlab.cosim.wse.model.operands import InMemory
from waferlab.cosim.wse.model.thread import Thread
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import PE, Rect
from waferlab.firmware.wse.naming import ProgramNames
from waferlab.firmware.wse.program import Program

_SLOWDOWN = 200  # rounds allowed for each cycle that the run itself took
_TICK = 64  # cycles that pass each time that a PE looks at its clock
_COPIES = ("read", "write", "settle")


class _Call(NamedTuple):
    method: str
    arguments: tuple[Any, ...]
    found_asleep: bool


class _Writers(TileMonitor):
    """When, and by which instruction, each halfword was last written."""

    def __init__(self, ticks: Iterator[int]) -> None:
        self._ticks = ticks
        self.last: dict[int, tuple[int, int]] = {}

    def before_beat(self, thread: Thread, elements: int) -> None:
        if isinstance(dest := thread.computation.dest, InMemory):
            written = dest.halfwords(elements).ravel().tolist()
            self.last.update(dict.fromkeys(written, (next(self._ticks), thread.pc)))

    def stored(self, address: int, size: int) -> None:
        written = range(address // 2, (address + size + 1) // 2)
        self.last.update(dict.fromkeys(written, (next(self._ticks), self.pc)))


class Reruns:
    """A log of the calls that a `Host` was given, which `check` repeats.

    `prepare` is given each later host. `ignored` are variables that are known to vary.
    """

    def __init__(self, program: Program, schedules: int) -> None:
        if schedules:
            footprint.require(program, 2 * footprint.model_bytes(program), "a smaller mesh")
        self._program, self._schedules = program, schedules
        self._names = ProgramNames(program)
        self._calls: list[_Call] = []
        self._keeps = bool(schedules)
        self.prepare: Callable[[Host], object] = lambda _: None
        self.ignored: list[str] = []

    def log(self, method: str, arguments: tuple[Any, ...], found_asleep: bool) -> None:
        """Keep a call that a `Host` has just finished."""
        if self._keeps:
            self._calls.append(_Call(method, copy.deepcopy(arguments), found_asleep))

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Calls made meanwhile are not repeated."""
        keeps, self._keeps = self._keeps, False
        try:
            yield
        finally:
            self._keeps = keeps

    async def check(self, cycles: int, seed: int) -> None:
        """Compare each schedule with the first. The run itself took `cycles`."""
        if not self._schedules:
            return
        rounds = _SLOWDOWN * (cycles + SETTLE_CYCLES)
        first = await self._started(seed, rounds, uneven=False)
        expected = [await first.repeat(each) for each in self._calls]
        for other_seed in range(seed + 1, seed + self._schedules):
            other = await self._started(other_seed, rounds, uneven=True)
            for count, (call, wanted) in enumerate(zip(self._calls, expected, strict=True), 1):
                if difference := _difference(self._names, call, wanted, await other.repeat(call)):
                    first = await self._started(seed, rounds, uneven=False)
                    for each in self._calls[:count]:
                        await first.repeat(each)
                    lines = [
                        f"a race: schedules {seed} and {other_seed} of the model disagree",
                        f"  {difference}",
                        *self._first_value(first, other),
                    ]
                    raise Race("\n".join(lines))

    async def _started(self, seed: int, rounds: int, *, uneven: bool) -> "_Rerun":
        rerun = _Rerun(self._program, seed, rounds, uneven)
        await rerun.repeat(_Call("load", (), False))
        self.prepare(rerun.host)
        return rerun

    def _first_value(self, first: "_Rerun", other: "_Rerun") -> list[str]:
        """Of the variables that now differ, the one that was written earliest."""
        names, found = self._names, []
        for pe, writers in first.writers.items():
            ours, theirs = (each.memory(pe) for each in (first, other))
            for half in np.flatnonzero(ours.view("<u2") != theirs.view("<u2")).tolist():
                variable = names[pe].variable(2 * half)
                written = writers.last.get(half) or other.writers[pe].last.get(half)
                if variable and written and variable[0] not in self.ignored:
                    found.append((written, half, pe, variable))
        if not found:
            return []
        (_, pc), half, pe, (name, symbol) = min(found)
        size = 4 if symbol.size % 4 == symbol.address % 4 == 0 else 2
        start = 2 * half - 2 * half % size
        values = (_bits(each.memory(pe)[start : start + size]) for each in (first, other))
        where = f"byte {start - symbol.address:,} of {name}" if symbol.size > size else name
        return [
            f"  the first value that depends on timing is {where} on PE {pe}: "
            f"{' or '.join(values)}{names[pe].at(pc)}"
        ]


class _Rerun:
    def __init__(self, program: Program, seed: int, rounds: int, uneven: bool) -> None:
        backend = ModelBackend(
            program.arch, program.width, program.height, seed=seed, uneven=uneven
        )
        self.host = Host(program, backend, max_cycles=rounds, warn=None)
        self._tiles, self._seed, self._rounds = backend.mesh.tiles, seed, rounds
        ticks = itertools.count()
        self.writers = {pe: _Writers(ticks) for pe in self._tiles}
        for pe, tile in self._tiles.items():
            tile.attach(self.writers[pe])
            tile.clock = itertools.count(0, _TICK).__next__  # or every timestamp would be a race

    def memory(self, pe: PE) -> Bytes:
        return self._tiles[pe].memory.bytes

    async def repeat(self, call: _Call) -> Any:
        try:
            # A program may count on a slow host, and this mesh is slower than the real one.
            if call.method in _COPIES and call.found_asleep:
                for _ in range(self._rounds // SETTLE_CYCLES):
                    if await self.host.settle():
                        break
                    if self.host.watcher:
                        self.host.watcher()
            return await getattr(self.host, call.method)(*call.arguments)
        except RunError as error:
            raise Race(f"a race: under schedule {self._seed} of the model, {error}") from None


def _difference(names: ProgramNames, call: _Call, ours: Any, theirs: Any) -> str | None:
    if call.method not in ("read", "receive") or ours.tobytes() == theirs.tobytes():
        return None
    given = inspect.signature(getattr(Host, call.method)).bind(None, *call.arguments).arguments
    bits = f"<u{ours.itemsize}"
    y, x, at = index = tuple(np.argwhere(ours.view(bits) != theirs.view(bits))[0].tolist())
    left, top = where[:2] if isinstance(where := given["where"], Rect) else (0, 0)
    pe, what = (left + x, top + y), given.get("symbol", f"color {given.get('color')}")
    if not isinstance(what, str):
        variable = names[pe].variable(int(np.broadcast_to(what, ours.shape[:2])[y, x]))
        what = variable[0] if variable else "memory"
    values = " or ".join(_bits(each[index].reshape(1).view(np.uint8)) for each in (ours, theirs))
    return f"element {at} that the host reads from {what} on PE {pe} is {values}"


def _bits(data: Bytes) -> str:
    """The program's types are not known, so a value that may well be a float is shown as one."""
    number, as_float = int.from_bytes(data.tobytes(), "little"), ""
    if len(data) == 4 and 1e-9 < abs(value := data.view("<f4").item()) < 1e9:
        as_float = f" (f32 {value:.9g})"
    return f"{number:#0{2 + 2 * len(data)}x}{as_float}"
