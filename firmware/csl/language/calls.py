"""Calls: run at comptime, inlined, or compiled once for each set of comptime arguments."""

from collections.abc import Callable, Sequence
from typing import Any

from waferlab.firmware.csl import limits, syntax, types
from waferlab.firmware.csl.codegen.ir import Code
from waferlab.firmware.csl.language import constants, memory
from waferlab.firmware.csl.language.coercion import coerce, evaluate_as
from waferlab.firmware.csl.language.flow import exits_to, join, run_statements
from waferlab.firmware.csl.language.frame import Frame, Function, Phase, Target, Unit, evaluates
from waferlab.firmware.csl.language.modules import link_name
from waferlab.firmware.csl.language.type_expressions import type_of_value
from waferlab.firmware.csl.language.variables import bind
from waferlab.firmware.csl.late import values as late
from waferlab.firmware.csl.source import Span, reached
from waferlab.firmware.csl.types import VOID, Type
from waferlab.firmware.csl.values import NOTHING, Value
from waferlab.firmware.errors import InputError

Argument = syntax.Node | Value
Specialisation = tuple[Value | Type, ...]  # each parameter's value if comptime, or else its type


@evaluates(syntax.Call)
def _call(frame: Frame, node: syntax.Call, _: Type | None) -> Value:
    callee = frame.evaluate(node.callee)
    if isinstance(callee.data, Function) and callee.data.declaration.signature.is_task:
        raise InputError("a task cannot be called; @activate it")
    return call(frame, callee, node.arguments, node.span)


def call(
    frame: Frame,
    callee: Value,
    arguments: Sequence[Argument],
    span: Span,
    relation: str = "called from",
) -> Value:
    type_ = callee.type.target if isinstance(callee.type, types.Pointer) else callee.type
    if not (isinstance(type_, types.Signature) or type_ is types.GENERIC):
        raise InputError(f"a value of type {callee.type} cannot be called")
    function = callee.data
    if not isinstance(function, Function):
        assert isinstance(type_, types.Signature)
        if frame.comptime:
            raise InputError("this function pointer is not known at comptime")
        _check_count("this function", type_.parameters, arguments)
        values = [_argument(frame, *each) for each in zip(arguments, type_.parameters, strict=True)]
        frame.code.at(span)
        frame.unit.listing.calls_pointers = True
        return _emit_call(frame, constants.operand(frame.unit, callee), values, type_.result)
    values, result = _arguments(frame, function, type_, arguments, span)
    frame.unit.descend()
    try:
        return _enter(frame, function, values, result, span)
    except InputError as error:
        raise reached(error, relation, span, function.declaration.name) from None
    finally:
        frame.unit.depth -= 1


def _check_count(name: str, parameters: Sequence[Any], arguments: Sequence[Any]) -> None:
    if (count := len(parameters)) != len(arguments):
        raise InputError(f"{name} takes {count} argument{'s' * (count != 1)}, not {len(arguments)}")


def _argument(frame: Frame, argument: Argument, type_: Type, comptime: bool = False) -> Value:
    if isinstance(argument, Value):
        return coerce(frame, argument, type_)
    was = frame.comptime
    frame.comptime = was or comptime
    try:
        if type_ is types.ANY_TYPE:
            return frame.evaluate(argument)
        return evaluate_as(frame, argument, type_)
    finally:
        frame.comptime = was


def _arguments(
    frame: Frame, function: Function, type_: Any, arguments: Sequence[Argument], span: Span
) -> tuple[list[Value], Type]:
    """The arguments as the parameters' types, and the type of the result."""
    signature = function.declaration.signature
    _check_count(function.declaration.name, signature.parameters, arguments)
    if type_ is not types.GENERIC:
        pairs = zip(arguments, type_.parameters, strict=True)
        return [_argument(frame, argument, each) for argument, each in pairs], type_.result
    # A parameter's type may depend on the arguments before it.
    scope, values = Frame(frame.unit, function.module), []

    def declared(node: Any, type_from: Callable[[Frame, Any], Any] = Frame.type_from) -> Any:
        try:
            return type_from(scope, node)
        except InputError as error:
            raise reached(error, "called from", span) from None

    for parameter, argument in zip(signature.parameters, arguments, strict=True):
        values.append(_argument(frame, argument, declared(parameter.value), parameter.comptime))
        bind(scope, parameter.name, values[-1])
    return values, declared(signature.result, type_of_value)


