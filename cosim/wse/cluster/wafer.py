"""One wafer: a mesh that runs the streaming firmware, seen from the north ends of its columns."""

from collections import Counter
from collections.abc import Sequence
from threading import Event
from typing import NamedTuple, cast

import numpy as np

from waferlab.cosim.wse import diagnose
from waferlab.cosim.wse.backend import Backend, Edge, HostClocked, Until, Words
from waferlab.cosim.wse.cluster.swarmx import Counts
from waferlab.cosim.wse.diagnose.monitor import monitor_of
from waferlab.cosim.wse.diagnose.overruns import Overruns
from waferlab.cosim.wse.host import loading
from waferlab.cosim.wse.host.copies import Copier
from waferlab.cosim.wse.host.launches import Launcher, entry_points
from waferlab.cosim.wse.host.waits import Waits
from waferlab.cosim.wse.link.counters import NAMES, read_events
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.errors import RunError
from waferlab.firmware.wse.fabric import NORTH
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.streaming.firmware import REPLY_COLOR, STREAM_COLOR

_ON_THEIR_WAY = 2  # wavelets that may yet leave once an edge shows no room
_LEAST_ROOM = 16  # an edge with less shows none, so that it need not be watched word by word
_AWAITED = "the step's replies"


class Order(NamedTuple):
    """One quantum. Cycles and counts start from 0 in each run."""

    cycles: range
    arriving: Sequence[bytes]  # for each column
    allowed: Counts  # the replies that each column has had credits for


class Report(NamedTuple):
    unread: Counts  # words that wait in each column's buffer
    replies: list[bytearray]  # that left each column in the quantum
    asleep: bool
    failure: RunError | None


class _NorthLink(HostLink):
    def __init__(self, program: Program, backend: Backend, back_door: bool) -> None:
        super().__init__(program, backend, back_door=back_door)
        self.replies = [bytearray() for _ in range(program.width)]
        self.replied: Counts = np.zeros(program.width, np.int64)

    def file(self, edge: Edge, color: int, words: Words) -> None:
        if color == REPLY_COLOR:
            self.replies[edge.x] += words.tobytes()
            self.replied[edge.x] += len(words)
        else:
            super().file(edge, color, words)


class Wafer:
    """Await `load` first. Once `stop` is set, it gives up a quantum as soon as it can.

    The model has no clock and its edges no buffers, so there a cycle is a round, and nothing is
    held back.
    """

    def __init__(self, program: Program, backend: Backend, back_door: bool, stop: Event) -> None:
        self._link = _NorthLink(program, backend, back_door)
        self._back_door, self._stop = back_door, stop
        self._clocked = cast(HostClocked, backend) if self._link.channels.has_clock else None
        self._full = np.zeros(program.width, bool)
        self._start = self._checked = 0
        self._events = dict.fromkeys(NAMES, np.zeros((1, 1), np.uint32))

    async def load(self) -> None:
        link, program = self._link, self._link.program
        await loading.load(link, Copier(link, self._back_door), self._back_door)
        launcher = Launcher(link, Waits(link, None, None, Overruns(program, None, None)))
        await launcher.start("main", entry_points(program, "main", None), together=True)
        await link.settle()

    async def begin(self) -> int:
        """Gives what the PEs' clock reads, which stands still between this mesh's runs."""
        self._start, self._link.replied[:] = self._link.channels.clock, 0
        return self._start

    async def advance(self, order: Order) -> Report:
        link, failure = self._link, None
        await self._sleep_until(order.cycles.start)
        for x, words in enumerate(order.arriving):
            if words:
                await link.send(Edge(x, 0, NORTH), STREAM_COLOR, np.frombuffer(words, np.uint32))
        try:
            await self._run(link.channels.clock + len(order.cycles), order.allowed)
        except RunError as error:
            failure = error
        unread = np.zeros_like(link.replied)
        if self._clocked and link.unsent and not failure:
            unread = await self._clocked.waiting(NORTH, STREAM_COLOR)
        replies, link.replies = link.replies, [bytearray() for _ in link.replies]
        return Report(unread, replies, link.quiescent, failure)

    async def end(self, cycle: int) -> tuple[Counter[str], int]:
        """The run's event counts, and the values that it compared in lockstep. The mesh sleeps."""
        link, before, checked = self._link, self._events, self._checked
        await self._sleep_until(cycle)
        async with link.zero_time():
            self._events = await read_events(link)
        self._checked = link.status.checked
        counts = {name: int((each - before[name]).sum()) for name, each in self._events.items()}
        return Counter(counts), self._checked - checked

    async def why_unfinished(self, limit: int | None) -> RunError:
        """The report of a stall, or else of reaching that limit of cycles."""
        async with self._link.zero_time():
            if limit:
                return await diagnose.cycle_limit(self._link, _AWAITED, limit)
            return await diagnose.stall(self._link, _AWAITED)

    async def whereabouts(self) -> list[str]:
        monitor, program = monitor_of(self._link.backend), self._link.program
        return diagnose.describe_positions(program, await monitor.positions()) if monitor else []

    async def _sleep_until(self, cycle: int) -> None:
        channels = self._link.channels
        if self._clocked and (cycles := self._start + cycle - channels.clock):
            await channels.idle(cycles)

    async def _run(self, end: int, allowed: Counts) -> None:
        """The edges change only at set counts of replies, so a back end's slices do not matter."""
        link = self._link
        look_at: int | None = int(link.replied.sum())
        while (left := end - link.channels.clock) > 0 and not self._stop.is_set():
            replied = int(link.replied.sum())
            if look_at is not None and replied >= look_at:
                safe = await self._hold_back(allowed - link.replied, left)
                look_at = None if safe is None else replied + safe
            until = Until(received=None if look_at is None else look_at - replied)
            status = await link.run(left, until)
            if status.fault:
                raise await diagnose.fault(link)
            if status.asleep:
                break

    async def _hold_back(self, room: Counts, cycles: int) -> int | None:
        """Close the edges that lack room. Gives how many replies may fill another, if any can."""
        if not self._clocked:
            return None
        if ((full := room < _LEAST_ROOM) != self._full).any():
            self._full = full
            await self._clocked.set_backpressure(NORTH, REPLY_COLOR, full)
        safe = int((room[~full] - _ON_THEIR_WAY).min(initial=cycles))
        return safe if safe < cycles else None
