"""What each instruction computes from its operands, which are unsigned words."""

import operator
from collections.abc import Callable
from functools import cache

from waferlab.cosim.riscv.floats import arithmetic
from waferlab.firmware.floats import F16, F32, FloatFormat

WORD_MASK = 0xFFFF_FFFF

# It takes the instruction's operands after rd, in order. Only the result's low word counts.
Operation = Callable[..., int]


def signed(value: int, width: int = 32) -> int:
    """The low `width` bits as a two's complement number."""
    top = 1 << width - 1
    return (value & top - 1) - (value & top)


def _quotient(a: int, b: int) -> int:
    if b == 0:
        return -1
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def _remainder(a: int, b: int) -> int:
    return a - b * _quotient(a, b)


@cache
def conditions(width: int) -> dict[str, Callable[[int, int], bool]]:
    top = 1 << width - 1
    return {
        "beq": operator.eq,
        "bne": operator.ne,
        "blt": lambda a, b: a ^ top < b ^ top,
        "bge": lambda a, b: a ^ top >= b ^ top,
        "bltu": operator.lt,
        "bgeu": operator.ge,
    }


@cache
def integer_operations(width: int) -> dict[str, Operation]:
    table: dict[str, Operation] = {
        "add": operator.add,
        "sub": operator.sub,
        "sll": lambda a, b: a << b % width,
        "slt": conditions(width)["blt"],
        "sltu": operator.lt,
        "xor": operator.xor,
        "srl": lambda a, b: a >> b % width,
        "sra": lambda a, b: signed(a, width) >> b % width,
        "or": operator.or_,
        "and": operator.and_,
        "mul": operator.mul,
        "mulh": lambda a, b: signed(a, width) * signed(b, width) >> width,
        "mulhsu": lambda a, b: signed(a, width) * b >> width,
        "mulhu": lambda a, b: a * b >> width,
        "div": lambda a, b: _quotient(signed(a, width), signed(b, width)),
        "divu": _quotient,
        "rem": lambda a, b: _remainder(signed(a, width), signed(b, width)),
        "remu": _remainder,
    }
    for name in ("add", "sll", "slt", "xor", "srl", "sra", "or", "and"):
        table[f"{name}i"] = table[name]
    return table | {"sltiu": table["sltu"]}


CONDITIONS, INTEGER = conditions(32), integer_operations(32)

FLOAT_FORMATS = {"s": F32, "h": F16}


def _to_float(suffix: str, fmt: FloatFormat) -> dict[str, Operation]:
    """Those with a float result. Arithmetic has no use for its rounding field."""
    unit, sign = arithmetic(fmt), fmt.sign
    return {
        f"fmadd.{suffix}": lambda a, b, c, _: unit.multiply_add(a, b, c),
        f"fmsub.{suffix}": lambda a, b, c, _: unit.multiply_add(a, b, c ^ sign),
        f"fnmsub.{suffix}": lambda a, b, c, _: unit.multiply_add(a ^ sign, b, c),
        f"fnmadd.{suffix}": lambda a, b, c, _: unit.multiply_add(a ^ sign, b, c ^ sign),
        f"fadd.{suffix}": lambda a, b, _: unit.add(a, b),
        f"fsub.{suffix}": lambda a, b, _: unit.subtract(a, b),
        f"fmul.{suffix}": lambda a, b, _: unit.multiply(a, b),
        f"fdiv.{suffix}": lambda a, b, _: unit.divide(a, b),
        f"fsqrt.{suffix}": lambda a, _: unit.square_root(a),
        f"fsgnj.{suffix}": lambda a, b: a & ~sign | b & sign,
        f"fsgnjn.{suffix}": lambda a, b: a & ~sign | ~b & sign,
        f"fsgnjx.{suffix}": lambda a, b: a ^ b & sign,
        f"fmin.{suffix}": unit.minimum,
        f"fmax.{suffix}": unit.maximum,
        f"fcvt.{suffix}.w": lambda a, mode: unit.from_integer(signed(a), mode),
        f"fcvt.{suffix}.wu": unit.from_integer,
    }


def _to_integer(suffix: str, fmt: FloatFormat) -> dict[str, Operation]:
    unit = arithmetic(fmt)
    return {
        f"feq.{suffix}": lambda a, b: unit.value(a) == unit.value(b),
        f"flt.{suffix}": lambda a, b: unit.value(a) < unit.value(b),
        f"fle.{suffix}": lambda a, b: unit.value(a) <= unit.value(b),
        f"fclass.{suffix}": unit.classify,
        f"fcvt.w.{suffix}": lambda a, mode: unit.to_integer(a, range(-(2**31), 2**31), mode),
        f"fcvt.wu.{suffix}": lambda a, mode: unit.to_integer(a, range(2**32), mode),
    }


def _in_registers(name: str, operation: Operation) -> Operation:
    """Ignore the upper half of an f16 operand, and sign-extend an f16 result."""
    source = FLOAT_FORMATS.get(name.rsplit(".", 1)[1])
    mask = (1 << source.width) - 1 if source else WORD_MASK
    width = RESULT_FORMATS[name].width if name in RESULT_FORMATS else 32
    return lambda *operands: signed(operation(*[each & mask for each in operands]), width)


_FLOAT: dict[str, Operation] = {
    "fcvt.s.h": lambda a, mode: arithmetic(F32).convert(arithmetic(F16), a, mode),
    "fcvt.h.s": lambda a, mode: arithmetic(F16).convert(arithmetic(F32), a, mode),
}
RESULT_FORMATS = {"fcvt.s.h": F32, "fcvt.h.s": F16}  # of the instructions that give a float
for _suffix, _format in FLOAT_FORMATS.items():
    _FLOAT |= _to_float(_suffix, _format) | _to_integer(_suffix, _format)
    RESULT_FORMATS |= dict.fromkeys(_to_float(_suffix, _format), _format)

FLOAT = {name: _in_registers(name, operation) for name, operation in _FLOAT.items()}
