"""The host protocol, written once as coroutines over a `Backend`."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.cosim.wse import host_door, host_events, host_places, reports
from waferlab.cosim.wse.backend import Backend, Bytes, Edge, Until
from waferlab.cosim.wse.host_arrays import Frame, check_count, element_type
from waferlab.cosim.wse.host_link import HostLink, Progress
from waferlab.cosim.wse.host_packets import data_packets
from waferlab.cosim.wse.host_places import Target
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.wse.arch import CACHE_BASE
from waferlab.firmware.wse.fabric import COMPASS, RAMP, WEST
from waferlab.firmware.wse.labels import EXPORT, START
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.regions import Mask, Rect, Where, describe
from waferlab.firmware.wse.registers import LAUNCH
from waferlab.firmware.wse.routing import receives

MAX_CYCLES = 1_000_000
WATCH_CYCLES = 2048


class Host:
    """Loads a Program into a mesh just out of reset, and then talks to it.

    Await `load` first. The other methods are those of `Device`, which documents them.
    """

    def __init__(
        self,
        program: Program,
        backend: Backend,
        *,
        max_cycles: int | None = MAX_CYCLES,
        back_door: bool = True,
        progress: Progress | None = None,
    ) -> None:
        if max_cycles is not None and max_cycles < 1:
            raise InputError(f"max_cycles must be at least 1, or None, not {max_cycles}")
        self.program, self.backend = program, backend
        self.max_cycles, self.back_door = max_cycles, back_door
        self.watcher: Callable[[], object] | None = None
        self._link = HostLink(program, backend, progress, back_door)
        self._fault: RunError | None = None
        self._launched: str | None = None  # the function that has yet to be seen to finish
        self._failed = False  # so that copies after a failure show the state that it left
        self._loaded_at = self._launched_at = 0  # in busy cycles

    @property
    def checked(self) -> int:
        return self._link.status.checked

    @property
    def cycles(self) -> int | None:
        return self._cycles_since(self._loaded_at)

    @property
    def clock(self) -> int | None:
        return self._link.clock if self.backend.timed else None

    @property
    def launching(self) -> bool:
        return bool(self._launched) and self._link.status.busy

    async def load(self) -> None:
        """Load images and registers with every task held, and run `_start` where there is one."""
        with self._link.doing("loading"):
            await self._load()
        if host_places.having(self.program, START).any():
            await self.launch(START)
        self._loaded_at = self._launched_at = self._link.status.busy_cycles

    async def _load(self) -> None:
        program, link = self.program, self._link
        await link.hold(True)
        back_door = self.back_door and await link.settle()
        for index, image in enumerate(program.images):
            # A simulator's memory starts as zeros. Padding to a word saves a read by the fabric.
            size = len(image.data) if back_door else image.size
            data = np.frombuffer(image.data.ljust(size + -size % 4, b"\0"), np.uint8)
            mask = program.image_index == index
            await self._put(Frame(None, mask.shape), mask, 0, data, back_door)
            if not back_door and any(each.address >= CACHE_BASE for each in image.symbols.values()):
                zeros = np.zeros(program.arch.cache_bytes, np.uint8)  # a board's outlives a reset
                await link.write_bytes(mask, CACHE_BASE, zeros)
        for mask, address, data in program.patched():
            await self._put(Frame(None, mask.shape), mask, address, data, back_door)
        await link.load_registers()
        await link.flush(program.select(None))
        await link.hold(False)

    async def write(
        self,
        symbol: Target,
        array: ArrayLike,
        where: Where = None,
        wait: bool = True,
        timed: bool = False,
    ) -> None:
        frame = Frame(where, self.program.select(where).shape)
        data = frame.elements(array).view(np.uint8)
        places = host_places.find(self.program, symbol, where)
        host_places.check_fit(symbol, places, data.shape[-1])
        back_door = await self._before_copy(wait)
        with self._link.doing(f"writing {host_places.label(symbol)}"):
            for place, mask in places:
                if timed:
                    self._link.wake()
                elif back_door and host_places.has_back_door(place):
                    await self._put(frame, mask, place.address, data, back_door=True)
                    continue
                async with self._link.unseen():
                    await self._put(frame, mask, place.address, data, back_door=False)
                    await self._link.flush(mask)

    async def read(
        self,
        symbol: Target,
        dtype: DTypeLike,
        count: int | None = None,
        where: Where = None,
        wait: bool = True,
        timed: bool = False,
    ) -> NDArray[Any]:
        frame, element = Frame(where, self.program.select(where).shape), element_type(dtype)
        places = host_places.find(self.program, symbol, where)
        if count is None:
            if not isinstance(symbol, str):
                raise InputError("an address has no size, so give a count")
            counts = {place.size // element.itemsize for place, _ in places}
            if len(counts) > 1:
                raise InputError(f"the size of {symbol} differs between PEs, so give a count")
            count = max(counts, default=0)
        length = check_count(count) * element.itemsize
        host_places.check_fit(symbol, places, length)
        back_door = await self._before_copy(wait)
        data = np.zeros((*frame.shape, length), np.uint8)
        link = self._link
        with link.doing(f"reading {host_places.label(symbol)}"):
            for place, mask in places if length else ():
                if timed:
                    link.wake()
                elif back_door and host_places.has_back_door(place):
                    await host_door.peek(link, frame, mask, place.address, data)
                    continue
                frame.put(data, mask, await link.read_bytes(mask, place.address, length))
        return data.view(element)

    async def launch(
        self, function: str, where: Where = None, wait: bool = True, together: bool = True
    ) -> int | None:
        places = host_places.find(self.program, function, where)
        code_end = self.program.per_pe(image.code_end for image in self.program.images)
        chosen = np.zeros(code_end.shape, bool)
        for place, mask in places:
            if place.address % 4 or (place.address >= code_end[mask]).any():
                raise InputError(f"{function} is not a function: it does not label an instruction")
            chosen |= mask
        await self.wait()
        await self._link.hold(together)
        before = self._link.status.busy_cycles
        with self._link.doing(f"launching {function}"):
            for place, mask in places:
                entry = np.array([place.address], "<u2").view(np.uint8)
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
        return await self._run_program(
            lambda: Until(sent=True) if self._link.unsent else None,
            lambda: "the mesh to take what was sent",
            may_sleep=True,
        )

    async def _await_launch(self, may_sleep: bool) -> None:
        await self._raise_fault()
        if self._launched and await self._run_program(
            lambda: Until(finished=True) if self._link.status.busy else None,
            lambda: _ending(self._launched or ""),
            may_sleep,
        ):
            self._launched = None

    async def settle(self) -> bool:
        asleep = await self._link.settle()
        if not self._failed:
            await self._raise_fault()
        return asleep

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

        await self._raise_fault()
        return await self._run_program(
            lambda: Until(received=left) if (left := int(missing().sum())) else None,
            lambda: f"{missing().sum():,} more on color {color} from {describe(missing() > 0)}",
            may_sleep,
            lambda: (int(color), missing() > 0),
        )

    async def events(self) -> dict[str, NDArray[np.uint32]]:
        if not self._failed:
            await self._before_copy()
        # After a failure a PE may still be busy, and time under `hold` is not the launch's.
        if self._failed:
            await self._link.hold(True)
        try:
            with self._link.doing("reading event counts"):
                return await host_events.read_events(self._link)
        finally:
            await self._link.hold(False)

    async def finish(self) -> None:
        """Let the mesh come to rest, so that a fault after the last `host.done` is not missed."""
        if not self._failed:
            await self.settle()

    async def leftovers(self) -> list[str]:
        """Warnings of wavelets that were never read."""
        async with self._link.unseen():
            return (await reports.leftovers(self._link)).lines()

    @property
    def elapsed(self) -> int:
        """All cycles so far, or the model's rounds."""
        return self._link.status.cycle

    @property
    def asleep(self) -> bool:
        return self._link.still

    def _cycles_since(self, start: int) -> int | None:
        return self._link.status.busy_cycles - start if self.backend.timed else None

    async def _before_copy(self, wait: bool = True) -> bool:
        """Let the program finish what it is doing, and say whether the back door may be used."""
        if not wait:
            return self._link.still and self.back_door
        if not self._failed:
            await self.wait()
        return await self.settle() and self.back_door

    async def _put(
        self, frame: Frame, mask: Mask, address: int, data: Bytes, back_door: bool
    ) -> None:
        if not data.size:
            return
        if back_door:
            await host_door.poke(self._link, frame, mask, address, data)
        else:
            await self._link.write_bytes(mask, address, frame.pick(data, mask))

    async def _run_program(
        self,
        pending: Callable[[], Until | None],
        awaited: Callable[[], str],
        may_sleep: bool,
        stream: Callable[[], reports.Stream | None] = lambda: None,
    ) -> bool:
        """Run until nothing is `pending`. `awaited` says what the host was waiting for.

        If the mesh falls asleep first, that is a stall, or with `may_sleep` the answer False.
        """
        link, start = self._link, self._link.status.cycle
        watch_at = start + WATCH_CYCLES
        report: Callable[[HostLink, str], Awaitable[RunError]] | None = None
        while until := pending():
            if may_sleep and report and link.status.asleep:
                return False
            if report:
                self._failed = True
                with link.doing("finding why the program did not finish"):
                    async with link.unseen():
                        error = await report(link, awaited())
                raise error
            left = self.max_cycles - (link.status.cycle - start) if self.max_cycles else MAX_CYCLES
            # The watcher's copies take time, so its turns must not depend on the back end's slices.
            if self.watcher:
                left = min(left, watch_at - link.status.cycle)
            status = await link.run(left, until)
            if self.watcher and not status.asleep and status.cycle >= watch_at:
                self.watcher()
                status, watch_at = link.status, link.status.cycle + WATCH_CYCLES
            await self._raise_fault()
            if status.asleep:
                report = functools.partial(reports.stall, stream=stream())
            elif self.max_cycles and status.cycle - start >= self.max_cycles:
                report = functools.partial(reports.cycle_limit, limit=self.max_cycles)
        self._failed = False
        return True

    async def _raise_fault(self) -> None:
        if self._link.status.fault:
            self._failed = True
            with self._link.doing("finding the fault"):
                self._fault = self._fault or await reports.fault(self._link)
            raise self._fault


def _ending(function: str) -> str:
    done = "unblock_cmd_stream" if function.startswith(EXPORT) else "host.done"
    return f"{function.removeprefix(EXPORT)} to call {done}"
