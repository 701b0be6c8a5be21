"""The host's calls, as coroutines over a `Backend`: what each waits for, and who does its work."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.cosim.run import messages
from waferlab.cosim.run.limits import MAX_CYCLES
from waferlab.cosim.run.values import Count
from waferlab.cosim.wse import diagnose
from waferlab.cosim.wse.backend import Backend, HostClocked
from waferlab.cosim.wse.diagnose.monitor import monitor_of
from waferlab.cosim.wse.diagnose.overruns import Overruns
from waferlab.cosim.wse.host import addresses, goals, loading, transfers
from waferlab.cosim.wse.host.addresses import Target
from waferlab.cosim.wse.host.copies import Copier
from waferlab.cosim.wse.host.launches import Launcher, entry_points
from waferlab.cosim.wse.host.read_races import ReadRaces
from waferlab.cosim.wse.host.streams import Streams
from waferlab.cosim.wse.host.waits import Waits, Watcher
from waferlab.cosim.wse.link import counters
from waferlab.cosim.wse.link.activity import Progress
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Where
from waferlab.firmware.wse.host_io import HostIo
from waferlab.firmware.wse.labels import BARRIER, START
from waferlab.firmware.wse.program import Program

_LAST_CHANCES = 32  # times that a copy gives the mesh, to show that an earlier one came too soon


class Host:
    """Loads a Program into a mesh just out of reset, and then talks to it.

    Await `load` first. The other methods are those of `Device`, which documents them.
    `warn` is told of overruns and races; with None, nobody looks for them.
    """

    def __init__(
        self,
        program: Program,
        backend: Backend,
        *,
        max_cycles: int | None = MAX_CYCLES,
        back_door: bool = True,
        progress: Progress | None = None,
        host_io: HostIo | None = None,
        warn: Callable[[str], None] | None = messages.warn,
    ) -> None:
        if max_cycles is not None and max_cycles < 1:
            raise InputError(f"max_cycles must be at least 1, or None, not {max_cycles}")
        self.program, self.backend, self.back_door = program, backend, back_door
        self._link = link = HostLink(program, backend, progress, back_door, host_io)
        self._copier, self._monitor = Copier(link, back_door), monitor_of(backend)
        self._overruns = Overruns(program, self._monitor, warn)
        self._read_races = ReadRaces(link, self._monitor, self._copier, warn)
        self._waits = Waits(link, self._monitor, max_cycles, self._overruns)
        self._launcher, self._streams = Launcher(link, self._waits), Streams(link, self._waits)
        self._outside = (
            program,
            program.arch,
            *program.images,
            link.routing,
            backend,
            progress,
            warn,
        )
        self._loaded_at = 0  # in busy cycles

    @property
    def watcher(self) -> Watcher | None:
        return self._waits.watcher

    @watcher.setter
    def watcher(self, watcher: Watcher | None) -> None:
        self._waits.watcher = watcher

    @property
    def surroundings(self) -> tuple[object, ...]:
        """What it refers to, but is no part of its state."""
        return *self._outside, self.watcher

    @property
    def checked(self) -> int:
        return self._link.status.checked

    @property
    def cycles(self) -> int | None:
        return self._cycles_since(self._loaded_at)

    @property
    def clock(self) -> int | None:
        return self._link.channels.clock if self.backend.timed else None

    @property
    def elapsed(self) -> int:
        """All cycles so far, or the model's rounds."""
        return self._link.status.cycle

    @property
    def launching(self) -> bool:
        return bool(self._launcher.unfinished) and self._link.status.busy

    @property
    def asleep(self) -> bool:
        return self._link.quiescent

    async def load(self) -> None:
        """Load images and registers with every task held, and run `_start` where there is one."""
        with self._link.activity.named("loading"):
            await loading.load(self._link, self._copier, self.back_door)
            await self._overruns.watch()
        if addresses.having(self.program, START).any():
            await self.launch(START)
        self._loaded_at = self._launcher.started_at = self._link.status.busy_cycles

    async def write(
        self,
        symbol: Target,
        array: ArrayLike,
        where: Where = None,
        wait: bool = True,
        timed: bool = True,
    ) -> None:
        transfer = transfers.for_write(self.program, symbol, array, where)
        if wait:
            await self._before_copy()
        self._link.code_changed |= transfers.reaches_code(self.program, transfer)
        with self._link.activity.named(f"writing {_label(symbol)}"):
            if timed and not self._waits.failed:
                await self._read_races.conclude()
                await self._copier.write(transfer)
            else:
                await self._copier.put(transfer)

    async def read(
        self,
        symbol: Target,
        dtype: DTypeLike,
        count: int | None = None,
        where: Where = None,
        wait: bool = True,
        timed: bool = True,
        warn: bool | None = None,
    ) -> NDArray[Any]:
        transfer, result = transfers.for_read(self.program, symbol, dtype, count, where)
        if wait:
            await self._before_copy()
        failed, was_asleep = self._waits.failed, self.asleep
        with self._link.activity.named(f"reading {_label(symbol)}"):
            if timed and not failed:
                await self._copier.read(transfer)
                await self._link.drain_channels()
            else:
                await self._copier.get(transfer)
            if (wait if warn is None else warn) and not failed:
                await self._read_races.check(transfer, was_asleep=was_asleep)
        return result

    async def launch(
        self, function: str, where: Where = None, wait: bool = True, together: bool = True
    ) -> int | None:
        entries = entry_points(self.program, function, where)
        await self.wait()
        if function != BARRIER:
            await self._read_races.conclude()
        await self._launcher.start(function, entries, together)
        return await self.wait() if wait else None

    async def wait(self) -> int | None:
        await self._launcher.wait(may_sleep=False)
        return self._cycles_since(self._launcher.started_at)

    async def catch_up(self) -> bool:
        await self._launcher.wait(may_sleep=True)
        return await self._waits.run(goals.Sent(self._link), may_sleep=True)

    async def run_to_sleep(self) -> bool:
        return await self._waits.run(goals.Asleep(self._link), may_sleep=True)

    async def run_for(self, cycles: int) -> None:
        if not isinstance(self.backend, HostClocked):
            raise InputError("only the tiled and cocotb back ends can run for a number of cycles")
        await self._link.pass_time(Count().checked("cycles", cycles))
        await self._overruns.check()
        await self._waits.raise_fault()

    async def settle(self) -> bool:
        asleep = await self._link.settle()
        await self._overruns.check()
        if not self._waits.failed:
            await self._waits.raise_fault()
        if asleep:
            await self._read_races.resolve()
        return asleep

    async def run_ahead(self) -> None:
        self._link.channels.run_ahead()

    async def fall_back(self) -> None:
        self._link.channels.fall_back()
        await self._link.drain_channels()

    async def send(
        self, color: int, array: ArrayLike, where: Where = None, interleave: bool = False
    ) -> None:
        outgoing = self._streams.resolve(color, array, where)
        await self._read_races.conclude()
        await self._streams.send(outgoing, interleave)

    async def receive(
        self, color: int, dtype: DTypeLike, count: int, where: Where = None
    ) -> NDArray[Any]:
        return await self._streams.receive(color, dtype, count, where)

    async def arrives(self, color: int, count: int, where: Where = None) -> bool:
        return await self._streams.arrives(color, count, where)

    async def events(self) -> dict[str, NDArray[np.uint32]]:
        if self._waits.failed:
            # A PE may then still be busy, and time under `hold` is not the launch's.
            await self._link.hold(True)
        else:
            await self._before_copy()
        try:
            with self._link.activity.named("reading event counts"):
                return await counters.read_events(self._link)
        finally:
            await self._link.hold(False)

    async def finish(self) -> None:
        """Let the mesh come to rest, so that a fault after the last `host.done` is not missed."""
        if not self._waits.failed:
            await self.settle()

    async def resolve_reads(self) -> None:
        """Give PEs that the host read while others worked a last chance to change that data."""
        for _ in range(_LAST_CHANCES):
            if self._read_races.suspects and not self._waits.failed:
                await self.settle()
        await self._read_races.conclude()

    def tell_races(self) -> None:
        """Give the warnings that were held back in case the host was polling."""
        self._read_races.tell()

    async def whereabouts(self) -> list[str]:
        """Where each PE is now, if the back end can show that without being run."""
        if not self._monitor:
            return []
        return diagnose.describe_positions(self.program, await self._monitor.positions())

    async def leftovers(self) -> list[str]:
        """Warnings of wavelets that were never read."""
        async with self._link.zero_time():
            return (await diagnose.leftovers(self._link)).lines()

    def _cycles_since(self, start: int) -> int | None:
        return self._link.status.busy_cycles - start if self.backend.timed else None

    async def _before_copy(self) -> None:
        """Let the program finish what it is doing."""
        if not self._waits.failed:
            await self.wait()
        await self.settle()


def _label(target: Target) -> str:
    return target if isinstance(target, str) else "memory"
