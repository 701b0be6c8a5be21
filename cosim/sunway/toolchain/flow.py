"""The control flow of clang's assembly text, and which integer registers each line uses."""

import re
from dataclasses import dataclass, field

from waferlab.firmware.sunway.cores import OWN

_REGISTER = re.compile(r"(?<![\w.$])(?<!%lo\()(?<!%hi\()(?:[ast]\d+|sp|ra|tp|gp)(?![\w.$])")
_ARGUMENTS, _SAVED, _TEMPORARY = (
    frozenset(f"{letter}{number}" for number in range(count))
    for letter, count in (("a", 8), ("s", 12), ("t", 7))
)
_KEPT = _SAVED | {"sp", "ra", "tp", "gp"}
_ALL = _ARGUMENTS | _TEMPORARY | _KEPT
_OWN = {each.mnemonic for each in OWN}
_NO_RESULT = re.compile(r"s[bhwd]|b[a-z]+|j|csr[wsc]i?")
UNKNOWN = "?"  # in the place of the name of a line of a user's `asm`


@dataclass
class Line:
    number: int
    name: str
    operands: list[str]

    @property
    def calls(self) -> bool:
        return self.name in ("call", "jalr", "jal", UNKNOWN)

    @property
    def writes(self) -> frozenset[str]:
        """Those that it surely writes. One that `calls` may write others too."""
        if self.calls:
            return _TEMPORARY if self.name == "call" else frozenset()
        if self.name in _OWN or self.name in ("jr", "tail") or _NO_RESULT.fullmatch(self.name):
            return frozenset()
        return _ALL.intersection(self.operands[:1])

    @property
    def reads(self) -> frozenset[str]:
        """Those that it may read."""
        if self.name in ("call", "ret"):
            return _KEPT | (_ARGUMENTS if self.name == "call" else {"a0", "a1"})
        if self.calls or self.name in ("jr", "tail"):
            return _ALL
        return frozenset(_REGISTER.findall(" ".join(self.operands[bool(self.writes) :])))


@dataclass(eq=False)
class Block:
    lines: list[Line] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    entered: bool = False  # in a way that no block's successors show
    live: frozenset[str] = frozenset()  # the registers that may be read after it


def blocks_of(text: list[str]) -> list[Block]:
    """With their successors and live registers."""
    blocks, labelled, in_asm = [Block(entered=True)], {}, False
    for number, line in enumerate(text):
        in_asm = {"\t#APP": True, "\t#NO_APP": False}.get(line, in_asm)
        code = line.partition("#")[0].strip()
        name, operands = [*code.split(None, 1), "", ""][:2]
        if in_asm and code and (";" in code or name not in (*_OWN, "csrr")):
            blocks[-1].lines.append(Line(number, UNKNOWN, []))
        elif name.endswith(":") and (name.startswith(".LBB") or not name.startswith(".L")):
            blocks.append(Block(entered=not name.startswith(".LBB")))
            labelled[name[:-1]] = blocks[-1]
        elif name[:1].isalpha() and (in_asm or line.startswith("\t")):
            blocks[-1].lines.append(Line(number, name, re.split(r",\s*", operands)))
            if name.startswith(("b", "j")) or name in ("ret", "tail"):
                blocks.append(Block())
    _connect(blocks, labelled)
    for label in re.findall(r"^\t\.(?:word|quad)\t(\.LBB\w+)", "\n".join(text), re.MULTILINE):
        labelled[label].entered = True
    _find_live(blocks)
    return blocks


def _connect(blocks: list[Block], labelled: dict[str, Block]) -> None:
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        last = block.lines[-1] if block.lines else Line(0, "", [])
        if following and last.name not in ("j", "jump", "jr", "ret", "tail"):
            block.successors.append(following)
        block.successors += [labelled[each] for each in last.operands if each in labelled]
    reached = {each for block in blocks for each in block.successors}
    for block in labelled.values():
        block.entered |= block not in reached


def _find_live(blocks: list[Block]) -> None:
    effects = {}
    for block in blocks:
        reads = writes = frozenset[str]()
        for line in reversed(block.lines):
            reads, writes = reads - line.writes | line.reads, writes | line.writes
        effects[block] = reads, writes
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            live = block.live.union(
                *(each.live - effects[each][1] | effects[each][0] for each in block.successors)
            )
            changed, block.live = changed or live != block.live, live
