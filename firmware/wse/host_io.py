"""How a program's rectangle is joined to its host."""

from typing import NamedTuple

MAX_CHANNELS = 16


class HostIo(NamedTuple):
    """What `cslc`'s flags of these names give."""

    channels: int = 1
    width_west_buf: int = 0  # columns of PEs that hold data on its way in
    width_east_buf: int = 0  # and on its way out
