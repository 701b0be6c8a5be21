"""Cuts words into limbs, which all fit one register of the processor, or one lane of a vector.

With limbs of 16 bits, every value has the same type, so nothing is ever widened or narrowed, and
the half of a word that nobody reads is never computed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import zip_longest

from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS, Cells, Slot
from waferlab.cosim.rtl.engine.compiler.guards import cone
from waferlab.cosim.rtl.engine.compiler.lowering import Write
from waferlab.cosim.rtl.engine.compiler.words import Word, Words, ones

Limbs = Sequence[Word]  # lowest first. Those past the end are zero


class Narrowing:
    """Rewrites a graph as `words` of at most `bits`, whose variables are `Slot`s of the cells.

    In the result, no shift goes as far as a limb is wide. `pins` are those of each block.
    """

    def __init__(self, cells: Cells, bits: int, pins: Mapping[str, Cells]) -> None:
        self.words, self._pins = Words(), pins
        self._cells, self._bits, self._log = cells, bits, bits.bit_length() - 1
        self._limbs: dict[Word, Limbs] = {}

    def writes(self, writes: Sequence[Write]) -> list[Write]:
        for word in cone(word for write in writes for word in write.args):
            self._limbs[word] = self._cut(word)
        return [part for write in writes for part in self._parts_of(write)]

    def _parts_of(self, write: Write) -> Iterator[Write]:
        enable, data = self._at(self._limbs[write.enable], 0), self._limbs[write.data]
        address = write.address and self._at(self._limbs[write.address], 0)
        start, size = write.bits or (0, self._cells.places[write.target].width)
        for low, slot in self._slots(write.target):
            first, end = max(start, low), min(start + size, low + slot.width)
            if first < end and enable is not self.words.zero:
                part = self._field(data, first - start, end - first)
                whole = end - first == slot.width
                bits = None if whole else (first - low, end - first)
                yield Write(slot, enable, part, address, bits)

    def _slots(self, name: str, cells: Cells | None = None) -> Iterator[tuple[int, Slot]]:
        place = (cells or self._cells).places[name]
        for low in range(0, place.width, self._bits):
            width = min(self._bits, place.width - low)
            yield low, place._replace(cell=place.cell + low // CELL_BITS, width=width)

    def _cut(self, word: Word) -> Limbs:
        words, width, args = self.words, word.width, [self._limbs[arg] for arg in word.args]
        match word.op:
            case "constant":
                limb = ones(self._bits)
                return [words.constant(word.detail >> low & limb) for low, _ in self._spans(width)]
            case "variable":
                name, start = self._cells.bundled.get(word.detail, (word.detail, 0))
                whole = [words.make("variable", s.width, detail=s) for _, s in self._slots(name)]
                return self._slice(whole, start, width)
            case "read":
                slots, address = self._slots(word.detail), self._at(args[0], 0)
                return [words.make("read", s.width, address, detail=s) for _, s in slots]
            case "call":
                block, ports = word.detail
                given = {
                    slot: self._at(limbs, low // self._bits)
                    for port, limbs in zip(ports, args, strict=True)
                    for low, slot in self._slots(port, self._pins[block])
                }
                return [words.make("call", 1, *given.values(), detail=(block, tuple(given)))]
            case "result":
                slots = self._slots(word.detail, self._pins[word.args[0].detail[0]])
                return [words.make("result", s.width, args[0][0], detail=s) for _, s in slots]
            case "slice":
                return self._slice(args[0], word.detail, width)
            case "join":
                return self._join(word, args)
            case "mux":
                return self._mux(self._at(args[0], 0), args[1], args[2])
            case "and" | "or" | "xor":
                bitwise = {"and": words.both, "or": words.either, "xor": words.xor}[word.op]
                return [bitwise(a, b) for a, b in self._pairs(*args)]
            case "nonzero":
                return [self._nonzero(args[0])]
            case "parity":
                return [words.make("parity", 1, reduce(words.xor, args[0], words.zero))]
            case "equal":
                same = (words.equal(a, b) for a, b in self._pairs(*args))
                return [reduce(words.both, same, words.one)]
            case "less":
                return [self._less(*args)]
            case "divide" | "modulo" if width <= self._bits:
                return [words.make(word.op, width, *(self._at(each, 0) for each in args))]
            case "divide" | "modulo":
                return self._divide(args[0], args[1], width)[word.op == "modulo"]
        sized: dict[str, Callable[[Limbs, Limbs, int], Limbs]] = {
            "add": self._add,
            "subtract": self._subtract,
            "mul": self._multiply,
            "left": self._left,
            "right": self._right,
        }
        return sized[word.op](args[0], args[1], width)

    def _spans(self, width: int) -> Iterator[tuple[int, int]]:
        """The first bit and the width of each limb."""
        return ((low, min(self._bits, width - low)) for low in range(0, width, self._bits))

    def _at(self, limbs: Limbs, index: int) -> Word:
        return limbs[index] if 0 <= index < len(limbs) else self.words.zero

    def _pairs(self, a: Limbs, b: Limbs) -> Iterable[tuple[Word, Word]]:
        return zip_longest(a, b, fillvalue=self.words.zero)

    def _field(self, limbs: Limbs, start: int, width: int) -> Word:
        return self.words.join(self._pieces(limbs, start, width, 0))

    def _pieces(self, limbs: Limbs, start: int, width: int, to: int) -> list[tuple[int, Word]]:
        """A field that fits a limb, as the parts of a join in which it lies at `to`."""
        index, bit = divmod(start, self._bits)
        low = self.words.slice(self._at(limbs, index), bit, width)
        high = self.words.slice(self._at(limbs, index + 1), 0, width + bit - self._bits)
        return [(to, low), (to + self._bits - bit, high)]

    def _slice(self, limbs: Limbs, start: int, width: int) -> Limbs:
        return [self._field(limbs, start + low, size) for low, size in self._spans(width)]

    def _join(self, word: Word, args: list[Limbs]) -> Limbs:
        parts: list[list[tuple[int, Word]]] = [[] for _ in self._spans(word.width)]
        for offset, arg, limbs in zip(word.detail, word.args, args, strict=True):
            done = 0
            while done < arg.width:
                index, bit = divmod(offset + done, self._bits)
                size = min(arg.width - done, self._bits - bit)
                parts[index] += self._pieces(limbs, done, size, bit)
                done += size
        return [self.words.join(each) for each in parts]

    def _mux(self, condition: Word, if_set: Limbs, if_clear: Limbs) -> Limbs:
        return [self.words.mux(condition, a, b) for a, b in self._pairs(if_set, if_clear)]

    def _nonzero(self, limbs: Limbs) -> Word:
        return self.words.nonzero(reduce(self.words.either, limbs, self.words.zero))

    def _less(self, a: Limbs, b: Limbs) -> Word:
        words, result = self.words, self.words.zero
        for one, other in self._pairs(a, b):
            tied = words.both(words.equal(one, other), result)
            result = words.either(words.less(one, other), tied)
        return result

    def _add(self, a: Limbs, b: Limbs, width: int) -> Limbs:
        words, carry, result = self.words, self.words.zero, []
        for index, (_, size) in enumerate(self._spans(width)):
            one, other = self._at(a, index), self._at(b, index)
            partial = words.add(one, other, size)
            result.append(words.add(partial, carry, size))
            carry = words.both(carry, words.equal(partial, words.constant(ones(size))))
            if max(one.width, other.width) == size and words.zero not in (one, other):
                carry = words.either(words.less(partial, one), carry)
        return result

    def _subtract(self, a: Limbs, b: Limbs, width: int) -> Limbs:
        words, borrow, result = self.words, self.words.zero, []
        for index, (_, size) in enumerate(self._spans(width)):
            one, other = self._at(a, index), self._at(b, index)
            result.append(words.subtract(words.subtract(one, other, size), borrow, size))
            borrow = words.either(
                words.less(one, other), words.both(borrow, words.equal(one, other))
            )
        return result

    def _multiply(self, a: Limbs, b: Limbs, width: int) -> Limbs:
        words, bits = self.words, self._bits
        total: Limbs = []
        for index, factor in enumerate(b):
            lows = [words.multiply(limb, factor, bits) for limb in a]
            highs = [words.multiply_high(limb, factor, bits) for limb in a]
            for shift, row in enumerate((lows, highs), index):
                total = self._add(total, [*[words.zero] * shift, *row], width)
        return total

    def _divide(self, a: Limbs, b: Limbs, width: int) -> tuple[Limbs, Limbs]:
        """The quotient and the remainder, by long division."""
        words = self.words
        quotient: Limbs = []
        rest: Limbs = []
        for bit in reversed(range(width)):
            rest = self._doubled(rest, self._field(a, bit, 1), width + 1)
            fits = words.invert(self._less(rest, b))
            rest = self._mux(fits, self._subtract(rest, b, width), rest)
            quotient = self._doubled(quotient, fits, width)
        return quotient, self._slice(rest, 0, width)

    def _doubled(self, limbs: Limbs, lowest: Word, width: int) -> Limbs:
        below = self.words.join([(self._bits - 1, lowest)])
        return self._slice([below, *limbs], self._bits - 1, width)

    def _left(self, limbs: Limbs, distance: Limbs, width: int) -> Limbs:
        words, fine = self.words, self._field(distance, 0, self._log)
        moved = []
        for index, (_, size) in enumerate(self._spans(width)):
            own, below = self._at(limbs, index), self._at(limbs, index - 1)
            if below.width + ones(fine.width) <= self._bits:
                moved.append(words.shift_left(own, fine, size))
            else:
                moved.append(words.make("funnel_left", size, own, below, fine))
        return self._slice(self._by_limbs(moved, distance, 1), 0, width)

    def _right(self, limbs: Limbs, distance: Limbs, width: int) -> Limbs:
        words, fine = self.words, self._field(distance, 0, self._log)
        if width == 1 and self._bits == CELL_BITS:
            # Few processors shift such lanes well, and many words are read by the same index.
            size = (len(limbs) - 1) * self._bits + limbs[-1].width
            chosen = self._left([words.one], distance, size)
            return [self._nonzero([words.both(a, b) for a, b in self._pairs(limbs, chosen)])]
        moved, result = self._by_limbs(limbs, distance, -1), []
        for index, (_, size) in enumerate(self._spans(width)):
            own, above = self._at(moved, index), self._at(moved, index + 1)
            if above is words.zero or size + ones(fine.width) <= self._bits:
                result.append(words.shift_right(own, fine, size))
            else:
                result.append(words.make("funnel_right", size, above, own, fine))
        return result

    def _by_limbs(self, limbs: Limbs, distance: Limbs, way: int) -> Limbs:
        """Shifted up or down by as many whole limbs as `distance` says."""
        stages = (len(limbs) - 1).bit_length()
        for stage in reversed(range(stages)):
            moved = [self._at(limbs, index - (way << stage)) for index in range(len(limbs))]
            limbs = self._mux(self._field(distance, self._log + stage, 1), moved, limbs)
        beyond = self._slice(distance, self._log + stages, len(distance) * self._bits)
        return self._mux(self._nonzero(beyond), [], limbs)
