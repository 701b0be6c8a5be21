"""Transfers as a core starts them, and the flits that carry them. See docs/tensix/noc.md."""

import enum

from waferlab.firmware.layout import Layout

FLIT_BYTES = 32
MAX_TRANSFER = 8192

# The rs2 of `noc.remote`. Its low 28 bits are the upper word of Metalium's 64-bit NoC address.
TARGET = Layout(unused=4, x=6, y=6, start_x=6, start_y=6, noc=1, multicast=1, loopback=1, posted=1)
# The rs2 of a transfer. `noc.put` and `noc.add` ignore the length.
SIZE = Layout(length=24, receivers=8)


class Transfer(enum.IntEnum):
    READ = 0
    WRITE = 1
    PUT = 2
    ADD = 3


class Kind(enum.IntEnum):
    READ = 0
    WRITE = 1
    ADD = 2
    DATA = 3  # answers a READ
    WRITE_ACK = 4
    ADD_ACK = 5


class Class(enum.IntEnum):
    """Each has its own virtual channels."""

    READS = 0
    WRITES = 1
    RESPONSES = 2


CLASSES = {
    Kind.READ: Class.READS,
    Kind.WRITE: Class.WRITES,
    Kind.ADD: Class.WRITES,
} | dict.fromkeys((Kind.DATA, Kind.WRITE_ACK, Kind.ADD_ACK), Class.RESPONSES)

# Coordinates are places on the floor plan. A flit for one place has its start equal to its end.
FLIT = Layout(
    data=8 * FLIT_BYTES,
    address=32,  # of the first byte, at the receiver
    x=4,
    y=4,
    start_x=4,
    start_y=4,
    source_x=4,
    source_y=4,
    kind=3,
    multicast=1,
    loopback=1,
    last=1,  # it ends a read, or asks for an acknowledgement
    core=1,  # that started the transfer
    size=6,  # in bytes
)
READ_REQUEST = Layout(landing=32, length=32)  # the data of a READ
