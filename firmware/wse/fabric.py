"""Directions, wavelets, route words, and the packets between the host and a tile's host port."""

import enum
from collections.abc import Iterable

from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import Arch

COLOR_BITS = 5
NO_COLOR = 31  # never a program's color, since the host owns the top three
COORDINATE_BITS = 11


class Direction(enum.IntEnum):
    """A router's ports, numbered as in the route word. x grows eastwards and y southwards."""

    WEST = 0
    EAST = 1
    SOUTH = 2
    NORTH = 3
    RAMP = 4

    @property
    def opposite(self) -> "Direction":
        return self if self is Direction.RAMP else Direction(self ^ 1)

    @property
    def step(self) -> tuple[int, int]:
        """(dx, dy) to the neighbour."""
        return ((-1, 0), (1, 0), (0, 1), (0, -1), (0, 0))[self]


WEST, EAST, SOUTH, NORTH, RAMP = Direction
COMPASS = (WEST, EAST, SOUTH, NORTH)

WAVELET = Layout(payload=32, color=COLOR_BITS, control=1)
ROUTE = Layout(tx=5, rx=5)


def direction_mask(directions: Iterable[Direction]) -> int:
    return sum(1 << direction for direction in set(directions))


def directions_in(mask: int) -> tuple[Direction, ...]:
    return tuple(direction for direction in Direction if mask >> direction & 1)


def route_word(rx: Iterable[Direction], tx: Iterable[Direction]) -> int:
    return ROUTE.pack(rx=direction_mask(rx), tx=direction_mask(tx))


def reset_route(arch: Arch, color: int) -> int:
    """After reset the host reaches each row from its west end, and no other color is routed."""
    if color in (arch.command_color, arch.stream_color):
        return route_word([WEST], [EAST, RAMP])
    return route_word([EAST, RAMP], [WEST]) if color == arch.reply_color else 0


class Command(enum.IntEnum):
    """`HEADER.action` on the command color. On the stream color it is the color to deliver on."""

    WRITE16 = 0
    WRITE32 = 1
    READ16 = 2


# A packet is a HEADER, a SPAN, then `count` words (none after READ16).
HEADER = Layout(first_x=COORDINATE_BITS, last_x=COORDINATE_BITS, action=COLOR_BITS)
SPAN = Layout(address=16, count=16)

# Replies from a row's tiles merge one wavelet at a time, so each says where it is from.
REPLY = Layout(value=16, x=COORDINATE_BITS, source=COLOR_BITS)
READ_REPLY = NO_COLOR  # the `source` of an answer to READ16; otherwise it is the streamed color
