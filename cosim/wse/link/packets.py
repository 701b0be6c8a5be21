"""The words that a host exchanges with the tiles' host ports, built and sorted as arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.cosim.wse.backend import Bytes, Words
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import Indices, Mask, row_runs
from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.fabric import HEADER, READ_REPLY, REPLY, SPAN, Command

Halfwords = NDArray[np.uint16]
Packets = Iterable[tuple[int, Words]]  # a row of the mesh, and words for its west end

MAX_COUNT = (1 << SPAN.widths["count"]) - 1
HEAD_WORDS = 2  # a packet's header and its span
_ANY_COLUMN = HEADER.mask("last_x")
_NO_COLUMN = HEADER.pack(first_x=1, last_x=0, action=Command.WRITE16)


class Segment(NamedTuple):
    """The bytes of a write that one packet carries."""

    part: slice
    command: Command
    size: int  # of each word's share

    @property
    def words(self) -> int:
        return int(self.part.stop - self.part.start) // self.size


def write_segments(address: int, length: int, halves: bool = False) -> list[Segment]:
    """For whole halfwords. Unless they are to go as `halves`, aligned pairs share a word."""
    head = length if halves else min(address % 4, length)
    tail = length - (length - head) % 4
    segments = (
        Segment(slice(0, head), Command.WRITE16, 2),
        Segment(slice(head, tail), Command.WRITE32, 4),
        Segment(slice(tail, length), Command.WRITE16, 2),
    )
    return [each for each in segments if each.words]


def write_packets(
    spans: tuple[Indices, Indices, Indices], address: int, data: Bytes, halves: bool = False
) -> Iterator[tuple[int, Words]]:
    """Write data[span, :], or flat `data`, to each span: a row, and its first and last column."""
    for each in write_segments(address, data.shape[-1], halves):
        words = np.ascontiguousarray(data[..., each.part]).view(f"<u{each.size}")
        span = SPAN.pack(address=address + each.part.start, count=each.words)
        yield from _by_row(*spans, each.command, span, words)


def spaced_reads(addresses: NDArray[np.int32], count: int) -> Iterator[tuple[int, Words]]:
    """Read from each PE's address, unless it is -1, and then one halfword from the row's last PE.

    A PE takes no words while it reads. So an empty packet follows each read, which fills its
    queues and keeps the next one back until this one is done.
    """
    last = addresses.shape[1] - 1
    end = HEADER.pack(first_x=last, last_x=last, action=Command.READ16), SPAN.pack(count=1)
    for y in np.flatnonzero((addresses >= 0).any(axis=1)).tolist():
        x = np.flatnonzero(addresses[y] >= 0)
        words = np.zeros((len(x), 2 * HEAD_WORDS), np.uint32)
        words[:, 0] = _pack(HEADER, first_x=x, last_x=x, action=Command.READ16)
        words[:, 1] = _pack(SPAN, address=addresses[y, x], count=count)
        words[:, 2] = _NO_COLUMN
        yield y, np.hstack([words.ravel(), np.array(end, np.uint32)])


def data_packets(
    mask: Mask, action: int, address: int, words: Words, interleave: bool = False
) -> Packets:
    """Carry words[PE in reading order, :]. If `words` is flat, a packet serves a run of PEs.

    With `interleave`, which suits only a stream, the PEs of a row take turns word by word.
    """
    if words.ndim == 1:
        y, first, last = row_runs(mask)
    else:
        y, first = np.nonzero(mask)
        last = first
    step = 1 if interleave and len(np.unique(y)) < len(y) else MAX_COUNT
    for start in range(0, words.shape[-1], step):
        part = words[..., start : start + step]
        span = SPAN.pack(address=address, count=part.shape[-1])
        yield from _by_row(y, first, last, action, span, part)


def register_packets(mask: Mask, address: int, values: Halfwords) -> Packets:
    """Set a register of those PEs to values[y, x]."""
    y, first, last = row_runs(np.where(mask, values.astype(np.int32) + 1, 0))
    span = SPAN.pack(address=address, count=1)
    return _by_row(y, first, last, Command.WRITE16, span, values[y, first, None])


def boot_packets(registers: dict[int, Indices]) -> tuple[Indices, list[Words]]:
    """Sort PEs into kinds by their registers' [y, x] values, where -1 leaves one as it is.

    Returns each PE's kind, and the commands that set a PE of each kind, wherever it is.
    """
    kinds: Any = 0
    for values in registers.values():
        kinds = np.unique(kinds << 17 | values + 1, return_inverse=True)[1].reshape(values.shape)
    examples = np.unique(kinds, return_index=True)[1]
    addresses = np.array(list(registers))
    table = np.stack([values.flat[examples] for values in registers.values()], axis=-1)
    header = np.full(table.shape, _ANY_COLUMN | HEADER.pack(action=Command.WRITE16))
    spans = np.broadcast_to(_pack(SPAN, address=addresses, count=1), table.shape)
    packets = np.stack([header, spans, table], axis=-1).astype(np.uint32)
    return kinds, [each[values >= 0].ravel() for each, values in zip(packets, table, strict=True)]


def read_packet(address: int, count: int) -> Words:
    """A read for whichever PE it reaches."""
    header = _ANY_COLUMN | HEADER.pack(action=Command.READ16)
    return np.array([header, SPAN.pack(address=address, count=count)], np.uint32)


def read_packets(mask: Mask, address: int, count: int) -> Packets:
    return _by_row(*row_runs(mask), Command.READ16, SPAN.pack(address=address, count=count), [])


def _by_row(
    y: Indices, first: Indices, last: Indices, action: int, span: int, words: ArrayLike
) -> Packets:
    packets = np.empty((len(y), 2 + np.shape(words)[-1]), np.uint32)
    packets[:, 0] = _pack(HEADER, first_x=first, last_x=last, action=action)
    packets[:, 1] = span
    packets[:, 2:] = words
    rows, starts = np.unique(y, return_index=True)
    return zip(rows.tolist(), map(np.ravel, np.split(packets, starts)[1:]), strict=True)


def _pack(layout: Layout, **fields: ArrayLike) -> Words:
    parts = (np.asarray(value, np.uint32) << layout.offsets[name] for name, value in fields.items())
    return np.asarray(sum(parts), np.uint32)


def _field(replies: Words, name: str) -> Words:
    return (replies & np.uint32(REPLY.mask(name))) >> np.uint32(REPLY.offsets[name])


def count_streamed(replies: Words) -> int:
    return int(np.count_nonzero(_field(replies, "source") != READ_REPLY))


class Inbox:
    """Halfwords that have left the mesh, kept in order for each PE and source until asked for."""

    def __init__(self, width: int, height: int) -> None:
        self._width = width
        self._replies: dict[tuple[int, int], list[Words]] = defaultdict(list)  # by source and row
        self.counts: dict[int, Indices] = defaultdict(lambda: np.zeros((height, width), np.intp))

    def add_replies(self, y: int, replies: Words) -> None:
        sources = _field(replies, "source")
        if (_field(replies, "x") >= self._width).any():
            raise RunError(f"row {y} has sent the host garbage: a reply from a PE that it lacks")
        for source in np.unique(sources).tolist():
            own = replies[sources == source]
            self._replies[source, y].append(own)
            np.add.at(self.counts[source][y], _field(own, "x"), 1)

    def add_words(self, x: int, y: int, color: int, words: Words) -> None:
        """File wavelets that left by an edge as if the PE's host port had sent them."""
        halves = words.astype("<u4").view("<u2")
        self.add_replies(y, _pack(REPLY, value=halves, x=x, source=color))

    def missing(self, source: int, mask: Mask, count: int) -> Indices:
        """How many each PE has yet to send, if those of `mask` are to send `count`."""
        return np.where(mask, np.maximum(count - self.counts[source], 0), 0)

    def take(self, source: int, mask: Mask, count: int) -> Halfwords:
        """The oldest `count` of each PE in `mask`, as [PE in reading order, count]."""
        taken = [np.zeros(0, np.uint32)]
        for y in np.flatnonzero(mask.any(axis=1) & (count > 0)).tolist():
            replies = np.concatenate(self._replies[source, y])
            replies = replies[np.argsort(_field(replies, "x"), kind="stable")]
            x = _field(replies, "x")
            wanted = mask[y, x] & (np.arange(len(x)) - np.searchsorted(x, x) < count)
            taken.append(_field(replies[wanted], "value"))
            self._replies[source, y] = [replies[~wanted]]
        self.counts[source][mask] -= count
        return np.concatenate(taken).astype("<u2").reshape(mask.sum(), count)
