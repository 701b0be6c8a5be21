"""`@map`, which is a loop that calls a function on each element."""

from typing import Any

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins import dsrs
from waferlab.firmware.csl.builtins.dsds import OPTIONS, changed, moved
from waferlab.firmware.csl.builtins.operation import Operation, is_vector, stopped
from waferlab.firmware.csl.builtins.registry import MANY, RUN, Call, builtin
from waferlab.firmware.csl.builtins.tensor import BY_NAME
from waferlab.firmware.csl.language import calls, memory, places
from waferlab.firmware.csl.language.conversions import bitcast, convert
from waferlab.firmware.csl.language.flow import when
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.loops import Leave, repeat
from waferlab.firmware.csl.language.operators import binary, select
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.types import ADDRESS, FABIN, FABOUT, MEM1D, MEM4D, U16, U32, VOID
from waferlab.firmware.csl.values import TRUE, Value, fields_of, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.instructions import LOOPS, Wavelets

_WHOLE_VECTOR_OPTIONS = OPTIONS.pack(advance=1, wavelets=Wavelets.PACKED)


class _Counter:
    def __init__(self, frame: Frame, first: Value) -> None:
        self._frame, self._type, self._slot = frame, first.type, memory.slot(frame, first.type)
        self.set(first)

    def get(self) -> Value:
        return memory.load(self._frame, self._type, self._slot)

    def set(self, value: Value) -> None:
        memory.store(self._frame, value, self._slot)


class _Memory:
    """The core walks a memory DSD itself, which is quicker than an instruction an element."""

    def __init__(self, frame: Frame, dsd: Value, element: Any) -> None:
        self._frame, self._fields, self._element = frame, fields_of(dsd), element
        self._address = _Counter(frame, self._fields["base"])
        self._turns = {loop: _Counter(frame, Value(U16, 0)) for loop in LOOPS if dsd.type is MEM4D}

    def read(self, _: Leave) -> Value:
        return memory.load(self._frame, self._element, self._next())

    def write(self, value: Value, _: Leave) -> None:
        memory.store(self._frame, value, self._next())

    def _next(self) -> str:
        frame, address = self._frame, self._address.get()
        step = _Counter(frame, self._fields["stride"])

        def count(loop: int) -> None:
            def turn() -> None:
                self._turns[loop].set(Value(U16, 0))
                step.set(self._fields[f"step{loop}"])
                count(loop + 1)

            if loop in self._turns and self._fields[f"count{loop}"].data:
                self._turns[loop].set(done := binary(frame, self._turns[loop].get(), "+", whole(1)))
                when(frame, binary(frame, done, "==", self._fields[f"count{loop}"]), turn)

        count(1)
        self._address.set(moved(frame, address, step.get(), self._element.size))
        return str(address.data)


class _Moved:
    """The fabric, or a DSR, gives and takes an element by a move."""

    def __init__(self, frame: Frame, vector: Value, element: Any) -> None:
        self._frame, self._element, self._move = frame, element, BY_NAME[f"mov{element.bits}"]
        self._is_dsr = vector.type in dsrs.FILES
        self._vector = vector if self._is_dsr else changed(vector, extent=Value(U16, 1))
        if not self._is_dsr:
            refused = binary(frame, fields_of(vector)["options"], "&", whole(_WHOLE_VECTOR_OPTIONS))
            if not refused.known:
                frame.code.halt_unless(binary(frame, refused, "==", whole(0)).data)
            elif refused.data:
                raise unsupported(
                    "@map on a DSD with .simd_mode, .advance_switch or .control_transform"
                )

    def read(self, leave_unless: Leave) -> Value:
        slot = memory.slot(self._frame, self._element)
        self._transfer(Value(ADDRESS, slot, False), self._vector, leave_unless)
        return memory.load(self._frame, self._element, slot)

    def write(self, value: Value, leave_unless: Leave) -> None:
        bits = bitcast(self._frame, value, types.integer(value.type.bits, False))
        self._transfer(self._vector, bits, leave_unless)

    def _transfer(self, dest: Value, source: Value, leave_unless: Leave) -> None:
        Operation(self._frame, self._move, dest, None, source).run()
        if self._is_dsr:
            leave_unless(binary(self._frame, stopped(self._frame), "!=", TRUE))


def _stream(
    call: Call, at: int, vector: Value, element: Any, *allowed: types.Type
) -> _Memory | _Moved:
    if vector.type not in (MEM1D, MEM4D, *allowed):
        raise call.error(at, f"@map cannot use a {vector.type} here")
    if element.bits not in (16, 32) or isinstance(element, types.Pointer):
        raise call.error(at, f"a DSD's elements are 16-bit or 32-bit numbers, not {element}")
    return (_Moved if vector.type in allowed else _Memory)(call.frame, vector, element)


@builtin("map", 2, MANY, only=RUN)
def _map(call: Call) -> None:
    frame, callback = call.frame, call.value(0)
    signature = callback.type.target if isinstance(callback.type, types.Pointer) else callback.type
    if not isinstance(signature, types.Signature) or signature.is_task:
        raise call.error(0, f"expected a function, not {callback.type}")
    result, given = signature.result, [call.value(at) for at in range(1, len(call))]
    if len(given) != (wanted := len(signature.parameters) + (result is not VOID)):
        raise InputError(
            f"mapping a {signature} takes {wanted} arguments after it, not {len(given)}"
        )
    if not any(map(is_vector, given)):
        raise InputError("@map needs a DSD or a DSR among its arguments")
    inputs = [
        _stream(call, at, value, type_, FABIN, types.DSR_SRC0, types.DSR_SRC1)
        if is_vector(value)
        else value
        for at, (value, type_) in enumerate(zip(given, signature.parameters, strict=False), 1)
    ]
    last, output = len(call) - 1, None
    if result is not VOID and is_vector(given[-1]):
        output = _stream(call, last, given[-1], result, FABOUT, types.DSR_DEST)
    elif result is not VOID and given[-1].type is not types.pointer(result):
        raise call.error(last, f"expected a DSD or *{result}, not {given[-1].type}")
    extents = [
        convert(frame, fields_of(each)["extent"], U32) for each in given if each.type in types.DSDS
    ]
    shortest = extents[0] if extents else Value(U32, int(U32.highest))
    for extent in extents[1:]:
        shortest = select(frame, binary(frame, extent, "<", shortest), extent, shortest)
    left = _Counter(frame, shortest)

    def turn(leave_unless: Leave) -> None:
        leave_unless(binary(frame, left.get(), "!=", whole(0)))
        left.set(binary(frame, left.get(), "-", whole(1)))
        arguments = [
            each if isinstance(each, Value) else each.read(leave_unless) for each in inputs
        ]
        value = calls.call(frame, callback, arguments, call.node.span)
        if output:
            output.write(value, leave_unless)
        elif result is not VOID:
            places.store(frame, places.pointed_to(given[-1]), value)

    repeat(frame, turn)
