"""Strings, assertions and printing."""

from waferlab.firmware.csl import limits, types
from waferlab.firmware.csl.builtins.registry import MANY, Call, builtin
from waferlab.firmware.csl.language.flow import when
from waferlab.firmware.csl.language.frame import Jumped
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.late.number import each
from waferlab.firmware.csl.late.values import from_each
from waferlab.firmware.csl.types import BOOL, STRING, U8
from waferlab.firmware.csl.values import FALSE, Value, show, whole
from waferlab.firmware.diagnostics import printable
from waferlab.firmware.errors import InputError

_PRINTED_IN_A_STEP = 64  # characters
_BYTES = [Value(U8, each) for each in range(256)]


@builtin("strcat", 0, MANY)
def _strcat(call: Call) -> Value:
    parts = [call.data(at, STRING) for at in range(len(call))]
    if (length := sum(map(len, parts))) > limits.ELEMENTS:
        raise InputError(f"a string may have at most {limits.ELEMENTS:,} bytes")
    call.unit.spend(length // limits.PARTS_OF_A_STEP)
    return Value(STRING, b"".join(parts))


@builtin("strlen", 1)
def _strlen(call: Call) -> Value:
    return whole(len(call.data(0, STRING)))


@builtin("get_array", 1)
def _get_array(call: Call) -> Value:
    data = call.data(0, STRING)
    call.unit.spend_on(type_ := types.array((len(data),), U8))
    return Value(type_, tuple(map(_BYTES.__getitem__, data)))


@builtin("get_string_from_byte", 1)
def _get_string_from_byte(call: Call) -> Value:
    return Value(STRING, bytes([call.data(0, U8)]))


@builtin("comptime_print", 0, MANY)
def _comptime_print(call: Call) -> None:
    values = tuple(call.known(at) for at in range(len(call)))
    text = from_each(lambda given: " ".join(map(show, given)), values)
    call.unit.spend(int(each(len, text) // _PRINTED_IN_A_STEP))
    call.unit.session.printed.append(text)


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
