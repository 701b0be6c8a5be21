"""Covering a set of PEs with few rectangles, since each costs a backdoor copy one call."""

import numpy as np

from waferlab.firmware.grid import Mask, Rect, bounds, rectangles

FEW_RECTANGLES = 4096
PES_PER_CALL = 16  # a call is taken to cost as much as copying to so many PEs
MANY_CALLS = 16  # for one row
SHORT_BYTES = 512  # so that the PEs in between stop sharing little of their memory


def is_scattered(mask: Mask) -> bool:
    """Whether to copy to all the PEs round those of `mask`, as is quicker for a checkerboard."""
    count = len(rectangles(mask))
    return count > FEW_RECTANGLES and count * PES_PER_CALL > mask[bounds(mask).slices].size


def cover(mask: Mask, length: int) -> list[Rect]:
    """For a copy of `length` bytes. The rectangles may hold other PEs too."""
    if not mask.any():
        return []
    if is_scattered(mask):
        return [bounds(mask)]
    # For a short copy, a row that would take many calls of its own is copied whole.
    rects, box = rectangles(mask), bounds(mask)
    in_one_row = rects[:, 3] == 1
    calls = np.bincount(rects[in_one_row, 1], minlength=len(mask))
    whole = (calls > MANY_CALLS) & (calls * PES_PER_CALL > box.width) & (length <= SHORT_BYTES)
    others = rects[~(in_one_row & whole[rects[:, 1]])]
    rows = (Rect(box.x, y, box.width) for y in np.flatnonzero(whole).tolist())
    return [*map(Rect._make, others.tolist()), *rows]
