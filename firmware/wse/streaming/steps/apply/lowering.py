"""A step's functions as commands of kernels/functions.s, on values that have no addresses yet."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from waferlab.firmware.graph.nodes import DType, Function
from waferlab.firmware.graph.reference import rounded
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Apply, Buffer, Instruction

_ARITHMETIC = {Function.ADD: "fadd", Function.SUB: "fsub", Function.MUL: "fmul"}
_SIGNS = {Function.NEG: "fnegs", Function.ABS: "fabss"}
# On halves, these give only halves.
_EXACT = {Function.CAST, Function.RELU, Function.MAXIMUM, Function.WHERE, *_SIGNS}
_WHOLE = (DType.INT, DType.BOOL)
_LEAST = 2.0**-149  # of the f32s above zero
_MODERATE_EXPONENT = 64  # such a divisor's reciprocal is far from overflow and underflow


class Extent(NamedTuple):
    """The ways in which a value varies within a PE's block."""

    by_line: bool = False
    by_token: bool = False


@dataclass(eq=False)
class Value:
    extent: Extent
    element_bytes: int = 4
    buffer: Buffer | None = None  # otherwise it lives in `work`, a strip at a time


class Operation(NamedTuple):
    command: str
    result: Value
    operands: tuple[Value, ...]
    numbers: tuple[float, ...] = ()


Operand = Value | float


@dataclass
class _Forms:
    """One of the step's values. A half is converted only when its other form is wanted."""

    dtype: DType
    single: Operand | None = None
    half: Value | None = None


def lower(step: Apply, target: Target) -> list[Operation]:
    """What is the same for every line comes first, so that it need not be repeated."""
    needed = _needed(_Lowering(step, target).operations)
    return sorted(needed, key=lambda each: each.result.extent.by_line)


def _needed(operations: list[Operation]) -> list[Operation]:
    wanted, kept = set[Value](), []
    for operation in reversed(operations):
        if operation.result.buffer or operation.result in wanted:
            wanted.update(operation.operands)
            kept.append(operation)
    return kept[::-1]


def _joint(*operands: Operand) -> Extent:
    extents = [each.extent for each in operands if isinstance(each, Value)]
    return Extent(*map(any, zip(*extents, strict=True)))


