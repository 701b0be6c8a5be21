"""Scheduled words as a function in LLVM's assembly language.

LLVM takes minutes to keep thousands of values alive across thousands of branches, and ends by
spilling them. So a value that outlives its block goes to a slot of a scratch area, from where an
instruction can read it directly. What a skipped block leaves in its slots is rubbish, unless the
guards say that it must be zero or equal another word.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, groupby
from typing import Any, NamedTuple

from waferlab.cosim.rtl.engine.compiler.cells import Slot
from waferlab.cosim.rtl.engine.compiler.guards import Literal
from waferlab.cosim.rtl.engine.compiler.lowering import Write
from waferlab.cosim.rtl.engine.compiler.schedule import (
    Branch,
    Item,
    Schedule,
    Tuning,
    address_of,
    in_order,
)
from waferlab.cosim.rtl.engine.compiler.scratch import Lives, Opening, Scratch, Settings, Skip
from waferlab.cosim.rtl.engine.compiler.words import Word, Words

LIKELY, UNLIKELY = "!prof !0", "!prof !1"

_ONE = Words().one
_PARAMETERS = (
    ", ".join(f"ptr noalias %{name}" for name in ("cells", "pins", "scratch", "due"))
    + ", ptr %next"
)
_WEIGHTS = '!0 = !{!"branch_weights", i32 20, i32 1}', '!1 = !{!"branch_weights", i32 1, i32 3}'


class _Access(NamedTuple):
    """A pointer to a word's slot, which is chosen last. Without a slot, the store is dropped."""

    word: Word
    pointer: str
    store: str = ""


