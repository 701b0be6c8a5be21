"""Control signals, derived from the table of operations."""

from collections.abc import Callable
from dataclasses import dataclass

from amaranth import Const, Module, Value

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.operations import (
    OPERATION_BITS,
    Element,
    Function,
    TensorOperation,
    tensor_operations,
)
from waferlab.hdl.lib.logic import named

Question = Callable[[TensorOperation], bool]

CURVES = (Function.EXP2, Function.LOG2, Function.RECIPROCAL, Function.RECIPROCAL_ROOT)
_SIGN_ONLY = (Function.MOVE, Function.NEGATE, Function.ABSOLUTE)
_FLOATS = (Element.HALF, Element.SINGLE)


def does(*functions: Function) -> Question:
    return lambda operation: operation.function in functions


def uses_fma(operation: TensorOperation) -> bool:
    floating = operation.dest in _FLOATS or operation.src1 in _FLOATS
    return floating and operation.function not in (*_SIGN_ONLY, *CURVES)


def to_integer(operation: TensorOperation) -> bool:
    return operation.function is Function.CONVERT and operation.dest is Element.INT16


def from_integer(operation: TensorOperation) -> bool:
    return operation.function is Function.CONVERT and operation.src1 is Element.INT16


def single_source(operation: TensorOperation) -> bool:
    return operation.src1 is Element.SINGLE


def single_dest(operation: TensorOperation) -> bool:
    """Which is also src0's type."""
    return operation.dest is Element.SINGLE


class Decoder:
    """Answers questions about the operation in one stage of the pipeline."""

    def __init__(self, m: Module, stage: str, arch: Arch, code: Value) -> None:
        self.arch = arch
        self._m, self._stage, self._code = m, stage, code
        self._answers: dict[int, Value] = {}

    def width(self, question: Question) -> int:
        """The most elements in a beat of any such operation; 0 if the tile has none."""
        operations = filter(question, tensor_operations(self.arch))
        return max((operation.width(self.arch) for operation in operations), default=0)

    def asks(self, name: str, question: Question, element: int = 0) -> Value:
        """Whether it is such an operation. Constant 0 for an element that none of them has, so
        that each lane gets only the logic that it needs."""
        if element >= self.width(question):
            return Const(0)
        codes = sum(1 << each.code for each in filter(question, tensor_operations(self.arch)))
        if codes not in self._answers:
            answer = (Const(codes, 1 << OPERATION_BITS) >> self._code)[0]
            self._answers[codes] = named(self._m, f"{self._stage}_{name}", answer)
        return self._answers[codes]


@dataclass(frozen=True, eq=False)
class Beat:
    """The inputs of `Lanes`."""

    valid: Value
    operation: Decoder
    bf16: Value
    src0: Value
    src1: Value
    scalar: Value
