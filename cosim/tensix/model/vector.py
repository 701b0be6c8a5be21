"""The vector unit: runs a program on whole faces at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.tensix.model.commands import STORES, registers_read
from waferlab.cosim.tensix.model.floats import from_rank, multiply_add, rank, round_to_bf16, values
from waferlab.cosim.tensix.model.matrix import SIGN, Bits
from waferlab.cosim.tensix.model.registers import ALL_FACES, Dst, DstTile
from waferlab.cosim.tensix.model.tiles import ELEMENTS, faced
from waferlab.firmware.tensix.commands import FACES, OPERANDS, Function

_INDICES = faced(np.arange(ELEMENTS, dtype=np.uint32)).reshape(FACES, -1)


def _mask(holds: NDArray[np.bool_]) -> Bits:
    return holds * np.uint32(0xFFFF_FFFF)


def _to_integer(a: Bits) -> Bits:
    # fmin turns a NaN into the limit.
    limited = np.maximum(np.fmin(values(a), 2**31 - 1), -(2**31))
    return limited.astype(np.int32).view(np.uint32)


FUNCTIONS: dict[Function, Callable[..., Bits]] = {
    Function.FMA: multiply_add,
    Function.ADD: np.add,
    Function.SUBTRACT: np.subtract,
    Function.MULTIPLY: np.multiply,
    Function.AND: np.bitwise_and,
    Function.OR: np.bitwise_or,
    Function.XOR: np.bitwise_xor,
    Function.SHIFT_LEFT: lambda a, b: a << b % 32,
    Function.SHIFT_RIGHT: lambda a, b: a >> b % 32,
    Function.SHIFT_SIGNED: lambda a, b: (a.view(np.int32) >> b % 32).astype(np.uint32),
    Function.EQUAL: lambda a, b: _mask(a == b),
    Function.LESS: lambda a, b: _mask(a.view(np.int32) < b.view(np.int32)),
    Function.LESS_UNSIGNED: lambda a, b: _mask(a < b),
    Function.FLOAT_EQUAL: lambda a, b: _mask(values(a) == values(b)),
    Function.FLOAT_LESS: lambda a, b: _mask(values(a) < values(b)),
    Function.FLOAT_AT_MOST: lambda a, b: _mask(values(a) <= values(b)),
    Function.FLOAT_MIN: lambda a, b: from_rank(np.minimum(rank(a), rank(b))),
    Function.FLOAT_MAX: lambda a, b: from_rank(np.maximum(rank(a), rank(b))),
    Function.SELECT: np.where,
    Function.TO_FLOAT: lambda a: a.view(np.int32).astype(np.float32).view(np.uint32),
    Function.TO_INTEGER: _to_integer,
    Function.LEADING_ZEROS: lambda a: (32 - np.frexp(a.astype(np.float64))[1]).astype(np.uint32),
}


def run(program: Sequence[Any], face_bits: int, dst: Dst, half: int) -> set[int]:
    """`program` has the fields of the DEFINEs. Returns the slots that were written."""
    faces = [face for face in ALL_FACES if face_bits >> face & 1]
    indices = _INDICES[faces].reshape(-1)
    registers: dict[int, Bits] = {}
    slots: set[int] = set()
    for define in program if faces else ():
        function, read = define.function, registers_read(define)
        operands = [
            registers[getattr(define, name)]
            if name in read
            else np.full_like(indices, define.value)
            for name in OPERANDS[function]
        ]
        if function in STORES:
            tile = DstTile.named(define.value, half, define.wide)
            rounds = function == Function.STORE and not tile.wide
            dst.write(tile, round_to_bf16(operands[0]) if rounds else operands[0], faces)
            slots.update(tile.slots)
        elif function == Function.LOAD:
            registers[define.d] = dst.read(DstTile.named(define.value, half, define.wide), faces)
        elif function == Function.INDEX:
            registers[define.d] = indices
        else:
            if function == Function.FMA:
                a, b, c = operands
                operands = [a ^ SIGN * define.negate_product, b, c ^ SIGN * define.negate_c]
            registers[define.d] = FUNCTIONS[function](*operands)
    return slots
