"""Turning pairs of places into transfers between PEs, in an order in which many run at once."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, zip_longest
from typing import NamedTuple

import numpy as np

from waferlab.firmware.grid import Indices
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.firmware import WORK_BYTES, address
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Move
from waferlab.firmware.wse.streaming.steps.moving.boxes import Loop, Pair, boxes
from waferlab.firmware.wse.streaming.steps.moving.pairing import Pairs


class Copy(NamedTuple):
    """Within one PE."""

    pe: int
    dest: Walk
    source: Walk


class Transfer(NamedTuple):
    """From one PE to another, along y and then along x.

    If it has copies, then every PE that has one receives it, into scratch memory.
    """

    first: int
    last: int
    sent: Walk
    received: Walk
    copies: tuple[Copy, ...] = ()

    def path(self, width: int) -> Indices:
        corner = self.last - self.last % width + self.first % width
        down = np.arange(self.first, corner, width if corner > self.first else -width)
        step = 1 if self.last > corner else -1
        return np.concatenate([down, np.arange(corner, self.last + step, step)])


class _Want(NamedTuple):
    pe: int
    dest: int
    source: int


def route(step: Move, target: Target, pairs: Pairs) -> tuple[list[Transfer], list[Copy]]:
    """The transfers come first, since a PE's own copies keep no other waiting."""
    width = target.width
    side = np.sign(pairs.to_pe % width - pairs.from_pe % width)
    keys = np.stack([pairs.source, pairs.from_pe, pairs.to_pe // width, side])
    order = np.lexsort([pairs.to_offset, pairs.to_pe, *keys[::-1]])
    wants = np.stack([pairs.to_pe, pairs.to_offset, pairs.from_offset])[:, order]
    starts = np.flatnonzero(np.diff(keys[:, order], prepend=-2).any(0))
    transfers: list[Transfer] = []
    copies = defaultdict[int, list[Copy]](list)
    for start, part in zip(starts, np.split(wants, starts[1:], axis=1), strict=False):
        number, pe = keys[:2, order[start]].tolist()
        sender = _Sender(step, target, number, pe, pairs.run)
        own = list(map(_Want._make, part.T.tolist()))
        if own[0].pe == pe:
            copies[pe] += sender.copies(own, sender.address)
        else:
            transfers += sender.transfers(own)
    # A packet should have work for all the rows.
    turns = [each for turn in zip_longest(*copies.values()) for each in turn if each]
    return _in_order(transfers, width), turns


class _Sender:
    """One PE's part of one source."""

    def __init__(self, step: Move, target: Target, number: int, pe: int, run: int) -> None:
        source = step.sources[number]
        self.pe, self.address, self.size = pe, source.address, source.element_bytes
        self.width = target.width
        self.result, self.work = step.result.address, address(target.arch, "work")
        self.line = Loop(run, 1, int(source.layout.tokens is not None))
        self.length = run if self.line.source else 1  # of a pair, in the source

    def copies(self, wants: Iterable[_Want], start: int) -> Iterator[Copy]:
        """The copies that meet those wants, if each PE had the source at `start`."""
        for pe, own in groupby(wants, key=lambda want: want.pe):
            pairs: list[Pair] = [want[1:] for want in own]
            for (dest, source), loops in boxes(pairs, self.line):
                shape, dests, sources = zip(*loops, strict=True)
                yield Copy(
                    pe,
                    Walk(self.result + dest * self.size, shape, dests),
                    Walk(start + source * self.size, shape, sources),
                )

    def transfers(self, wants: list[_Want]) -> Iterator[Transfer]:
        """To PEs in one row and on one side. What is wanted many times over is multicast once."""
        least = min(want.source for want in wants)
        reach = max(want.source for want in wants) + self.length - least
        room = WORK_BYTES // self.size // self.length * self.length
        if not room or len(wants) * self.line.turns <= 2 * reach:
            for pe, dest, source in self.copies(wants, self.address):
                yield Transfer(self.pe, pe, source, dest)
            return
        lots = defaultdict[int, list[_Want]](list)
        for want in wants:
            lots[(want.source - least) // room].append(want)
        for lot in lots.values():
            first = min(want.source for want in lot)
            count = max(want.source for want in lot) + self.length - first
            sent = Walk(self.address + first * self.size, (count,))
            copies = tuple(self.copies(lot, self.work - first * self.size))
            last = copies[-1 if lot[0].pe % self.width > self.pe % self.width else 0].pe
            yield Transfer(self.pe, last, sent, Walk(self.work, (count,)), copies)


def _in_order(transfers: list[Transfer], width: int) -> list[Transfer]:
    """The transfers, sorted into rounds in each of which no PE has more than one."""
    rounds: list[tuple[int, ...]] = [()] * len(transfers)
    lanes = defaultdict[tuple[int, int], list[tuple[int, int, int]]](list)
    for number, each in enumerate(transfers):
        (y, x), (to_y, to_x) = divmod(each.first, width), divmod(each.last, width)
        if y == to_y:
            sign = 1 if to_x > x else -1
            lanes[y, sign].append((sign * x, sign * to_x, number))
        else:  # those with one displacement are laid side by side
            south, east = to_y - y, to_x - x
            rounds[number] = south, east, y % (abs(south) + 1), x % (abs(east) + 1)
    for (_, sign), intervals in lanes.items():
        busy: list[tuple[int, int]] = []  # each round's last end, and its number
        free: list[int] = []
        for start, end, number in sorted(intervals):
            while busy and busy[0][0] < start:
                heapq.heappush(free, heapq.heappop(busy)[1])
            turn = heapq.heappop(free) if free else len(busy)
            heapq.heappush(busy, (end, turn))
            rounds[number] = 0, sign, turn
    return [transfers[each] for each in sorted(range(len(transfers)), key=rounds.__getitem__)]
