"""What the vector instructions that work element by element make of one element."""

import operator
from collections.abc import Callable
from functools import cache

from waferlab.cosim.riscv.operations import Operation as Binary
from waferlab.cosim.riscv.operations import conditions, integer_operations, signed
from waferlab.cosim.sunway.model.floating import FUNCTIONS, SUMS, converted
from waferlab.cosim.sunway.model.hart import Hart
from waferlab.firmware.riscv.rv32 import Rounding
from waferlab.firmware.riscv.rvv import Family, Operation

# It takes the hart, and the elements of vs2, of vs1 or the scalar, and of vd. Only the low bits
# of its result count.
Element = Callable[[Hart, int, int, int], int]

# The scalar operation that adds the product of the first two operands to vd.
_ACCUMULATING = {"macc": "madd", "nmacc": "nmadd", "msac": "msub", "nmsac": "nmsub"}
_REVERSED = {"rsub": "sub", "rdiv": "div", "gt": "lt", "ge": "le"}
_FLOAT_REDUCTIONS = {"redusum": "add", "redosum": "add", "redmin": "min", "redmax": "max"}
_SCALAR = _ACCUMULATING | _REVERSED | _FLOAT_REDUCTIONS


def element(operation: Operation, sew: int) -> Element:
    """For a reduction, the first operand is the total so far."""
    if operation.family is Family.CONVERT:
        return _conversion(operation, sew)
    if operation.floating:
        return _floating(operation, sew)
    name = operation.name[1:]
    if name in (fused := _fused(sew)):
        return fused[name]
    if operation.result_width == 2:
        return _widening(name[1:], int(sew * operation.source_width), sew)
    binary = _binaries(sew)[name.removeprefix("red")]
    return lambda _, a, b, d: binary(a, b)


def is_multiply_add(operation: Operation) -> bool:
    stem = _float_stem(operation)
    return operation.floating and _SCALAR.get(stem, stem) in SUMS


@cache
def _binaries(sew: int) -> dict[str, Binary]:
    scalar, less = integer_operations(sew), conditions(sew)["blt"]
    top, most = 1 << sew - 1, (1 << sew) - 1

    def saturated(number: int) -> int:
        return max(-top, min(number, top - 1))

    return scalar | {
        "sum": operator.add,
        "rsub": lambda a, b: b - a,
        "minu": min,
        "maxu": max,
        "min": lambda a, b: a if less(a, b) else b,
        "max": lambda a, b: b if less(a, b) else a,
        "saddu": lambda a, b: min(a + b, most),
        "ssubu": lambda a, b: max(a - b, 0),
        "sadd": lambda a, b: saturated(signed(a, sew) + signed(b, sew)),
        "ssub": lambda a, b: saturated(signed(a, sew) - signed(b, sew)),
        "nsrl": integer_operations(2 * sew)["srl"],
        "nsra": integer_operations(2 * sew)["sra"],
        "mseq": operator.eq,
        "msne": operator.ne,
        "msltu": operator.lt,
        "msleu": operator.le,
        "msgtu": operator.gt,
        "mslt": less,
        "msle": lambda a, b: not less(b, a),
        "msgt": lambda a, b: less(b, a),
    }


@cache
def _fused(sew: int) -> dict[str, Element]:
    return {
        "macc": lambda _, a, b, d: d + a * b,
        "nmsac": lambda _, a, b, d: d - a * b,
        "madd": lambda _, a, b, d: a + b * d,
        "nmsub": lambda _, a, b, d: a - b * d,
        "wmaccu": lambda _, a, b, d: d + a * b,
        "wmacc": lambda _, a, b, d: d + signed(a, sew) * signed(b, sew),
        "wmaccsu": lambda _, a, b, d: d + a * signed(b, sew),
        "wmaccus": lambda _, a, b, d: d + signed(a, sew) * b,
    }


def _widening(name: str, source: int, sew: int) -> Element:
    binary, suffix = integer_operations(sew)[name[:3]], name[3:]
    if suffix == "u":
        return lambda _, a, b, d: binary(a, b)
    return lambda _, a, b, d: binary(signed(a, source), b if suffix else signed(b, sew))


def _float_stem(operation: Operation) -> str:
    return operation.name.removeprefix("vmf").removeprefix("vf").removeprefix("w")


def _floating(operation: Operation, sew: int) -> Element:
    stem, width = _float_stem(operation), int(sew * operation.result_width)
    function = FUNCTIONS[width][_SCALAR.get(stem, stem)]

    def in_order(hart: Hart, a: int, b: int, d: int) -> int:
        return function(hart.units[width], a, b, d, hart.frm)

    def widened(hart: Hart, a: int, b: int, d: int) -> int:
        narrow, wide = hart.units[sew], hart.units[width]
        if operation.source_width == 1:
            a = wide.convert(narrow, a)
        return in_order(hart, a, wide.convert(narrow, b), d)

    if stem in _REVERSED:
        return lambda hart, a, b, d: in_order(hart, b, a, d)
    if stem in _ACCUMULATING.values():  # these multiply vd, and add vs2
        return lambda hart, a, b, d: in_order(hart, b, d, a)
    return in_order if width == sew else widened


def _conversion(operation: Operation, sew: int) -> Element:
    source, width = int(sew * operation.source_width), int(sew * operation.result_width)
    if operation.name == "vzext":
        return lambda _, a, b, d: a
    if operation.name == "vsext":
        return lambda _, a, b, d: signed(a, source)
    *rest, kind, source_kind = operation.name.split(".")
    return lambda hart, a, b, d: converted(
        hart, a, (source_kind, source), (kind, width), Rounding.RTZ if "rtz" in rest else hart.frm
    )
