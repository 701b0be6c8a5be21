"""The rectangle, its PEs' code, and their colors."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.handles import usable_color
from waferlab.firmware.csl.builtins.imports import named_file
from waferlab.firmware.csl.builtins.registry import LAYOUT, SETUP, Call, builtin
from waferlab.firmware.csl.colors import (
    ColorConfig,
    check_filters,
    check_injection,
    check_switch,
    color_config,
)
from waferlab.firmware.csl.language.modules import check_params, global_variable
from waferlab.firmware.csl.late.values import from_each
from waferlab.firmware.csl.placement import Placement, Tile
from waferlab.firmware.csl.values import Value, record
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.wse.features import Feature


@builtin("set_rectangle", 2, only=LAYOUT)
def _set_rectangle(call: Call) -> None:
    session, width, height = call.unit.session, call.number(0), call.number(1)
    if session.rectangle:
        raise InputError("the rectangle is already set")
    if not 1 <= min(width, height) <= max(width, height) <= MAX_MESH_SIDE:
        raise InputError(f"a rectangle has 1 to {MAX_MESH_SIDE} PEs a side, not {width} x {height}")
    session.options.check_fabric(width, height)
    session.rectangle, call.unit.placement = (width, height), Placement(width, height)


@builtin("get_rectangle", 0)
def _get_rectangle(call: Call) -> Value:
    def sides(pair: tuple[int, int]) -> dict[str, Value]:
        return {"width": Value(types.U16, pair[0]), "height": Value(types.U16, pair[1])}

    session, options = call.unit.session, call.unit.session.options
    if not session.rectangle:
        raise InputError("@get_rectangle must come after @set_rectangle")
    return record(
        **sides(session.rectangle),
        fabric=record(**sides(options.fabric_dims or session.rectangle)),
        offsets=record(**sides(options.fabric_offsets)),
    )


def _placement(call: Call) -> Placement:
    if not call.unit.placement:
        raise InputError(f"@{call.node.name} must come after @set_rectangle")
    call.unit.steps = 0  # a PE is set only once, so a layout that does this is not running away
    call.unit.session.progress(call.unit.placement.news())
    return call.unit.placement


@builtin("set_tile_code", 2, 4, only=LAYOUT)
def _set_tile_code(call: Call) -> None:
    unit, module, span = call.unit, call.frame.module, call.node.span
    x, y = call.number(0), call.number(1)
    if len(call) == 2:
        given = (name for name in module.params if name in module.file.declarations)
        params = {name: global_variable(unit, module, name).value for name in given}
        tile = Tile(module.file, record(**params))
    else:
        tile = Tile(named_file(call, 2), call.optional(3))
    if _placement(call).set_code(x, y, tile, span):
        check_params(unit, tile.file, tile.params, span)


def _color(call: Call, at: int) -> int:
    return usable_color(call, call.data(at, types.COLOR))


@builtin("set_color_config", 4, only=LAYOUT)
def _set_color_config(call: Call) -> None:
    arch, placement = call.unit.arch, _placement(call)
    x, y, color = call.number(0), call.number(1), _color(call, 2)
    config = color_config(arch, call.known(3))
    placement.set_color(x, y, color, config)
    check_switch(arch, color, config)
    if config.filter_kind:
        check_filters(arch, sum(bool(e.filter_kind) for e in placement.configs_at(x, y).values()))
    if config.injection:
        check_injection(color, placement.configs_at(x, y))


@builtin("set_local_color_config", 2, only=SETUP)
def _set_local_color_config(call: Call) -> None:
    setup, color = call.unit.setup, _color(call, 0)
    if color in setup.colors:
        raise InputError(f"color {color} is already configured, at {setup.colors[color][1]}")

    def checked(value: Value) -> ColorConfig:
        check_switch(call.unit.arch, color, config := color_config(call.unit.arch, value))
        return config

    config = from_each(checked, call.known(1))  # PEs that are compiled together may differ here
    setup.colors[color] = config, call.node.span
    setup.filters += [color] * bool(config.filter_kind)
    check_filters(call.unit.arch, len(setup.filters))
    if config.injection:
        check_injection(color, {each: given for each, (given, _) in setup.colors.items()})


@builtin("get_filter_id", 1, needs=Feature.FILTERS)
def _get_filter_id(call: Call) -> Value:
    filters, color = call.unit.setup.filters, _color(call, 0)
    if color not in filters:
        raise call.error(0, f"color {color} has no filter on this PE")
    return Value(types.U16, filters.index(color))


@builtin("tile_stream_in", 1, only=SETUP)
def _stream_in(call: Call) -> None:
    call.unit.setup.streams_in.add(_color(call, 0))


@builtin("tile_stream_out", 1, only=SETUP)
def _stream_out(call: Call) -> None:
    call.unit.setup.streams_out.add(_color(call, 0))
