"""Choosing the way that a transfer takes, and counting its cycles.

A timed copy is one unbroken run of words down each row's link, which the channels start. On a
sleeping mesh, a row is then done a fixed time after its last word. So once the RTL has shown that
time, the data can go by the backdoor, and the clock advance by just what the fabric would take.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from waferlab.cosim.wse.link import backdoor, frontdoor, host_ports
from waferlab.cosim.wse.link.channels import Counts
from waferlab.cosim.wse.link.link import HostLink
from waferlab.cosim.wse.link.transfer import Transfer
from waferlab.firmware.grid import Mask, Rect

_TRIALS = ([-1], 8), ([0, -1], 8), ([0, -1], 24)  # columns and bytes


class _Overheads(NamedTuple):
    """The cycles that a row takes, besides one for each word written or halfword read."""

    write: int
    read: int
    read_per_pe: int


class Copier:
    def __init__(self, link: HostLink, back_door: bool) -> None:
        self._link, self._channels, self._has_backdoor = link, link.channels, back_door
        self._overheads: _Overheads | None = None

    async def measure(self) -> None:
        """Time a few short copies, which change nothing. The mesh is asleep and held.

        A changed tile may not take a word in every cycle. Its copies then always cross the fabric.
        """
        link, (height, width) = self._link, self._link.program.image_index.shape
        if not (self._has_backdoor and self._channels.has_clock and link.quiescent):
            return
        at_once, found = np.zeros(height, np.int64), []
        for columns, length in _TRIALS:
            mask, data = np.zeros((height, width), bool), np.zeros((1, width, length), np.uint8)
            mask[0, columns] = True
            trial, start = Transfer(Rect(0, 0, width), data, [(0, mask)]), link.status.cycle
            await self.get(trial)
            await (write := frontdoor.Write(link, trial)).run(at_once)
            middle = link.status.cycle
            await (read := frontdoor.Read(link, trial)).run(at_once)
            writing, reading = middle - start, link.status.cycle - middle
            found.append((writing - write.words.item(0), reading - read.replies.item(0)))
        (writing, one), (_, two), _ = found
        if found[1] == found[2] == (writing, two):
            self._overheads = _Overheads(writing, one - (two - one), two - one)

    async def write(self, transfer: Transfer) -> None:
        """Take the cycles that it must."""
        link, channels = self._link, self._channels
        if not (channels.has_clock and transfer.targets and transfer.data.size):
            return await self.put(transfer, timed=link.backend.timed)
        write = frontdoor.Write(link, transfer)
        starts = channels.plan_in(write.words, alike=write.rows_alike)
        if overheads := self._shortcut(transfer):
            await self.put(transfer)
            return await link.pass_time(_latest(starts, write.words) + overheads.write)
        return await write.run(starts)

    async def read(self, transfer: Transfer) -> None:
        """Likewise."""
        link, channels = self._link, self._channels
        if not (channels.has_clock and transfer.targets and transfer.data.size):
            return await self.get(transfer, timed=link.backend.timed)
        read, since = frontdoor.Read(link, transfer), channels.clock
        starts = channels.plan_out(read.replies)
        if overheads := self._shortcut(transfer):
            await self.get(transfer)
            rows = read.replies + read.pes * overheads.read_per_pe
            await link.pass_time(_latest(starts, rows) + overheads.read)
        else:
            await read.run(starts)
        return channels.carry_out(read.replies, since)

    async def put(self, transfer: Transfer, timed: bool = False) -> None:
        """Write by the quickest way. Unless it is `timed`, a sleeping mesh is held meanwhile."""
        link, rect, data = self._link, transfer.rect, transfer.data
        for address, mask, chosen in self._targets(transfer, timed):
            if self._backdoor_reaches(address):
                await backdoor.poke(link, rect, chosen, address, data)
            else:
                async with link.zero_time():
                    own = data if data.ndim == 1 else data[chosen]
                    await host_ports.write_bytes(link, mask, address, own)
                    await host_ports.flush(link, mask)

    async def get(self, transfer: Transfer, timed: bool = False) -> None:
        """Read likewise."""
        link, rect, data = self._link, transfer.rect, transfer.data
        for address, mask, chosen in self._targets(transfer, timed):
            if self._backdoor_reaches(address):
                await backdoor.peek(link, rect, chosen, address, data)
            else:
                data[chosen] = await host_ports.read_bytes(link, mask, address, data.shape[-1])

    def _targets(self, transfer: Transfer, timed: bool) -> Iterator[tuple[int, Mask, Mask]]:
        """Each address, with its PEs in the mesh and in the rectangle. `timed` wakes the mesh."""
        for address, mask in transfer.targets if transfer.data.size else ():
            if timed:
                self._link.wake()
            yield address, mask, mask[transfer.rect.slices]

    def _backdoor_reaches(self, address: int) -> bool:
        return self._has_backdoor and self._link.quiescent and backdoor.reaches(address)

    def _shortcut(self, transfer: Transfer) -> _Overheads | None:
        is_open = all(self._backdoor_reaches(address) for address, _ in transfer.targets)
        return self._overheads if is_open else None


def _latest(starts: Counts, cycles: Counts) -> int:
    return int((starts + cycles)[cycles > 0].max())
