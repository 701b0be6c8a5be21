"""A color's configuration on one PE: from the struct that a program gives, to a Program."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from waferlab.firmware.csl import types
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.values import Value, record
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse import settings
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import POSITIONS, ROUTE, Pop, directions_in
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.regions import Mask

_POPS = ("no_pop", "always_pop", "pop_on_advance", "pop_on_advance_nop")
_SWITCH_FIELDS = ("pos1", "pos2", "pos3", "current_switch_pos", "ring_mode", "pop_mode")
_FILTER_KINDS = {"counter": "counter", "sparse_counter": "sparse", "range": "range"}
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
_SIDES = ("rx", "tx", *settings.SWITCH_SIDES)


@dataclass(frozen=True, eq=False)
class ColorConfig:
    """Each part is the keywords for that method of `Program`, with directions as masks."""

    route: dict[str, int]
    switch: dict[str, int]
    filter_kind: str | None
    filter: dict[str, int]

    def apply(self, program: Program, color: int, where: Mask) -> None:
        """Set the route and the switch."""
        program.route(color, where=where, **_with_directions(self.route))
        if self.switch:
            program.switch(color, where, **_with_directions(self.switch))

    def apply_filter(self, program: Program, number: int, color: int, where: Mask) -> None:
        assert self.filter_kind
        program.filter(number, color, where, kind=self.filter_kind, **self.filter)


def _with_directions(given: dict[str, int]) -> dict[str, Any]:
    return {key: directions_in(value) if key in _SIDES else value for key, value in given.items()}


def program_color(arch: Arch, color: int) -> int:
    if color >= arch.program_colors:
        problem = "belongs to the host" if color < arch.colors else "does not exist"
        raise InputError(f"color {color} {problem}; programs have 0 to {arch.program_colors - 1}")
    return color


@lru_cache(maxsize=4096)
def color_config(arch: Arch, value: Value) -> ColorConfig:
    config = Settings(value, "a color's configuration", "routes", "switches", "filter", "teardown")
    switches = config.within("switches", *_SWITCH_FIELDS)
    route = _route(config.required("routes"))
    if config.flag("teardown"):
        route["teardown"] = True
    if "pop_mode" in switches:
        route["pop"] = _pop(switches)
    switch = _switch(switches)
    kind, filter_ = _filter(config) if "filter" in config else (None, {})
    settings.route_words(arch, route)
    settings.switch_words(arch, switch)
    if kind:
        settings.filter_words(0, kind, filter_)
    return ColorConfig(route, switch, kind, filter_)


def _route(value: Value) -> dict[str, int]:
    if isinstance(value.type, types.Integer):
        if not 0 <= value.data < 1 << ROUTE.width:
            raise InputError(
                f"a route word has {ROUTE.width} bits, so it cannot be {value.data:#x}"
            )
        return dict(ROUTE.unpack(value.data)._asdict())
    routes = Settings(value, "routes", "rx", "tx", "pop_mode", "color_swap_x", "color_swap_y")
    return {
        "rx": _directions(routes, "rx"),
        "tx": _directions(routes, "tx"),
        "swap_ew": routes.flag("color_swap_x"),
        "swap_ns": routes.flag("color_swap_y"),
        "pop": _pop(routes),
    }


def _pop(given: Settings) -> Pop:
    return Pop(_POPS.index(given.choice("pop_mode", *_POPS) or "no_pop"))


def _directions(given: Settings, side: str) -> int:
    value = given.get(side) or record()
    several = value.data if isinstance(value.type, types.Struct | types.Array) else [value]
    if any(each.type is not types.DIRECTION for each in several):
        raise InputError(f".{side} must be a direction, or several as in .{{ WEST, RAMP }}")
    return sum({1 << each.data for each in several})


def _switch(switches: Settings) -> dict[str, int]:
    switch = {"ring": switches.flag("ring_mode"), "position": switches.number("current_switch_pos")}
    for number in POSITIONS:
        value = switches.get(f"pos{number}") or record()
        if isinstance(value.type, types.Integer):
            sides = _route(value)
        else:
            position = Settings(value, f".pos{number}", "rx", "tx", "invalid")
            sides = {side: _directions(position, side) for side in ("rx", "tx")}
        switch |= {f"{side}{number}": sides[side] for side in ("rx", "tx")}
    return switch if any(switch.values()) else {}


def _filter(config: Settings) -> tuple[str, dict[str, int]]:
    given = config.within("filter", "kind", "fast_mode", *_FILTER_FLAGS, *_FILTER_NUMBERS)
    given.flag("fast_mode")  # the tile's filters always keep up
    given.required("kind")
    kind = given.choice("kind", *_FILTER_KINDS)
    assert kind
    flags = {ours: int(given.flag(name)) for name, ours in _FILTER_FLAGS.items() if name in given}
    numbers = {ours: given.number(name) for name, ours in _FILTER_NUMBERS.items() if name in given}
    return _FILTER_KINDS[kind], flags | numbers
