"""What each tensor operation computes, exactly, from the bits of its elements."""

from collections.abc import Callable
from functools import partial
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.cosim.riscv.operations import WORD_MASK, signed
from waferlab.cosim.wse.model.numbers import ARRAYS, SCALARS, Integers, Numbers, Reals
from waferlab.cosim.wse.model.real_functions import REAL_FUNCTIONS
from waferlab.firmware.errors import InputError
from waferlab.firmware.floats import BF16, F16, F32, FloatFormat
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS, Element, Function, TensorOperation

_Formula = Callable[[Integers, Integers, Integers], Integers]  # of src0, src1 and rs1


def compute(operation: TensorOperation, half: FloatFormat, a: int, b: int, scalar: int) -> int:
    """One element, from src0, src1 and rs1, each already cut to its size.

    For `addc16`, `scalar` is the carry in, and bit 16 of the result is the carry out.
    """
    result: int = _ON_SCALARS[half.name][operation.code](a, b, scalar)
    return result


def compute_array(
    operation: TensorOperation, half: FloatFormat, a: ArrayLike, b: ArrayLike, scalar: ArrayLike
) -> NDArray[np.uint32]:
    """`compute` on independent elements, in the shape that the three operands broadcast to."""
    operands = [np.asarray(each, np.int64) for each in (a, b, scalar)]
    results = np.empty(np.broadcast(*operands).shape, np.uint32)
    with np.errstate(invalid="ignore"):
        results[...] = _ON_ARRAYS[half.name][operation.code](*operands)
    return results


def _dot_add(a: Integers, b: Integers, scalar: Integers) -> Integers:
    products = (signed(b >> place, 8) * signed(scalar >> place, 8) for place in range(0, 32, 8))
    return a + sum(products) & WORD_MASK


def _bit_formulas(xp: Numbers, width: int) -> dict[Function, _Formula]:
    """Those that round nothing."""
    ones, sign = (1 << width) - 1, 1 << width - 1
    return {
        Function.MOVE: lambda a, b, scalar: b,
        Function.NEGATE: lambda a, b, scalar: b ^ sign,
        Function.ABSOLUTE: lambda a, b, scalar: b & ~sign,
        Function.ADD: lambda a, b, scalar: a + b & ones,
        Function.SUBTRACT: lambda a, b, scalar: a - b & ones,
        Function.ADD_WITH_CARRY: lambda a, b, carry: a + b + carry,
        Function.AND: lambda a, b, scalar: a & b,
        Function.OR: lambda a, b, scalar: a | b,
        Function.XOR: lambda a, b, scalar: a ^ b,
        Function.SHIFT_LEFT: lambda a, b, scalar: a << b % width & ones,
        Function.SHIFT_RIGHT: lambda a, b, scalar: a >> b % width,
        Function.SHIFT_RIGHT_SIGNED: lambda a, b, scalar: signed(a, width) >> b % width & ones,
        Function.LEADING_ZEROS: lambda a, b, scalar: width - xp.frexp(b)[1],
        Function.TRAILING_ZEROS: lambda a, b, scalar: xp.count_ones(~b & b - 1 & ones),
        Function.ONES: lambda a, b, scalar: xp.count_ones(b),
        Function.DOT_ADD: _dot_add,
    }


def _codec(
    xp: Numbers, element: Element, half: FloatFormat
) -> tuple[Callable[[Integers], Reals], Callable[[Reals], Integers]]:
    """From an element's bits to its value, and back."""
    if element is Element.INT16:
        return (
            lambda bits: signed(bits, 16),
            lambda value: xp.nearest(xp.clip(value, -0x8000, 0x7FFF)) & 0xFFFF,
        )
    fmt = half if element is Element.HALF else F32
    return xp.decoder(fmt), xp.encoder(fmt)


def _missing(operation: TensorOperation, *_operands: object) -> NoReturn:
    """So that an operation which is half added stops only the programs that use it."""
    raise InputError(f"the model has no formula for t.{operation.name}: add one to {__file__}")


def _formula(xp: Numbers, operation: TensorOperation, half: FloatFormat) -> _Formula:
    function = operation.function
    if function not in REAL_FUNCTIONS or operation.dest is operation.src1 is Element.INT16:
        if function not in (formulas := _bit_formulas(xp, 8 * operation.dest.size)):
            return partial(_missing, operation)
        return formulas[function]
    real = REAL_FUNCTIONS[function]
    src0, dest = _codec(xp, operation.dest, half)
    src1, _ = _codec(xp, operation.src1, half)
    if function.has_factor:
        return lambda a, b, scalar: dest(real(xp, src0(a), src1(b), src1(scalar)))
    if function.has_src0:
        return lambda a, b, scalar: dest(real(xp, src0(a), src1(b), None))
    return lambda a, b, scalar: dest(real(xp, None, src1(b), None))


# By name and code, because hashing the dataclasses would cost more than many of the formulas.
_ON_SCALARS, _ON_ARRAYS = (
    {half.name: [_formula(xp, each, half) for each in TENSOR_OPERATIONS] for half in (F16, BF16)}
    for xp in (SCALARS, ARRAYS)
)
