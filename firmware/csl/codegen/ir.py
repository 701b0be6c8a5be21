"""LLVM IR, as text. llvmlite's builder lacks the attributes that the tile's instructions need."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from waferlab.firmware.csl.late.data import Hole
from waferlab.firmware.csl.late.group import before_effect
from waferlab.firmware.csl.source import Span

# The tile's instructions for a marker. It is asked once the whole program has been seen.
Template = Callable[[], Iterable[str]]

SYMBOL, MARKER, ENTRY = "s.", "m.", "e."  # prefixes, so that no name looks like a register
MAYBE_VOLATILE = "volatile? "
_DEFERRED = re.compile(r"%deferred(\d+)")
_LOCATED = re.compile(r"  (.*), !dbg !DILocation\(line: (\d+), .*")

_DEBUG_HEADER = """
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: DebugDirectivesOnly)
!1 = !DIFile(filename: "spans", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
"""
_FIRST_SCOPE = 4

# LLVM would turn some loops into calls of these, which support/ lacks.
_ABSENT = ("strlen", "wcslen", "memcmp", "bcmp")
_ATTRIBUTES = " ".join(
    ["nounwind optsize null_pointer_is_valid", *(f'"no-builtin-{name}"' for name in _ABSENT)]
)


class Named(NamedTuple):
    """What the host calls a symbol. A function has no `size` until it is assembled."""

    name: str
    size: int | None = None


class Listing:
    """One PE's module. An instruction's line, as LLVM knows it, is its number in `spans`."""

    def __init__(self) -> None:
        self.names: dict[str, list[Named]] = {}  # by symbol
        self.spans: dict[Span, int] = {}
        self.markers: list[Template] = []
        self.kept: dict[str, None] = {}  # symbols that stay, even if no code uses them
        self.forges_pointers = False  # then any pointer may be to a register
        self.calls_pointers = False
        self.starts: dict[str, Span] = {}  # by a function's symbol: where its prologue is from
        self.holes: list[Hole] = []
        self.late_symbols: dict[Hashable, str] = {}  # of the late numbers that code loads
        self.deferred_operands: list[Callable[[Code], str]] = []
        self._functions: list[Code] = []
        self._declarations: dict[str, None] = {}

    def symbol(self, name: str | None = None, size: int | None = None, entry: bool = False) -> str:
        before_effect()
        symbol = f"{ENTRY if entry else SYMBOL}{len(self.names)}"
        self.names[symbol] = [Named(name, size)] if name else []
        return f"@{symbol}"

    def deferred(self, make: Callable[[Code], str]) -> str:
        """An operand that takes instructions, which `make` emits before each that uses it."""
        self.deferred_operands.append(make)
        return f"%deferred{len(self.deferred_operands) - 1}"

    def also_named(self, symbol: str, name: str, size: int | None = None) -> None:
        self.names[symbol[1:]].append(Named(name, size))

    def declare(self, text: str) -> None:
        self._declarations[text] = None

    def function(self, header: str, span: Span, attributes: str = "") -> Code:
        """A new function, whose `header` runs from its linkage to the end of its parameters."""
        scope = _FIRST_SCOPE + len(self._functions)
        code = Code(self, f"define {header} {_ATTRIBUTES} {attributes}", scope)
        code.at(span)
        self.starts[header.partition("@")[2].partition("(")[0]] = span
        self._functions.append(code)
        return code

    def amend(self, after: Callable[[Code, str], None]) -> None:
        """Go through the finished code, and let `after` emit more behind each instruction."""
        spans = dict(enumerate(self.spans, 1))
        for code in self._functions:
            code.amend(after, spans)

    def text(self) -> str:
        functions = [each.text() for each in self._functions]
        kept = f"[{len(self.kept)} x ptr] [{', '.join(f'ptr {each}' for each in self.kept)}]"
        used = [f'@llvm.compiler.used = appending global {kept}, section "llvm.metadata"']
        text = "\n".join([*self._declarations, *used * bool(self.kept), *functions, _DEBUG_HEADER])
        return text.replace(MAYBE_VOLATILE, "volatile " * self.forges_pointers)


@dataclass(slots=True, eq=False)
class Block:
    label: str
    lines: list[str] = field(default_factory=list)
    ended: bool = False


class Code:
    """A function's body. Instructions go at the end of `block`.

    With no `header` it is thrown away, which suits an expression that is wanted for its type.
    """

    def __init__(self, listing: Listing, header: str = "", scope: int = 0) -> None:
        self.listing, self._header, self._scope = listing, header, scope
        self._blocks: list[Block] = []
        self._slots: list[str] = []
        self._count = 0
        self._location = ""
        self.block = self.new_block()

    @property
    def discarded(self) -> bool:
        return not self._header

    def at(self, span: Span) -> None:
        """Say where the next instructions come from."""
        spans = self.listing.spans
        self.span, line = span, spans.setdefault(span._replace(column=1), len(spans) + 1)
        self._location = f", !dbg !DILocation(line: {line}, scope: !{self._scope})"

    def emit(self, instruction: str) -> None:
        if (makers := self.listing.deferred_operands) and not self.discarded:
            instruction = _DEFERRED.sub(lambda found: makers[int(found[1])](self), instruction)
        self.block.lines.append(f"  {instruction}{self._location}")

    def value(self, instruction: str) -> str:
        self._count += 1
        name = f"%v{self._count}"
        self.emit(f"{name} = {instruction}")
        return name

    def slot(self, size: int, alignment: int) -> str:
        """A pointer to room on the stack."""
        name = f"%s{len(self._slots)}"
        self._slots.append(f"  {name} = alloca [{size} x i8], align {alignment}")
        return name

    def intrinsic(self, result: str, name: str, *operands: str) -> str:
        """Call one of LLVM's own functions. Each operand has its type in front."""
        parameters = ", ".join(each.split()[0] for each in operands)
        self.listing.declare(f"declare {result} @llvm.{name}({parameters})")
        call = f"call {result} @llvm.{name}({', '.join(operands)})"
        if result != "void":
            return self.value(call)
        self.emit(call)
        return ""

    def tile(self, template: str | Template, *operands: str, touches_memory: bool = True) -> None:
        """Instructions that LLVM lacks, with the operands in a0, a1 and so on.

        llvmlite has no inline assembly, so this calls a marker that spoils no register, and the
        back end puts the instructions in place of the call.
        """
        markers = self.listing.markers
        name = f"@{MARKER}{len(markers)}"
        markers.append((lambda: [template]) if isinstance(template, str) else template)
        parameters = ", ".join(each.split()[0] for each in operands)
        memory = "" if touches_memory else "memory(inaccessiblemem: readwrite)"
        self.listing.declare(
            f"declare preserve_mostcc void {name}({parameters}) nounwind nocallback {memory}"
        )
        self.emit(f"notail call preserve_mostcc void {name}({', '.join(operands)})")

    def new_block(self) -> Block:
        self._blocks.append(block := Block(f"%b{len(self._blocks)}"))
        return block

    def end(self, instruction: str) -> None:
        self.emit(instruction)
        self.block.ended = True

    def jump(self, target: Block) -> None:
        self.end(f"br label {target.label}")

    def enter(self, block: Block) -> Block:
        self.jump(block)
        self.block = block
        return block

    def branch(self, condition: str) -> tuple[Block, Block]:
        """End the block with a test. Returns the blocks for true and false, and is in the first."""
        then, otherwise = self.new_block(), self.new_block()
        self.end(f"br i1 {condition}, label {then.label}, label {otherwise.label}")
        self.block = then
        return then, otherwise

    def switch(self, llvm: str, subject: str, cases: dict[int, Block], default: Block) -> None:
        table = " ".join(f"{llvm} {key}, label {block.label}" for key, block in cases.items())
        self.end(f"switch {llvm} {subject}, label {default.label} [{table}]")

    def halt_unless(self, condition: str) -> None:
        """A breakpoint fault, which the host reports at this line."""
        good, self.block = self.branch(condition)
        self.halt()
        self.block = good

    def halt(self) -> None:
        self.tile("ebreak")
        self.end("unreachable")

    def amend(self, after: Callable[[Code, str], None], spans: dict[int, Span]) -> None:
        for block in self._blocks:
            self.block, lines, block.lines = block, block.lines, []
            for line in lines:
                block.lines.append(line)
                if found := _LOCATED.fullmatch(line):
                    self.at(spans[int(found[2])])
                    after(self, found[1])

    def text(self) -> str:
        rows = [f"{self._header} !dbg !{self._scope} {{", "entry:", *self._slots, "  br label %b0"]
        for block in self._blocks:
            rows += [f"{block.label[1:]}:", *block.lines, *["  unreachable"] * (not block.ended)]
        scope = "scope: !1, file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0"
        return "\n".join(
            [*rows, "}", f'!{self._scope} = distinct !DISubprogram(name: "", {scope})']
        )
