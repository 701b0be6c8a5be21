"""The netlist's operators, in terms of unsigned words."""

from collections.abc import Callable, Sequence
from typing import Any

from waferlab.cosim.rtl.engine.compiler.words import MACHINE_BITS, Word, Words, ones
from waferlab.firmware.errors import InputError


def shift_down(words: Words, word: Word, size: int, sign: Word, distance: Word, width: int) -> Word:
    """`width` bits from `distance` up, of a word of `size` bits that continues with `sign`."""

    def flipped(each: Word, bits: int) -> Word:
        return words.xor(each, words.mux(sign, words.constant(ones(bits)), words.zero))

    return flipped(words.shift_right(flipped(word, size), distance, width), width)


def lower_operator(
    words: Words, value: Callable[[Sequence[Any]], Word], cell: Any, low: int, high: int
) -> Word:
    """Bits `low` to `high` of the result. `low` is 0 unless the operator works bit by bit."""
    operator, inputs, width = cell.operator, cell.inputs, high - low
    size = len(inputs[0])
    match operator, inputs:
        case "m", (condition, if_set, if_clear):
            return words.mux(value(condition), value(if_set[low:high]), value(if_clear[low:high]))
        case "~", (a,):
            return words.invert(value(a[low:high]), width)
        case "&" | "|" | "^", (a, b):
            bitwise = {"&": words.both, "|": words.either, "^": words.xor}[operator]
            return bitwise(value(a[low:high]), value(b[low:high]))
        case "-", (a,):
            return words.subtract(words.zero, value(a[:width]), width)
        case "+" | "-" | "*", (a, b):
            arithmetic = {"+": words.add, "-": words.subtract, "*": words.multiply}[operator]
            return arithmetic(value(a[:width]), value(b[:width]), width)
        case "<<", (a, b):
            return words.shift_left(value(a[:width]), value(b), width)
        case "u>>" | "s>>", (a, b):
            sign = value(a[-1:]) if operator == "s>>" else words.zero
            return shift_down(words, value(a), size, sign, value(b), width)
        case "u//" | "u%", (a, b) if size <= MACHINE_BITS:
            whole = words.make(
                "divide" if operator == "u//" else "modulo", size, value(a), value(b)
            )
            return words.mux(words.nonzero(value(b)), words.slice(whole, 0, width), words.zero)
        case "b" | "r|", (a,):
            return words.nonzero(value(a))
        case "r&", (a,):
            return words.equal(value(a), words.constant(ones(size)))
        case "r^", (a,):
            return words.make("parity", 1, value(a))
        case "==" | "!=", (a, b):
            same = words.equal(value(a), value(b))
            return same if operator == "==" else words.invert(same)
        case _, (a, b) if operator[1:] in ("<", ">", "<=", ">="):
            bias = words.constant(1 << size >> 1 if operator[0] == "s" else 0)
            left, right = (words.xor(value(nets), bias) for nets in (a, b))
            less = (
                words.less(left, right) if operator[1:] in ("<", ">=") else words.less(right, left)
            )
            return words.invert(less) if operator.endswith("=") else less
    raise InputError(f"the tiled engine cannot simulate {operator} on {size} bits; use cocotb")
