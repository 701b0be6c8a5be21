"""What a core's machine code can do, and to which buffers and addresses.

The hardware remembers who has pushed to a buffer, but not who was meant to. That is found here, by
following constants through the code. A load gives what the memory holds now, which is right for
the tables and arguments that name buffers and semaphores. So all this is likely, and not certain.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

from waferlab.cosim.riscv.operations import INTEGER, WORD_MASK, signed
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.tensix.cores import CORE, INSTRUCTIONS

Node = TypeVar("Node")
Known = dict[int, int]  # the values of the registers that have just one

LOADS = {"lb": 1, "lbu": 1, "lh": 2, "lhu": 2, "lw": 4}
STORES = ("sb", "sh", "sw")
_EXTENSION = frozenset(each.name for each in INSTRUCTIONS)
_ENDS = ("stop", "fault", "ecall", "ebreak")
_ADDRESS, _TARGET = 32, 33  # what `noc.remote` sets, numbered as if they were registers
_RA = REGISTERS["ra"]
_KEPT_BY_CALLS = {
    0,
    *(n for name, n in REGISTERS.items() if name[0] == "s" or name in ("gp", "tp")),
}


class Decoded(NamedTuple):
    name: str
    fields: Mapping[str, int]


class Site(NamedTuple):
    """A load, a store or an instruction of the extension. None is a value that may vary."""

    pc: int
    name: str
    rs1: int | None = None  # with the offset, for a load or a store
    rs2: int | None = None
    address: int | None = None  # this and the next are those of the latest `noc.remote`
    target: int | None = None


@cache
def _decode(word: int) -> Decoded | None:
    instruction = CORE.instructions.decode(word)
    return instruction and Decoded(instruction.name, instruction.fields(word))


def closure(starts: Iterable[Node], onward: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """Those, and all that can be reached from them."""
    pending = list(found := set(starts))
    while pending:
        new = set(onward(pending.pop())) - found
        found |= new
        pending += new
    return found


class Code:
    """`load` is given an address and a size, and gives None where there is no memory."""

    def __init__(self, code: bytes, load: Callable[[int, int], int | None]) -> None:
        self._code, self._load = code, load
        self._known: dict[int, Known] = {0: {0: 0}}  # as each instruction starts
        self._next: dict[int, set[int]] = {}  # within a function, so past its calls
        self._callees: dict[int, int] = {}
        self._returns: set[int] = set()
        self._is_whole = True  # nothing that matters lies behind a pointer or a jump table
        pending = {0}
        while pending:
            pending.remove(pc := min(pending))
            for onward, known in self._step(pc):
                if (before := self._known.get(onward)) is not None:
                    known = dict(known.items() & before.items())
                if known != before:
                    self._known[onward] = known
                    pending.add(onward)
        unseen = (self.at(pc) for pc in range(0, len(code), 4) if pc not in self._known)
        self._is_whole &= not any(each and each.name in _EXTENSION for each in unseen)

    def at(self, pc: int) -> Decoded | None:
        word = self._code[pc : pc + 4] if pc >= 0 and not pc % 4 else b""
        return _decode(int.from_bytes(word, "little"))

    def following(self, pc: int) -> set[int]:
        return self._next.get(pc, set())

    @cached_property
    def sites(self) -> list[Site]:
        found = []
        for pc in sorted(self._known) if self._is_whole else range(0, len(self._code), 4):
            name, fields = self.at(pc) or Decoded("", {})
            if name in _EXTENSION or name in LOADS or name in STORES:
                known = self._known.get(pc, {})
                rs1, rs2 = (known.get(fields.get(each, 0)) for each in ("rs1", "rs2"))
                rs1 = None if rs1 is None else rs1 + fields.get("imm", 0) & WORD_MASK
                found.append(Site(pc, name, rs1, rs2, known.get(_ADDRESS), known.get(_TARGET)))
        return found

    def ahead_of(self, pc: int) -> set[int] | range:
        """The instructions that a core at `pc` may yet run."""
        if not self._is_whole or pc not in self._known:
            return range(len(self._code))
        callers: dict[int, list[int]] = {each: [] for each in self._returns}
        bodies = {each: closure([each], self.following) for each in set(self._callees.values())}
        for call, callee in self._callees.items():
            for each in bodies[callee] & self._returns:
                callers[each].append(call + 4)
        outwards = closure([pc], lambda at: (*self.following(at), *callers.get(at, ())))
        return closure(outwards, lambda at: (*self.following(at), self._callees.get(at, at)))

    def _step(self, pc: int) -> Iterator[tuple[int, Known]]:
        if not (decoded := self.at(pc)) or decoded.name in _ENDS:
            return
        (name, fields), before = decoded, self._known[pc]
        rs1, rs2 = (before.get(fields.get(each, 0)) for each in ("rs1", "rs2"))
        written = {rd: self._result(pc, decoded, rs1, rs2)} if (rd := fields.get("rd")) else {}
        if name == "noc.remote":
            written = {_ADDRESS: rs1, _TARGET: rs2}
        known = {key: value for key, value in (before | written).items() if value is not None}
        targets = [pc + fields["target"]] if "target" in fields else []
        if name == "jalr" and not rd and fields["rs1"] == _RA:
            self._returns.add(pc)
        elif name == "jalr" and rs1 is not None and self._is_fixed(pc):
            targets = [rs1 + fields["imm"] & WORD_MASK]
        elif name == "jalr" and not rd:
            self._is_whole = False
        if name in ("jal", "jalr") and rd:
            for callee in targets:
                self._callees[pc] = callee
                yield callee, known
            targets, known = [pc + 4], {key: known[key] for key in known.keys() & _KEPT_BY_CALLS}
        elif name not in ("jal", "jalr"):
            targets.append(pc + 4)
        self._next[pc] = set(targets)
        yield from ((each, known) for each in targets)

    def _is_fixed(self, pc: int) -> bool:
        """A far call or jump, as opposed to one through a table or a pointer."""
        return (before := self.at(pc - 4)) is not None and before.name in ("auipc", "lui")

    def _result(self, pc: int, decoded: Decoded, rs1: int | None, rs2: int | None) -> int | None:
        name, fields = decoded
        if name in ("lui", "auipc"):
            return (fields["imm"] << 12) + pc * (name == "auipc") & WORD_MASK
        second = fields["imm"] & WORD_MASK if "imm" in fields else rs2
        if rs1 is None or second is None:
            return None
        if name in INTEGER:
            return int(INTEGER[name](rs1, second)) & WORD_MASK
        value = self._load(rs1 + second & WORD_MASK, LOADS[name]) if name in LOADS else None
        if value is None or name.endswith("u"):
            return value
        return signed(value, 8 * LOADS[name]) & WORD_MASK
