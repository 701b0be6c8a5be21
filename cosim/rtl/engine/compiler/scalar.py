"""The instructions for one lane. A flag is an i8 that is 0 or 1, and other words are i32 or i64.

The lane may be one of several in its cells. Then `cells` and `pins` point at it in their first.
"""

from collections.abc import Sequence
from functools import reduce

from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS, Slot, cells_for
from waferlab.cosim.rtl.engine.compiler.emitter import Emitter
from waferlab.cosim.rtl.engine.compiler.guards import Literal
from waferlab.cosim.rtl.engine.compiler.lowering import Write
from waferlab.cosim.rtl.engine.compiler.schedule import Tuning
from waferlab.cosim.rtl.engine.compiler.words import MACHINE_BITS, Word, most_bits, ones

_INSTRUCTIONS = {
    "subtract": "sub",
    "divide": "udiv",
    "modulo": "urem",
    "left": "shl",
    "right": "lshr",
    "equal": "icmp eq",
    "less": "icmp ult",
}


def _size(width: int) -> int:
    return 8 if width <= 1 else 32 if width <= 32 else 64


class ScalarEmitter(Emitter):
    limb_bits, lanes = MACHINE_BITS, 1
    tuning = Tuning(guard=40, branch=18, short_life=400)

    def for_block(self) -> Emitter:
        return ScalarEmitter(1)

    def begin(self, masked: bool) -> str:
        return "true"

    def test(self, literal: Literal, active: str) -> tuple[str, str]:
        return self._holds(*literal), active

    def constant(self, word: Word) -> str:
        return str(word.detail)

    def type_of(self, word: Word) -> str:
        return f"i{_size(word.width)}"

    def slot_bytes(self, word: Word) -> int:
        return _size(word.width) // 8

    def as_wide(self, word: Word, other: Word) -> str:
        return self._as(word, _size(other.width))

    def load(self, slot: Slot, row: str = "%cells") -> str:
        own, parts = _size(slot.width), []
        for low, bits, pointer in self._pieces(slot, row):
            part = self._cast(self.emit_again(f"load i{bits}, ptr {pointer}, align 2"), bits, own)
            parts.append(self.emit(f"shl i{own} {part}, {low}") if low else part)
        value = self._either(own, parts)
        return self.emit(f"and i{own} {value}, 1") if slot.is_flag else value

    def compute(self, word: Word) -> str:
        args, own = word.args, _size(word.width)
        match word.op:
            case "and" | "or" | "xor":
                return self.emit(f"{word.op} i{own} {', '.join(self._as(a, own) for a in args)}")
            case "mux":
                return self._choose(args[0], own, *(self._as(arg, own) for arg in args[1:]))
            case "nonzero":
                return self._cast(self._holds(args[0]), 1, own)
            case "join":
                places = zip(args, word.detail, strict=True)
                parts = [self.emit(f"shl i{own} {self._as(arg, own)}, {at}") for arg, at in places]
                return self._either(own, parts)
        size = max(32, own, *(_size(arg.width) for arg in args))
        goes_far = word.op in ("left", "right") and ones(args[1].width) >= size
        size = MACHINE_BITS if goes_far or word.op.startswith("funnel") else size
        result = self._arithmetic(word, size)
        if word.op in ("equal", "less"):
            return self._cast(result, 1, own)
        result = self._cast(result, size, own)
        wraps = word.width == 1 or word.width < min(own, most_bits(word))
        return self.emit(f"and i{own} {result}, {ones(word.width)}") if wraps else result

    def _arithmetic(self, word: Word, size: int) -> str:
        kind, values = f"i{size}", [self._as(arg, size) for arg in word.args]
        match word.op:
            case "slice":
                return self.emit(f"lshr {kind} {values[0]}, {word.detail}")
            case "parity":
                return self.call(f"ctpop.{kind}", kind, (kind, values[0]))
            case "funnel_left" | "funnel_right":
                name = "fshl" if word.op == "funnel_left" else "fshr"
                return self.call(f"{name}.{kind}", kind, *((kind, each) for each in values))
            case "mul_high":
                a, b = (self._cast(each, size, 128) for each in values)
                product = self.emit(f"mul i128 {a}, {b}")
                return self._cast(self.emit(f"lshr i128 {product}, {MACHINE_BITS}"), 128, size)
            case "left" | "right":
                values[1] = self.emit(f"and {kind} {values[1]}, {size - 1}")
            case "divide" | "modulo":
                values[1] = self.call(f"umax.{kind}", kind, (kind, values[1]), (kind, "1"))
        return self.emit(f"{_INSTRUCTIONS.get(word.op, word.op)} {kind} {values[0]}, {values[1]}")

    def read(self, words: Sequence[Word], active: str) -> list[str]:
        return [self.load(word.detail, self._row(word.detail, word.args[0])) for word in words]

    def write(self, writes: Sequence[Write]) -> None:
        enable = writes[0].enable
        is_sure = self.value(enable) == "1"
        data = [self._as(write.data, max(32, _size(write.target.width))) for write in writes]
        rows = [self._row(write.target, write.address) for write in writes]
        for write, value, row in zip(writes, data, rows, strict=True):
            slot, own = write.target, max(32, _size(write.target.width))
            start, size = write.bits or (0, slot.width)
            value = self.emit(
                f"sub i{own} 0, {value}" if slot.is_flag else f"shl i{own} {value}, {start}"
            )
            for low, bits, pointer in self._pieces(slot, row):
                part = self._cast(self.emit(f"lshr i{own} {value}, {low}"), own, bits)
                old = self.emit_again(f"load i{bits}, ptr {pointer}, align 2")
                if write.bits:
                    others = self.emit(
                        f"and i{bits} {old}, {~(ones(size) << start) >> low & ones(bits)}"
                    )
                    part = self._either(bits, [others, part])
                if not (is_sure or slot.passing):
                    part = self._choose(enable, bits, part, old)
                self.line(f"store i{bits} {part}, ptr {pointer}, align 2")

    def _pieces(self, slot: Slot, row: str) -> list[tuple[int, int, str]]:
        """The first bit, the size and the address of each part of it that lies in one place."""
        if slot.width == 1 and not (slot.is_flag or slot.passing):
            return [(0, 8, self.pointer(slot, row))]
        if self.stride_of(slot) == 1:
            return [(0, CELL_BITS * cells_for(slot.width), self.pointer(slot, row))]
        lows = range(0, slot.width, CELL_BITS)
        return [(low, CELL_BITS, self.pointer(slot, row, at)) for at, low in enumerate(lows)]

    def _row(self, slot: Slot, address: Word | None) -> str:
        return self.row(slot, self._as(address, 64)) if address else "%cells"

    def _holds(self, word: Word, sense: bool = True) -> str:
        return self.emit(
            f"icmp {'ne' if sense else 'eq'} {self.type_of(word)} {self.value(word)}, 0"
        )

    def _choose(self, condition: Word, size: int, *arms: str) -> str:
        # Frozen, or a choice between two loads becomes a slower one between their addresses.
        a, b = (self.emit(f"freeze i{size} {arm}") if arm[0] == "%" else arm for arm in arms)
        return self.emit(f"select i1 {self._holds(condition)}, i{size} {a}, i{size} {b}")

    def _either(self, size: int, values: Sequence[str]) -> str:
        return reduce(lambda a, b: self.emit(f"or i{size} {a}, {b}"), values)

    def _as(self, word: Word, size: int) -> str:
        return self._cast(self.value(word), _size(word.width), size)

    def _cast(self, value: str, size: int, wanted: int) -> str:
        if size == wanted:
            return value
        return self.emit(f"{'zext' if size < wanted else 'trunc'} i{size} {value} to i{wanted}")
