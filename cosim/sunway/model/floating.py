"""Scalar floating-point instructions, and the operations that they share with the vector ones."""

from collections.abc import Callable

from waferlab.cosim.riscv.floats import Arithmetic
from waferlab.cosim.riscv.operations import WORD_MASK, signed
from waferlab.cosim.sunway.model.hart import MASK, SINK, Action, Decoders, Faulting, Hart
from waferlab.firmware.floats import F32
from waferlab.firmware.riscv import rv64
from waferlab.firmware.riscv.rv32 import Rounding
from waferlab.firmware.sunway.faults import Fault

BOX = {32: MASK ^ WORD_MASK, 64: 0}  # what fills the rest of a register, by the float's width
SUMS = ("add", "sub", "mul", "madd", "msub", "nmsub", "nmadd")  # they count as multiply-adds
_WIDTHS = {"s": 32, "d": 64, "w": 32, "l": 64}
_DYNAMIC, _LAST_MODE = int(Rounding.DYN), int(Rounding.RMM)

# It takes a unit, three operands and a rounding mode, and ignores those that it has no use for.
Function = Callable[[Arithmetic, int, int, int, int], int]


def _functions(width: int) -> dict[str, Function]:
    sign = 1 << width - 1
    return {
        "add": lambda unit, a, b, c, mode: unit.add(a, b, mode),
        "sub": lambda unit, a, b, c, mode: unit.add(a, b ^ sign, mode),
        "mul": lambda unit, a, b, c, mode: unit.multiply(a, b, mode),
        "div": lambda unit, a, b, c, mode: unit.divide(a, b, mode),
        "sqrt": lambda unit, a, b, c, mode: unit.square_root(a, mode),
        "madd": lambda unit, a, b, c, mode: unit.multiply_add(a, b, c, mode),
        "msub": lambda unit, a, b, c, mode: unit.multiply_add(a, b, c ^ sign, mode),
        "nmsub": lambda unit, a, b, c, mode: unit.multiply_add(a ^ sign, b, c, mode),
        "nmadd": lambda unit, a, b, c, mode: unit.multiply_add(a ^ sign, b, c ^ sign, mode),
        "sgnj": lambda unit, a, b, c, mode: a & ~sign | b & sign,
        "sgnjn": lambda unit, a, b, c, mode: a & ~sign | ~b & sign,
        "sgnjx": lambda unit, a, b, c, mode: a ^ b & sign,
        "min": lambda unit, a, b, c, mode: unit.minimum(a, b),
        "max": lambda unit, a, b, c, mode: unit.maximum(a, b),
        "eq": lambda unit, a, b, c, mode: unit.equal(a, b),
        "ne": lambda unit, a, b, c, mode: not unit.equal(a, b),
        "lt": lambda unit, a, b, c, mode: unit.less(a, b),
        "le": lambda unit, a, b, c, mode: unit.less(a, b, or_equal=True),
        "class": lambda unit, a, b, c, mode: unit.classify(a),
    }


FUNCTIONS = {width: _functions(width) for width in BOX}


def unboxed(register: int, width: int) -> int:
    if width == 64:
        return register
    return register & WORD_MASK if register >= BOX[32] else F32.nan


def rounding(hart: Hart, rm: int = _DYNAMIC) -> int:
    if rm != _DYNAMIC:
        return rm
    if hart.frm > _LAST_MODE:
        raise Faulting(Fault.ILLEGAL_INSTRUCTION)
    return hart.frm


def converted(hart: Hart, a: int, source: tuple[str, int], to: tuple[str, int], mode: int) -> int:
    """Each type is a kind and a width. The kinds are RVV's: `f`, `x` and `xu`."""
    (source_kind, source_width), (kind, width) = source, to
    if source_kind != "f":
        integer = signed(a, source_width) if source_kind == "x" else a % (1 << source_width)
        return hart.units[width].from_integer(integer, mode)
    if kind == "f":
        return hart.units[width].convert(hart.units[source_width], a, mode)
    least = -(1 << width - 1) if kind == "x" else 0
    return hart.units[source_width].to_integer(a, range(least, least + (1 << width)), mode)


def _operation(
    name: str, fs1: int, fs2: int = 0, fs3: int = 0, rm: int = 0, fd: int | None = None, rd: int = 0
) -> Action:
    stem, suffix = name[1:].split(".")
    width = _WIDTHS[suffix]
    function, box, counts, rd = FUNCTIONS[width][stem], BOX[width], stem in SUMS, rd or SINK

    def act(hart: Hart, x: list[int], pc: int) -> int:
        f = hart.f
        a, b, c = f[fs1], f[fs2], f[fs3]
        if box:
            a, b, c = unboxed(a, 32), unboxed(b, 32), unboxed(c, 32)
        result = function(hart.units[width], a, b, c, rounding(hart, rm))
        if fd is None:
            x[rd] = int(result)
        else:
            f[fd] = result | box
            hart.multiply_adds += counts
        return pc + 4

    return act


def _conversion(name: str, rm: int, fd: int = 0, rd: int = 0, fs1: int = 0, rs1: int = 0) -> Action:
    to, source = (
        ("f" if part in "sd" else f"x{part[1:]}", _WIDTHS[part[0]]) for part in name.split(".")[1:]
    )

    def act(hart: Hart, x: list[int], pc: int) -> int:
        a = unboxed(hart.f[fs1], source[1]) if source[0] == "f" else x[rs1]
        result = converted(hart, a, source, to, rounding(hart, rm))
        if to[0] == "f":
            hart.f[fd] = result | BOX[to[1]]
        else:
            x[rd or SINK] = signed(result, to[1]) & MASK
        return pc + 4

    return act


def _move(name: str, fd: int | None = None, rd: int = 0, fs1: int = 0, rs1: int = 0) -> Action:
    width = 32 if "w" in name else 64

    def act(hart: Hart, x: list[int], pc: int) -> int:
        if fd is None:
            x[rd or SINK] = signed(hart.f[fs1], width) & MASK
        else:
            hart.f[fd] = x[rs1] | BOX[width]
        return pc + 4

    return act


_SPECIAL: Decoders = {"fcvt": _conversion, "fmv": _move}
DECODERS: Decoders = {
    each.name: _SPECIAL.get(each.name.split(".")[0], _operation)
    for each in rv64.FLOATING
    if "." in each.name
}
