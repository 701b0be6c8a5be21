"""A color's configuration on one PE: from the struct that a program gives, to a Program."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from waferlab.firmware.csl import types
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.values import Value, record
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse import settings
from waferlab.firmware.wse.arch import HOST_COLORS, WSE2, Arch
from waferlab.firmware.wse.fabric import (
    POSITIONS,
    ROUTE,
    ROUTE_NEEDS,
    Direction,
    Pop,
    direction_mask,
    directions_in,
)
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.program import Program

_POPS = ("no_pop", "always_pop", "pop_on_advance", "pop_on_advance_nop")
_SWITCH_FIELDS = ("pos1", "pos2", "pos3", "current_switch_pos", "ring_mode", "pop_mode")
_INJECTIONS = ("low_priority", "high_priority")
_FROM_RAMP = direction_mask([Direction.RAMP])
_COLORS_OF_A_QUEUE = 4  # on a WSE-2, an injecting color is wired to output queue color / 4
_SIDES = ("rx", "tx", *settings.SWITCH_SIDES)
_WSE3_SWITCHES = (*range(10), 12, 13, 16, 17, 20, 21)  # the colors that have one
_ROUTE_NAMES = {
    "swap_ew": ".color_swap_x",
    "swap_ns": ".color_swap_y",
    "pop": ".pop_mode",
    "teardown": ".teardown",
}

# The manual's name for each field of a filter, with `Program`'s.
_FILTER_FLAGS = {
    "count_data": "count_data",
    "count_control": "count_control",
    "filter_control": "only_control",
}
_FILTER_NUMBERS = {
    "init_counter": "count",
    "limit1": "limit",
    "limit2": "reload",
    "max_counter": "max",
    "min_idx": "min",
    "max_idx": "max",
}
_COUNTING = ("count_data", "count_control", "init_counter", "limit1", "max_counter", "fast_mode")
_FILTER_KINDS = {
    "counter": ("counter", (*_COUNTING, "filter_control")),
    "sparse_counter": ("sparse", (*_COUNTING, "limit2")),
    "range": ("range", ("min_idx", "max_idx")),
}
_HIGHEST_COUNT = 0xFFFF


@dataclass(frozen=True, eq=False)
class ColorConfig:
    """Each part is the keywords for that method of `Program`, with directions as masks."""

    route: dict[str, int]
    switch: dict[str, int]
    filter_kind: str | None
    filter: dict[str, int]
    injection: str | None = None  # one of _INJECTIONS

    def apply(self, program: Program, color: int, where: Mask) -> None:
        """Set the route and the switch."""
        program.route(color, where=where, **_with_directions(self.route))
        if self.switch:
            program.switch(color, where, **_with_directions(self.switch))
        if self.injection:
            program.inject(color, where, high=self.injection == "high_priority")

    def apply_filter(self, program: Program, number: int, color: int, where: Mask) -> None:
        assert self.filter_kind
        program.filter(number, color, where, kind=self.filter_kind, **self.filter)


def _with_directions(given: dict[str, int]) -> dict[str, Any]:
    return {key: directions_in(value) if key in _SIDES else value for key, value in given.items()}


def more_colors(color: int) -> str:
    """Advice, if it is a color that a wafer has."""
    is_on_wafer = 0 <= color < WSE2.program_colors
    return f": set colors = {color + 1 + HOST_COLORS} in a preset file" if is_on_wafer else ""


def program_color(arch: Arch, color: int) -> int:
    if color >= arch.program_colors:
        problem = "belongs to the host" if color < arch.colors else "does not exist"
        rule = f"programs have 0 to {arch.program_colors - 1}"
        raise InputError(f"color {color} {problem}; {rule}{more_colors(color)}")
    return color


def check_switch(arch: Arch, color: int, config: ColorConfig | None = None) -> None:
    """The tile has a switch on every color, but a WSE-3 does not."""
    if arch.generation == 3 and color not in _WSE3_SWITCHES and (not config or config.switch):
        colors = ", ".join(map(str, _WSE3_SWITCHES))
        raise InputError(f"color {color} has no switch on {arch.name}; only these do: {colors}")


def check_filters(arch: Arch, count: int) -> None:
    if count > arch.filters:
        raise InputError(f"a PE has {arch.filters} filters, and other colors have taken them all")


def check_injection(color: int, on_pe: Mapping[int, ColorConfig]) -> None:
    queue = color // _COLORS_OF_A_QUEUE
    for other, config in on_pe.items():
        if config.injection and other != color and other // _COLORS_OF_A_QUEUE == queue:
            raise InputError(f"colors {other} and {color} both inject from output queue {queue}")


@lru_cache(maxsize=4096)
def color_config(arch: Arch, value: Value) -> ColorConfig:
    config = Settings(value, "a color's configuration", "routes", "switches", "filter", "teardown")
    switches = config.within("switches", *_SWITCH_FIELDS, "ce_inject_mode")
    route = _route(arch, config.required("routes"))
    if config.flag("teardown"):
        route["teardown"] = True
    if "pop_mode" in switches:
        pop = _pop(switches)
        if route.setdefault("pop", pop) != pop:
            raise InputError(".routes and .switches give different pop modes")
    for name in filter(route.get, ROUTE_NEEDS):
        require(arch, _ROUTE_NAMES[name], ROUTE_NEEDS[name])
    if "filter" in config:
        require(arch, ".filter", Feature.FILTERS)
    kind, filter_ = _filter(config) if "filter" in config else (None, {})
    switch = _switch(arch, switches)
    if "ce_inject_mode" not in switches:
        if switch:
            require(arch, ".switches", Feature.SWITCHES)
        return ColorConfig(route, switch, kind, filter_)
    if arch.generation == 3:
        raise InputError(f"CE injection is for wse2, not {arch.name}")
    require(arch, ".ce_inject_mode", Feature.INJECTION)
    if {key: each for key, each in switch.items() if each} not in ({}, {"rx1": _FROM_RAMP}):
        raise InputError("with CE injection a switch may have only .pos1 = .{ .rx = RAMP }")
    route["rx"] |= _FROM_RAMP
    return ColorConfig(route, {}, kind, filter_, _one_of(switches, "ce_inject_mode", *_INJECTIONS))


def _route(arch: Arch, value: Value) -> dict[str, int]:
    if isinstance(value.type, types.Integer):
        fields = ROUTE.unpack(_word(value, ".routes", ROUTE.width))._asdict()
        route = {key: each for key, each in fields.items() if each or key != "pop"}
    else:
        routes = Settings(value, "routes", "rx", "tx", "pop_mode", "color_swap_x", "color_swap_y")
        route = {
            "rx": _directions(routes, "rx"),
            "tx": _directions(routes, "tx"),
            "swap_ew": routes.flag("color_swap_x"),
            "swap_ns": routes.flag("color_swap_y"),
        }
        if "pop_mode" in routes:
            route["pop"] = _pop(routes)
    if arch.generation == 3 and route["rx"].bit_count() > 1:
        raise InputError(f"on {arch.name} a route has one receive direction; a switch may add more")
    if arch.generation == 3 and (route["swap_ew"] or route["swap_ns"]):
        raise InputError(f"CSL has color swap on wse2, but not on {arch.name}")
    return route


def _word(value: Value, what: str, bits: int) -> int:
    if not 0 <= value.data < 1 << bits:
        raise InputError(f"as a number, {what} has {bits} bits, so it cannot be {value.data:#x}")
    return int(value.data)


def _one_of(given: Settings, name: str, *choices: str) -> str:
    """A struct that stands for an enum has one field, which is true."""
    inner = given.within(name, *choices)
    if len(inner.fields) != 1 or not inner.flag(chosen := next(iter(inner.fields))):
        raise InputError(f".{name} must have just one of {', '.join(choices)}, set to true")
    return chosen


def _up_to(given: Settings, name: str, highest: int) -> int:
    if not 0 <= (number := given.number(name)) <= highest:
        raise InputError(f".{name} must be 0 to {highest}, not {number}")
    return number


def _pop(given: Settings) -> Pop:
    return Pop(_POPS.index(_one_of(given, "pop_mode", *_POPS)))


def _directions(given: Settings, side: str) -> int:
    value = given.get(side) or record()
    several = value.data if isinstance(value.type, types.Struct | types.Array) else [value]
    if getattr(value.type, "names", ()) or any(e.type is not types.DIRECTION for e in several):
        raise InputError(f".{side} must be a direction, or several as in .{{ WEST, RAMP }}")
    mask = direction_mask(each.data for each in several)
    if mask.bit_count() < len(several):
        raise InputError(f".{side} names a direction twice")
    return mask


def _switch(arch: Arch, switches: Settings) -> dict[str, int]:
    start = _up_to(switches, "current_switch_pos", POSITIONS[-1])
    switch = {"ring": switches.flag("ring_mode"), "position": start}
    for number in POSITIONS:
        name = f".pos{number}"
        rx, tx = _position(switches.get(name[1:]) or record(), name)
        if rx.bit_count() > 1:
            raise InputError(f"{name} may have only one receive direction")
        if arch.generation == 2 and rx.bit_count() + tx.bit_count() > 1:
            rule = "changes .rx or .tx, not both" if rx else "has one transmit direction"
            raise InputError(f"on {arch.name} a switch position {rule}, unlike {name}")
        switch |= {f"rx{number}": rx, f"tx{number}": tx}
    return switch if any(switch.values()) else {}


def _position(value: Value, name: str) -> tuple[int, int]:
    """Its receive and transmit sets. With neither, it is invalid."""
    if isinstance(value.type, types.Integer):
        route = ROUTE.unpack(_word(value, name, 2 * len(Direction)))
        return route.rx, route.tx
    position = Settings(value, name, "rx", "tx", "invalid")
    if "invalid" in position and (len(position.fields) > 1 or not position.flag("invalid")):
        raise InputError(f"{name}'s .invalid must be true, and its only field")
    rx, tx = _directions(position, "rx"), _directions(position, "tx")
    if not (rx or tx) and ("rx" in position or "tx" in position):
        raise InputError(f"{name} needs a direction, or else .invalid = true")
    return rx, tx


def _filter(config: Settings) -> tuple[str, dict[str, int]]:
    given = config.within("filter", "kind", "fast_mode", *_FILTER_FLAGS, *_FILTER_NUMBERS)
    given.required("kind")
    kind, takes = _FILTER_KINDS[name := _one_of(given, "kind", *_FILTER_KINDS)]
    if strays := [each for each in given.fields if each not in ("kind", *takes)]:
        raise InputError(f"a {name} filter has no .{strays[0]}; it takes {', '.join(takes)}")
    given.flag("fast_mode")  # the tile's filters always keep up
    flags = {ours: int(given.flag(name)) for name, ours in _FILTER_FLAGS.items() if name in given}
    numbers = {
        ours: _up_to(given, name, _HIGHEST_COUNT)
        for name, ours in _FILTER_NUMBERS.items()
        if name in given
    }
    if kind == "sparse" and "limit1" not in given:  # then it filters nothing
        numbers["max"] = _HIGHEST_COUNT
    return kind, flags | numbers
