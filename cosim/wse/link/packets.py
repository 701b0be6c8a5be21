"""The words that a host sends to the tiles' host ports, built as arrays."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.cosim.wse.backend import Bytes, Words
from waferlab.firmware.grid import Indices, Mask, row_runs
from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.fabric import HEADER, SPAN, Command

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
        words[:, 0] = pack_fields(HEADER, first_x=x, last_x=x, action=Command.READ16)
        words[:, 1] = pack_fields(SPAN, address=addresses[y, x], count=count)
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
    spans = np.broadcast_to(pack_fields(SPAN, address=addresses, count=1), table.shape)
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
    packets[:, 0] = pack_fields(HEADER, first_x=first, last_x=last, action=action)
    packets[:, 1] = span
    packets[:, 2:] = words
    rows, starts = np.unique(y, return_index=True)
    return zip(rows.tolist(), map(np.ravel, np.split(packets, starts)[1:]), strict=True)


def pack_fields(layout: Layout, **fields: ArrayLike) -> Words:
    parts = (np.asarray(value, np.uint32) << layout.offsets[name] for name, value in fields.items())
    return np.asarray(sum(parts), np.uint32)
