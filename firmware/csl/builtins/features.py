"""Builtins with which a library follows the tile's features."""

from waferlab.firmware.csl.builtins.registry import MANY, RUN, Call, builtin
from waferlab.firmware.csl.language import places
from waferlab.firmware.csl.language.modules import check_variable
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.values import Value, hidden_global
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.wse.features import Feature

_BY_KEY = {each.key: each for each in Feature}


@builtin("tile_require", 1, MANY)
def _tile_require(call: Call) -> None:
    keys = [call.text(at) for at in range(len(call))]
    for at, key in enumerate(keys):
        if key not in _BY_KEY:
            raise call.error(at, f"there is no feature {key}{suggestion(key, _BY_KEY)}")
    require(call.unit.arch, "this", *(_BY_KEY[key] for key in keys))


@builtin("tile_variable", 2, only=RUN)
def _tile_variable(call: Call) -> Value:
    """What stands in for a register: there is one on the PE, however often a file is imported."""
    name, type_ = call.text(0), call.type(1)
    check_variable(call.unit, name, type_)
    variable = call.unit.shared.setdefault(name, hidden_global(type_))
    if variable.type is not type_:
        raise call.error(1, f"{name} already has the type {variable.type}")
    return places.address_of(call.frame, places.place_of_variable(variable))
