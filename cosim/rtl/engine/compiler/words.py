"""A graph of operations on unsigned numbers, simplified and shared as it is built."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

MACHINE_BITS = 64


@dataclass(frozen=True, eq=False, slots=True)
class Word:
    """Its value is below 2 ** `width`. Its `number` is above those of its `args`."""

    number: int
    op: str
    width: int
    args: tuple["Word", ...]
    detail: Any  # a constant's value, a variable's name, a slice's start, a join's offsets

    @property
    def constant(self) -> int | None:
        return self.detail if self.op == "constant" else None


def ones(width: int) -> int:
    return (1 << width) - 1


def most_bits(word: Word) -> int:
    """The width that an arithmetic result may have before it is wrapped round."""
    a, b = word.args[0].width, word.args[-1].width
    match word.op:
        case "add":
            return max(a, b) + 1
        case "mul":
            return a + b
        case "left":
            return a + ones(b)
        case "right" | "divide" | "modulo":
            return a
        case "slice":
            return int(a - word.detail)
        case "mul_high":
            return word.width
    return MACHINE_BITS


class Words:
    """Makes words. An operation that is given a `width` wraps round at it."""

    def __init__(self) -> None:
        self._known: dict[tuple[Any, ...], Word] = {}
        self.zero, self.one = self.constant(0), self.constant(1)

    def __iter__(self) -> Iterator[Word]:
        """Each after its operands."""
        return iter(self._known.values())

    def make(self, op: str, width: int, *args: Word, detail: Any = None) -> Word:
        if not width and op != "constant":
            return self.zero
        unordered = op in ("and", "or", "xor", "add", "mul", "equal")
        key = op, width, frozenset(args) if unordered else args, detail
        if key not in self._known:
            self._known[key] = Word(len(self._known), op, width, args, detail)
        return self._known[key]

    def constant(self, value: int) -> Word:
        return self.make("constant", value.bit_length(), detail=value)

    def slice(self, word: Word, start: int, width: int) -> Word:
        width = max(0, min(width, word.width - start))
        if width == word.width:
            return word
        if word.constant is not None:
            return self.constant(word.constant >> start & ones(width))
        if word.op == "slice":
            return self.slice(word.args[0], word.detail + start, width)
        if word.op == "mux" and all(arm.op == "constant" for arm in word.args[1:]):
            return self.mux(word.args[0], *(self.slice(a, start, width) for a in word.args[1:]))
        if word.op == "join":
            parts = []
            for offset, part in zip(word.detail, word.args, strict=True):
                low, high = max(offset, start), min(offset + part.width, start + width)
                if low < high:
                    parts.append((low - start, self.slice(part, low - offset, high - low)))
            return self.join(parts)
        return self.make("slice", width, word, detail=start)

    def join(self, parts: Iterable[tuple[int, Word]]) -> Word:
        """Words side by side, each at its offset, in rising order."""
        merged: list[tuple[int, Word]] = []
        for offset, word in parts:
            if merged and (both := self._merge(merged[-1][1], offset - merged[-1][0], word)):
                merged[-1] = merged[-1][0], both
            elif word.width:
                merged.append((offset, word))
        if not merged:
            return self.zero
        offsets, words = zip(*merged, strict=True)
        if offsets == (0,):
            return merged[0][1]
        if all(word.op == "constant" for word in words):
            return self.constant(sum(word.detail << offset for offset, word in merged))
        return self.make("join", offsets[-1] + words[-1].width, *words, detail=offsets)

    def _merge(self, low: Word, distance: int, high: Word) -> Word | None:
        one_source = low.op == high.op == "slice" and low.args == high.args
        if one_source and distance == low.width == high.detail - low.detail:
            return self.slice(low.args[0], low.detail, low.width + high.width)
        return None

    def invert(self, word: Word, width: int = 1) -> Word:
        return self.xor(word, self.constant(ones(width)))

    def both(self, a: Word, b: Word) -> Word:
        """Bitwise and. The guards take the first operand for the gate."""
        if a is b or (a.constant is not None and b.constant is not None):
            return a if a is b else self.constant(a.detail & b.detail)
        for one, other in ((a, b), (b, a)):
            if one.constant is not None:
                mask = one.constant & ones(other.width)
                if not mask & mask + 1:
                    return self.slice(other, 0, mask.bit_length())
            if one.op == "mux" and one.args[1].op == "constant" and one.args[2] is self.zero:
                return self.mux(one.args[0], self.both(other, one.args[1]), self.zero)
        return self.make("and", min(a.width, b.width), a, b)

    def either(self, a: Word, b: Word) -> Word:
        if a is b or (a.constant is not None and b.constant is not None):
            return a if a is b else self.constant(a.detail | b.detail)
        for one, other in ((a, b), (b, a)):
            if one is self.zero:
                return other
            if one.constant is not None and not ones(other.width) & ~one.constant:
                return one
        return self.make("or", max(a.width, b.width), a, b)

    def xor(self, a: Word, b: Word) -> Word:
        if a.constant is not None:
            a, b = b, a
        if a is b or b is self.zero:
            return self.zero if a is b else a
        if b.constant is not None:
            if a.constant is not None:
                return self.constant(a.constant ^ b.constant)
            if a.op == "xor" and a.args[1].op == "constant":
                return self.xor(a.args[0], self.xor(a.args[1], b))
        return self.make("xor", max(a.width, b.width), a, b)

    def mux(self, condition: Word, if_set: Word, if_clear: Word) -> Word:
        if condition.constant is not None or if_set is if_clear:
            return if_clear if condition is self.zero else if_set
        if condition.op == "xor" and condition.args[1] is self.one:
            return self.mux(condition.args[0], if_clear, if_set)
        if if_set.op == "mux" and if_set.args[0] is condition:
            return self.mux(condition, if_set.args[1], if_clear)
        if if_clear.op == "mux" and if_clear.args[0] is condition:
            return self.mux(condition, if_set, if_clear.args[2])
        width = max(if_set.width, if_clear.width)
        if width == 1:
            for sense, arm, other in ((0, if_clear, if_set), (1, if_set, if_clear)):
                if arm.op == "constant":
                    gate = condition if sense == arm.constant else self.invert(condition)
                    return self.either(gate, other) if arm.constant else self.both(gate, other)
        return self.make("mux", width, condition, if_set, if_clear)

    def nonzero(self, word: Word) -> Word:
        if word.width <= 1 or word.op == "constant":
            return word if word.width <= 1 else self.one
        if word.op == "join":
            result = self.zero
            for part in word.args:
                result = self.either(result, self.nonzero(part))
            return result
        if word.op == "mux" and word.args[1].op == word.args[2].op == "constant":
            return self.mux(word.args[0], *map(self.nonzero, word.args[1:]))
        return self.make("nonzero", 1, word)

    def equal(self, a: Word, b: Word) -> Word:
        if a.constant is not None:
            a, b = b, a
        if a is b or a.constant is not None or (b.constant is not None and b.width > a.width):
            return self.constant(int(a is b))
        if b is self.zero:
            return self.invert(self.nonzero(a))
        return a if b is self.one and a.width == 1 else self.make("equal", 1, a, b)

    def less(self, a: Word, b: Word) -> Word:
        if b.constant is not None and (a.constant is not None or b.width > a.width):
            return self.constant(int((a.constant or 0) < b.constant))
        return self.zero if b is self.zero else self.make("less", 1, a, b)

    def add(self, a: Word, b: Word, width: int) -> Word:
        if self.zero in (a, b):
            return self.slice(self.either(a, b), 0, width)
        return self.make("add", min(width, max(a.width, b.width) + 1), a, b)

    def subtract(self, a: Word, b: Word, width: int) -> Word:
        return self.slice(a, 0, width) if b is self.zero else self.make("subtract", width, a, b)

    def multiply(self, a: Word, b: Word, width: int) -> Word:
        if self.one in (a, b):
            return self.slice(b if a is self.one else a, 0, width)
        return self.make("mul", min(width, a.width + b.width if a.width and b.width else 0), a, b)

    def multiply_high(self, a: Word, b: Word, bits: int) -> Word:
        """What `multiply` loses at a width of `bits`, which is a limb's."""
        is_small = min(a.width, b.width) <= 1
        return self.make("mul_high", 0 if is_small else max(0, a.width + b.width - bits), a, b)

    def shift_left(self, word: Word, distance: Word, width: int) -> Word:
        if distance.constant is not None:
            kept = self.slice(word, 0, width - distance.constant)
            return self.join([(distance.constant, kept)])
        most = word.width + ones(distance.width) if word.width else 0
        return self.make("left", min(width, most), word, distance)

    def shift_right(self, word: Word, distance: Word, width: int) -> Word:
        if distance.constant is not None:
            return self.slice(word, distance.constant, width)
        return self.make("right", min(width, word.width), word, distance)
