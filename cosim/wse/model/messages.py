"""The messages that pass through a router, which their headers steer."""

from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.fabric import (
    EAST,
    MESSAGE_COLORS,
    MESSAGE_HEADER,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Direction,
)


def _way(x: int, y: int, header: int) -> Direction:
    """Where the PE at (x, y) must send a message."""
    goal = MESSAGE_HEADER.unpack(header)
    if goal.x != x:
        return WEST if goal.x < x else EAST
    if goal.y != y:
        return NORTH if goal.y < y else SOUTH
    return RAMP


class Messages:
    """A color holds one message at a time, as nothing is accepted behind a control wavelet."""

    def __init__(self, x: int, y: int) -> None:
        self._x, self._y = x, y
        self.arriving: dict[int, int] = {}  # by color: the direction of a message yet to end
        self.onward: dict[int, int] = {}  # by color: the one that its message leaves on

    def accept(self, wavelet: Wavelet, color: int, direction: int) -> None:
        if color not in self.arriving:
            dx, dy = Direction(MESSAGE_COLORS.index(color)).step
            self.onward[color] = MESSAGE_COLORS[_way(self._x + dx, self._y + dy, wavelet.payload)]
            self.arriving[color] = direction
        if wavelet.control:
            del self.arriving[color]
