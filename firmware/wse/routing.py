"""The routes that a mesh's colors can take, given their switches and swaps as they are loaded."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.grid import Mask
from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    EAST,
    NO_DIRECTION,
    POSITION,
    POSITIONS,
    RAMP,
    ROUTE,
    SWITCH,
    SWITCH_SETS,
    WEST,
    Direction,
)
from waferlab.firmware.wse.registers import ROUTES, SWITCH_TX, SWITCHES

Halfwords = NDArray[np.uint16]  # the last two indices are [y, x]


def transmits(routes: Halfwords, direction: Direction) -> Mask:
    return (routes >> ROUTE.offsets["tx"] + int(direction) & 1).astype(bool)


def receives(routes: Halfwords, direction: Direction) -> Mask:
    return (routes >> ROUTE.offsets["rx"] + int(direction) & 1).astype(bool)


def field(layout: Layout, name: str, words: Halfwords) -> Halfwords:
    return (words & np.uint16(layout.mask(name))) >> np.uint16(layout.offsets[name])


class Routing:
    """Made from the loaded registers, by address. `colors` are those that have a route."""

    def __init__(self, arch: Arch, shape: tuple[int, ...], loaded: Mapping[int, Halfwords]) -> None:
        self.arch = arch
        self.colors = [color for color in range(arch.program_colors) if ROUTES.at(color) in loaded]
        self._unrouted = zeros = np.zeros(shape, np.uint16)
        self._choices: dict[int, Halfwords] = {}
        for color in self.colors:
            routes = loaded[ROUTES.at(color)]
            if arch.generation == 3:
                rx = field(ROUTE, "rx", routes)
                routes = _replaced(routes, "rx", rx & -rx)
            choices = [routes]
            if SWITCHES.at(color) in loaded:
                sets = loaded.get(SWITCH_TX.at(color), zeros) if arch.generation == 3 else zeros
                choices = _switched(routes, loaded[SWITCHES.at(color)], sets)
            self._choices[color] = np.stack(choices)

    def choices(self, color: int) -> Halfwords:
        """Each route that the switch can put in force, as [choice, y, x]. Some may repeat."""
        return self._choices.get(color, self._unrouted[None])

    def at_load(self, color: int) -> Halfwords:
        """The route in force until a switch moves."""
        first: Halfwords = self.choices(color)[0]
        return first

    def swaps(self, color: int, side: Direction) -> Mask:
        """The PEs at which `color` listens to its partner on that side, in place of itself."""
        east_west, north_south = (
            field(ROUTE, axis, self.at_load(color)).astype(bool) for axis in ("swap_ew", "swap_ns")
        )
        on_axis = east_west if side in (EAST, WEST) else north_south
        has_partner = color | 1 < self.arch.program_colors
        swapping: Mask = east_west & north_south if side is RAMP else on_axis
        return swapping & has_partner

    def hears(self, color: int, side: Direction) -> Mask:
        """The PEs that can accept `color` from that side: as itself, as its partner, or as both."""
        own, partner = (receives(self.choices(c), side).any(axis=0) for c in (color, color ^ 1))
        return own & ~self.swaps(color, side) | partner & self.swaps(color ^ 1, side)


def _switched(routes: Halfwords, switch: Halfwords, sets: Halfwords) -> list[Halfwords]:
    """The route at the loaded position, then at each position. One out of reach repeats another."""
    start = field(SWITCH, "position", switch)
    found, reached, at_start = [routes], np.ones(routes.shape, bool), routes
    for number in POSITIONS:
        position = field(SWITCH, f"pos{number}", switch)
        direction, is_input = (field(POSITION, name, position) for name in ("direction", "input"))
        named, tx = direction < NO_DIRECTION, field(SWITCH_SETS, f"pos{number}", sets)
        bit = (1 << direction).astype(np.uint16)
        for side, changes, value in (
            ("rx", named & (is_input == 1), bit),
            ("tx", named & (is_input == 0), bit),
            ("tx", tx != 0, tx),
        ):
            routes = np.where(changes, _replaced(routes, side, value), routes)
        reached = reached & (named | (tx != 0)) | (start == number)
        at_start = np.where(start == number, routes, at_start)
        found.append(np.where(reached, routes, found[0]))
    return [at_start, *found]


def _replaced(routes: Halfwords, name: str, value: Halfwords) -> Halfwords:
    return routes & ~np.uint16(ROUTE.mask(name)) | value << np.uint16(ROUTE.offsets[name])
