"""The instructions for several lanes. Every word is a vector of 16-bit numbers.

A word of one bit is a flag: all ones, or zero. A set of lanes is an integer with two bits for each,
which is what a processor's byte mask gives.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS, Slot
from waferlab.cosim.rtl.engine.compiler.emitter import UNLIKELY, Emitter
from waferlab.cosim.rtl.engine.compiler.guards import Literal
from waferlab.cosim.rtl.engine.compiler.lowering import Write
from waferlab.cosim.rtl.engine.compiler.schedule import Tuning
from waferlab.cosim.rtl.engine.compiler.words import Word, most_bits, ones

_LINE_BYTES = 64
_ZERO, _ALL = "zeroinitializer", "splat (i16 -1)"
_ARITHMETIC = {"add": "add", "subtract": "sub", "mul": "mul", "divide": "udiv", "modulo": "urem"}


def _splat(value: int) -> str:
    return f"splat (i16 {value & ones(CELL_BITS)})"


class VectorEmitter(Emitter):
    """With `blends`, a multiplexer is a choice of bytes, which AVX2 has. Otherwise it is logic."""

    limb_bits = CELL_BITS
    tuning = Tuning(guard=36, branch=16, short_life=60)

    def __init__(self, lanes: int, *, blends: bool) -> None:
        self.lanes, self._blends = lanes, blends
        super().__init__(lanes)
        self._type, self._bytes = f"<{lanes} x i16>", f"<{2 * lanes} x i8>"
        self._set = f"i{2 * lanes}"

    def for_block(self) -> Emitter:
        return VectorEmitter(self.lanes, blends=self._blends)

    def begin(self, masked: bool) -> str:
        self._masked = masked
        self._fetched: dict[tuple[str, int], list[set[Literal]]] = {}  # and under which guards
        return self._lanes_of(self._due()) if masked else "-1"

    def test(self, literal: Literal, active: str) -> tuple[str, str]:
        word, sense = literal
        if word.width > 1:
            flag, sense = self._compare("eq", self.value(word), _ZERO), not sense
        else:
            flag = self.value(word)
        lanes = self._lanes_of(flag)
        lanes = lanes if sense else self.emit(f"xor {self._set} {lanes}, -1")
        lanes = self.emit(f"and {self._set} {lanes}, {active}")
        return self.emit(f"icmp ne {self._set} {lanes}, 0"), lanes

    def constant(self, word: Word) -> str:
        return _ALL if word.width == 1 else _splat(word.detail)

    def type_of(self, word: Word) -> str:
        return self._type

    def slot_bytes(self, word: Word) -> int:
        return 2 * self.lanes

    def load(self, slot: Slot) -> str:
        self._prefetch(slot, "%next")
        value = self.emit_again(f"load {self._type}, ptr {self.pointer(slot)}")
        return self._op("sub", _ZERO, value) if slot.width == 1 and not slot.is_flag else value

    def compute(self, word: Word) -> str:
        args, width = word.args, word.width
        form = self._flag if width == 1 else self._number
        match word.op:
            case "and" | "or" | "xor":
                return self._op(word.op, form(args[0]), form(args[1]))
            case "mux":
                return self._choose(self.value(args[0]), form(args[1]), form(args[2]))
            case "nonzero":
                return self._op("xor", self._compare("eq", self.value(args[0]), _ZERO), _ALL)
            case "equal" if args[0].width == args[1].width == 1:
                return self._op("xor", self._op("xor", *map(self.value, args)), _ALL)
            case "equal":
                return self._compare("eq", *map(self._number, args))
            case "less":
                is_small = max(arg.width for arg in args) < CELL_BITS  # x86 compares signed lanes
                return self._compare("slt" if is_small else "ult", *map(self._number, args))
            case "slice" if width == 1:
                return self._bit(self.value(args[0]), word.detail)
            case "join":
                return self._join(word)
        result = self._arithmetic(word)
        if width == 1:
            return self._bit(result, 0)
        wraps = width < min(CELL_BITS, most_bits(word))
        return self._op("and", result, _splat(ones(width))) if wraps else result

    def _arithmetic(self, word: Word) -> str:
        args, kind = word.args, self._type
        if word.op in ("add", "subtract") and args[1].width == 1:
            opposite = "sub" if word.op == "add" else "add"
            return self._op(opposite, self._number(args[0]), self.value(args[1]))
        values = [self._number(arg) for arg in args]
        match word.op:
            case "slice":
                return self._op("lshr", values[0], _splat(word.detail))
            case "parity":
                return self.call(f"ctpop.v{self.lanes}i16", kind, (kind, values[0]))
            case "left" | "right":
                distance = self._op("and", values[1], _splat(CELL_BITS - 1))
                return self._op("shl" if word.op == "left" else "lshr", values[0], distance)
            case "funnel_left" | "funnel_right":
                name = f"{'fshl' if word.op == 'funnel_left' else 'fshr'}.v{self.lanes}i16"
                return self.call(name, kind, *((kind, each) for each in values))
            case "mul_high":
                double = f"<{self.lanes} x i32>"
                a, b = (self.emit(f"zext {kind} {each} to {double}") for each in values)
                product = self.emit(f"mul {double} {a}, {b}")
                high = self.emit(f"lshr {double} {product}, splat (i32 {CELL_BITS})")
                return self.emit(f"trunc {double} {high} to {kind}")
            case "divide" | "modulo":
                values[1] = self._op("or", values[1], self._compare("eq", values[1], _ZERO))
        return self._op(_ARITHMETIC[word.op], *values)

    def _join(self, word: Word) -> str:
        parts = [
            self._op("and", self.value(arg), _splat(1 << at))
            if arg.width == 1
            else self._op("shl", self.value(arg), _splat(at))
            for arg, at in zip(word.args, word.detail, strict=True)
        ]
        return reduce(lambda a, b: self._op("or", a, b), parts)

    def read(self, words: Sequence[Word], active: str) -> list[str]:
        def gather(row: str, same: str, before: list[str]) -> list[str]:
            loaded = (self._load_row(word.detail, row)[1] for word in words)
            return [self._choose(same, *pair) for pair in zip(loaded, before, strict=True)]

        values = self._for_each_row(words[0].args[0], active, gather, len(words))
        return [
            self._op("sub", _ZERO, value) if word.width == 1 else value
            for word, value in zip(words, values, strict=True)
        ]

    def write(self, writes: Sequence[Write]) -> None:
        enable, address = self.value(writes[0].enable), writes[0].address
        if self._masked:
            enable = self._op("and", enable, self._due())
        data = [
            (self._flag if write.target.is_flag else self._number)(write.data) for write in writes
        ]
        if address is None:
            for write, value in zip(writes, data, strict=True):
                pointer = self.pointer(write.target)
                if not write.target.passing:
                    self._prefetch(write.target, "%next")
                    old = self.emit_again(f"load {self._type}, ptr {pointer}")
                    value = self._choose(enable, value, old)
                self.line(f"store {self._type} {value}, ptr {pointer}")
            return

        def scatter(row: str, same: str, _before: list[str]) -> list[str]:
            where = self._op("and", same, enable)
            for write, value in zip(writes, data, strict=True):
                pointer, old = self._load_row(write.target, row)
                if write.bits:
                    start, size = write.bits
                    others = self._op("and", old, _splat(~(ones(size) << start)))
                    value = self._op("or", others, self._op("shl", value, _splat(start)))
                self.line(f"store {self._type} {self._choose(where, value, old)}, ptr {pointer}")
            return []

        lanes, inside, after = self._lanes_of(enable), self.fresh(), self.fresh()
        taken = self.emit(f"icmp ne {self._set} {lanes}, 0")
        self.line(f"br i1 {taken}, label %{inside}, label %{after}")
        self.start_block(inside)
        at_hand = dict(self.at_hand)
        self._for_each_row(address, lanes, scatter, 0)
        self.line(f"br label %{after}")
        self.start_block(after)
        self.at_hand = at_hand

    def _prefetch(self, slot: Slot, base: str) -> None:
        """The next group will most likely use the same cells, and may be far from the processor."""
        if slot.passing or (base == "%next" and not self._masked):
            return
        fetched = self._fetched.setdefault((base, 2 * self.lanes * slot.cell // _LINE_BYTES), [])
        if not any(guards <= set(self.path) for guards in fetched):
            fetched.append(set(self.path))
            self.declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
            self.line(
                f"call void @llvm.prefetch.p0(ptr {self.pointer(slot, base)}, i32 0, i32 2, i32 1)"
            )

    def _load_row(self, slot: Slot, row: str) -> tuple[str, str]:
        pointer = self.pointer(slot, self.row(slot, row))
        self._prefetch(slot, self.row(slot, row, "%next"))
        return pointer, self.emit_again(f"load {self._type}, ptr {pointer}")

    def _for_each_row(
        self,
        address: Word,
        lanes: str,
        visit: Callable[[str, str, list[str]], list[str]],
        carried: int,
    ) -> list[str]:
        """A loop with a turn for each address that any of `lanes` has. They mostly agree.

        `visit` is given the address, a flag for the lanes that have it, and what it last returned.
        """
        kind, sets = self._type, self._set
        if address.constant is not None:
            return visit(str(address.constant), _ALL, [_ZERO] * carried)
        addresses = self._number(address)
        self.line(f"store {kind} {addresses}, ptr %scratch")
        entry, loop, after = self.block, self.fresh(), self.fresh()
        names = [f"%{self.fresh()}" for _ in range(1 + carried)]
        self.line(f"br label %{loop}")
        self.start_block(loop)
        left, *before = (
            self.emit_again(f"phi {each} [{first}, %{entry}], [{name}, %{loop}]")
            for name, (each, first) in zip(
                names, [(sets, lanes), *[(kind, _ZERO)] * carried], strict=True
            )
        )
        first = self.call(f"cttz.{sets}", sets, (sets, left), ("i1", "true"))
        first = self.emit(f"and {sets} {first}, -2")  # rubbish may set one bit of a lane's two
        first = first if sets == "i64" else self.emit(f"zext {sets} {first} to i64")
        pointer = self.emit(f"getelementptr i8, ptr %scratch, i64 {first}")
        row = self.emit(f"load i16, ptr {pointer}")
        one = self.emit(f"insertelement {kind} poison, i16 {row}, i32 0")
        spread = self.emit(
            f"shufflevector {kind} {one}, {kind} poison, <{self.lanes} x i32> {_ZERO}"
        )
        same = self._compare("eq", addresses, spread)
        results = visit(self.emit(f"zext i16 {row} to i64"), same, before)
        others = self.emit(f"xor {sets} {self._lanes_of(same)}, -1")
        self.line(f"{names[0]} = and {sets} {left}, {others}")
        for name, result in zip(names[1:], results, strict=True):
            self.line(f"{name} = bitcast {kind} {result} to {kind}")
        more = self.emit(f"icmp ne {sets} {names[0]}, 0")
        self.line(f"br i1 {more}, label %{loop}, label %{after}, {UNLIKELY}")
        self.start_block(after)
        return names[1:]

    def _due(self) -> str:
        return self.emit(f"load {self._type}, ptr %due")

    def _op(self, name: str, a: str, b: str) -> str:
        return self.emit(f"{name} {self._type} {a}, {b}")

    def _compare(self, name: str, a: str, b: str) -> str:
        holds = self.emit(f"icmp {name} {self._type} {a}, {b}")
        return self.emit(f"sext <{self.lanes} x i1> {holds} to {self._type}")

    def _bit(self, value: str, position: int) -> str:
        top = CELL_BITS - 1
        return self._op("ashr", self._op("shl", value, _splat(top - position)), _splat(top))

    def _flag(self, word: Word) -> str:
        """Its lowest bit."""
        return self.value(word) if word.width <= 1 else self._bit(self.value(word), 0)

    def _number(self, word: Word) -> str:
        value = self.value(word)
        return self._op("lshr", value, _splat(CELL_BITS - 1)) if word.width == 1 else value

    def _as_bytes(self, value: str) -> str:
        return f"{self._bytes} {self.emit(f'bitcast {self._type} {value} to {self._bytes}')}"

    def _signs(self, flag: str) -> str:
        return f"<{2 * self.lanes} x i1> {self.emit(f'icmp slt {self._as_bytes(flag)}, {_ZERO}')}"

    def _lanes_of(self, flag: str) -> str:
        return self.emit(f"bitcast {self._signs(flag)} to {self._set}")

    def _choose(self, flag: str, if_set: str, if_clear: str) -> str:
        if flag == _ALL:
            return if_set
        if self._blends and not {if_set, if_clear} & {_splat(0), _ALL}:
            arms = f"{self._as_bytes(if_set)}, {self._as_bytes(if_clear)}"
            chosen = self.emit(f"select {self._signs(flag)}, {arms}")
            return self.emit(f"bitcast {self._bytes} {chosen} to {self._type}")
        others = self._op("and", self._op("xor", flag, _ALL), if_clear)
        return self._op("or", self._op("and", flag, if_set), others)
