"""The tensor builtins, one for each operation of the instruction table."""

from functools import partial
from typing import Any

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.builtins.dsds import field
from waferlab.firmware.csl.builtins.operand_checks import check_operation
from waferlab.firmware.csl.builtins.operation import Operation, is_vector
from waferlab.firmware.csl.builtins.registry import RUN, Call, builtin
from waferlab.firmware.csl.builtins.rules import require_generation, warn
from waferlab.firmware.csl.builtins.threads import FIELDS, check_settings
from waferlab.firmware.csl.codegen.dsrs import DEST, FILES, SRC0, SRC1, dsr_of
from waferlab.firmware.csl.language import memory, places
from waferlab.firmware.csl.language.coercion import coerce
from waferlab.firmware.csl.language.conversions import as_pointer, bitcast
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.values import Value, hidden_global
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.features import HALVES, Feature
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS, Element, Function, TensorOperation

BY_NAME = {each.name: each for each in TENSOR_OPERATIONS}
_FLOAT_MOVES = {"fmovh": BY_NAME["mov16"], "fmovs": BY_NAME["mov32"]}


def _scalar_type(call: Call, operation: TensorOperation, element: Element, given: Value) -> Any:
    """What a scalar operand must become. Integers may have either sign, and moves take any bits."""
    is_move = operation.function is Function.MOVE
    if is_move and given.type.bits == 8 * element.size:
        return given.type
    if element is Element.HALF and not (is_move and call.node.name not in _FLOAT_MOVES):
        return call.unit.session.half
    if element is Element.SINGLE and not (is_move and call.node.name not in _FLOAT_MOVES):
        return types.F32
    is_integer = isinstance(given.type, types.Integer)
    signed = not is_integer or (given.data < 0 if given.known else given.type.signed)
    return types.integer(8 * element.size, signed)


def _source(
    call: Call, at: int, operation: TensorOperation, element: Element, given: Value
) -> Value:
    """A vector, or else a scalar's bits."""
    if is_vector(given):
        if given.type in (types.FABOUT, types.DSR_DEST, types.DSR_FIFO_DEST):
            raise call.error(at, f"a {given.type} cannot be a source")
        return given
    if isinstance(given.type, types.Pointer):
        raise call.error(at, "a source is a DSD or a number, not a pointer; .* gives its value")
    try:
        scalar = coerce(call.frame, given, _scalar_type(call, operation, element, given))
    except InputError as error:
        raise call.error(at, str(error)) from None
    return bitcast(call.frame, scalar, types.integer(8 * element.size, False))


def _destination(call: Call, operation: TensorOperation) -> Value:
    dest = call.value(0)
    if isinstance(dest.type, types.Pointer):
        if dest.type.target.size != operation.dest.size:
            wanted = f"a pointer to a {8 * operation.dest.size}-bit number"
            raise call.error(0, f"expected a DSD or {wanted}, not {dest.type}")
    elif not is_vector(dest) or dest.type in (types.FABIN, types.DSR_SRC1, types.DSR_FIFO_SRC1):
        raise call.error(0, f"a {dest.type} cannot be a destination")
    return dest


def _same_name(first: syntax.Node, second: syntax.Node) -> bool:
    both = isinstance(first, syntax.Name) and isinstance(second, syntax.Name)
    return both and first.text == second.text  # type: ignore[attr-defined]


def _configuration(call: Call, at: int, operands: list[Value], *allowed: str) -> Settings:
    config = Settings(call.optional(at), "an operation's configuration", *allowed)
    check_settings(call, config)
    if "priority" in config:
        require_generation(call.frame, 2, "an operation's .priority", "give it to the fabric DSD")
    uses = [call.unit.registers.uses[dsr_of(each)] for each in operands if each.type in FILES]

    def not_loaded_so() -> str | None:
        if all(use.steps and use.possible_settings == {0} for use in uses):
            return "a wafer runs an operation on DSRs as .async only if one is loaded with that"
        return None

    on_fabric = any(each.type in (types.FABIN, types.FABOUT, types.FIFO) for each in operands)
    if config.flag("async") and not on_fabric:
        warn(call.frame, call.node.span, not_loaded_so)
    return config


def _tensor_builtin(operation: TensorOperation, count: int, call: Call) -> Value:
    frame, function = call.frame, operation.function
    if operation.generation > call.unit.arch.generation:
        raise unsupported(f"@{call.node.name} on {call.unit.arch.name}")
    half = Feature.BF16 if call.unit.session.options.bf16 else Feature.F16
    needs = (half if each == HALVES else each for each in operation.needs)
    require(call.unit.arch, f"@{call.node.name}", *needs)
    dest = _destination(call, operation)
    given = {at: call.value(at) for at in range(1, count)}
    order = list(given)
    is_mixed_sum = function is Function.ADD and operation.src0 is not operation.src1
    if is_mixed_sum and is_vector(dest) and not is_vector(given[1]):
        order.reverse()  # its scalar is the half
    elements = [operation.src0] * function.has_src0 + [operation.src1] * 2
    sources = [
        _source(call, at, operation, each, given[at])
        for at, each in zip(order, elements, strict=False)
    ]
    factor = sources.pop() if function.has_factor else None
    if factor and is_vector(factor):
        raise call.error(count - 1, f"expected a number, not {factor.type}")
    config = _configuration(call, count, [dest, *sources], *FIELDS, "index")
    if index := config.get("index"):
        require(call.unit.arch, ".index", Feature.INDEXING)
    index = index and field(call, index, types.U16, ".index")
    files = [SRC0, SRC1] if function.has_src0 else [SRC1]
    placed = zip(files, zip(order, sources, strict=False), strict=True)
    vectors = {file: each for file, each in placed if is_vector(each[1])}
    check_operation(call, operation, {DEST: (0, dest), **vectors}, config)
    frame.code.at(call.node.span)
    src0 = sources[0] if function.has_src0 else None
    in_place = dest.type in (types.MEM1D, types.MEM4D) and _same_name(*call.node.arguments[:2])
    if src0 and isinstance(dest.type, types.Pointer) and not is_vector(src0):
        memory.store(frame, src0, places.pointer_to(frame, dest.data))  # a reduction starts there
        in_place = True
    src0 = dest if src0 and in_place else src0
    return Operation(frame, operation, dest, src0, sources[-1], factor).run(config, index)


@builtin("dfilt", 2, only=RUN, needs=Feature.WAVELET_MODES)
def _dfilt(call: Call) -> Value:
    frame, source = call.frame, call.value(0, types.FABIN, types.DSR_SRC1)
    config = _configuration(call, 1, [source], *(each for each in FIELDS if each != "on_control"))
    if not config.flag("async"):
        raise call.error(1, "@dfilt needs .async = true")
    operation = BY_NAME["dfilt"]
    check_operation(call, operation, {SRC1: (0, source)}, config)
    frame.code.at(call.node.span)
    # The control wavelets must go somewhere.
    sink = places.address_of(frame, places.place_of_variable(hidden_global(types.U32)))
    return Operation(frame, operation, as_pointer(sink, types.ADDRESS), None, source).run(config)


for _name, _operation in (BY_NAME | _FLOAT_MOVES).items():
    if _operation.discards_data:
        continue
    _count = 2 + _operation.function.has_src0 + _operation.function.has_factor
    builtin(_name, _count, _count + 1, only=RUN)(partial(_tensor_builtin, _operation, _count))
