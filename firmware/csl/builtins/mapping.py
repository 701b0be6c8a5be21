"""`@map`, which is a loop that calls a function on each element."""

from collections.abc import Callable
from typing import Any

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.dsds import changed, moved
from waferlab.firmware.csl.builtins.operand_checks import check_map
from waferlab.firmware.csl.builtins.operation import Operation, is_vector, stopped
from waferlab.firmware.csl.builtins.registry import MANY, RUN, Call, builtin
from waferlab.firmware.csl.builtins.tensor import BY_NAME
from waferlab.firmware.csl.codegen.dsrs import FILES, OPTIONS
from waferlab.firmware.csl.language import calls, memory, places
from waferlab.firmware.csl.language.conversions import bitcast, convert
from waferlab.firmware.csl.language.flow import when
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.loops import Leave, repeat
from waferlab.firmware.csl.language.operators import binary, select
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.types import ADDRESS, BOOL, FABIN, FABOUT, MEM1D, MEM4D, U16, U32, VOID
from waferlab.firmware.csl.values import FALSE, TRUE, Value, fields_of, whole, zero
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import ENDLESS, LOOPS, Wavelets

_FOR_EVER = Value(U32, int(U32.highest))  # turns of the loop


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


def _turns(frame: Frame, dsd: Value) -> Value:
    extent = convert(frame, fields_of(dsd)["extent"], U32)
    if dsd.type not in (FABIN, FABOUT):  # an endless walk of memory would leave it
        return extent
    return select(frame, binary(frame, extent, "==", whole(ENDLESS)), _FOR_EVER, extent)


def _take(frame: Frame, vector: Value, type_: Any) -> Value:
    slot = memory.slot(frame, type_)
    Operation(frame, BY_NAME[f"mov{type_.bits}"], Value(ADDRESS, slot, False), None, vector).run()
    return memory.load(frame, type_, slot)


def _give(frame: Frame, vector: Value, value: Value) -> None:
    bits = bitcast(frame, value, types.integer(value.type.bits, False))
    Operation(frame, BY_NAME[f"mov{value.type.bits}"], vector, None, bits).run()


class _Dsr:
    """It steps, so each move gives or takes one element, until it has none."""

    def __init__(self, frame: Frame, dsr: Value, element: Any) -> None:
        self._frame, self._dsr, self._element = frame, dsr, element

    def read(self, leave_unless: Leave) -> Value:
        value = _take(self._frame, self._dsr, self._element)
        leave_unless(binary(self._frame, stopped(self._frame), "!=", TRUE))
        return value

    def write(self, value: Value, leave_unless: Leave) -> None:
        _give(self._frame, self._dsr, value)
        leave_unless(binary(self._frame, stopped(self._frame), "!=", TRUE))


class _Fabric:
    """A move for each wavelet. The core packs and unpacks those that hold two elements."""

    def __init__(self, frame: Frame, dsd: Value, element: Any) -> None:
        self._frame, self._element, self._options = frame, element, fields_of(dsd)["options"]
        self._dsd = changed(dsd, extent=Value(U16, 1))
        self._left = _Counter(frame, _turns(frame, dsd))
        self._word, self._half_done = _Counter(frame, Value(U32, 0)), _Counter(frame, FALSE)
        wavelets = binary(frame, self._options, "&", whole(OPTIONS.pack(wavelets=max(Wavelets))))
        packed = binary(frame, wavelets, "==", whole(OPTIONS.pack(wavelets=Wavelets.PACKED)))
        self._packs = packed if element.bits == 16 else FALSE

    def _either(self, packed: Callable[[], None], plain: Callable[[], None]) -> None:
        when(self._frame, self._packs, packed)
        when(self._frame, binary(self._frame, self._packs, "==", FALSE), plain)

    def read(self, _: Leave) -> Value:
        frame, word, result = self._frame, self._word, _Counter(self._frame, zero(self._element))

        def unpack() -> None:
            is_first = binary(frame, self._half_done.get(), "==", FALSE)
            when(frame, is_first, lambda: word.set(_take(frame, self._dsd, U32)))
            result.set(bitcast(frame, convert(frame, word.get(), U16), self._element))
            word.set(binary(frame, word.get(), ">>", whole(16)))
            self._half_done.set(is_first)

        self._either(unpack, lambda: result.set(_take(frame, self._dsd, self._element)))
        return result.get()

    def write(self, value: Value, _: Leave) -> None:
        frame, word = self._frame, self._word
        self._left.set(binary(frame, self._left.get(), "-", whole(1)))

        def pack() -> None:
            bits, is_second = convert(frame, bitcast(frame, value, U16), U32), self._half_done.get()
            both = binary(frame, word.get(), "|", binary(frame, bits, "<<", whole(16)))
            word.set(select(frame, is_second, both, bits))
            when(frame, is_second, lambda: self._send(word.get()))
            self._half_done.set(binary(frame, is_second, "==", FALSE))

        self._either(pack, lambda: self._send(value))

    def finish(self) -> None:
        """An odd last element goes alone."""
        if self._packs != FALSE:
            when(self._frame, self._half_done.get(), lambda: self._send(self._word.get()))

    def _send(self, value: Value) -> None:
        frame, options = self._frame, self._options
        early = binary(frame, options, "&", Value(U16, U16.wrap(~OPTIONS.pack(advance=1))))
        if early != options:
            options = select(frame, convert(frame, self._left.get(), BOOL), early, options)
        _give(frame, changed(self._dsd, options=options), value)


def _stream(
    call: Call, at: int, vector: Value, element: Any, *allowed: types.Type
) -> _Memory | _Dsr | _Fabric:
    if vector.type not in (MEM1D, MEM4D, *allowed):
        raise call.error(at, f"@map cannot use a {vector.type} here")
    if element.bits not in (16, 32) or isinstance(element, types.Pointer):
        raise call.error(at, f"a DSD's elements are 16-bit or 32-bit numbers, not {element}")
    if vector.type in FILES:
        require(call.unit.arch, "@map over a DSR", (Feature.SAVING, Feature.FIFOS))
        return _Dsr(call.frame, vector, element)
    return (_Fabric if vector.type in allowed else _Memory)(call.frame, vector, element)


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
        _stream(call, at, value, type_, FABIN, types.DSR_SRC1) if is_vector(value) else value
        for at, (value, type_) in enumerate(zip(given, signature.parameters, strict=False), 1)
    ]
    last, output = len(call) - 1, None
    if result is not VOID and is_vector(given[-1]):
        output = _stream(call, last, given[-1], result, FABOUT, types.DSR_DEST)
    elif result is not VOID and given[-1].type is not types.pointer(result):
        raise call.error(last, f"expected a DSD or *{result}, not {given[-1].type}")
    pairs = enumerate(zip(given, (*signature.parameters, result), strict=False), 1)
    check_map(call, {at: each for at, each in pairs if is_vector(each[0])})
    extents = [_turns(frame, each) for each in given if each.type in types.DSDS]
    shortest = extents[0] if extents else _FOR_EVER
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
    if isinstance(output, _Fabric):
        output.finish()
