"""Copies between the host and the PEs' memories, and the cycles that they take.

A timed copy is one unbroken run of words down each row's link, which the channels start. On a
sleeping mesh, a row is then done a fixed time after its last word. So once the RTL has shown that
time, the data can go by the backdoor, and the clock advance by just what the fabric would take.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import numpy as np

from waferlab.cosim.wse.backend import Bytes, Words
from waferlab.cosim.wse.host import backdoor
from waferlab.cosim.wse.host.addresses import Places, has_back_door
from waferlab.cosim.wse.host.arrays import Frame, repeats_along
from waferlab.cosim.wse.link.channels import Counts
from waferlab.cosim.wse.link.link import HostLink
from waferlab.cosim.wse.link.packets import HEAD_WORDS, spaced_reads, write_packets, write_segments
from waferlab.firmware.grid import Indices, Mask, Rect, row_runs
from waferlab.firmware.image import Symbol

_FEWEST_READ = 4  # halfwords from a PE. Fewer would fit its queue, and be done out of turn
_TRIALS = ([-1], 8), ([0, -1], 8), ([0, -1], 24)  # columns and bytes


class _Overheads(NamedTuple):
    """The cycles that a row takes, besides one for each word written or halfword read."""

    write: int
    read: int
    read_per_pe: int


class Copier:
    """`data` is bytes, shaped as a `Frame`'s arrays are."""

    def __init__(self, link: HostLink, back_door: bool) -> None:
        self._link, self._channels, self._back_door = link, link.channels, back_door
        self._overheads: _Overheads | None = None

    async def measure(self) -> None:
        """Time a few short copies, which change nothing. The mesh is asleep and held.

        A changed tile may not take a word in every cycle. Its copies then always cross the fabric.
        """
        link, shape = self._link, self._link.program.image_index.shape
        if not (self._back_door and self._channels.has_clock and link.quiescent):
            return
        frame, at_once = Frame(Rect(0, 0, shape[1]), shape), np.zeros(shape[0], np.int64)
        found = []
        for columns, length in _TRIALS:
            mask, data = np.zeros(shape, bool), np.zeros((*frame.shape, length), np.uint8)
            mask[0, columns] = True
            places, start = [(Symbol(0, length), mask)], link.status.cycle
            await self.get(frame, places, data)
            await (write := _Write(frame, places, data, halves=False)).cross(link, at_once)
            middle = link.status.cycle
            await (read := _Read(frame, places, data)).cross(link, at_once)
            writing, reading = middle - start, link.status.cycle - middle
            found.append((writing - write.words.item(0), reading - read.replies.item(0)))
        (writing, one), (_, two), _ = found
        if found[1] == found[2] == (writing, two):
            self._overheads = _Overheads(writing, one - (two - one), two - one)

    async def write(self, frame: Frame, places: Places, data: Bytes, *, halves: bool) -> None:
        """Take the cycles that it must. With `halves`, each word carries one halfword."""
        link = self._link
        if not (self._channels.has_clock and places and data.size):
            return await self.put(frame, places, data, timed=link.backend.timed)
        copy = _Write(frame, places, data, halves=halves)
        starts = self._channels.plan_in(copy.words, alike=repeats_along(data, 0))
        if overheads := self._shortcut(places):
            await self.put(frame, places, data)
            return await link.pass_time(_latest(starts, copy.words) + overheads.write)
        return await copy.cross(link, starts)

    async def read(self, frame: Frame, places: Places, data: Bytes) -> None:
        """Likewise."""
        link, channels = self._link, self._channels
        if not (channels.has_clock and places and data.size):
            return await self.get(frame, places, data, timed=link.backend.timed)
        copy, since = _Read(frame, places, data), channels.clock
        starts = channels.plan_out(copy.replies)
        if overheads := self._shortcut(places):
            await self.get(frame, places, data)
            rows = copy.replies + copy.pes * overheads.read_per_pe
            await link.pass_time(_latest(starts, rows) + overheads.read)
        else:
            await copy.cross(link, starts)
        return channels.carry_out(copy.replies, since)

    async def put(self, frame: Frame, places: Places, data: Bytes, timed: bool = False) -> None:
        """By the quickest way. Unless it is `timed`, a sleeping mesh is held meanwhile."""
        link = self._link

        async def by_fabric(mask: Mask, address: int) -> None:
            async with link.zero_time():
                await link.write_bytes(mask, address, frame.pick(data, mask))
                await link.flush(mask)

        await self._each(frame, places, data, timed, backdoor.poke, by_fabric)

    async def get(self, frame: Frame, places: Places, data: Bytes, timed: bool = False) -> None:
        """Likewise."""

        async def by_fabric(mask: Mask, address: int) -> None:
            frame.put(data, mask, await self._link.read_bytes(mask, address, data.shape[-1]))

        await self._each(frame, places, data, timed, backdoor.peek, by_fabric)

    async def _each(
        self,
        frame: Frame,
        places: Places,
        data: Bytes,
        timed: bool,
        by_door: Callable[[HostLink, Frame, Mask, int, Bytes], Awaitable[None]],
        by_fabric: Callable[[Mask, int], Awaitable[None]],
    ) -> None:
        link = self._link
        for place, mask in places if data.size else ():
            if timed:
                link.wake()
            if self._back_door and link.quiescent and has_back_door(place):
                await by_door(link, frame, mask, place.address, data)
            else:
                await by_fabric(mask, place.address)

    def _shortcut(self, places: Places) -> _Overheads | None:
        is_open = self._link.quiescent and all(has_back_door(place) for place, _ in places)
        return self._overheads if is_open else None


