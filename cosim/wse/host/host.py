"""The host protocol, written once as coroutines over a `Backend`."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.cosim.run import messages
from waferlab.cosim.run.limits import MAX_CYCLES
from waferlab.cosim.wse import diagnose
from waferlab.cosim.wse.backend import Backend, Edge, Until
from waferlab.cosim.wse.diagnose.monitor import monitor_of
from waferlab.cosim.wse.diagnose.overruns import Overruns
from waferlab.cosim.wse.host import addresses
from waferlab.cosim.wse.host.addresses import Target
from waferlab.cosim.wse.host.arrays import Frame, check_count, element_type
from waferlab.cosim.wse.host.copies import Copier
from waferlab.cosim.wse.host.read_races import ReadRaces
from waferlab.cosim.wse.host.waits import Waits, Watcher
from waferlab.cosim.wse.link import counters
from waferlab.cosim.wse.link.link import HostLink, Progress
from waferlab.cosim.wse.link.packets import data_packets
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, Rect, Where, describe
from waferlab.firmware.image import Symbol
from waferlab.firmware.wse.arch import CACHE_BASE
from waferlab.firmware.wse.fabric import COMPASS, RAMP, WEST
from waferlab.firmware.wse.host_io import HostIo
from waferlab.firmware.wse.labels import BARRIER, EXPORT, START
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.registers import LAUNCH
from waferlab.firmware.wse.routing import receives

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
        self.program, self.backend = program, backend
        self.back_door, self._warn = back_door, warn
        self._link = link = HostLink(program, backend, progress, back_door, host_io)
        self._copier, self._monitor = Copier(link, back_door), monitor_of(backend)
        self._overruns = Overruns(program, self._monitor if warn else None)
        self._read_races = ReadRaces(link, self._monitor, self._copier.get)
        self._waits = Waits(link, self._monitor, max_cycles, self._check_overruns)
        self._launched: str | None = None  # the function that has yet to be seen to finish
        self._loaded_at = self._launched_at = 0  # in busy cycles

    @property
    def watcher(self) -> Watcher | None:
        return self._waits.watcher

    @watcher.setter
    def watcher(self, watcher: Watcher | None) -> None:
        self._waits.watcher = watcher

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
    def launching(self) -> bool:
        return bool(self._launched) and self._link.status.busy

    async def load(self) -> None:
        """Load images and registers with every task held, and run `_start` where there is one."""
        with self._link.doing("loading"):
            await self._load()
        if addresses.having(self.program, START).any():
            await self.launch(START)
        self._loaded_at = self._launched_at = self._link.status.busy_cycles

    async def _load(self) -> None:
        program, link = self.program, self._link
        await link.hold(True)
        back_door = self.back_door and await link.settle()
        frame = Frame(None, program.image_index.shape)
        for index, image in enumerate(program.images):
            # A simulator's memory starts as zeros. Padding to a word saves a read by the fabric.
            size = len(image.data) if back_door else image.size
            data = np.frombuffer(image.data.ljust(size + -size % 4, b"\0"), np.uint8)
            mask = program.image_index == index
            await self._copier.put(frame, [(Symbol(0, size), mask)], data)
            if not back_door and any(each.address >= CACHE_BASE for each in image.symbols.values()):
                zeros = np.zeros(program.arch.cache_bytes, np.uint8)  # a board's outlives a reset
                await link.write_bytes(mask, CACHE_BASE, zeros)
        for mask, address, data in program.patched():
            await self._copier.put(frame, [(Symbol(address, data.shape[-1]), mask)], data)
        await link.load_registers()
        await link.flush(program.select(None))
        await self._copier.measure()
        await self._overruns.watch()
        await link.hold(False)

    async def write(
        self,
        symbol: Target,
        array: ArrayLike,
        where: Where = None,
        wait: bool = True,
        timed: bool = True,
    ) -> None:
        frame = Frame(where, self.program.select(where).shape)
        elements = frame.elements(array)
        data = elements.view(np.uint8)
        places = addresses.find(self.program, symbol, where)
        addresses.check_fit(symbol, places, data.shape[-1])
        if wait:
            await self._before_copy()
        self._link.code_changed |= addresses.in_code(self.program, places)
        with self._link.doing(f"writing {addresses.label(symbol)}"):
            if timed and not self._waits.failed:
                await self._judge_reads()
                await self._copier.write(frame, places, data, halves=elements.itemsize == 2)
            else:
                await self._copier.put(frame, places, data)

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
        frame, element = Frame(where, self.program.select(where).shape), element_type(dtype)
        places = addresses.find(self.program, symbol, where)
        if count is None:
            if not isinstance(symbol, str):
                raise InputError("an address has no size, so give a count")
            counts = {place.size // element.itemsize for place, _ in places}
            if len(counts) > 1:
                raise InputError(f"the size of {symbol} differs between PEs, so give a count")
            count = max(counts, default=0)
        length = check_count(count) * element.itemsize
        addresses.check_fit(symbol, places, length)
        if wait:
            await self._before_copy()
        data, link = np.zeros((*frame.shape, length), np.uint8), self._link
        may_race, was_asleep = (
            (wait if warn is None else warn) and not self._waits.failed,
            link.quiescent,
        )
        with link.doing(f"reading {addresses.label(symbol)}"):
            if timed and not self._waits.failed:
                await self._copier.read(frame, places, data)
                await self._await_channels()
            else:
                await self._copier.get(frame, places, data)
            if may_race and self._warn and places and length:
                await self._read_races.check(frame, places, data, was_asleep=was_asleep)
        return data.view(element)

    async def launch(
        self, function: str, where: Where = None, wait: bool = True, together: bool = True
    ) -> int | None:
        places = addresses.find(self.program, function, where)
        code_end = self.program.per_pe(image.code_end for image in self.program.images)
        chosen = np.zeros(code_end.shape, bool)
        entries: dict[int, Mask] = defaultdict(lambda: np.zeros_like(chosen))
        for place, mask in places:
            if place.address % 4 or (place.address >= code_end[mask]).any():
                raise InputError(f"{function} is not a function: it does not label an instruction")
            chosen |= mask
            entries[place.address] |= mask  # whatever the sizes, so that neighbours share a packet
        await self.wait()
        if function != BARRIER:
            await self._judge_reads()
        await self._link.hold(together)
        before = self._link.status.busy_cycles
        with self._link.doing(f"launching {function}"):
            for address, mask in entries.items():
                entry = np.array([address], "<u2").view(np.uint8)
                await self._link.write_bytes(mask, LAUNCH.address, entry)
            await self._link.flush(chosen)
        await self._link.hold(False)
        self._launched, self._launched_at = function, before
        return await self.wait() if wait else None

    async def wait(self) -> int | None:
        await self._await_launch(may_sleep=False)
        return self._cycles_since(self._launched_at)

    async def catch_up(self) -> bool:
        await self._await_launch(may_sleep=True)
        return await self._waits.run(
            lambda: Until(sent=True) if self._link.unsent else None,
            lambda: "the mesh to take what was sent",
            may_sleep=True,
        )

    async def run_to_sleep(self) -> bool:
        return await self._waits.run(
            lambda: None if self._link.quiescent else Until(),
            lambda: "the mesh to fall asleep",
            may_sleep=True,
        )

    async def _await_launch(self, may_sleep: bool) -> None:
        await self._waits.raise_fault()
        if self._launched and await self._waits.run(
            lambda: Until(finished=True) if self._link.status.busy else None,
            lambda: _ending(self._launched or ""),
            may_sleep,
            for_launch=True,
        ):
            self._launched = None

    async def settle(self) -> bool:
        asleep = await self._link.settle()
        await self._check_overruns()
        if not self._waits.failed:
            await self._waits.raise_fault()
        if asleep:
            await self._read_races.resolve()
        return asleep

    async def run_ahead(self) -> None:
        self._link.channels.run_ahead()

    async def fall_back(self) -> None:
        self._link.channels.fall_back()
        await self._await_channels()

    async def _await_channels(self) -> None:
        """Until the host has all that has left the mesh, unless it does not wait for that."""
        await self._link.pass_time(self._link.channels.cycles_owed())

    async def send(
        self, color: int, array: ArrayLike, where: Where = None, interleave: bool = False
    ) -> None:
        program, link = self.program, self._link
        color, mask = program.check_color(color), program.select(where)
        frame = Frame(where, mask.shape)
        elements = frame.elements(array)
        words = elements.view(f"<u{elements.itemsize}").astype(np.uint32)
        first, choices = link.routing.at_load(color), link.routing.choices(color)
        by_edge = {
            # An edge that only a later switch position hears gives way to the ramp.
            side: link.edges[side]
            & link.routing.hears(color, side)
            & (receives(first, side) | ~receives(first, RAMP))
            for side in COMPASS
        }
        from_edges = np.any(list(by_edge.values()), axis=0)
        declared = program.streams_in(color)
        if where is None and (declared | from_edges).any():
            mask = declared if declared.any() else from_edges
        deaf = mask & ~(declared | from_edges | receives(choices, RAMP).any(axis=0))
        if deaf.any():
            raise InputError(
                f"color {color} cannot be sent to {describe(deaf)}: declare it with "
                "Program.stream_in, or route it from an edge of the mesh"
            )
        await self._judge_reads()
        for side, listening in by_edge.items():
            for y, x in np.argwhere(mask & listening).tolist():
                await link.send(Edge(x, y, side), color, frame.part(words, Rect(x, y))[0, 0])
            mask = mask & ~listening
        picked = frame.pick(words, mask)
        for y, packets in data_packets(mask, color, 0, picked, interleave):
            await link.send(Edge(0, y, WEST), program.arch.stream_color, packets)

    async def receive(
        self, color: int, dtype: DTypeLike, count: int, where: Where = None
    ) -> NDArray[Any]:
        mask = self._senders(color, where)
        frame, element, count = Frame(where, mask.shape), element_type(dtype), check_count(count)
        await self._await_stream(color, count, mask, may_sleep=False)
        await self._await_channels()
        words = self._link.inbox.take(int(color), mask, 2 * count).view("<u4")
        result = np.zeros((*frame.shape, count), f"<u{element.itemsize}")
        frame.put(result, mask, words)
        return result.view(element)

    async def arrives(self, color: int, count: int, where: Where = None) -> bool:
        mask = self._senders(color, where)
        return await self._await_stream(color, check_count(count), mask, may_sleep=True)

    def _senders(self, color: int, where: Where) -> Mask:
        program = self.program
        color, mask = program.check_color(color), program.select(where)
        declared = program.streams_out(color)
        if where is None and declared.any():
            mask = declared
        if (mask & ~declared).any():
            raise InputError(
                f"color {color} cannot be received from {describe(mask & ~declared)}: "
                "declare it with Program.stream_out"
            )
        return mask

    async def _await_stream(self, color: int, count: int, mask: Mask, may_sleep: bool) -> bool:
        def missing() -> NDArray[np.intp]:
            return (self._link.inbox.missing(int(color), mask, 2 * count) + 1) // 2

        await self._waits.raise_fault()
        return await self._waits.run(
            lambda: Until(received=left) if (left := int(missing().sum())) else None,
            lambda: f"{missing().sum():,} more on color {color} from {describe(missing() > 0)}",
            may_sleep,
            stream=lambda: (int(color), missing() > 0),
        )

    async def events(self) -> dict[str, NDArray[np.uint32]]:
        if not self._waits.failed:
            await self._before_copy()
        # After a failure a PE may still be busy, and time under `hold` is not the launch's.
        if self._waits.failed:
            await self._link.hold(True)
        try:
            with self._link.doing("reading event counts"):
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
        await self._judge_reads()

    def tell_races(self) -> None:
        """Give the warnings that were held back in case the host was polling."""
        self._tell(self._read_races.warnings())

    async def whereabouts(self) -> list[str]:
        """Where each PE is now, if the back end can show that without being run."""
        if not self._monitor:
            return []
        return diagnose.describe_positions(self.program, await self._monitor.positions())

    async def leftovers(self) -> list[str]:
        """Warnings of wavelets that were never read."""
        async with self._link.zero_time():
            return (await diagnose.leftovers(self._link)).lines()

    @property
    def elapsed(self) -> int:
        """All cycles so far, or the model's rounds."""
        return self._link.status.cycle

    @property
    def asleep(self) -> bool:
        return self._link.quiescent

    def _cycles_since(self, start: int) -> int | None:
        return self._link.status.busy_cycles - start if self.backend.timed else None

    async def _before_copy(self) -> None:
        """Let the program finish what it is doing."""
        if not self._waits.failed:
            await self.wait()
        await self.settle()

    async def _judge_reads(self) -> None:
        """Before the host does something that may change what it has read."""
        await self._read_races.resolve()
        self.tell_races()

    async def _check_overruns(self) -> None:
        self._tell(await self._overruns.warnings())

    def _tell(self, warnings: list[str]) -> None:
        for warning in warnings:
            if self._warn:
                self._warn(warning)


def _ending(function: str) -> str:
    if function == BARRIER:
        return "each PE to end the task that it is running"
    done = "unblock_cmd_stream" if function.startswith(EXPORT) else "host.done"
    return f"{function.removeprefix(EXPORT)} to call {done}"
