"""Backdoor copies to and from any set of PEs, in few calls of bounded size."""

from collections.abc import Iterator

import numpy as np

from waferlab.cosim.wse.backend import Bytes
from waferlab.cosim.wse.host.arrays import Frame
from waferlab.cosim.wse.link.link import HostLink
from waferlab.cosim.wse.link.rectangles import cover
from waferlab.firmware.grid import Mask, Rect

PIECE_BYTES = 1 << 26  # between two reports of progress


async def poke(link: HostLink, frame: Frame, mask: Mask, address: int, data: Bytes) -> None:
    """Write those PEs' parts of `data`."""
    for rect in _pieces(link, mask, data.shape[-1]):
        part, chosen = frame.part(data, rect), mask[rect.slices]
        if not chosen.all():
            part = np.where(chosen[..., None], part, await _peek(link, rect, address, data))
        await link.backend.poke(rect.x, rect.y, address, part)


async def peek(link: HostLink, frame: Frame, mask: Mask, address: int, data: Bytes) -> None:
    """Read into those PEs' parts of `data`."""
    for rect in _pieces(link, mask, data.shape[-1]):
        found = await _peek(link, rect, address, data)
        np.copyto(frame.part(data, rect), found, where=mask[rect.slices][..., None])


async def _peek(link: HostLink, rect: Rect, address: int, like: Bytes) -> Bytes:
    shape = rect.height, rect.width, like.shape[-1]
    return await link.backend.peek(rect.x, rect.y, address, shape)


def _pieces(link: HostLink, mask: Mask, length: int) -> Iterator[Rect]:
    rects = cover(mask, length)
    done, total = 0, sum(rect.width * rect.height for rect in rects)
    for x, y, width, height in rects:
        step = max(1, PIECE_BYTES // (width * length))
        for top in range(y, y + height, step):
            piece = Rect(x, top, width, min(step, y + height - top))
            yield piece
            done += piece.width * piece.height
            link.show_share(done, total)
