"""The tensor operations: what each computes, on which elements, and how many a cycle."""

import enum
from dataclasses import dataclass

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.features import HALVES, Feature, Need, Needs


class Element(enum.Enum):
    """A type of element."""

    INT16 = "i16"
    HALF = "half"  # f16 or bf16, as FLOAT_MODE says
    SINGLE = "f32"
    INT32 = "i32"
    BYTES = "4 x i8"

    @property
    def size(self) -> int:
        return 2 if self in (Element.INT16, Element.HALF) else 4


class Function(enum.Enum):
    """What an operation computes from src0 (a) and src1 (b).

    docs/how-it-works/tensors.md has the details.
    """

    MOVE = "{b}"
    ADD = "{a} + {b}"
    SUBTRACT = "{a} - {b}"
    MULTIPLY = "{a} * {b}"
    MULTIPLY_ADD = "{a} + {b} * rs1"
    ADD_WITH_CARRY = "{a} + {b} + the last element's carry"
    AND = "{a} and {b}"
    OR = "{a} or {b}"
    XOR = "{a} xor {b}"
    SHIFT_LEFT = "{a} shifted left by {b}"
    SHIFT_RIGHT = "{a} shifted right by {b}"
    SHIFT_RIGHT_SIGNED = "{a} shifted right by {b}, keeping its sign"
    LEADING_ZEROS = "the leading zeros of {b}"
    TRAILING_ZEROS = "the trailing zeros of {b}"
    ONES = "the number of ones in {b}"
    NEGATE = "-{b}"
    ABSOLUTE = "abs({b})"
    MAXIMUM = "max({a}, {b})"
    NORMALISE = "the significand of {b}"
    SCALE = "{a} * 2 ^ {b}"
    CONVERT = "{b}, converted"
    DOT_ADD = "{a} + the dot product of {b} and rs1"
    EXP2 = "2 ^ {b}"
    LOG2 = "log2({b})"
    RECIPROCAL = "1 / {b}"
    RECIPROCAL_ROOT = "1 / sqrt({b})"

    @property
    def has_src0(self) -> bool:
        return "{a}" in self.value

    @property
    def has_factor(self) -> bool:
        """Whether rs1 is a third source, of src1's type."""
        return "rs1" in self.value


class Width(enum.Enum):
    """The lanes that one element takes on generations 2 and 3; 0 if it takes them all."""

    FULL = (1, 1)
    HALF = (2, 2)
    FULL_FROM_3 = (0, 1)
    HALF_FROM_3 = (0, 2)
    ONE = (0, 0)


@dataclass(frozen=True)
class TensorOperation:
    name: str
    code: int
    function: Function
    dest: Element
    src0: Element  # dest's, even if there is no src0
    src1: Element
    share: Width
    generation: int = 2  # the first to have it

    def width(self, arch: Arch) -> int:
        """Elements a cycle, at best."""
        lanes_each = self.share.value[arch.generation - 2]
        return arch.lanes // lanes_each if lanes_each else 1

    @property
    def needs(self) -> Needs:
        if self.function is Function.MOVE:
            return (Feature.WAVELET_MODES,) * self.discards_data
        elements = {self.dest, self.src1}
        formats = [need for element, need in _FORMATS.items() if element in elements]
        group = _GROUPS.get(self.function, None if formats else Feature.INTEGER_OPS)
        return (*formats, group) if group else tuple(formats)

    @property
    def discards_data(self) -> bool:
        """Whether only control wavelets count as elements of a fabric source."""
        return self.name == "dfilt"

    @property
    def multiply_adds(self) -> int:
        """How many an element counts for in `Event.MULTIPLY_ADDS`."""
        return {Function.MULTIPLY_ADD: 1, Function.DOT_ADD: 4}.get(self.function, 0)


_I, _H, _S, _W, _B = Element
_F = Function

_FORMATS: dict[Element, Need] = {_H: HALVES, _S: Feature.F32}
_GROUPS = {
    **dict.fromkeys((_F.SHIFT_LEFT, _F.SHIFT_RIGHT, _F.SHIFT_RIGHT_SIGNED), Feature.BIT_OPS),
    **dict.fromkeys((_F.LEADING_ZEROS, _F.TRAILING_ZEROS, _F.ONES), Feature.BIT_OPS),
    **dict.fromkeys((_F.CONVERT, _F.NORMALISE, _F.SCALE), Feature.CONVERSIONS),
    **dict.fromkeys((_F.EXP2, _F.LOG2, _F.RECIPROCAL, _F.RECIPROCAL_ROOT), Feature.CURVES),
}

