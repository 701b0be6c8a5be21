"""The host's side of the fabric: words go in at the edges, time passes, and replies come out."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

import numpy as np

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.wse.backend import (
    Backend,
    Edge,
    RegisterBackdoor,
    Status,
    TimeSliced,
    Until,
    Words,
)
from waferlab.cosim.wse.link.activity import Activity, Progress
from waferlab.cosim.wse.link.channels import Channels
from waferlab.cosim.wse.link.inbox import Inbox
from waferlab.cosim.wse.link.packets import (
    Halfwords,
    Packets,
)
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import Mask, describe
from waferlab.firmware.wse.fabric import COMPASS, RAMP, READ_REPLY, ROUTE, WEST
from waferlab.firmware.wse.host_io import HostIo
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.regions import edge_of

SETTLE_CYCLES = 4096  # how long a mesh is given to fall asleep, besides crossing it
SLICE_TILE_CYCLES = 1 << 14  # the work between two reports of progress
LARGE_MESH = 1024  # PEs, from which reading each through the fabric is worth avoiding
ANSWER_CYCLES = 100_000  # how long a read may take, besides the time of its own words
CYCLES_PER_WORD = 16  # a host port's worst, when it must share the banks and the links


class HostLink:
    """It keeps what the host knows of the mesh: its last status, and what is on its way."""

    def __init__(
        self,
        program: Program,
        backend: Backend,
        progress: Progress | None = None,
        back_door: bool = True,
        host_io: HostIo | None = None,
    ) -> None:
        self.program, self.backend, self.activity = program, backend, Activity(progress)
        self.routing = program.routing()
        self.edges = {side: edge_of(side, program.width, program.height) for side in COMPASS}
        self.inbox = Inbox(program.width, program.height)
        self.status = Status(0, False, False, False, 0, 0, 0)
        self.channels = Channels(program, backend, host_io)
        self.code_changed = False  # whether the host has written over the images' code
        self.unsent = False  # whether wavelets wait at the edges
        self._slice: int | None = None
        if not isinstance(backend, TimeSliced):
            self._slice = max(4, SLICE_TILE_CYCLES // program.image_index.size)
        self.in_flight = np.zeros(program.height, np.int64)  # command words, by row
        has_backdoor = (
            back_door and isinstance(backend, RegisterBackdoor) and backend.has_register_backdoor
        )
        self.register_backdoor = cast(RegisterBackdoor, backend) if has_backdoor else None
        self._held = False
        self._quiescent = False  # the mesh is asleep, and has been given no reason to wake

    @property
    def quiescent(self) -> bool:
        """Whether nothing changes in the mesh until the host does something."""
        return self._quiescent

    async def hold(self, held: bool) -> None:
        self._held, self._quiescent = held, self._quiescent and held
        await self.channels.hold(held)

    @asynccontextmanager
    async def zero_time(self) -> AsyncIterator[None]:
        """If the mesh is asleep, hold it meanwhile, so that a transfer takes none of its time."""
        was_held, was_quiescent = self._held, self._quiescent
        await self.hold(was_held or was_quiescent)
        yield
        is_quiescent = was_quiescent and await self.settle()
        await self.hold(was_held)
        self._quiescent = is_quiescent

    def wake(self) -> None:
        """Treat the mesh as running, so that the next transfer crosses the fabric in its time."""
        self._quiescent = False

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        self._quiescent, self.unsent = False, True
        await self.channels.send(edge, color, words)

    async def run(self, cycles: int, until: Until, news: str = "") -> Status:
        """Run a slice of at most `cycles`, and file whatever left the mesh. `news` is progress."""
        try:
            self.status, taken = await self.channels.run(min(cycles, self._slice or cycles), until)
        except Mismatch as mismatch:
            mismatch.source = self.program.source(*mismatch.origin) if mismatch.origin else None
            raise
        self._quiescent, self.unsent = self.status.asleep, bool(self.status.unsent)
        for (edge, color), words in taken.items():
            self.file(edge, color, words)
        checked = f", {self.status.checked:,} values checked" if self.status.checked else ""
        self.activity.show(f"cycle {self.status.cycle:,}{checked}{news}")
        return self.status

    def file(self, edge: Edge, color: int, words: Words) -> None:
        if color == self.program.arch.reply_color:
            self.inbox.add_replies(edge.y, words)
        elif not self._is_a_copy(edge, color):
            self.inbox.add_words(edge.x, edge.y, color, words)

    def _is_a_copy(self, edge: Edge, color: int) -> bool:
        """A route may lead to the host by the ramp and by edges. The first way is enough."""
        ways = [RAMP, *(side for side in COMPASS if self.edges[side][edge.y, edge.x])]
        earlier = sum(1 << way for way in ways[: ways.index(edge.side)])
        words = self.routing.choices(color)[:, edge.y, edge.x].tolist()
        sets = [tx for word in words if (tx := ROUTE.unpack(word).tx) >> edge.side & 1]
        return bool(sets) and all(tx & earlier for tx in sets)

    async def pass_time(self, cycles: int) -> None:
        """Let exactly that many cycles pass, though the mesh may sleep through them."""
        end = self.status.cycle + cycles
        while (left := end - self.status.cycle) > 0:
            if self._quiescent:
                await self.channels.idle(left)
            await self.run(left, Until(fault=False))

    async def drain_channels(self) -> None:
        """Until the host has all that has left the mesh, unless it does not wait for that."""
        await self.pass_time(self.channels.cycles_owed())

    async def settle(self, extra_cycles: int = 0, *, grace: bool = True) -> bool:
        """Give the mesh time to fall asleep, and say whether it did."""
        left = SETTLE_CYCLES * grace + 4 * (self.program.width + self.program.height) + extra_cycles
        end = self.status.cycle + left
        while not (await self.run(left, Until(fault=False))).asleep:
            left = end - self.status.cycle
            if left <= 0:
                return False
        return True

    async def command(self, packets: Packets) -> None:
        for y, words in packets:
            self.in_flight[y] += len(words)
            await self.send(Edge(0, y, WEST), self.program.arch.command_color, words)

    async def answers(self, mask: Mask, count: int) -> Halfwords:
        """Wait for the replies to reads that have been sent."""
        words = int((self.in_flight + count * mask.sum(axis=1)).max()) + self.program.width
        end = self.status.cycle + ANSWER_CYCLES + CYCLES_PER_WORD * words
        end += self.channels.longest_pause
        stuck = False
        while (missing := self.inbox.missing(READ_REPLY, mask, count)).any():
            if stuck:
                raise RunError(
                    f"no answer from {describe(missing > 0)}: "
                    "has the program rewritten the routes of the host's colors?"
                )
            until = Until(received=int(missing.sum()), fault=False)
            status = await self.run(end - self.status.cycle, until)
            stuck = status.asleep or status.cycle >= end
        self.in_flight[mask.any(axis=1)] = 0
        return self.inbox.take(READ_REPLY, mask, count)
