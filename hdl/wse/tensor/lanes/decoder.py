"""Control signals, derived from the table of operations."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

from amaranth import Cat, Const, Module, Value

from waferlab.firmware.floats import BF16, F16, FloatFormat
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


def halves(arch: Arch) -> tuple[FloatFormat, ...]:
    """The tile's formats of halves. If there are two, FLOAT_MODE is the index."""
    return (F16,) * arch.f16 + (BF16,) * arch.bf16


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
    """Answers questions about the operation in one stage of the pipeline.

    The answers mean something only for the tile's operations, and of those the ones `among`.
    """

    def __init__(
        self, m: Module, stage: str, arch: Arch, code: Value, among: Question = lambda _: True
    ) -> None:
        self.arch, self.code = arch, code
        self._m, self._stage = m, stage
        self._operations = list(filter(among, tensor_operations(arch)))
        self._answers: dict[frozenset[int], Value] = {}

    def width(self, question: Question) -> int:
        """The most elements in a beat of any such operation; 0 if the tile has none."""
        return max((op.width(self.arch) for op in self._operations if question(op)), default=0)

    def asks(self, name: str, question: Question, element: int = 0) -> Value:
        """Whether it is such an operation. Constant 0 for an element that none of them has, so
        that each lane gets only the logic that it needs."""
        if element >= self.width(question):
            return Const(0)
        codes = frozenset(each.code for each in self._operations if question(each))
        if len(codes) == len(self._operations):
            return Const(1)
        if codes not in self._answers:
            self._answers[codes] = named(self._m, f"{self._stage}_{name}", self._is_in(codes))
        return self._answers[codes]

    def _is_in(self, codes: frozenset[int]) -> Value:
        """It reads the fewest bits of the code that tell those operations from the others."""
        others = {each.code for each in self._operations} - codes

        def seen(code: int, bits: tuple[int, ...]) -> int:
            return sum((code >> bit & 1) << at for at, bit in enumerate(bits))

        bits = next(
            bits
            for count in range(OPERATION_BITS)
            for bits in combinations(range(OPERATION_BITS), count + 1)
            if {seen(code, bits) for code in codes}.isdisjoint(seen(code, bits) for code in others)
        )
        table = sum({1 << seen(code, bits) for code in codes})
        return (Const(table, 1 << len(bits)) >> Cat(self.code[bit] for bit in bits))[0]


@dataclass(frozen=True, eq=False)
class Beat:
    """The inputs of `Lanes`."""

    valid: Value
    operation: Decoder
    bf16: Value
    src0: Value
    src1: Value
    scalar: Value