class Emitter(ABC):
    """Writes functions of (cells, pins, scratch, due, next). A subclass gives the instructions.

    `pins` are the passing cells, and `due` is a cell that flags the lanes to simulate. The scratch
    area starts as zeros, and no other code may use it. A cell has `stride` lanes. `next` are
    the cells of the group that will follow, which may be fetched into the cache.
    """

    limb_bits: int
    lanes: int  # that a function simulates
    tuning: Tuning

    def __init__(self, stride: int) -> None:
        self.stride = stride
        self.close_cells = 0  # so many of the first cells have only one lane
        # The first bytes are the subclass's own.
        self.scratch = Scratch(max(8, 2 * self.lanes), self.slot_bytes, small=self.lanes == 1)
        self._functions: dict[str, str] = {}
        self.declarations: set[str] = set()
        self.callees: dict[str, tuple[int, int]] = {}  # where each has its pins and its scratch
        self._pins = "%pins"

    def module(self) -> str:
        return "\n".join([*self._functions.values(), *sorted(self.declarations), *_WEIGHTS, ""])

    def include(self, block: str, callee: "Emitter", pins: int) -> None:
        """Take over the function of a block, which has that many pins."""
        self._functions |= callee._functions
        self.declarations |= callee.declarations
        sizes = 2 * self.lanes * pins, callee.scratch.size
        self.callees[block] = self.scratch.reserve(sizes[0]), self.scratch.reserve(sizes[1])

    def add(self, name: str, plan: Schedule, *, masked: bool, block: bool = False) -> None:
        """Unless it is `masked`, the function ignores `due`."""
        self._guards, self._lives = plan.guards, Lives()
        self._short_lived = _short_lived(plan.body, self.tuning.short_life)
        self._lines: list[str | _Access | Skip | Opening] = []
        self._numbers = count()
        self.path: tuple[Literal, ...] = ()
        self._certain: dict[Word, str] = {}  # what the guards have shown some words to be
        self.at_hand: dict[Any, str] = {}  # values that the current block may use
        self.start_block("entry")
        self._middle = self.emit(f"getelementptr i8, ptr %scratch, i64 {self.scratch.middle}")
        if self.lanes == 1:  # through memory, or LLVM would fold it into every offset again
            self.line(f"store volatile ptr {self._middle}, ptr %scratch, align 2")
            self._middle = self.emit("load volatile ptr, ptr %scratch, align 2")
        active = self.begin(masked)
        for word in _overwritten_early(plan.body):
            self._define(word, self.value(word))
        self._body(plan.body, active)
        head = f"internal void {_symbol(name)}" if block else f"void @{name}"
        lines = f"define {head}({_PARAMETERS}) nounwind {{", *self._finished(), "ret void", "}"
        self._functions[head] = "\n".join(lines)

    # For subclasses.

    @abstractmethod
    def for_block(self) -> "Emitter":
        """Another like it, whose cells have only the lanes that it simulates."""

    def fresh(self) -> str:
        return f"v{next(self._numbers)}"

    def line(self, text: str) -> None:
        self._lines.append(text)

    def emit(self, instruction: str) -> str:
        """One whose result depends on its operands alone, and so is made only once in a block."""
        if instruction not in self.at_hand:
            self.at_hand[instruction] = self.emit_again(instruction)
        return self.at_hand[instruction]

    def emit_again(self, instruction: str) -> str:
        name = f"%{self.fresh()}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def start_block(self, label: str) -> None:
        self.block = label
        self._lines.append(f"{label}:")

    def call(self, intrinsic: str, result: str, *arguments: tuple[str, str]) -> str:
        kinds = ", ".join(kind for kind, _ in arguments)
        self.declarations.add(f"declare {result} @llvm.{intrinsic}({kinds})")
        return self.emit(f"call {result} @llvm.{intrinsic}({', '.join(map(' '.join, arguments))})")

    def pointer(self, slot: Slot, row: str = "%cells", further: int = 0) -> str:
        """To its first cell, or one that many further on."""
        base = self._pins if slot.passing else row
        offset = 2 * self.stride_of(slot) * (slot.cell + further)
        return self.emit_again(f"getelementptr i8, ptr {base}, i64 {offset}")

    def stride_of(self, slot: Slot) -> int:
        return 1 if slot.cell < self.close_cells and not slot.passing else self.stride

    def row(self, slot: Slot, address: str, base: str = "%cells") -> str:
        """The cells, moved on by so many rows of a memory. The address is an i64, maybe rubbish."""
        within = self.call("umin.i64", "i64", ("i64", address), ("i64", str(slot.depth)))
        offset = self.emit(f"mul i64 {within}, {2 * self.stride_of(slot) * slot.stride}")
        return self.emit(f"getelementptr i8, ptr {base}, i64 {offset}")

    def value(self, word: Word) -> str:
        if word.op == "constant":
            return self.constant(word)
        if word in self._certain:
            return self._certain[word]
        lives, line = self._lives, len(self._lines)
        lives.last_use[word] = line
        if word in self.at_hand:
            return self.at_hand[word]
        if word in lives.born:
            lives.loads.setdefault(word, []).append((line, frozenset(self.path)))
            self._lines.append(access := _Access(word, f"%{self.fresh()}"))
            value = self.emit_again(f"load {self.type_of(word)}, ptr {access.pointer}")
        else:
            value = self.load(word.detail)
        self.at_hand[word] = value
        return value

    @abstractmethod
    def begin(self, masked: bool) -> str:
        """The lanes that are active at first."""

    @abstractmethod
    def test(self, literal: Literal, active: str) -> tuple[str, str]:
        """Whether it holds in any active lane, as an i1, and in which."""

    @abstractmethod
    def constant(self, word: Word) -> str: ...

    @abstractmethod
    def compute(self, word: Word) -> str: ...

    @abstractmethod
    def load(self, slot: Slot) -> str: ...

    @abstractmethod
    def read(self, words: Sequence[Word], active: str) -> list[str]:
        """Words of memories, all at one address."""

    @abstractmethod
    def write(self, writes: Sequence[Write]) -> None:
        """Writes with one enable, either to registers or at one address of memories."""

    @abstractmethod
    def type_of(self, word: Word) -> str: ...

    @abstractmethod
    def slot_bytes(self, word: Word) -> int: ...

    def as_wide(self, word: Word, other: Word) -> str:
        """Its value, in the type of another that is no narrower."""
        return self.value(word)

    # The walk.

    def _define(self, word: Word, value: str) -> None:
        self.at_hand[word], pointer = value, f"%{self.fresh()}"
        self._lives.born[word] = len(self._lines)
        self._lines.append(
            _Access(word, pointer, f"store {self.type_of(word)} {value}, ptr {pointer}")
        )

    def _body(self, body: list[Item | Branch], active: str) -> list[Word]:
        """Returns the words that it defines."""
        defined: list[Word] = []
        self._lines.append(opening := Opening())
        for _, run in groupby(body, _together):
            items: list[Any] = list(run)
            if isinstance(items[0], Branch):
                defined += self._branch(items[0], active, opening)
            elif isinstance(items[0], Write):
                self.write(items)
            elif items[0].op == "call":
                self._invoke(items[0])
            else:
                for word, value in zip(items, self._values(items, active), strict=True):
                    self._define(word, value)
                defined += items
        return defined

    def _values(self, words: Sequence[Word], active: str) -> list[str]:
        if words[0].op == "result":
            with self._at_pins(words[0].args[0]):
                return [self.load(word.detail) for word in words]
        return self.read(words, active) if words[0].op == "read" else [self.compute(words[0])]

    def _invoke(self, call: Word) -> None:
        block, slots = call.detail
        for arg in call.args:  # while the cells are still the caller's
            self.value(arg)
        scratch = self.emit(f"getelementptr i8, ptr %scratch, i64 {self.callees[block][1]}")
        with self._at_pins(call) as pins:
            for slot, arg in zip(slots, call.args, strict=True):
                self.write([Write(slot, _ONE, arg)])
        pointers = ", ".join(f"ptr {each}" for each in ("null", pins, scratch, "null", "null"))
        self.line(f"call void {_symbol(block)}({pointers})")

    @contextmanager
    def _at_pins(self, call: Word) -> Iterator[str]:
        """Meanwhile, passing cells are those of the block that is called."""
        own, offset = (self._pins, self.stride), self.callees[call.detail[0]][0]
        self._pins = self.emit(f"getelementptr i8, ptr %scratch, i64 {offset}")
        self.stride = self.lanes
        yield self._pins
        self._pins, self.stride = own

    def _branch(self, branch: Branch, active: str, within: Opening) -> list[Word]:
        taken, lanes = self.test(branch.literal, active)
        inside, skipped, after = self.fresh(), self.fresh(), self.fresh()
        self.line(f"br i1 {taken}, label %{inside}, label %{skipped}, {LIKELY}")
        self.start_block(inside)
        at_hand = {word: self.at_hand[word] for word in self.at_hand if word in self._short_lived}
        outside, start = (self.path, self._certain, at_hand), len(self._lines)
        path = self.path = (*self.path, branch.literal)
        if self.lanes == 1:
            implied = self._guards.implied_by(branch.literal)
            shown = {
                word: str(int(sense)) for word, sense in implied if word.width == 1 or not sense
            }
            self._certain = self._certain | shown
        defined = self._body(branch.body, lanes)
        self.path, self._certain, self.at_hand = outside
        self.line(f"br label %{after}")
        self.start_block(skipped)
        skip = Skip(self._when_skipped(defined, path), start, len(self._lines), path, within)
        self._lives.skips.append(skip)
        self._lines += skip, f"br label %{after}"
        self.start_block(after)
        return defined

    def _when_skipped(self, defined: list[Word], path: tuple[Literal, ...]) -> Settings:
        """A word that is left out may be rubbish."""
        # With several lanes, each may have failed any of the tests that lead here.
        failed = frozenset(path if self.lanes > 1 else path[-1:])
        guards, inside = self._guards, set(defined)
        values: Settings = {}
        for word in defined:
            if failed <= guards.needed[word]:
                continue
            if word not in guards.defaults:
                values[word] = None
            elif (operand := guards.defaults[word].operand) not in inside:
                values[word] = operand
            elif operand in values:
                values[word] = values[operand]
        return values

    def _finished(self) -> Iterator[str]:
        slots = self.scratch.allocate(self._lives)
        lines, self._lines = self._lines, []
        for line in lines:
            if isinstance(line, Skip | Opening):
                self.at_hand = {}
                for word, source in line.words.items():
                    self._define(word, self.as_wide(source, word) if source else "zeroinitializer")
            else:
                self._lines.append(line)
        for line in self._lines:
            if isinstance(line, str):
                yield line
            elif isinstance(line, _Access) and line.word in slots:
                offset = slots[line.word] - self.scratch.middle
                yield f"{line.pointer} = getelementptr i8, ptr {self._middle}, i64 {offset}"
                yield line.store


