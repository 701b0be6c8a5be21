"""A copy between the host and the PEs, once its symbol and its element type are gone."""

from typing import NamedTuple

from waferlab.cosim.wse.backend import Bytes
from waferlab.firmware.grid import Mask, Rect


class Transfer(NamedTuple):
    rect: Rect  # the PEs that `data` spans
    data: Bytes  # [row, column, byte]. A write may have just [byte], for every PE
    targets: list[tuple[int, Mask]]  # each address, with the PEs of the mesh on which it applies
    halves: bool = False  # whether a write crosses the fabric as one halfword to a word
