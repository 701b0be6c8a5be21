"""Sets of PEs that the router's directions pick out."""

import numpy as np

from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.fabric import Direction


def edge_of(side: Direction, width: int, height: int) -> Mask:
    """The PEs that have no neighbour on that side."""
    return ~neighbours(np.ones((height, width), bool), side)


def neighbours(mask: Mask, side: Direction) -> Mask:
    """The PEs whose neighbour on that side is in `mask`."""
    dx, dy = side.step
    height, width = mask.shape
    return np.pad(mask, 1)[1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]
