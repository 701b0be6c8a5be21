"""From a plan to a program: wire its ports, choose its colors, and compile its regions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.compiled import Compiled
from waferlab.firmware.csl.driver import compile_placement
from waferlab.firmware.csl.folder import Port
from waferlab.firmware.csl.options import Options
from waferlab.firmware.csl.placement import Placement, Tile
from waferlab.firmware.csl.sdklayout import wiring
from waferlab.firmware.csl.sdklayout.allocation import allocate
from waferlab.firmware.csl.sdklayout.floor import Floor, Net
from waferlab.firmware.csl.sdklayout.parts import Positions
from waferlab.firmware.csl.sdklayout.plan import Plan
from waferlab.firmware.csl.sdklayout.region import UNSET, CodeRegion
from waferlab.firmware.csl.sdklayout.switching import configuration
from waferlab.firmware.csl.sdklayout.symbols import set_symbols
from waferlab.firmware.csl.session import Progress, Session
from waferlab.firmware.csl.source import CslError
from waferlab.firmware.csl.values import Value, record, whole
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Rect
from waferlab.firmware.wse.arch import Arch


class Built(NamedTuple):
    compiled: Compiled
    ports: tuple[Port, ...]
    colors: dict[str, int]  # by global name


def build(plan: Plan, options: Options, progress: Progress | None = None) -> Built:
    floor = Floor(plan)
    streams = wiring.wire(plan, floor)
    values = allocate(plan.arch, floor)
    colors = {name: values[net] for name, net in floor.nets.items()}

    session, placement = Session(options, progress), Placement(*floor.size())
    files = {each: session.parsed(each.source, str(each.source)) for each in floor.regions}
    session.rectangle = floor.size()
    session.options = replace(options, packs=not any(map(_is_1x, files.items())))
    for loose in wiring.unconnected(plan):
        session.warn(loose.region.span, f"{loose} is not connected, so it has no route")
    for region, file in files.items():
        _check_params(session, region, file)
        for x, y, tile in _tiles(region, file, colors):
            placement.set_code(x, y, tile, region.span)
    for net, value in values.items():
        _route(plan.arch, placement, net, value)

    compiled = compile_placement(session, placement)
    for region, file in files.items():
        for cause in set_symbols(compiled.program, region, file):
            compiled.warnings.append(region.span.report(f"warning: {cause}"))
    ports = tuple(port._replace(color=values[net]) for net, port in streams.values())
    for port in ports:
        if not port.is_input:
            compiled.program.stream_out(port.color, Rect(port.x, port.y))
    return Built(compiled, ports, colors)


def _params(file: syntax.File) -> dict[str, syntax.VariableDeclaration]:
    return {
        name: each
        for name, each in file.declarations.items()
        if isinstance(each, syntax.VariableDeclaration) and each.kind == "param"
    }


def _type_name(param: syntax.VariableDeclaration | None) -> str | None:
    return param.type.text if param and isinstance(param.type, syntax.Name) else None


def _is_1x(placed: tuple[CodeRegion, syntax.File]) -> bool:
    """In the 1.x dialect a layout passes a color as one, and in 2.x as a number."""
    region, file = placed
    declared = _params(file)
    return any(_type_name(declared.get(name)) == "color" for name in region.params)


def _check_params(session: Session, region: CodeRegion, file: syntax.File) -> None:
    if file.layout:
        raise CslError(file.layout.span, "the code of a region cannot have a layout block")
    declared = _params(file)
    for name in region.params:
        if name not in declared:
            session.warn(
                region.span, f"there is no param {name} to set{suggestion(name, declared)}"
            )


def _tiles(
    region: CodeRegion, file: syntax.File, colors: dict[str, int]
) -> Iterator[tuple[int, int, Tile]]:
    declared = _params(file)

    def value(name: str, given: int | str) -> Value:
        number, type_ = colors[given] if isinstance(given, str) else given, declared[name]
        if _type_name(type_) == "color" and number >= 0:
            return Value(types.COLOR, number)
        is_bool = _type_name(type_) == "bool" and number in (0, 1)
        return Value(types.BOOL, number) if is_bool else whole(number)

    layers = {name: layer for name, layer in region.params.items() if name in declared}
    indices = np.array([layer.index.ravel() for layer in layers.values()], np.int32)
    tiles: dict[tuple[int, ...], Tile] = {}
    left, top = region.origin
    for at, key in enumerate(map(tuple, indices.reshape(-1, region.width * region.height).T)):
        if key not in tiles:
            given = zip(layers.items(), key, strict=True)
            params = {name: value(name, each.values[i]) for (name, each), i in given if i != UNSET}
            tiles[key] = Tile(file, record(**params))
        yield left + at % region.width, top + at // region.width, tiles[key]


def _route(arch: Arch, placement: Placement, net: Net, color: int) -> None:
    def number(positions: Positions) -> int:
        return placement.configs.setdefault(configuration(arch, positions), len(placement.configs))

    for region, layers in net.painted.items():
        for positions, mask in (part for each in layers for part in each.parts()):
            placement.colors[color][region.rect.slices][mask] = number(positions)
    for (x, y), positions in net.wired.items():
        try:
            placement.colors[color][y, x] = number(positions)
        except InputError as error:
            raise InputError(f"the port of color {net} on PE ({x}, {y}): {error}") from None