class _Write:
    """`words` are those that each row's link carries."""

    def __init__(self, frame: Frame, places: Places, data: Bytes, *, halves: bool) -> None:
        self._frame, self._places, self._data, self._halves = frame, places, data, halves
        self.words = np.zeros(frame.mesh_height, np.int64)
        for place, mask in places:
            segments = write_segments(*_widened(place.address, data.shape[-1]), halves)
            packets = np.bincount(self._spans(place, mask)[0], minlength=len(self.words))
            self.words += packets * sum(HEAD_WORDS + each.words for each in segments)

    def _spans(self, place: Symbol, mask: Mask) -> tuple[Indices, Indices, Indices]:
        """Each packet's row, and first and last column. Neighbours share one if they can."""
        is_even = not (place.address % 2 or self._data.shape[-1] % 2)
        if is_even and repeats_along(self._data, 1):
            return row_runs(mask)
        y, x = np.nonzero(mask)
        return y, x, x

    async def cross(self, link: HostLink, starts: Counts) -> None:
        rows: dict[int, list[Words]] = defaultdict(list)
        reached, was_quiescent = ~link.program.select(None), link.quiescent
        for place, mask in self._places:
            y, first, last = spans = self._spans(place, mask)
            address, data = await link.widened(
                mask, place.address, self._frame.at(self._data, first, y)
            )
            for row, words in write_packets(spans, address, data, self._halves):
                rows[row].append(words)
            reached[y, last] = True
        await _send_in_turn(link, {y: np.hstack(each) for y, each in rows.items()}, starts)
        await link.flush(reached, expects_sleep=was_quiescent)


class _Read:
    """The PEs of a row are asked in turn, so that their replies do not get in each other's way.

    The row's last PE is then asked for a halfword, which ends the copy wherever its PEs lie.
    """

    def __init__(self, frame: Frame, places: Places, data: Bytes) -> None:
        self._frame, self._places, self._data = frame, places, data
        length = max(_widened(place.address, data.shape[-1])[1] for place, _ in places)
        self._count = max(length // 2, _FEWEST_READ)
        self.pes: Counts = np.sum([mask.sum(axis=1) for _, mask in places], axis=0)
        self.replies = self.pes * self._count

    async def cross(self, link: HostLink, starts: Counts) -> None:
        addresses = np.full(link.program.image_index.shape, -1, np.int32)
        for place, mask in self._places:
            addresses[mask] = place.address - place.address % 2
        asked, was_quiescent = addresses >= 0, link.quiescent
        await _send_in_turn(link, dict(spaced_reads(addresses, self._count)), starts)
        found = (await link.answers(asked, self._count)).view(np.uint8)
        last = np.zeros_like(asked)
        last[asked.any(axis=1), -1] = True
        await link.answers(last, 1)
        if was_quiescent:
            await link.settle()
        for place, mask in self._places:
            skip = place.address % 2
            self._frame.put(self._data, mask, found[mask[asked], skip:][:, : self._data.shape[-1]])


def _widened(address: int, length: int) -> tuple[int, int]:
    """To whole halfwords."""
    return address - address % 2, (address % 2 + length + 1) // 2 * 2


def _latest(starts: Counts, cycles: Counts) -> int:
    return int((starts + cycles)[cycles > 0].max())


async def _send_in_turn(link: HostLink, rows: dict[int, Words], starts: Counts) -> None:
    began = link.status.cycle
    for y in sorted(rows, key=starts.item):
        await link.pass_time(began + starts.item(y) - link.status.cycle)
        await link.command([(y, rows[y])])
