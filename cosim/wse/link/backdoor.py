"""Backdoor access to the SRAM of any set of PEs, in few calls of bounded size.

`chosen` and `data` are indexed [row, column] from the corner of `rect`. The mesh is asleep.
"""

from collections.abc import Iterator

import numpy as np

from waferlab.cosim.wse.backend import Bytes
from waferlab.cosim.wse.link.link import HostLink
from waferlab.cosim.wse.link.rectangles import cover
from waferlab.firmware.grid import Mask, Rect
from waferlab.firmware.wse.arch import CACHE_BASE

PIECE_BYTES = 1 << 26  # between two reports of progress


def reaches(address: int) -> bool:
    """The cache is inside the tile, where only the host port reaches."""
    return address < CACHE_BASE


async def poke(link: HostLink, rect: Rect, chosen: Mask, address: int, data: Bytes) -> None:
    """Write those PEs' parts of `data`, or flat `data` to each."""
    data = np.broadcast_to(data, (*chosen.shape, data.shape[-1]))
    for piece in _pieces(link, chosen, data.shape[-1]):
        x, y, part = rect.x + piece.x, rect.y + piece.y, data[piece.slices]
        if not (wanted := chosen[piece.slices]).all():
            shape = piece.height, piece.width, data.shape[-1]
            part = np.where(wanted[..., None], part, await link.backend.peek(x, y, address, shape))
        await link.backend.poke(x, y, address, part)


async def peek(link: HostLink, rect: Rect, chosen: Mask, address: int, data: Bytes) -> None:
    """Read into those PEs' parts of `data`."""
    for piece in _pieces(link, chosen, data.shape[-1]):
        shape = piece.height, piece.width, data.shape[-1]
        found = await link.backend.peek(rect.x + piece.x, rect.y + piece.y, address, shape)
        np.copyto(data[piece.slices], found, where=chosen[piece.slices][..., None])


def _pieces(link: HostLink, chosen: Mask, length: int) -> Iterator[Rect]:
    rects = cover(chosen, length)
    done, total = 0, sum(rect.width * rect.height for rect in rects)
    for x, y, width, height in rects:
        step = max(1, PIECE_BYTES // (width * length))
        for top in range(y, y + height, step):
            piece = Rect(x, top, width, min(step, y + height - top))
            yield piece
            done += piece.width * piece.height
            link.activity.show_share(done, total)
