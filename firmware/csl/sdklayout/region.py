"""A rectangle of PEs that run one file, with their params, routes, ports and first data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.csl.colors import program_color
from waferlab.firmware.csl.sdklayout import parts
from waferlab.firmware.csl.sdklayout.parts import (
    Color,
    Edge,
    EdgeRouteInfo,
    IntRectangle,
    IntVector,
    Positions,
    RoutingPosition,
    coordinates,
    expect,
    expect_list,
    integer,
)
from waferlab.firmware.csl.sdklayout.switching import configuration
from waferlab.firmware.csl.source import Span
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import MAX_MESH_SIDE, PE, Mask, Rect
from waferlab.firmware.wse.arch import Arch

UNSET = -1
Held = TypeVar("Held")
Name = str | Color | None  # a color alone sets the param of its own name
Given = int | Color | None


class Layer(Generic[Held]):
    """A value, or none, for each PE of a region. A later one replaces an earlier."""

    def __init__(self, width: int, height: int) -> None:
        self.index = np.full((height, width), UNSET, np.int32)
        self.values: list[Held] = []
        self._numbers: dict[Held, int] = {}

    def set(self, rect: Rect, value: Held) -> None:
        self.index[rect.slices] = number = self._numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)

    def at(self, x: int, y: int) -> Held | None:
        return None if (number := self.index[y, x]) == UNSET else self.values[number]

    def parts(self) -> list[tuple[Held, Mask]]:
        used = np.unique(self.index[self.index != UNSET]).tolist()
        return [(self.values[number], self.index == number) for number in used]


class Colors(dict[str, int | None]):
    """The colors of a layout by global name, each with the value that the user gave it."""

    def __init__(self, arch: Arch) -> None:
        super().__init__()
        self.arch = arch

    def add(self, color: object) -> str:
        color = expect("color", color, Color)
        name, value = color.get_global_name(), color.get_value()
        if value is not None:
            program_color(self.arch, value)
            if self.get(name) not in (None, value):
                raise InputError(f"color {name} is given both the values {self[name]} and {value}")
        if self.get(name) is None:
            self[name] = value
        return name


@dataclass(frozen=True, eq=False)
class PortHandle:
    """An input port's positions have only outputs, and an output port's only inputs."""

    region: CodeRegion
    name: str
    is_input: bool
    color: str
    edge: Edge
    positions: Positions
    data_size: int

    @property
    def pes(self) -> list[PE]:
        """Where the region now lies, from the left or the top."""
        x, y, width, height = self.region.side(self.edge)
        left, top = self.region.origin
        return [(left + x + i, top + y + j) for j in range(height) for i in range(width)]

    def __repr__(self) -> str:
        return (
            f"the {'input' if self.is_input else 'output'} port {self.name} of {self.region.name}"
        )


class CodeRegion:
    """Its coordinates start at its own north-west corner. Until it is placed, that is (0, 0)."""

    def __init__(
        self, colors: Colors, source: Path, name: str, width: int, height: int, span: Span
    ) -> None:
        self.source, self.name, self.span = source, name, span
        self.width, self.height = integer("width", width, 1), integer("height", height, 1)
        self.place(0, 0)
        self.params: dict[str, Layer[int | str]] = {}  # a string is a color's global name
        self.routes: dict[str, Layer[Positions]] = {}  # by color
        self.ports: dict[str, PortHandle] = {}
        self.symbols: dict[str, NDArray[np.uint8]] = {}  # as [y, x, byte]
        self._colors, self._whole = colors, Rect(0, 0, self.width, self.height)

    @property
    def rect(self) -> Rect:
        return Rect(*self.origin, self.width, self.height)

    def side(self, edge: Edge) -> Rect:
        width, height = self.width, self.height
        return {
            Edge.TOP: Rect(0, 0, width, 1),
            Edge.BOTTOM: Rect(0, height - 1, width, 1),
            Edge.LEFT: Rect(0, 0, 1, height),
            Edge.RIGHT: Rect(width - 1, 0, 1, height),
        }[edge]

    def place(self, x: int, y: int) -> None:
        x, y = integer("x", x, 0), integer("y", y, 0)
        if max(x + self.width, y + self.height) > MAX_MESH_SIDE:
            raise InputError(
                f"{self.width} x {self.height} PEs from ({x}, {y}) do not fit in the largest "
                f"fabric, of {MAX_MESH_SIDE} x {MAX_MESH_SIDE}"
            )
        self.origin: PE = x, y

    def color(self, name: str, value: int | None = None) -> Color:
        return Color(name, value, region=self.name)

    def set_param(
        self, coord: IntVector, name: Name = None, value: Given = None, color: Given = None
    ) -> None:
        self._set_param(self._pe(coord), name, value, color)

    def set_param_range(
        self, rect: IntRectangle, name: Name = None, value: Given = None, color: Given = None
    ) -> None:
        self._set_param(self._range(rect), name, value, color)

    def set_param_all(self, name: Name = None, value: Given = None, color: Given = None) -> None:
        self._set_param(self._whole, name, value, color)

    def paint(self, coord: IntVector, color: Color, routes: list[RoutingPosition]) -> None:
        self._paint(self._pe(coord), color, parts.positions(routes))

    def paint_range(self, rect: IntRectangle, color: Color, routes: list[RoutingPosition]) -> None:
        self._paint(self._range(rect), color, parts.positions(routes))

    def paint_all(
        self,
        color: Color,
        routes: list[RoutingPosition],
        edge_routes: list[EdgeRouteInfo] | tuple[()] = (),
    ) -> None:
        self._paint(self._whole, color, parts.positions(routes))
        for each in expect_list("edge_routes", edge_routes, EdgeRouteInfo):
            self._paint(self.side(each.edge), color, each.positions)

    def create_input_port(
        self,
        color: Color,
        edge: Edge,
        routes: list[RoutingPosition],
        data_size: int,
        prefix: str = "",
    ) -> PortHandle:
        return self._port(True, color, edge, parts.positions(routes), data_size, prefix)

    def create_output_port(
        self,
        color: Color,
        edge: Edge,
        routes: list[RoutingPosition],
        data_size: int,
        prefix: str = "",
    ) -> PortHandle:
        return self._port(False, color, edge, parts.positions(routes), data_size, prefix)

    def set_symbol_all(self, symbol: str, data: NDArray[Any], width: int, height: int) -> None:
        """Each PE gets its block of a matrix of `height` rows, row by row."""
        symbol, data = expect("symbol", symbol, str), expect("data", data, np.ndarray)
        width, height = integer("width", width, 1), integer("height", height, 1)
        if data.dtype.kind not in "iuf" or data.itemsize not in (2, 4):
            raise InputError(f"the data of {symbol} must have 16 or 32 bits, not {data.dtype}")
        if data.size != width * height:
            raise InputError(
                f"the data of {symbol} has {data.size:,} elements, not {width} x {height}"
            )
        if width % self.width or height % self.height:
            raise InputError(
                f"the {width} x {height} elements of {symbol} do not divide among "
                f"the {self.width} x {self.height} PEs of {self.name}"
            )
        matrix = data.astype(data.dtype.newbyteorder("<"))
        blocks = matrix.reshape(self.height, height // self.height, self.width, -1).swapaxes(1, 2)
        by_pe = np.ascontiguousarray(blocks).reshape(self.height, self.width, -1)
        self.symbols[symbol] = by_pe.view(np.uint8)

    def _set_param(self, rect: Rect, *given: Name | Given) -> None:
        match [each for each in given if each is not None]:
            case [Color() as color]:
                name = color.get_local_param_name()
                value: int | str = self._colors.add(color)
            case [str(name), Color() as color]:
                value = self._colors.add(color)
            case [str(name), number]:
                value = integer(f"the param {name}", number)
            case other:
                raise InputError(f"give a Color, or a name and its value, not {other}")
        if name not in self.params:
            self.params[name] = Layer(self.width, self.height)
        self.params[name].set(rect, value)

    def _paint(self, rect: Rect, color: Color, positions: Positions) -> None:
        name = self._colors.add(color)
        configuration(self._colors.arch, positions)
        if name not in self.routes:
            self.routes[name] = Layer(self.width, self.height)
        self.routes[name].set(rect, positions)

    def _port(
        self, is_input: bool, color: Color, edge: Edge, routes: Positions, size: int, prefix: str
    ) -> PortHandle:
        if any(each.rx if is_input else each.tx for each in routes):
            kind = "input" if is_input else "output"
            raise InputError(
                f"the routes of an {kind} port must have no {kind}s: the compiler chooses that side"
            )
        color_name = self._colors.add(color)
        name = port_name(prefix, color_name)
        if name in self.ports:
            raise InputError(f"{self.name} already has a port {name}: give this one a prefix")
        edge, size = expect("edge", edge, Edge), integer("data_size", size, 0)
        self.ports[name] = PortHandle(self, name, is_input, color_name, edge, routes, size)
        return self.ports[name]

    def _pe(self, coord: IntVector) -> Rect:
        x, y = coordinates("coord", coord)
        if x >= self.width or y >= self.height:
            raise InputError(f"PE ({x}, {y}) is outside {self}")
        return Rect(x, y)

    def _range(self, rect: IntRectangle) -> Rect:
        rect = expect("rect", rect, IntRectangle)
        (left, top), (right, bottom) = (coordinates("a corner", each) for each in rect)
        if not (left < right <= self.width and top < bottom <= self.height):
            raise InputError(
                f"a rectangle from ({left}, {top}) up to ({right}, {bottom}) is empty or outside "
                f"{self}: its second corner lies just past its last PE"
            )
        return Rect(left, top, right - left, bottom - top)

    def __repr__(self) -> str:
        return f"the {self.width} x {self.height} region {self.name}"


def port_name(prefix: str, color: str) -> str:
    return "_".join(filter(None, [expect("prefix", prefix, str), color, "port"]))