# Name, function, the types of dest and src1, width and generation. The position is the code.
_TABLE: tuple[tuple[str, Function, Element, Element, Width, int], ...] = (
    ("mov16", _F.MOVE, _H, _H, Width.FULL, 2),
    ("mov32", _F.MOVE, _S, _S, Width.HALF, 2),
    ("faddh", _F.ADD, _H, _H, Width.FULL, 2),
    ("fadds", _F.ADD, _S, _S, Width.HALF, 2),
    ("fsubh", _F.SUBTRACT, _H, _H, Width.FULL, 2),
    ("fsubs", _F.SUBTRACT, _S, _S, Width.HALF, 2),
    ("fmulh", _F.MULTIPLY, _H, _H, Width.FULL, 2),
    ("fmuls", _F.MULTIPLY, _S, _S, Width.ONE, 2),
    ("fmach", _F.MULTIPLY_ADD, _H, _H, Width.FULL, 2),
    ("fmacs", _F.MULTIPLY_ADD, _S, _S, Width.ONE, 2),
    ("faddhs", _F.ADD, _S, _H, Width.HALF, 2),
    ("fmachs", _F.MULTIPLY_ADD, _S, _H, Width.HALF, 2),
    ("fnegh", _F.NEGATE, _H, _H, Width.FULL, 2),
    ("fnegs", _F.NEGATE, _S, _S, Width.HALF, 2),
    ("fabsh", _F.ABSOLUTE, _H, _H, Width.FULL, 2),
    ("fabss", _F.ABSOLUTE, _S, _S, Width.HALF, 2),
    ("fmaxh", _F.MAXIMUM, _H, _H, Width.FULL_FROM_3, 2),
    ("fmaxs", _F.MAXIMUM, _S, _S, Width.HALF_FROM_3, 2),
    ("fnormh", _F.NORMALISE, _H, _H, Width.FULL, 2),
    ("fnorms", _F.NORMALISE, _S, _S, Width.HALF, 2),
    ("fscaleh", _F.SCALE, _H, _I, Width.FULL, 2),
    ("fscales", _F.SCALE, _S, _I, Width.HALF, 2),
    ("fs2h", _F.CONVERT, _H, _S, Width.HALF_FROM_3, 2),
    ("fh2s", _F.CONVERT, _S, _H, Width.HALF_FROM_3, 2),
    ("xp162fh", _F.CONVERT, _H, _I, Width.FULL_FROM_3, 2),
    ("xp162fs", _F.CONVERT, _S, _I, Width.HALF_FROM_3, 2),
    ("fh2xp16", _F.CONVERT, _I, _H, Width.FULL_FROM_3, 2),
    ("fs2xp16", _F.CONVERT, _I, _S, Width.HALF_FROM_3, 2),
    ("add16", _F.ADD, _I, _I, Width.FULL, 2),
    ("sub16", _F.SUBTRACT, _I, _I, Width.FULL, 2),
    ("addc16", _F.ADD_WITH_CARRY, _I, _I, Width.FULL_FROM_3, 2),
    ("and16", _F.AND, _I, _I, Width.FULL, 2),
    ("or16", _F.OR, _I, _I, Width.FULL, 2),
    ("xor16", _F.XOR, _I, _I, Width.FULL, 2),
    ("sll16", _F.SHIFT_LEFT, _I, _I, Width.HALF_FROM_3, 2),
    ("slr16", _F.SHIFT_RIGHT, _I, _I, Width.HALF_FROM_3, 2),
    ("sar16", _F.SHIFT_RIGHT_SIGNED, _I, _I, Width.HALF_FROM_3, 2),
    ("clz", _F.LEADING_ZEROS, _I, _I, Width.ONE, 2),
    ("ctz", _F.TRAILING_ZEROS, _I, _I, Width.ONE, 2),
    ("popcnt", _F.ONES, _I, _I, Width.ONE, 2),
    ("mac8", _F.DOT_ADD, _W, _B, Width.HALF, 3),
    ("fexp2s", _F.EXP2, _S, _S, Width.ONE, 3),
    ("flog2s", _F.LOG2, _S, _S, Width.ONE, 3),
    ("frcps", _F.RECIPROCAL, _S, _S, Width.ONE, 3),
    ("frsqrts", _F.RECIPROCAL_ROOT, _S, _S, Width.ONE, 3),
    ("dfilt", _F.MOVE, _S, _S, Width.HALF, 2),
)

OPERATION_BITS = 6
TENSOR_OPERATIONS = tuple(
    TensorOperation(name, code, function, dest, dest, src1, share, generation)
    for code, (name, function, dest, src1, share, generation) in enumerate(_TABLE)
)


def tensor_operations(arch: Arch) -> tuple[TensorOperation, ...]:
    """The operations that a tile has."""
    return tuple(
        each
        for each in TENSOR_OPERATIONS
        if each.generation <= arch.generation and arch.has(*each.needs)
    )
