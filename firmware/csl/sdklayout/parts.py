"""The small values of the SdkLayout API: coordinates, colors, edges and routes."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Self, TypeVar

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.fabric import POSITIONS, Direction

Kind = TypeVar("Kind")


def expect(what: str, value: object, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise InputError(f"{what} must be of type {kind.__name__}, not {value!r}")
    return value


def expect_list(what: str, values: object, kind: type[Kind]) -> list[Kind]:
    if not isinstance(values, list | tuple):
        raise InputError(f"{what} must be a list of {kind.__name__}, not {values!r}")
    return [expect(f"each of {what}", each, kind) for each in values]


def integer(what: str, value: Any, lowest: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{what} must be an integer, not {value!r}") from None
    if lowest is not None and number < lowest:
        raise InputError(f"{what} must be at least {lowest}, not {number}")
    return number


class IntVector(NamedTuple):
    x: int
    y: int


def coordinates(what: str, given: object) -> PE:
    if not (isinstance(given, tuple) and len(given) == 2):
        raise InputError(f"{what} must be an IntVector, not {given!r}")
    return integer(f"the x of {what}", given[0], 0), integer(f"the y of {what}", given[1], 0)


class IntRectangle(NamedTuple):
    """The manual calls the second corner `dims`, but its examples use it as the end."""

    origin: IntVector
    dims: IntVector


class Edge(Enum):
    TOP = Direction.NORTH
    BOTTOM = Direction.SOUTH
    LEFT = Direction.WEST
    RIGHT = Direction.EAST


class Route(Enum):
    RAMP = Direction.RAMP
    EAST = Direction.EAST
    WEST = Direction.WEST
    NORTH = Direction.NORTH
    SOUTH = Direction.SOUTH


class FP16TYPE(Enum):
    F16 = "f16"
    BF16 = "bf16"
    CB16 = "cb16"


class Color:
    """Colors that have the same global name are one color."""

    def __init__(self, name: str, value: int | None = None, *, region: str = "") -> None:
        self._name = expect("a color's name", name, str)
        self._value = None if value is None else integer(f"the value of color {name}", value, 0)
        self._region = region

    def get_global_name(self) -> str:
        return f"{self._region}_{self._name}" if self._region else self._name

    def get_local_param_name(self) -> str:
        return self._name

    def get_value(self) -> int | None:
        return self._value

    def __repr__(self) -> str:
        return f"Color({self.get_global_name()!r}, {self._value})"


class RoutingPosition:
    def __init__(self) -> None:
        self._inputs: list[Route] = []
        self._outputs: list[Route] = []

    def set_input(self, routes: list[Route]) -> Self:
        self._inputs = expect_list("routes", routes, Route)
        return self

    def set_output(self, routes: list[Route]) -> Self:
        self._outputs = expect_list("routes", routes, Route)
        return self

    def add_input(self, route: Route) -> Self:
        self._inputs.append(expect("route", route, Route))
        return self

    def add_output(self, route: Route) -> Self:
        self._outputs.append(expect("route", route, Route))
        return self

    def get_input(self) -> list[Route]:
        return list(self._inputs)

    def get_output(self) -> list[Route]:
        return list(self._outputs)

    def __repr__(self) -> str:
        inputs, outputs = (
            [each.name for each in routes] for routes in (self._inputs, self._outputs)
        )
        return f"RoutingPosition({', '.join(inputs)} -> {', '.join(outputs)})"


class Position(NamedTuple):
    """A RoutingPosition as it was when it was given. An empty side is as in the one before."""

    rx: frozenset[Direction]
    tx: frozenset[Direction]


Positions = tuple[Position, ...]  # the route, and then each position of its switch


def hop(rx: Direction, tx: Direction) -> Positions:
    return (Position(frozenset([rx]), frozenset([tx])),)


def positions(routes: object) -> Positions:
    def directions(given: Iterable[Route]) -> frozenset[Direction]:
        return frozenset(each.value for each in given)

    given = expect_list("routes", routes, RoutingPosition)
    if not 1 <= len(given) <= 1 + len(POSITIONS):
        raise InputError(
            f"a color has 1 to {1 + len(POSITIONS)} routing positions, not {len(given)}"
        )
    found = [Position(directions(one.get_input()), directions(one.get_output())) for one in given]
    if not all(map(any, found)):
        raise InputError("a routing position needs an input or an output")
    return tuple(found)


@dataclass(frozen=True)
class EdgeRouteInfo:
    edge: Edge
    positions: Positions


def get_edge_routing(edge: Edge, routes: list[RoutingPosition]) -> EdgeRouteInfo:
    return EdgeRouteInfo(expect("edge", edge, Edge), positions(routes))
