"""Writing the commands that a column of PEs obeys. kernels/pe.s says how they are read.

No step can deadlock if it keeps two rules. Its columns write their transfers in one order that
they share. And all the ends that one column has of a transfer along y are written `together`.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import CHANNEL
from waferlab.firmware.wse.streaming.firmware import PACKET_WORDS, Sink, Source, address
from waferlab.firmware.wse.streaming.traffic import Words

ROOM = 2 * (PACKET_WORDS - 1)  # halfwords of a packet, less its last command
_BOUND_COLOR = 31


class Mark(NamedTuple):
    """What the command `mark` sends: the counts of a column's first PE, each modulo 2^32."""

    cycle: int
    stalled: int  # cycles in which it could do nothing
    starved: int  # those of them in which it waited for a packet
    words: int  # of packets
    multiply_adds: int


class Walk(NamedTuple):
    """Elements in memory, in up to four dimensions, outermost first. Strides count elements."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] = (1,)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Column:
    """One column's commands. A field is a halfword, and may be negative."""

    def __init__(self, arch: Arch) -> None:
        self.arch = arch
        self._done: list[Words] = []
        self._packet: list[int] = []
        self._group: list[int] | None = None  # what must share a packet
        self._period = 0  # none is known

    def command(self, name: str, *fields: int) -> None:
        """`name` is the label of its code."""
        assert all(-0x8000 <= each <= 0xFFFF for each in fields), (name, fields)
        with self.together() as group:
            group += [address(self.arch, name), *(each & 0xFFFF for each in fields)]
            group += [0] * (len(group) % 2)

    @contextmanager
    def together(self) -> Iterator[list[int]]:
        """Keep the commands in one packet, which has `ROOM` for them."""
        if self._group is not None:
            yield self._group
            return
        group: list[int] = []
        self._group = group
        yield group
        self._group = None
        assert len(group) <= ROOM, len(group)
        if len(self._packet) + len(group) > ROOM:
            self._close()
        self._packet += group

    @contextmanager
    def rows(self, first: int, count: int = 1, period: int = MAX_MESH_SIDE) -> Iterator[None]:
        """Only PEs whose y modulo `period` is among those obey the commands."""
        with self.together() as group:
            if period != self._period:
                self.command("period", period)
            self.command("rows", first, count, 0)
            start, self._period = len(group), period
            yield
            group[start - 1] = 2 * (len(group) - start)
            self._period *= self._period == period  # other rows have not seen a change

    def bands(self, period: int, rows: int) -> None:
        """Make `rows` with this period pass over every PE whose y is `rows` or more."""
        assert rows >= period
        with self.rows(0, rows):
            self.command("period", period)
        self._period = period

    @contextmanager
    def repeat(self, times: int) -> Iterator[None]:
        assert times > 0
        with self.together() as group:
            start, self._period = len(group), 0
            yield
            if times > 1:
                self.command("again", times, times, 2 * (len(group) - start))

    def transfer(
        self, operation: str, dest: Walk | Sink, *sources: Walk | Source, count: int = 0
    ) -> None:
        """One instruction of transfer.s. `count` is needed only if no operand is in memory.

        Only one source may be a link. A half takes a wavelet, except in `pack16` and `unpack16`.
        """
        count = count or next(each.size for each in (dest, *sources) if isinstance(each, Walk))
        with self.together():
            self._operand("dest", dest, count)
            for role, source in zip(("src0", "src1")[-len(sources) :], sources, strict=True):
                self._operand(role, source, count)
            self.command(operation)

    def fill(self, dest: Walk, bits: int, element_bytes: int = 4) -> None:
        with self.together():
            self._operand("dest", dest, dest.size)
            if element_bytes == 2:
                self.command("fill16", bits)
            else:
                self.command("fill32", 0, bits & 0xFFFF, bits >> 16)

    def tee(self, start: int, words: int, source: Source | None, sink: Sink | None) -> None:
        """One PE's part in a multicast of words that every PE on its way has at `start`."""
        kept = Walk(start, (words,))
        if source and sink:
            self.command("tee", start, words, channel(source), channel(sink))
        elif source or sink:
            self.transfer("mov32", sink or kept, source or kept)

    def raw(self, words: ArrayLike) -> None:
        """End the packet, and add words that its commands read from the stream, or more packets."""
        assert self._group is None
        self._close()
        self._done.append(np.asarray(words, np.uint32).ravel())

    def words(self) -> Words:
        self.raw(())
        return np.concatenate(self._done)

    def _close(self) -> None:
        if self._packet:
            halves = [len(self._packet) // 2 + 1, 0, *self._packet, address(self.arch, "fetch"), 0]
            self._done.append(np.array(halves, "<u2").view("<u4"))
            self._packet = []

    def _operand(self, role: str, operand: Walk | Source | Sink, count: int) -> None:
        if not isinstance(operand, Walk):
            self.command(f"{role}_link", channel(operand), count)
            return
        (size, stride), *outer = dimensions(operand)
        self.command(f"{role}_memory", operand.address, count, stride)
        loops, back = [], (size - 1) * stride
        for more, jump in outer:
            loops += [size, (jump - back) & 0xFFFF]
            size, back = more, back + (more - 1) * jump
        if loops:
            self.command(f"{role}_loop", *loops[:2])
        if loops[2:]:
            self.command(f"{role}_loops", *[*loops, 0, 0][2:6])


def words_of(elements: int, element_bytes: int) -> int:
    """That hold them, with two halves in each."""
    return -(-elements * element_bytes // 4)


def channel(link: Source | Sink) -> int:
    """What `dsr.in` and `dsr.out` take."""
    return CHANNEL.pack(color=_BOUND_COLOR, queue=link.value)


def dimensions(walk: Walk) -> list[tuple[int, int]]:
    """The walk as the fewest pairs of a size and a stride, innermost first."""
    found: list[tuple[int, int]] = []
    for size, stride in reversed(list(zip(walk.shape, walk.strides, strict=True))):
        if found and stride == math.prod(found[-1]):
            found[-1] = found[-1][0] * size, found[-1][1]
        elif size > 1:
            found.append((size, stride))
    assert len(found) <= 4, walk
    return found or [(1, 1)]
