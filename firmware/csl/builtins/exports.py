"""The names by which a host reaches data and functions."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.registry import LAYOUT, RUN, SETUP, Call, builtin
from waferlab.firmware.csl.language import memory, places
from waferlab.firmware.csl.language.conversions import as_pointer
from waferlab.firmware.csl.language.flow import when
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.pe_setup import Export
from waferlab.firmware.csl.values import Reference, Storage, Value, Variable, boolean, whole, zero
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError

_WORDS = types.pointer(types.U16, many=True)
_MOST_ARGUMENTS = 15


@builtin("export_name", 2, 3, only=LAYOUT)
def _export_name(call: Call) -> None:
    names, name, type_ = call.unit.session.exported_names, call.text(0), call.type(1)
    if not name or name in names:
        raise call.error(0, f"{name} is already exported" if name else "an export needs a name")
    if isinstance(type_, types.Signature):
        if not all(0 < each.bits <= 32 for each in type_.parameters):
            raise call.error(1, "a host can pass only numbers of up to 32 bits")
        if len(type_.parameters) > _MOST_ARGUMENTS:
            raise call.error(1, f"a host can pass at most {_MOST_ARGUMENTS} arguments")
    elif type_.size is None:
        raise call.error(1, f"{type_} exists only at comptime, so it cannot be exported")
    call.unit.check_half(type_)
    for each in (*getattr(type_, "parameters", ()), getattr(type_, "result", type_)):
        if isinstance(each, types.Array | types.Record | types.Enum):
            instead = "export a pointer or a number"
            call.frame.forbidden(f"exporting {each}", instead, call.node.arguments[1])
    if len(call) == 3:
        call.unit.session.mutable_names[name] = bool(call.data(2, types.BOOL))
    elif not isinstance(type_, types.Signature):
        instead = "add true for a var, or false for a const"
        call.frame.forbidden("exporting data with no third argument", instead, call.node)
    names[name] = type_


def _global(call: Call) -> Variable:
    at = places.locate(call.frame, call.node.arguments[0]).at
    if not (isinstance(at, Reference) and at.variable.is_global and not at.path):
        raise call.error(0, "expected the name of a global variable or function")
    return at.variable


@builtin("export_symbol", 1, 2, only=SETUP)
def _export_symbol(call: Call) -> None:
    variable, names, exports = (
        _global(call),
        call.unit.session.exported_names,
        call.unit.setup.exports,
    )
    name = call.text(1) if len(call) == 2 else variable.name.rpartition(".")[2]
    if name not in names:
        raise InputError(f"the layout has no @export_name for {name}{suggestion(name, names)}")
    if names[name] is not variable.type:
        raise call.error(0, f"the layout exports {name} as {names[name]}, not {variable.type}")
    if name in exports:
        raise InputError(f"{name} is already exported, at {exports[name].span}")
    is_var = variable.storage is Storage.GLOBAL and not variable.read_only
    is_data = not isinstance(variable.type, types.Signature)
    if is_data and call.unit.session.mutable_names.get(name, is_var) != is_var:
        kind, said, needed = ("var", "false", "true") if is_var else ("const", "true", "false")
        instead = f"give the layout's @export_name {needed}, not {said}"
        call.frame.forbidden(
            f"exporting a {kind} under a name of the other kind", instead, call.node
        )
    exports[name] = Export(variable, call.node.span)


@builtin("rpc", 1, only=SETUP)
def _rpc(call: Call) -> None:
    """The tile's host port launches functions, so no task has to serve the host."""
    call.known(0, types.DATA_TASK, types.COLOR)
    if first := call.unit.rpc:
        raise InputError(f"a PE has only one @rpc, and its first is at {first}")
    call.unit.rpc = call.node.span


def _by_id(call: Call) -> dict[int, Variable]:
    exports = call.unit.setup.exports
    numbered = enumerate(call.unit.session.exported_names)
    return {number: exports[name].variable for number, name in numbered if name in exports}


def _tensors(call: Call) -> dict[int, Variable]:
    return {key: each for key, each in _by_id(call).items() if isinstance(each.type, types.Pointer)}


@builtin("get_symbol_id", 1)
def _get_symbol_id(call: Call) -> Value:
    variable = _global(call)
    for number, each in _by_id(call).items():
        if each is variable:
            return Value(types.U16, number)
    raise call.error(0, f"{variable.name} is not exported")


@builtin("has_exported_tensors", 0)
def _has_exported_tensors(call: Call) -> Value:
    if call.frame.comptime and call.frame.phase in LAYOUT + SETUP:
        raise InputError(f"@has_exported_tensors cannot be used {call.frame.phase.value}")
    return boolean(bool(_tensors(call)))


@builtin("get_symbol_value", 2, only=RUN)
def _get_symbol_value(call: Call) -> Value:
    type_ = call.type(0)
    found = {key: each for key, each in _by_id(call).items() if each.type is type_}
    if not found or type_.size is None:
        raise call.error(0, f"no data of type {type_} is exported")
    return _looked_up(call, found, call.coerced(1, types.U16), type_)


@builtin("get_tensor_ptr", 1, only=RUN)
def _get_tensor_ptr(call: Call) -> Value:
    return _looked_up(call, _tensors(call), call.coerced(0, types.U16), _WORDS)


def _looked_up(call: Call, variables: dict[int, Variable], key: Value, type_: types.Type) -> Value:
    """Zero, if no variable has the key."""
    frame = call.frame
    memory.store(frame, zero(type_), slot := memory.slot(frame, type_))
    for number, variable in variables.items():
        value = places.load(frame, places.place_of_variable(variable))
        value = as_pointer(value, _WORDS) if type_ is _WORDS else value
        matches = binary(frame, key, "==", whole(number))
        when(frame, matches, lambda value=value: memory.store(frame, value, slot))  # type: ignore[misc]
    return memory.load(frame, type_, slot)
