"""The replies that leave the mesh, sorted by where they came from."""

from collections import defaultdict

import numpy as np

from waferlab.cosim.wse.backend import Words
from waferlab.cosim.wse.link.packets import Halfwords, pack_fields
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import Indices, Mask
from waferlab.firmware.wse.fabric import READ_REPLY, REPLY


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
        self.add_replies(y, pack_fields(REPLY, value=halves, x=x, source=color))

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
