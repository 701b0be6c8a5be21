"""Directions, wavelets, route words, and the packets between the host and a tile's host port."""

import enum
from collections.abc import Iterable
from functools import cache

from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.features import Feature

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


def edge_sides(x: int, y: int, width: int, height: int) -> list[Direction]:
    return [
        side
        for side in COMPASS
        if not (0 <= x + side.step[0] < width and 0 <= y + side.step[1] < height)
    ]


def edge_links(width: int, height: int) -> list[tuple[int, int, Direction]]:
    """Each (x, y, side) at which a mesh ends, in reading order."""
    places = ((x, y) for y in range(height) for x in range(width))
    return [(x, y, side) for x, y in places for side in edge_sides(x, y, width, height)]


WAVELET = Layout(payload=32, color=COLOR_BITS, control=1)
ROUTE = Layout(tx=5, rx=5, swap_ns=1, swap_ew=1, pop=2, teardown=1)
# A field whose feature a tile lacks is always zero there.
ROUTE_NEEDS = {
    "swap_ns": Feature.COLOR_SWAP,
    "swap_ew": Feature.COLOR_SWAP,
    "pop": Feature.SWITCHES,
    "teardown": Feature.TEARDOWN,
}

POSITIONS = (1, 2, 3)  # of a switch, after the base route
NO_DIRECTION = 5  # and above: the position is not valid
POSITION = Layout(direction=3, input=1)
SWITCH = Layout(pos1=POSITION, pos2=POSITION, pos3=POSITION, ring=1, position=2)
SWITCH_AT_RESET = SWITCH.pack(pos1=NO_DIRECTION, pos2=NO_DIRECTION, pos3=NO_DIRECTION)
SWITCH_SETS = Layout(pos1=5, pos2=5, pos3=5)  # generation 3's transmit sets


class Pop(enum.IntEnum):
    """`ROUTE.pop`: when a router removes the command that it has obeyed."""

    NEVER = 0
    ALWAYS = 1
    ON_ADVANCE = 2
    ON_ADVANCE_OR_NOP = 3


class Opcode(enum.IntEnum):
    """A command to a router, in a control wavelet."""

    NOP = 0
    ADVANCE = 1
    RESET = 2
    TEARDOWN = 3


# A router that lacks the feature does nothing on the command.
OPCODE_NEEDS = {
    Opcode.ADVANCE: Feature.SWITCHES,
    Opcode.RESET: Feature.SWITCHES,
    Opcode.TEARDOWN: Feature.TEARDOWN,
}

# A control wavelet's payload. Its argument, in bits 15:0, takes the place of slots 2 to 7.
CONTROL_PAYLOAD = Layout(
    hide2=1,
    op3=2,
    hide3=1,
    op4=2,
    hide4=1,
    op5=2,
    hide5=1,
    op6=2,
    hide6=1,
    op7=2,
    hide7=1,
    task=6,
    op0=2,
    hide0=1,
    op1=2,
    hide1=1,
    op2=2,
)
COMMAND_SLOTS = 8
TRANSFORM_BITS = 30  # `transform` keeps the bits below, and carries the control flag in bit 31


# While MESSAGES is 1, each of these colors carries messages in one Direction.
MESSAGE_COLORS = range(14, 14 + len(Direction))
MESSAGE_HEADER = Layout(x=COORDINATE_BITS, y=COORDINATE_BITS)


def has_messages(arch: Arch) -> bool:
    return arch.messages and arch.generation == 3 and arch.program_colors >= MESSAGE_COLORS.stop


def lacking_route_bits(arch: Arch) -> int:
    return sum(ROUTE.mask(name) for name, need in ROUTE_NEEDS.items() if arch.lacks(need))


def direction_mask(directions: Iterable[Direction]) -> int:
    return sum(1 << direction for direction in set(directions))


@cache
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
