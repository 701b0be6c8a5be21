"""Routes, switches and filters as a user states them, checked and packed into register words."""

import operator
from collections.abc import Collection, Mapping

from waferlab.firmware.errors import InputError
from waferlab.firmware.layout import Layout
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    NO_DIRECTION,
    POSITION,
    POSITIONS,
    ROUTE,
    ROUTE_NEEDS,
    SWITCH,
    SWITCH_SETS,
    Direction,
    directions_in,
)
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.registers import FILTER_SETTINGS, Filter, Register

Words = dict[Register, int]  # each at the index of the color or the filter

ROUTE_OPTIONS = tuple(name for name in ROUTE.fields if name not in ("rx", "tx"))
SWITCH_SIDES = tuple(f"{side}{position}" for position in POSITIONS for side in ("rx", "tx"))
SWITCH_OPTIONS = (*SWITCH_SIDES, "ring", "position")
FILTER_KINDS = {"counter": Filter.COUNTER, "sparse": Filter.SPARSE_COUNTER, "range": Filter.RANGE}

_FILTER_FLAGS = ("count_data", "count_control", "only_control")
_COUNTER_OPTIONS = (*_FILTER_FLAGS, "count", "limit", "max")
_OPTIONS_OF_KIND = {
    "counter": _COUNTER_OPTIONS,
    "sparse": (*_COUNTER_OPTIONS, "reload"),
    "range": ("min", "max"),
}
FILTER_OPTIONS = (*_COUNTER_OPTIONS, "reload", "min")


class SettingError(InputError):
    """A bad setting. `key` names it, so that the assembler can point at its operand."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def require(arch: Arch, key: str, subject: str, feature: Feature) -> None:
    if refusal := arch.refusal(subject, feature):
        raise SettingError(key, refusal)


def route_words(arch: Arch, given: Mapping[str, int]) -> Words:
    """From the masks `rx` and `tx`, and any of ROUTE_OPTIONS."""
    receives = _directions(given, "rx")
    _directions(given, "tx")
    if arch.generation == 3 and len(receives) > 1:
        raise SettingError("rx", "on generation 3 a route has one receive direction")
    fields = _fields(ROUTE, given, ROUTE.fields)
    for key, feature in ROUTE_NEEDS.items():
        if fields[key]:
            require(arch, key, f"a route's {key}", feature)
    return {registers.ROUTES: ROUTE.pack(**fields)}


def switch_words(arch: Arch, given: Mapping[str, int]) -> Words:
    """From any of SWITCH_OPTIONS. An empty set of directions leaves that side as it is."""
    require(arch, "color", "a switch position", Feature.SWITCHES)
    positions, sets = {}, {}
    for number in POSITIONS:
        name, rx_key, tx_key = f"pos{number}", f"rx{number}", f"tx{number}"
        rx, tx = _directions(given, rx_key), _directions(given, tx_key)
        if len(rx) > 1:
            raise SettingError(rx_key, f"{rx_key} must be one direction")
        needs_set = len(rx) + len(tx) > 1
        if needs_set and arch.generation == 2:
            rule = f"has {rx_key} or {tx_key}, not both" if rx else "has one direction"
            raise SettingError(tx_key, f"on generation 2 a switch position {rule}")
        alone = () if needs_set else tx
        positions[name] = POSITION.pack(direction=(*rx, *alone, NO_DIRECTION)[0], input=len(rx))
        sets[name] = given[tx_key] if needs_set else 0
    others = _fields(SWITCH, given, ("ring", "position"))
    words = {registers.SWITCHES: SWITCH.pack(**positions, **others)}
    if arch.generation == 3:
        words[registers.SWITCH_TX] = SWITCH_SETS.pack(**sets)
    return words


def filter_words(color: int, kind: str, given: Mapping[str, int]) -> Words:
    """From one of FILTER_KINDS, and those of FILTER_OPTIONS that it takes."""
    name = str(kind).lower()
    if name not in FILTER_KINDS:
        raise SettingError("kind", f"kind must be {' or '.join(FILTER_KINDS)}, not {kind!r}")
    takes = _OPTIONS_OF_KIND[name]
    for key in given:
        if key not in takes:
            raise SettingError(key, f"a {name} filter has no {key}; it takes {', '.join(takes)}")
    flags = _fields(FILTER_SETTINGS, given, _FILTER_FLAGS)
    lowest = "min" if name == "range" else "limit"
    return {
        registers.FILTER_COUNT: _unsigned(given, "count", 16),
        registers.FILTER_LIMIT: _unsigned(given, lowest, 16),
        registers.FILTER_MAX: _unsigned(given, "max", 16),
        registers.FILTER_RELOAD: _unsigned(given, "reload", 16),
        registers.FILTER: FILTER_SETTINGS.pack(
            color=color, kind=FILTER_KINDS[name], reload="reload" in given, **flags
        ),
    }


def check_filter(arch: Arch, number: int) -> int:
    require(arch, "number", f"filter {number}", Feature.FILTERS)
    if number not in range(arch.filters):
        has = f"has filters 0 to {arch.filters - 1}"
        raise SettingError("number", f"filter {number} does not exist: {arch.name} {has}")
    return int(number)


def _fields(layout: Layout, given: Mapping[str, int], keys: Collection[str]) -> dict[str, int]:
    return {key: _unsigned(given, key, layout.widths[key]) for key in keys}


def _directions(given: Mapping[str, int], key: str) -> tuple[Direction, ...]:
    return directions_in(_unsigned(given, key, len(Direction), "a set of directions"))


def _unsigned(given: Mapping[str, int], key: str, bits: int, what: str = "") -> int:
    value = given.get(key, 0)
    if not (hasattr(value, "__index__") and 0 <= value < 1 << bits):
        raise SettingError(key, f"{what or key} must be 0 to {(1 << bits) - 1}, not {value!r}")
    return operator.index(value)
