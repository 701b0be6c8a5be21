"""Frontdoor access: a copy as one unbroken run of words along each row's link.

Each kind of copy first counts its words, so that the channels can say when each row `starts`.
"""

from collections import defaultdict

import numpy as np

from waferlab.cosim.wse.backend import Words
from waferlab.cosim.wse.link import host_ports
from waferlab.cosim.wse.link.channels import Counts
from waferlab.cosim.wse.link.link import HostLink
from waferlab.cosim.wse.link.packets import HEAD_WORDS, spaced_reads, write_packets, write_segments
from waferlab.cosim.wse.link.transfer import Transfer
from waferlab.firmware.grid import Indices, Mask, row_runs

_FEWEST_READ = 4  # halfwords from a PE. Fewer would fit its queue, and be done out of turn


class Write:
    """`words` are those that each row's link carries."""

    def __init__(self, link: HostLink, transfer: Transfer) -> None:
        self._link, self._transfer, data = link, transfer, transfer.data
        # A broadcast gives all rows, or all columns, the same without holding copies.
        self.rows_alike, self._columns_alike = (
            data.ndim == 1 or data.strides[axis] == 0 for axis in (0, 1)
        )
        self.words = np.zeros(link.program.height, np.int64)
        for address, mask in transfer.targets:
            segments = write_segments(*_widened(address, data.shape[-1]), transfer.halves)
            packets = np.bincount(self._spans(address, mask)[0], minlength=len(self.words))
            self.words += packets * sum(HEAD_WORDS + each.words for each in segments)

    def _spans(self, address: int, mask: Mask) -> tuple[Indices, Indices, Indices]:
        """Each packet's row, and first and last column. Neighbours share one if they can."""
        if self._columns_alike and not (address % 2 or self._transfer.data.shape[-1] % 2):
            return row_runs(mask)
        y, x = np.nonzero(mask)
        return y, x, x

    async def run(self, starts: Counts) -> None:
        link, (rect, data, targets, halves) = self._link, self._transfer
        data = np.broadcast_to(data, (rect.height, rect.width, data.shape[-1]))
        rows: dict[int, list[Words]] = defaultdict(list)
        reached, was_quiescent = ~link.program.select(None), link.quiescent
        for address, mask in targets:
            y, first, last = spans = self._spans(address, mask)
            start, part = await host_ports.widened(
                link, mask, address, data[y - rect.y, first - rect.x]
            )
            for row, words in write_packets(spans, start, part, halves):
                rows[row].append(words)
            reached[y, last] = True
        await _send_in_turn(link, {y: np.hstack(each) for y, each in rows.items()}, starts)
        await host_ports.flush(link, reached, expects_sleep=was_quiescent)


class Read:
    """The PEs of a row are asked in turn, so that their replies do not get in each other's way.

    The row's last PE is then asked for a halfword, which ends the copy wherever its PEs lie.
    """

    def __init__(self, link: HostLink, transfer: Transfer) -> None:
        self._link, self._transfer, targets = link, transfer, transfer.targets
        length = max(_widened(address, transfer.data.shape[-1])[1] for address, _ in targets)
        self._count = max(length // 2, _FEWEST_READ)
        self.pes: Counts = np.sum([mask.sum(axis=1) for _, mask in targets], axis=0)
        self.replies = self.pes * self._count

    async def run(self, starts: Counts) -> None:
        link, (rect, data, targets, _) = self._link, self._transfer
        addresses = np.full(link.program.image_index.shape, -1, np.int32)
        for address, mask in targets:
            addresses[mask] = address - address % 2
        asked, was_quiescent = addresses >= 0, link.quiescent
        await _send_in_turn(link, dict(spaced_reads(addresses, self._count)), starts)
        found = (await link.answers(asked, self._count)).view(np.uint8)
        last = np.zeros_like(asked)
        last[asked.any(axis=1), -1] = True
        await link.answers(last, 1)
        if was_quiescent:
            await link.settle()
        for address, mask in targets:
            data[mask[rect.slices]] = found[mask[asked], address % 2 :][:, : data.shape[-1]]


def _widened(address: int, length: int) -> tuple[int, int]:
    """To whole halfwords."""
    return address - address % 2, (address % 2 + length + 1) // 2 * 2


async def _send_in_turn(link: HostLink, rows: dict[int, Words], starts: Counts) -> None:
    began = link.status.cycle
    for y in sorted(rows, key=starts.item):
        await link.pass_time(began + starts.item(y) - link.status.cycle)
        await link.command([(y, rows[y])])
