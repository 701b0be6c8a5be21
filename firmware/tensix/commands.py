"""The commands of the unpackers, the math units and the packer. See docs/tensix/compute.md."""

import enum

from waferlab.firmware.layout import Layout
from waferlab.firmware.tensix.cores import Core

TILE_SIDE, FACE_SIDE, FACES = 32, 16, 4
TILE_ROWS = FACES * FACE_SIDE  # face rows, of 16 elements each
DST_SLOTS = 16  # tiles of 16-bit elements. The scratch tile has two more
SCRATCH = 31  # as a command's `tile`
VECTOR_REGISTERS = 16
VECTOR_PROGRAM = 128  # instructions


class Op(enum.IntEnum):
    UNPACK = 1
    GRANT = 2
    POP = 3
    ACQUIRE = 4
    COMMIT = 5
    MATMUL = 6
    ADD = 7
    SUBTRACT = 8
    MULTIPLY = 9
    COPY = 10
    MAX = 11
    MOVE = 12
    DEFINE = 13
    RUN = 14
    WAIT = 15
    PACK = 16
    RELEASE = 17
    PUSH = 18


# What each core may `issue`. Only `cb.pop` and `cb.push` queue POP and PUSH.
ISSUED = {
    Core.UNPACK: (Op.UNPACK, Op.GRANT),
    Core.MATH: tuple(op for op in Op if Op.ACQUIRE <= op <= Op.RUN),
    Core.PACK: (Op.WAIT, Op.PACK, Op.RELEASE),
}


class Format(enum.IntEnum):
    """How a tile lies in L1."""

    BF16 = 0
    FP32 = 1  # and 32-bit integers
    BFP8 = 2
    HIGH = 3  # the upper halves of 32-bit words. Only UNPACK has this and the next
    LOW = 4


class Src(enum.IntFlag):
    A = 1
    B = 2


class Shape(enum.IntEnum):
    """The part of a tile that is broadcast, or that a reduction leaves."""

    WHOLE = 0
    ROW = 1
    COLUMN = 2
    ELEMENT = 3


class Function(enum.IntEnum):
    """What a lane of the vector unit can do."""

    LOAD = 0
    STORE = 1
    STORE_RAW = 2
    INDEX = 3
    FMA = 4
    ADD = 5
    SUBTRACT = 6
    MULTIPLY = 7
    AND = 8
    OR = 9
    XOR = 10
    SHIFT_LEFT = 11
    SHIFT_RIGHT = 12
    SHIFT_SIGNED = 13
    EQUAL = 14
    LESS = 15
    LESS_UNSIGNED = 16
    FLOAT_EQUAL = 17
    FLOAT_LESS = 18
    FLOAT_AT_MOST = 19
    FLOAT_MIN = 20
    FLOAT_MAX = 21
    SELECT = 22
    TO_FLOAT = 23
    TO_INTEGER = 24
    LEADING_ZEROS = 25


# The operands that each reads.
OPERANDS = dict.fromkeys(Function, "ab") | {
    **dict.fromkeys((Function.LOAD, Function.INDEX), ""),
    **dict.fromkeys((Function.STORE, Function.STORE_RAW), "a"),
    **dict.fromkeys((Function.TO_FLOAT, Function.TO_INTEGER, Function.LEADING_ZEROS), "a"),
    **dict.fromkeys((Function.FMA, Function.SELECT), "abc"),
}


class Immediate(enum.IntEnum):
    """The operand for which an instruction's `value` stands."""

    NONE = 0
    A = 1
    B = 2
    C = 3


def _command(high: dict[str, int] | None = None, **low: int) -> Layout:
    """`wide` means 32-bit elements in Dst, and `whole` that Dst is not split into halves."""
    fields = {"op": 5, "wide": 1, "whole": 1, **low}
    spare = 32 - sum(fields.values())
    return Layout(**fields, **({"spare": spare} if spare else {}), **(high or {}))


# A stride counts words of L1 from one row of 32 elements to the next. Zero means a tiled tile.
PLAIN = _command()
PAGES = _command({"pages": 16}, buffer=5)
UNPACK = _command({"address": 32}, src=2, format=3, unused=5, stride=15)
PACK = _command({"address": 32}, tile=5, format=3, relu=1, accumulate=1, stride=15)
MATH = _command(tile=5, src=2, keep=2, fidelity=2, transpose=1, accumulate=1, shape=2)
DEFINE = _command(
    {"value": 32}, function=5, d=4, a=4, b=4, c=4, immediate=2, negate_product=1, negate_c=1
)
RUN = _command(faces=FACES)

LAYOUTS = {
    **dict.fromkeys((Op.UNPACK, Op.GRANT), UNPACK),
    **dict.fromkeys((Op.POP, Op.PUSH), PAGES),
    **dict.fromkeys((Op.ACQUIRE, Op.COMMIT, Op.WAIT, Op.RELEASE), PLAIN),
    **{op: MATH for op in Op if Op.MATMUL <= op <= Op.MOVE},
    Op.DEFINE: DEFINE,
    Op.RUN: RUN,
    Op.PACK: PACK,
}