def _symbol(block: str) -> str:
    return f'@"block {block}"'


def _operands(item: Item | Branch) -> Sequence[Word]:
    return item.literal[:1] if isinstance(item, Branch) else item.args


def _short_lived(body: list[Item | Branch], most_items: int) -> set[Word]:
    """Words that are used up so soon that they may as well stay in registers across a branch."""
    born: dict[Word, int] = {}
    last: dict[Word, int] = {}
    for position, item in enumerate(in_order(body)):
        last |= dict.fromkeys(_operands(item), position)
        if isinstance(item, Word):
            born[item] = position
    return {word for word, at in born.items() if last[word] - at <= most_items}


def _together(item: Item | Branch) -> object:
    """Neighbours with the same key are emitted as one."""
    if isinstance(item, Write):
        return item.enable, item.address
    return (isinstance(item, Word) and address_of(item)) or id(item)


def _overwritten_early(body: list[Item | Branch]) -> list[Word]:
    """The variables that a branch or a write uses after they have been written."""
    written: set[Slot] = set()
    found: dict[Word, None] = {}
    for item in in_order(body):
        if not isinstance(item, Word):
            used = (word for word in _operands(item) if word.op == "variable")
            found |= dict.fromkeys(word for word in used if word.detail in written)
        if isinstance(item, Write):
            written.add(item.target)
    return list(found)
