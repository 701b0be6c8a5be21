"""Back-door copies to and from any set of PEs, in few calls of bounded size."""

from collections.abc import Iterator

import numpy as np

from waferlab.cosim.wse.backend import Bytes
from waferlab.cosim.wse.host.arrays import Frame
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.grid import Mask, Rect, bounds, rectangles

PIECE_BYTES = 1 << 26  # between two reports of progress
FEW_RECTANGLES = 4096
PES_PER_CALL = 16  # a call is taken to cost as much as copying to so many PEs
MANY_CALLS = 16  # for one row
SHORT_BYTES = 512  # so that the PEs in between stop sharing little of their memory


def is_scattered(mask: Mask) -> bool:
    """Whether to copy to all the PEs round those of `mask`, as is quicker for a checkerboard."""
    count = len(rectangles(mask))
    return count > FEW_RECTANGLES and count * PES_PER_CALL > mask[bounds(mask).slices].size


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


def _rectangles(mask: Mask, length: int) -> list[Rect]:
    """For a short copy, a row that would take many calls of its own is copied whole."""
    if not mask.any():
        return []
    rects, box = rectangles(mask), bounds(mask)
    in_one_row = rects[:, 3] == 1
    calls = np.bincount(rects[in_one_row, 1], minlength=len(mask))
    whole = (calls > MANY_CALLS) & (calls * PES_PER_CALL > box.width) & (length <= SHORT_BYTES)
    others = rects[~(in_one_row & whole[rects[:, 1]])]
    rows = (Rect(box.x, y, box.width) for y in np.flatnonzero(whole).tolist())
    return [*map(Rect._make, others.tolist()), *rows]


def _pieces(link: HostLink, mask: Mask, length: int) -> Iterator[Rect]:
    rects = [bounds(mask)] if is_scattered(mask) else _rectangles(mask, length)
    done, total = 0, sum(rect.width * rect.height for rect in rects)
    for x, y, width, height in rects:
        step = max(1, PIECE_BYTES // (width * length))
        for top in range(y, y + height, step):
            piece = Rect(x, top, width, min(step, y + height - top))
            yield piece
            done += piece.width * piece.height
            link.show_share(done, total)
