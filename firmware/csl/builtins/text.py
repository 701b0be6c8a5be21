"""Strings, assertions and printing."""

from waferlab.firmware.csl import limits, types
from waferlab.firmware.csl.builtins.registry import MANY, Call, builtin
from waferlab.firmware.csl.language.flow import when
from waferlab.firmware.csl.language.frame import Jumped
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.types import BOOL, STRING, U8
from waferlab.firmware.csl.values import FALSE, Value, aggregate, show, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.diagnostics import printable


@builtin("strcat", 0, MANY)
def _strcat(call: Call) -> Value:
    parts = [call.data(at, STRING) for at in range(len(call))]
    if sum(map(len, parts)) > limits.ELEMENTS:
        raise InputError(f"a string may have at most {limits.ELEMENTS:,} bytes")
    return Value(STRING, b"".join(parts))


@builtin("strlen", 1)
def _strlen(call: Call) -> Value:
    return whole(len(call.data(0, STRING)))


@builtin("get_array", 1)
def _get_array(call: Call) -> Value:
    data = call.data(0, STRING)
    return aggregate(types.array((len(data),), U8), (Value(U8, each) for each in data))


@builtin("get_string_from_byte", 1)
def _get_string_from_byte(call: Call) -> Value:
    return Value(STRING, bytes([call.data(0, U8)]))


@builtin("comptime_print", 0, MANY)
def _comptime_print(call: Call) -> None:
    call.unit.session.printed.append(" ".join(show(call.known(at)) for at in range(len(call))))


@builtin("comptime_assert", 1, 2)
def _comptime_assert(call: Call) -> None:
    if not call.data(0, BOOL):
        reason = f": {printable(call.text(1))}" if len(call) == 2 else ""
        raise InputError(f"this assertion failed{reason}")


@builtin("assert", 1)
def _assert(call: Call) -> None:
    frame = call.frame

    def halt() -> None:
        frame.code.at(call.node.span)
        frame.code.halt()
        raise Jumped

    if frame.comptime:
        _comptime_assert(call)
    else:
        when(frame, binary(frame, call.coerced(0, BOOL), "==", FALSE), halt)
