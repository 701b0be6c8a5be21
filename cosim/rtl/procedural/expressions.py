"""One word as a Verilog expression."""

from collections.abc import Callable

from waferlab.cosim.rtl.procedural.words import MACHINE_BITS, Word, ones

_INFIX = {
    "and": "&",
    "or": "|",
    "xor": "^",
    "equal": "==",
    "less": "<",
    "left": "<<",
    "right": ">>",
} | {"add": "+", "subtract": "-", "mul": "*", "divide": "/", "modulo": "%"}


def storage(width: int, least: int = 32) -> int:
    """The bits of a variable for such a word. With a machine's own, Verilator adds no masks."""
    return width if width > MACHINE_BITS else max(least, 1 << (width - 1).bit_length())


def _most_bits(word: Word) -> int:
    """The width of the result before it is wrapped round."""
    a, b = (arg.width for arg in word.args)
    grown = {"add": max(a, b) + 1, "mul": a + b, "left": a + ones(b), "right": a}
    return storage(word.width) if word.op == "subtract" else grown.get(word.op, word.width)


def expression(word: Word, named: Callable[[Word], str]) -> str:
    """Its value when it is assigned to a variable of `storage(word.width)` bits."""
    names, bits = [named(arg) for arg in word.args], storage(word.width)
    match word.op:
        case "slice":
            return f"{names[0]}[{word.detail} +: {word.width}]"
        case "join" if word.width > MACHINE_BITS:
            ends = [*word.detail[1:], word.width]
            spans = zip(names, word.detail, ends, strict=True)
            parts = [f"{end - start}'({name})" for name, start, end in spans]
            gap = [f"{word.detail[0]}'h0"] if word.detail[0] else []
            return "{" + ", ".join([*parts[::-1], *gap]) + "}"
        case "join":
            return " | ".join(f"({n} << {at})" for n, at in zip(names, word.detail, strict=True))
        case "mux":
            return f"({names[0]} != 0) ? {names[1]} : {names[2]}"
        case "nonzero":
            return f"{names[0]} != 0"
        case "parity":
            return f"^{names[0]}"
        case "read":
            return f"{word.detail}[{names[0]}]"
        case "left" | "right" if word.args[1].width < 6 + (storage(word.args[0].width) > 32):
            names[1] += f"[{word.args[1].width - 1}:0]"  # so that its range needs no check
    result = f"{names[0]} {_INFIX[word.op]} {names[1]}"
    wraps = word.width < min(bits, _most_bits(word))
    return f"({result}) & {bits}'h{ones(word.width):x}" if wraps else result