def _enter(
    frame: Frame, function: Function, values: list[Value], result: Type, span: Span
) -> Value:
    declaration = function.declaration
    if frame.comptime:
        if not declaration.body:
            raise InputError(f"{declaration.name} is extern, so comptime code cannot call it")
        frame.unit.spend()
        return _expand(frame, function, values, result, None, span)
    has_comptime_result = result.size is None and result is not VOID
    if has_comptime_result and all(each.known for each in values):
        return _expand(frame, function, values, result, None, span)
    # A struct may mix what exists only at comptime with what is known only at run time.
    mixed = any(each.type.size is None and not each.known for each in values)
    if declaration.inlining == "inline" or mixed or has_comptime_result:
        frame.unit.spend(limits.STEPS_OF_A_FUNCTION)
        value = _expand(frame, function, values, result, frame.code, span)
        frame.code.at(span)
        return value
    pairs = list(zip(declaration.signature.parameters, values, strict=True))
    fixed = [parameter.comptime or value.type.size is None for parameter, value in pairs]
    key = tuple(
        value if is_fixed else value.type for value, is_fixed in zip(values, fixed, strict=True)
    )
    for each in (*key, result):
        if not isinstance(each, Value):
            frame.unit.check_half(each)
    if frame.code.discarded:
        return _emit_call(frame, "undef", [], result)
    symbol = _compiled(frame.unit, function, key, result)
    frame.code.at(span)
    passed = [value for value, is_fixed in zip(values, fixed, strict=True) if not is_fixed]
    return _emit_call(frame, symbol, passed, result)


def _expand(
    caller: Frame,
    function: Function,
    values: list[Value],
    result: Type,
    code: Code | None,
    span: Span,
) -> Value:
    """Evaluate the body here: at comptime, or else into the caller's code."""
    frame = Frame(caller.unit, function.module, code, caller.phase)
    frame.depth, frame.declaring = caller.depth, caller.declaring
    frame.inlined_at = (span, *caller.inlined_at)
    return _run_body(frame, function, values, result)


def _run_body(frame: Frame, function: Function, values: list[Value], result: Type) -> Value:
    declaration = function.declaration

    def body() -> Value:
        assert declaration.body
        run_statements(frame, declaration.body)
        if result is not VOID:
            raise frame.error(
                declaration, f"{declaration.name} can end without returning a {result}"
            )
        return NOTHING

    for parameter, value in zip(declaration.signature.parameters, values, strict=True):
        bind(frame, parameter.name, value)
    return join(frame, exits_to(frame, Target("return", None, result), body), result)


def _by_pointer(result: Type) -> bool:
    return result is not VOID and not result.llvm


def _emit_call(frame: Frame, symbol: str, values: list[Value], result: Type) -> Value:
    operands = [each for value in values for each in memory.passed(frame, value)]
    if result.llvm:
        return memory.computed(frame, result, f"call {result.llvm} {symbol}({', '.join(operands)})")
    slot = memory.slot(frame, result) if _by_pointer(result) else None
    frame.code.emit(f"call void {symbol}({', '.join(operands + [f'ptr {slot}'] * bool(slot))})")
    if slot is None:
        return NOTHING
    return (
        memory.load(frame, result, slot)
        if isinstance(result, types.Struct | types.Integer)
        else Value(result, slot, False)
    )


def compile_function(unit: Unit, function: Function) -> str:
    """The symbol of a function that is not generic."""
    type_ = Frame(unit, function.module).type_from(function.declaration.signature)
    if type_ is types.GENERIC or function.declaration.inlining == "inline":
        raise InputError(f"{function.declaration.name} is generic or inline, so it has no address")
    unit.check_half(type_)
    return _compiled(unit, function, type_.parameters, type_.result)


def _compiled(unit: Unit, function: Function, key: Specialisation, result: Type) -> str:
    if symbol := unit.symbols.get(instance := (function, late.key(key))):
        return symbol
    unit.spend(limits.STEPS_OF_A_FUNCTION)
    declaration = function.declaration
    symbol = unit.listing.symbol(link_name(Frame(unit, function.module), declaration))
    unit.symbols[instance] = symbol
    parameters: list[str] = []
    values = [
        each if isinstance(each, Value) else memory.received(each, parameters) for each in key
    ]
    parameters += ["ptr %result"] * _by_pointer(result)
    header = f"internal {result.llvm or 'void'} {symbol}({', '.join(parameters)})"
    attributes = "noinline" if declaration.inlining == "noinline" else ""
    code = unit.listing.function(header, declaration.span, attributes)
    frame = Frame(unit, function.module, code, Phase.RUN)

    def body() -> Value:
        value = _run_body(frame, function, values, result)
        if _by_pointer(result):
            memory.store(frame, value, "%result")
        code.end(f"ret {constants.typed(unit, value) if result.llvm else 'void'}")
        return NOTHING

    exits_to(frame, Target("end"), body)  # it may never return
    return symbol