class _Lowering:
    def __init__(self, step: Apply, target: Target) -> None:
        self.operations: list[Operation] = []
        self._target = target
        self._values: list[_Forms] = []
        makers: list[Buffer | Instruction] = [*step.sources, *step.body]
        for number, maker in enumerate(makers):
            forms = self._source(maker) if isinstance(maker, Buffer) else self._instruction(maker)
            self._values.append(forms)
            for buffer in (buffer for each, buffer in step.results if each == number):
                self._store(forms, buffer)

    def _held(self, buffer: Buffer) -> Value:
        lines, pitch = self._target.block(buffer.layout)
        return Value(Extent(lines > 1, pitch > 1), buffer.element_bytes, buffer)

    def _source(self, buffer: Buffer) -> _Forms:
        dtype, value = buffer.node.dtype, self._held(buffer)
        return _Forms(dtype, half=value) if dtype.is_half else _Forms(dtype, value)

    def _store(self, forms: _Forms, buffer: Buffer) -> None:
        place = self._held(buffer)
        value = self._half(forms) if place.element_bytes == 2 else self._single(forms)
        if isinstance(value, Value) and value.extent == place.extent and not value.buffer:
            value.buffer = buffer
        else:
            self._copy(value, place)

    def _instruction(self, instruction: Instruction) -> _Forms:
        function, numbers, dtype = instruction
        operands = [
            self._values[each] if isinstance(each, int) else _number(each) for each in numbers
        ]
        of_halves = dtype.is_half and all(each.dtype is dtype for each in operands)
        if function is Function.CAST and operands[0].dtype is dtype:
            return operands[0]
        if function in _ARITHMETIC and of_halves:
            halves = map(self._half, operands)
            return _Forms(dtype, half=self._emit(f"{_ARITHMETIC[function]}h", *halves, size=2))
        result = self._function(function, operands)
        if dtype.is_half and not (function in _EXACT and all(_fits(e, dtype) for e in operands)):
            return _Forms(dtype, half=self._half(_Forms(DType.F32, result)))
        return _Forms(dtype, result)

    def _function(self, function: Function, operands: list[_Forms]) -> Operand:
        values = [self._single(each) for each in operands]
        x, y = values[0], values[-1]
        match function:
            case Function.CAST:
                return x
            case Function.NEG | Function.ABS:
                return self._emit(_SIGNS[function], self._spread(x, _joint(x)))
            case Function.ADD | Function.SUB | Function.MUL:
                return self._arithmetic(function, x, y)
            case Function.DIV:
                return self._divide(x, y)
            case Function.RSQRT:
                return self._divide(1.0, self._routine("sqrt", x))
            case Function.LESS:
                return self._routine("negative", self._arithmetic(Function.SUB, x, y))
            case Function.EQUAL if any(map(_is_finite, operands)):
                return self._is_zero(self._arithmetic(Function.SUB, x, y))
            case Function.WHERE if operands[0].dtype is not DType.BOOL:
                return self._routine("where", self._is_zero(x), y, values[1])
        return self._routine(function, *values)

    def _arithmetic(self, function: Function, x: Operand, y: Operand) -> Value:
        if isinstance(x, Value) and not isinstance(y, Value):
            subtracts = function is Function.SUB
            function, x, y = (Function.ADD, -y, x) if subtracts else (function, y, x)
        command, right = f"{_ARITHMETIC[function]}s", self._spread(y, _joint(y))
        if isinstance(x, Value):
            return self._emit(command, x, right)
        return self._emit(f"number_{command}", right, numbers=(x,))

    def _divide(self, x: Operand, y: Operand) -> Value:
        if not isinstance(y, Value) and math.isfinite(y) and y:
            fraction, exponent = math.frexp(y)
            if abs(exponent) < _MODERATE_EXPONENT:
                if abs(fraction) == 0.5:
                    return self._arithmetic(Function.MUL, x, 1 / y)
                return self._emit("divide_by", self._spread(x, _joint(x)), numbers=(-y, -1 / y))
        return self._routine("divide", x, y)

    def _is_zero(self, x: Operand) -> Value:
        size = self._emit("fabss", self._spread(x, _joint(x)))
        return self._routine("negative", self._arithmetic(Function.SUB, size, _LEAST))

    def _routine(self, command: str, *operands: Operand) -> Value:
        return self._emit(command, *(self._spread(each, _joint(*operands)) for each in operands))

    def _single(self, forms: _Forms) -> Operand:
        if forms.single is None:
            assert forms.half
            forms.single = self._emit("fh2s", forms.half)
        return forms.single

    def _half(self, forms: _Forms) -> Value:
        if forms.half is None:
            single = self._single(forms)
            forms.half = self._emit("fs2h", self._spread(single, _joint(single)), size=2)
        return forms.half

    def _spread(self, operand: Operand, extent: Extent) -> Value:
        """The operand with an element of its own in each place of that extent."""
        if isinstance(operand, Value) and operand.extent == extent:
            return operand
        return self._copy(operand, Value(extent))

    def _copy(self, operand: Operand, place: Value) -> Value:
        if isinstance(operand, Value):
            self.operations.append(Operation(f"mov{8 * place.element_bytes}", place, (operand,)))
        else:
            self.operations.append(Operation("fill", place, (), (operand,)))
        return place

    def _emit(
        self, command: str, *operands: Value, numbers: tuple[float, ...] = (), size: int = 4
    ) -> Value:
        result = Value(_joint(*operands), size)
        self.operations.append(Operation(command, result, operands, numbers))
        return result


def _number(number: float) -> _Forms:
    return _Forms(DType.F32, float(rounded(number, DType.F32)))


def _is_finite(forms: _Forms) -> bool:
    return forms.dtype in _WHOLE or (
        isinstance(forms.single, float) and math.isfinite(forms.single)
    )


def _fits(forms: _Forms, half: DType) -> bool:
    """Whether the value is sure to be one that such a half can hold."""
    if isinstance(forms.single, float):
        return bool(rounded(forms.single, half) == forms.single)
    return forms.dtype in (half, DType.BOOL)
