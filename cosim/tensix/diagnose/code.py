"""What a core's machine code can do, and to which buffers and addresses.

The hardware remembers who has pushed to a buffer, but not who was meant to. That is found here, by
following constants through the code. A load gives what the memory holds now, which is right for
the tables and arguments that name buffers and semaphores. A branch that a worker's own arguments
decide goes just that way, which tells senders from receivers. All this is likely, and not certain.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

from waferlab.cosim.riscv.operations import CONDITIONS, INTEGER, WORD_MASK, signed
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.tensix.cores import CORE, INSTRUCTIONS

Node = TypeVar("Node")


class Value(NamedTuple):
    word: int
    is_firm: bool = True  # and not just what some memory happens to hold now


Known = dict[int, Value]  # of the registers, and the addresses on the stack, that have just one

LOADS = {"lb": 1, "lbu": 1, "lh": 2, "lhu": 2, "lw": 4}
STORES = ("sb", "sh", "sw")
_EXTENSION = frozenset(each.name for each in INSTRUCTIONS)
_ENDS = ("stop", "fault", "ecall", "ebreak")
_ADDRESS, _TARGET = 32, 33  # what `noc.remote` sets, numbered as if they were registers
_RA, _SP = REGISTERS["ra"], REGISTERS["sp"]
_LOST_IN_CALLS = {_RA, _ADDRESS, _TARGET, *(n for name, n in REGISTERS.items() if name[0] in "at")}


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
    return Decoded(instruction.name, instruction.fields(word)) if instruction else None


def closure(starts: Iterable[Node], onward: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """Those, and all that can be reached from them."""
    pending = list(found := set(starts))
    while pending:
        new = set(onward(pending.pop())) - found
        found |= new
        pending += new
    return found


def _merged(first: Known, second: Known) -> Known:
    return {
        key: min(value, other)
        for key, value in first.items()
        if (other := second.get(key)) and other.word == value.word
    }


class Code:
    """`load` is given an address and a size, and gives None where there is no memory.

    `cases` gives the places to which the jump through a table at some pc may go.
    """

    def __init__(
        self,
        code: bytes,
        load: Callable[[int, int], Value | None],
        cases: Callable[[int], list[int]],
    ) -> None:
        self._code, self._load, self._cases = code, load, cases
        self._known: dict[int, Known] = {0: {0: Value(0)}}  # as each instruction starts
        self._next: dict[int, set[int]] = {}  # within a function, so past its calls
        self._callees: dict[int, int] = {}
        self._returns: set[int] = set()
        self._is_whole = True  # nothing that matters lies behind a pointer
        pending = {0}
        while pending:
            pending.remove(pc := min(pending))
            for onward, known in self._step(pc):
                if (before := self._known.get(onward)) is not None:
                    known = _merged(known, before)
                if known != before:
                    self._known[onward] = known
                    pending.add(onward)

    def at(self, pc: int) -> Decoded | None:
        word = self._code[pc : pc + 4] if pc >= 0 and not pc % 4 else b""
        return _decode(int.from_bytes(word, "little"))

    def following(self, pc: int) -> set[int]:
        """For code that lies behind a pointer, that is whatever the instruction allows."""
        if pc in self._next or not (decoded := self.at(pc)) or decoded.name in _ENDS:
            return self._next.get(pc, set())
        steps = {decoded.fields.get("target", 4), *[4] * (decoded.name in CONDITIONS)}
        return {pc + step for step in steps if decoded.name != "jalr"}

    @cached_property
    def sites(self) -> list[Site]:
        found = []
        for pc in sorted(self._known) if self._is_whole else range(0, len(self._code), 4):
            name, fields = self.at(pc) or Decoded("", {})
            if name in _EXTENSION or name in LOADS or name in STORES:
                known = {key: value.word for key, value in self._known.get(pc, {}).items()}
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
        elif name in STORES and rs1 and (address := rs1.word + fields["imm"] & ~3) > _TARGET:
            written = {address: rs2 if name == "sw" and fields["rs1"] == _SP else None}
        known = {key: value for key, value in (before | written).items() if value is not None}
        targets = [pc + fields["target"]] if "target" in fields else []
        if name == "jalr" and not rd and fields["rs1"] == _RA:
            self._returns.add(pc)
        elif name == "jalr" and rs1 and rs1.is_firm:
            targets = [rs1.word + fields["imm"] & WORD_MASK]
        elif name == "jalr":
            targets = [] if rd else self._cases(pc)
            self._is_whole &= bool(targets)
        if name in ("jal", "jalr") and rd:
            for callee in targets:
                self._callees[pc] = callee
                yield callee, known
            targets, known = [pc + 4], {key: known[key] for key in known.keys() - _LOST_IN_CALLS}
        elif name in CONDITIONS and rs1 and rs2 and rs1.is_firm and rs2.is_firm:
            targets = targets if CONDITIONS[name](rs1.word, rs2.word) else [pc + 4]
        elif name not in ("jal", "jalr"):
            targets.append(pc + 4)
        self._next[pc] = set(targets)
        yield from ((each, known) for each in targets)

    def _result(
        self, pc: int, decoded: Decoded, rs1: Value | None, rs2: Value | None
    ) -> Value | None:
        name, fields = decoded
        if name in ("lui", "auipc"):
            return Value((fields["imm"] << 12) + pc * (name == "auipc") & WORD_MASK)
        second = Value(fields["imm"] & WORD_MASK) if "imm" in fields else rs2
        if not (rs1 and second):
            return None
        is_firm = rs1.is_firm and second.is_firm
        if name in INTEGER:
            return Value(int(INTEGER[name](rs1.word, second.word)) & WORD_MASK, is_firm)
        address = rs1.word + second.word & WORD_MASK
        if name not in LOADS or not (value := self._load(address, LOADS[name])):
            return None
        word = value.word if name[-1] == "u" else signed(value.word, 8 * LOADS[name]) & WORD_MASK
        # What was put on the stack is believed if it is still there.
        is_spilled = address > _TARGET and self._known[pc].get(address) == Value(word)
        return Value(word, is_firm and (value.is_firm or is_spilled))
