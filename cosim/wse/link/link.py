"""The host's side of the fabric: letting time pass, and moving bytes through the host ports."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Protocol, cast, runtime_checkable

import numpy as np

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.wse.backend import Backend, Bytes, Edge, RegisterBackdoor, Status, Until, Words
from waferlab.cosim.wse.link.channels import Channels
from waferlab.cosim.wse.link.packets import (
    Halfwords,
    Inbox,
    Packets,
    boot_packets,
    read_packet,
    read_packets,
    register_packets,
    write_packets,
)
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import Mask, describe, row_runs
from waferlab.firmware.wse.fabric import COMPASS, RAMP, READ_REPLY, ROUTE, WEST
from waferlab.firmware.wse.host_io import HostIo
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.regions import edge_of
from waferlab.firmware.wse.registers import PE_X, RANDOM, Register

Progress = Callable[[str], None]  # is told often what the host is doing, and how far it is

SETTLE_CYCLES = 4096  # how long a mesh is given to fall asleep, besides crossing it
SLICE_TILE_CYCLES = 1 << 14  # the work between two reports of progress
PIECE_HALFWORDS = 1 << 18  # likewise, through the register door
LARGE_MESH = 1024  # PEs, from which reading each through the fabric is worth avoiding
ANSWER_CYCLES = 100_000  # how long a read may take, besides the time of its own words
CYCLES_PER_WORD = 16  # a host port's worst, when it must share the banks and the links


@runtime_checkable
class TimeSliced(Protocol):
    """A back end whose `run` returns by itself after a bounded amount of work."""

    evaluated: int  # tile-cycles so far


class HostLink:
    """Transfers that do not depend on the program: they work on a busy or a halted PE too."""

    def __init__(
        self,
        program: Program,
        backend: Backend,
        progress: Progress | None = None,
        back_door: bool = True,
        host_io: HostIo | None = None,
    ) -> None:
        self.program, self.backend, self._progress = program, backend, progress
        self.routing = program.routing()
        self.edges = {side: edge_of(side, program.width, program.height) for side in COMPASS}
        self.inbox = Inbox(program.width, program.height)
        self.status = Status(0, False, False, False, 0, 0, 0)
        self.channels = Channels(program, backend, host_io)
        self.code_changed = False  # whether the host has written over the images' code
        self.unsent = False  # whether wavelets wait at the edges
        self._activity = "running"
        self._slice: int | None = None
        if not isinstance(backend, TimeSliced):
            self._slice = max(4, SLICE_TILE_CYCLES // program.image_index.size)
        self._in_flight = np.zeros(program.height, np.int64)  # command words, by row
        has_door = (
            back_door and isinstance(backend, RegisterBackdoor) and backend.has_register_backdoor
        )
        self._door = cast(RegisterBackdoor, backend) if has_door else None
        self._held = False
        self._quiescent = False  # the mesh is asleep, and has been given no reason to wake

    @property
    def quiescent(self) -> bool:
        """Whether nothing changes in the mesh until the host does something."""
        return self._quiescent

    @contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        """Name what the host is doing, for the reports of progress."""
        before, self._activity = self._activity, activity
        try:
            yield
        finally:
            self._activity = before

    def show_share(self, done: int, total: int) -> None:
        self._show(f"{done:,} of {total:,} PEs")

    def _show(self, news: str) -> None:
        if self._progress:
            self._progress(f"{self._activity}: {news}")

    async def hold(self, held: bool) -> None:
        self._held, self._quiescent = held, self._quiescent and held
        await self.channels.hold(held)

    @asynccontextmanager
    async def zero_time(self) -> AsyncIterator[None]:
        """If the mesh is asleep, hold it meanwhile, so that a transfer takes none of its time."""
        was_held, was_quiescent = self._held, self._quiescent
        await self.hold(was_held or was_quiescent)
        yield
        still = was_quiescent and await self.settle()
        await self.hold(was_held)
        self._quiescent = still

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
            if color == self.program.arch.reply_color:
                self.inbox.add_replies(edge.y, words)
            elif not self._is_a_copy(edge, color):
                self.inbox.add_words(edge.x, edge.y, color, words)
        checked = f", {self.status.checked:,} values checked" if self.status.checked else ""
        self._show(f"cycle {self.status.cycle:,}{checked}{news}")
        return self.status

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

    async def settle(self, extra_cycles: int = 0, *, grace: bool = True) -> bool:
        """Give the mesh time to fall asleep, and say whether it did."""
        left = SETTLE_CYCLES * grace + 4 * (self.program.width + self.program.height) + extra_cycles
        end = self.status.cycle + left
        while not (await self.run(left, Until(fault=False))).asleep:
            left = end - self.status.cycle
            if left <= 0:
                return False
        return True

    async def wait_for_backdoor(self) -> None:
        """Let a large mesh fall asleep, unless reading it through the fabric would be less work."""
        backend, pes = self.backend, self.program.image_index.size
        if self._door and isinstance(backend, TimeSliced) and pes >= LARGE_MESH:
            # Each PE's answer crosses half a row, on average.
            end = backend.evaluated + pes * self.program.width // 2
            while not self._quiescent and backend.evaluated < end:
                await self.run(SETTLE_CYCLES, Until(fault=False))

    async def command(self, packets: Packets) -> None:
        for y, words in packets:
            self._in_flight[y] += len(words)
            await self.send(Edge(0, y, WEST), self.program.arch.command_color, words)

    async def load_registers(self) -> None:
        """Start to give every PE, just out of reset and held, the program's settings."""
        program, alike, later = self.program, {}, []
        for address, values in program.registers():
            changed = values != program.at_reset(address)
            # What a tile makes of a seed depends on where it is.
            if self._door and self._quiescent and address not in (RANDOM.at(0), RANDOM.at(1)):
                alike[address] = np.where(changed, values.astype(np.int32), -1)
            else:
                later.append(register_packets(changed, address, values))
        if self._door and alike:
            await self._door.boot(*boot_packets(alike))
        for packets in later:
            await self.command(packets)

    async def flush(self, mask: Mask, *, expects_sleep: bool = True) -> None:
        """Return once the commands sent to those PEs have taken effect."""
        # Sleep proves it for nothing. Failing that, a read does, since commands keep their order.
        if not (expects_sleep and await self.settle(2 * int(self._in_flight.max()))):
            await self.read_halfwords(mask, PE_X.address, 1)
        self._in_flight[:] = 0

    async def read_halfwords(self, mask: Mask, address: int, count: int) -> Halfwords:
        """Read memory or registers, as [PE in reading order, count]."""
        if not mask.any():
            return np.zeros((0, count), "<u2")
        async with self.zero_time():
            if self._door and self._quiescent:
                return await self._read_by_door(self._door, mask, address, count)
            return await self._read_by_fabric(mask, address, count)

    async def _read_by_door(
        self, door: RegisterBackdoor, mask: Mask, address: int, count: int
    ) -> Halfwords:
        rows, packet = np.nonzero(mask)[0], read_packet(address, count)
        values, done = np.zeros((len(rows), count), "<u2"), 0
        pieces = -(-len(rows) * (len(packet) + count) // PIECE_HALFWORDS)
        # A piece takes rows from all over the mesh, so that every rank has a part in it.
        piece_of_row = np.arange(len(mask)) % pieces
        piece_of_pe = piece_of_row[rows]
        for piece in np.unique(piece_of_pe):
            answers = await door.ask(mask & (piece_of_row == piece)[:, None], packet, count)
            values[piece_of_pe == piece] = answers
            done += len(answers)
            self.show_share(done, len(rows))
        return values

    async def _read_by_fabric(self, mask: Mask, address: int, count: int) -> Halfwords:
        await self.command(read_packets(mask, address, count))
        return await self.answers(mask, count)

    async def answers(self, mask: Mask, count: int) -> Halfwords:
        """Wait for the replies to reads that have been sent."""
        words = int((self._in_flight + count * mask.sum(axis=1)).max()) + self.program.width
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
        self._in_flight[mask.any(axis=1)] = 0
        return self.inbox.take(READ_REPLY, mask, count)

    async def read_register(
        self, mask: Mask, register: Register, index: int | None = None
    ) -> Halfwords:
        """A register array, or one entry of it, as [y, x, entry]. It is zero outside `mask`."""
        count = register.count(self.program.arch) if index is None else 1
        values = np.zeros((*mask.shape, count), "<u2")
        values[mask] = await self.read_halfwords(mask, register.at(index or 0), count)
        return values

    async def read_bytes(self, mask: Mask, address: int, length: int) -> Bytes:
        """Read memory at any alignment, as [PE in reading order, length]."""
        skip = address % 2
        halfwords = await self.read_halfwords(mask, address - skip, (skip + length + 1) // 2)
        return halfwords.view(np.uint8)[:, skip : skip + length]

    async def write_bytes(self, mask: Mask, address: int, data: Bytes) -> None:
        """Start to write data[PE in reading order, :], or flat `data` to all. See `flush`."""
        address, data = await self.widened(mask, address, data)
        y, x = np.nonzero(mask)
        spans = row_runs(mask) if data.ndim == 1 else (y, x, x)
        await self.command(write_packets(spans, address, data))

    async def widened(self, mask: Mask, address: int, data: Bytes) -> tuple[int, Bytes]:
        """The same write, as one of whole halfwords."""
        if address % 2:
            address -= 1
            data = await self._with_byte(mask, data, 0, address)
        if data.shape[-1] % 2:
            data = await self._with_byte(mask, data, data.shape[-1], address + data.shape[-1])
        return address, data

    async def _with_byte(self, mask: Mask, data: Bytes, position: int, address: int) -> Bytes:
        """Widen `data` by the byte at `address`, since a host port writes no less than two."""
        kept = (await self.read_bytes(mask, address, 1))[:, 0]
        return np.insert(np.broadcast_to(data, (len(kept), data.shape[-1])), position, kept, axis=1)
