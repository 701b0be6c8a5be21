"""The I/O channels and the buffers between a host and the west ends of the rows.

They lie outside the program's rectangle, so they are a timed model and not RTL. They decide only
when words reach a row's link, and when that link has room for replies.
See docs/how-it-works/host-bandwidth.md.
"""

from collections import deque
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import cast

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.backend import Backend, Edge, HostClocked, Status, Until, Words
from waferlab.cosim.wse.link.inbox import count_streamed
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.fabric import WEST
from waferlab.firmware.wse.host_io import MAX_CHANNELS, HostIo
from waferlab.firmware.wse.program import Program

Counts = NDArray[np.int64]  # one for each row

BUFFER_WAVELETS = 46 * 1024 // 4  # in each PE of a buffer
BURST = 64  # a stream has a channel for so many cycles at a time


@dataclass
class _Channel:
    """It carries a wavelet a cycle each way, for a band of rows."""

    rows: slice
    in_free_at: int = 0
    out_free_at: int = 0
    turns: deque[int] = field(default_factory=deque)  # the rows for which a stream waits

    @property
    def height(self) -> int:
        return int(self.rows.stop - self.rows.start)


class Channels:
    """Stands between a host and its back end, whose calls of the same names these are.

    Without `io`, each row has a channel of its own. Times are those of the PEs' clock.
    """

    def __init__(self, program: Program, backend: Backend, io: HostIo | None) -> None:
        if io and not (1 <= io.channels <= MAX_CHANNELS and min(io) >= 0):
            raise InputError(
                f"there are 1 to {MAX_CHANNELS} channels, and no negative widths: {io}"
            )
        self._backend, self._arch, height = backend, program.arch, program.height
        self.has_clock = isinstance(backend, HostClocked)
        self._io = io if io and self.has_clock else HostIo(height)
        count = self._io.channels
        tops = [-(-height * each // count) for each in range(count + 1)] if count < height else []
        self._shared = [_Channel(slice(*each)) for each in pairwise(tops)]
        self._channel_of = [each for each in self._shared for _ in range(each.height)]
        colors = range(program.arch.program_colors)
        self._streams_out = bool(tops) and any(program.streams_out(each).any() for each in colors)
        self.clock = 0
        self._cycle, self._held = 0, False
        self._ahead_since: int | None = None
        self._stock = np.zeros(height, np.int64)  # words fetched ahead into the west buffers
        self._queues: list[deque[Words]] = [deque() for _ in self._channel_of]
        self._queued = np.zeros(height, np.int64)
        self._is_new, self._feed_at = False, 0
        self._backpressure = np.zeros(height, bool)
        self._replies_until = 0

    @property
    def longest_pause(self) -> int:
        """How long other rows' streams may hold up a row's replies."""
        return 2 * BURST * len(self._channel_of)

    def run_ahead(self) -> None:
        """The host gives its next commands now, and waits for none of them until `fall_back`."""
        if self._ahead_since is None:
            self._ahead_since = self.clock

    def fall_back(self) -> None:
        self._ahead_since, self._stock[:] = None, 0

    def cycles_owed(self) -> int:
        """Until the host has all that has left the mesh. While it is ahead, it waits for none."""
        if self._ahead_since is not None:
            return 0
        return max([0, *(each.out_free_at - self.clock for each in self._shared)])

    def plan_in(self, words: Counts, *, alike: bool) -> Counts:
        """In how many cycles each row's words reach it. If they are `alike`, they cross once."""
        starts = np.full(len(words), self._io.width_west_buf)
        for channel in self._shared:
            own = words[channel.rows]
            if alike:
                channel.in_free_at = self.clock + int(own.max())
                continue
            rest = own - self._prefetched(channel, own)
            # A row starts in time to take its last word as that arrives.
            starts[channel.rows] += np.maximum(np.cumsum(rest) - own, 0)
            channel.in_free_at = self.clock + int(rest.sum())
        return starts

    def plan_out(self, replies: Counts) -> Counts:
        """In how many cycles each row may start to send its replies. `carry_out` must follow."""
        starts = np.zeros(len(replies), np.int64)
        for channel in self._shared:
            own, backlog = replies[channel.rows], max(0, channel.out_free_at - self.clock)
            turns = backlog + np.cumsum(own) - own
            room = max(0, BUFFER_WAVELETS * self._io.width_east_buf - backlog // channel.height)
            starts[channel.rows] = np.where(own <= room, 0, np.maximum(turns - room, 0))
        return starts

    def carry_out(self, replies: Counts, since: int) -> None:
        for channel in self._shared:
            if count := int(replies[channel.rows].sum()):
                start = max(channel.out_free_at, since + self._io.width_east_buf)
                channel.out_free_at = start + count

    def _prefetched(self, channel: _Channel, words: Counts) -> Counts:
        """Those that crossed while earlier commands ran, if the host had given this one by then."""
        stock = self._stock[channel.rows]
        if self._ahead_since is not None and (rows := np.count_nonzero(words)):
            idle = max(0, self.clock - max(self._ahead_since, channel.in_free_at))
            stock[:] = np.minimum(stock + idle // rows, BUFFER_WAVELETS * self._io.width_west_buf)
            stock[words == 0] = 0
        taken: Counts = np.minimum(stock, words)
        stock -= taken
        return taken

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        if not (self._shared and color == self._arch.stream_color):
            await self._backend.send(edge, color, words)
        elif len(words):
            if not self._queued[edge.y]:
                self._channel_of[edge.y].turns.append(edge.y)
            self._queues[edge.y].append(words)
            self._queued[edge.y] += len(words)
            self._is_new = True

    async def hold(self, held: bool) -> None:
        """The channels stand still with the clock, and then keep no reply back."""
        if held != self._held and self._backpressure.any():
            await self._set_backpressure(self._backpressure & (not held))
        self._held = held
        await self._backend.hold(held)

    async def idle(self, cycles: int) -> None:
        await self._clocked.idle(cycles)
        self._cycle += cycles
        self.clock += 0 if self._held else cycles

    async def run(self, cycles: int, until: Until) -> tuple[Status, dict[tuple[Edge, int], Words]]:
        """It also gives what `take` does, and returns early when a channel has something to do."""
        pacing = bool(self._shared) and not self._held
        if pacing:
            await self._feed()
            await self._hold_back()
            cycles, until = self._limits(cycles, until)
        before, status = self._cycle, await self._backend.run(cycles, until)
        self.clock += 0 if self._held else status.cycle - before
        self._cycle, taken = status.cycle, await self._backend.take()
        if taken and self._streams_out:
            self._count(taken)
        if pacing and status.asleep and (self._backpressure.any() or await self._can_feed()):
            rest = max(0, before + cycles - status.cycle)
            await self.idle(rest)
            busy_cycles = status.busy_cycles + rest * status.busy
            status = replace(status, cycle=self._cycle, busy_cycles=busy_cycles, asleep=False)
        if self._shared:
            status = replace(status, unsent=status.unsent + int(self._queued.sum()))
        return status, taken

    @property
    def _clocked(self) -> HostClocked:
        return cast(HostClocked, self._backend)

    def _limits(self, cycles: int, until: Until) -> tuple[int, Until]:
        if self._queued.any():
            cycles, until = min(cycles, self._feed_at - self.clock), replace(until, sent=False)
        if self._backpressure.any() or self.clock < self._replies_until:
            cycles = min(cycles, BURST - self.clock % BURST)
        elif self._streams_out:
            until = replace(until, received=1 if until.received is None else min(1, until.received))
        return cycles, until

    async def _room(self) -> Counts:
        """A row that does not read fills its buffer, and then gives up its turns."""
        capacity = BUFFER_WAVELETS * self._io.width_west_buf + 2 * BURST
        return np.maximum(capacity - await self._clocked.waiting(WEST, self._arch.stream_color), 0)

    async def _can_feed(self) -> bool:
        return bool(self._queued.any() and (await self._room())[self._queued > 0].any())

    async def _feed(self) -> None:
        if not (self._is_new or (self.clock >= self._feed_at and self._queued.any())):
            return
        room, longest = await self._room(), 0
        for channel in self._shared:
            if self._is_new:
                early = self._prefetched(channel, np.minimum(self._queued, room)[channel.rows])
                for y in (channel.rows.start + np.flatnonzero(early)).tolist():
                    room[y] -= await self._give(y, int(early[y - channel.rows.start]))
            left = BURST if self.clock >= channel.in_free_at else 0
            for _ in range(len(channel.turns)):
                if not left:
                    break
                y = channel.turns.popleft()
                left -= (given := await self._give(y, min(left, int(room[y]))))
                if given:
                    channel.in_free_at = self.clock + BURST - left
                if self._queued[y]:
                    channel.turns.append(y)
            longest = max(longest, min(BURST, channel.in_free_at - self.clock))
        self._is_new, self._feed_at = False, self.clock + (longest or BURST)

    async def _give(self, y: int, most: int) -> int:
        queue, count = self._queues[y], min(most, int(self._queued[y]))
        parts, left = [], count
        while left:
            parts.append((first := queue.popleft())[:left])
            if len(first) > left:
                queue.appendleft(first[left:])
            left -= len(parts[-1])
        if count:
            await self._backend.send(Edge(0, y, WEST), self._arch.stream_color, np.hstack(parts))
        self._queued[y] -= count
        return count

    def _count(self, taken: dict[tuple[Edge, int], Words]) -> None:
        """Time goes by whole bursts here, so that it does not depend on a back end's slices."""
        start = (self.clock - 1) // BURST * BURST
        self._replies_until = start + 2 * BURST
        replies = np.zeros(len(self._backpressure), np.int64)
        for (edge, color), words in taken.items():
            if color == self._arch.reply_color:
                replies[edge.y] += count_streamed(words)
        self.carry_out(replies, start)

    async def _hold_back(self) -> None:
        """Rows whose buffers are full find no room at their edge."""
        if self.clock % BURST or not self._streams_out:
            return
        backpressure = np.zeros_like(self._backpressure)
        capacity = BUFFER_WAVELETS * self._io.width_east_buf
        for channel in self._shared:
            backpressure[channel.rows] = channel.out_free_at - self.clock > (
                capacity * channel.height + BURST
            )
        if (backpressure != self._backpressure).any():
            self._backpressure = backpressure
            await self._set_backpressure(backpressure)

    async def _set_backpressure(self, rows: Mask) -> None:
        await self._clocked.set_backpressure(WEST, self._arch.reply_color, rows)
