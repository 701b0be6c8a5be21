"""Whether a core is in a loop that it cannot leave by itself, and what that loop reads.

The loop's integer instructions are followed on a copy of the core's state. Whatever changes from
one turn to the next becomes unknown, and then no branch or address may depend on it.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from waferlab.cosim.riscv.operations import conditions, signed
from waferlab.cosim.sunway.model.integers import OPERATIONS
from waferlab.cosim.sunway.space import BadPointer, Space
from waferlab.cosim.sunway.state import CoreState
from waferlab.firmware.riscv.rv64 import ATOMIC
from waferlab.firmware.sunway.cores import ISA
from waferlab.firmware.sunway.memory_map import LINE_BYTES
from waferlab.firmware.sunway.trace import Wait

_MASK = (1 << 64) - 1
_MOST_STEPS, _MOST_TURNS = 2000, 8
_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8}
_LOADS, _STORES = ("lb", "lbu", "lh", "lhu", "lw", "lwu", "ld"), ("sb", "sh", "sw", "sd")
_ATOMICS = {each.name for each in ATOMIC}

Value = int | None


class Read(NamedTuple):
    pc: int
    address: int
    size: int
    value: int


@dataclass
class Loop:
    """One turn. `tests` has each read that a branch compares, with what it is compared with."""

    pc: int  # of a branch
    tests: dict[Read, int | None] = field(default_factory=dict)
    read: set[int] = field(default_factory=set)  # the addresses of bytes
    changed: set[int] = field(default_factory=set)
    reads_registers: bool = False  # of control


class _Unsure(Exception):
    pass


@cache
def decoded(word: int) -> tuple[str, dict[str, int]]:
    instruction = ISA.decode(word)
    return (instruction.name, instruction.fields(word)) if instruction else ("", {})


def endless_loop(space: Space, state: CoreState, control: Mapping[int, int]) -> Loop | None:
    """`control` has the control registers that stay as they are meanwhile."""
    try:
        return _Walker(space, state, control).settle()
    except (_Unsure, BadPointer):
        return None


class _Walker:
    def __init__(self, space: Space, state: CoreState, control: Mapping[int, int]) -> None:
        self._control, self._pc, self._loop = control, state.pc, Loop(state.pc)
        self._line = cache(lambda first: space.read(first, LINE_BYTES))
        self._x: list[Value] = [*state.registers]
        self._origins: dict[int, tuple[Read, bool]] = {}  # and whether it is still as it was read
        self._written: dict[int, Value] = {}
        if state.wait is Wait.MEMORY and self._decode(state.pc - 4)[0] in _LOADS:
            name = self._decode(state.pc)[0]
            if name in OPERATIONS or name in conditions(64):  # then that load is still unanswered
                self._pc -= 4

    def settle(self) -> Loop:
        # The rarest instruction is in the outermost loop.
        visits = [self._step() for _ in range(_MOST_STEPS)][_MOST_STEPS // 2 :]
        anchor = Counter(visits).most_common()[-1][0]
        self._go_to(anchor)
        for _ in range(_MOST_TURNS):
            x, written, self._loop = [*self._x], dict(self._written), Loop(anchor)
            self._step()
            self._go_to(anchor)
            self._x = [old if old == new else None for old, new in zip(x, self._x, strict=True)]
            for at, new in self._written.items():
                self._written[at] = new if new == written.get(at, self._byte(at)) else None
            if (x, written) == (self._x, self._written):
                return self._loop
        raise _Unsure

    def _go_to(self, anchor: int) -> None:
        for _ in range(_MOST_STEPS):
            if self._pc == anchor:
                return
            self._step()
        raise _Unsure

    def _decode(self, pc: int) -> tuple[str, dict[str, int]]:
        word = self._line(pc - pc % LINE_BYTES)[pc % LINE_BYTES :][:4]
        return decoded(int.from_bytes(word, "little"))

    def _step(self) -> int:
        pc, x = self._pc, self._x
        name, fields = self._decode(pc)
        rs1, rs2, imm = fields.get("rs1", 0), fields.get("rs2"), fields.get("imm", 0)
        a, b = x[rs1], imm & _MASK if rs2 is None else x[rs2]
        self._pc += 4
        result: Value = None
        origin = None
        if name in OPERATIONS:
            result = None if a is None or b is None else OPERATIONS[name](a, b)
            if origin := self._origins.get(rs1) or self._origins.get(rs2 or 0):
                origin = origin[0], origin[1] and rs2 is None and result == a
        elif name in ("lui", "auipc"):
            result = signed(imm << 12) + pc * (name == "auipc")
        elif name in conditions(64):
            self._note_test(pc, rs1, fields["rs2"])
            if conditions(64)[name](_known(a), _known(b)):
                self._pc = pc + fields["target"]
        elif name in ("jal", "jalr"):
            result = pc + 4
            self._pc = pc + fields["target"] if name == "jal" else _known(a) + imm & _MASK - 1
        elif name in _STORES:
            self._store(_known(a) + imm & _MASK, _SIZES[name[1]], b)
        elif name in _LOADS or name in _ATOMICS:
            address = _known(a) + imm & _MASK
            size = _SIZES[name[1] if name in _LOADS else name[-1]]
            if (result := self._load(address, size)) is not None:
                result = result if name.endswith("u") else signed(result, 8 * size)
                origin = Read(pc, address, size, result), True
            if name in _ATOMICS and not name.startswith("lr"):
                self._store(address, size, _combined(name, result, b))
                result, origin = (0, None) if name.startswith("sc") else (result, origin)
        elif name == "csrrs" and not rs1:
            result, self._loop.reads_registers = self._control.get(fields["csr"]), True
        elif name != "fence":
            raise _Unsure
        if rd := fields.get("rd"):
            x[rd] = None if result is None else result & _MASK
            self._origins.pop(rd, None)
            self._origins |= {rd: origin} if origin else {}
        return pc

    def _note_test(self, pc: int, *registers: int) -> None:
        self._loop.pc = self._loop.pc if self._loop.tests else pc
        for own, other in (registers, registers[::-1]):
            if (
                own in self._origins
                and (read := self._origins[own][0]).address not in self._written
            ):
                compared = self._x[other] if self._origins[own][1] else None
                self._loop.tests.setdefault(read, compared and signed(compared, 64))

    def _byte(self, address: int) -> int:
        return self._line(address - address % LINE_BYTES)[address % LINE_BYTES]

    def _load(self, address: int, size: int) -> Value:
        span = range(address, address + size)
        self._loop.read.update(span)
        found = [self._written.get(at, self._byte(at)) for at in span]
        known = [each for each in found if each is not None]
        return int.from_bytes(bytes(known), "little") if len(known) == size else None

    def _store(self, address: int, size: int, value: Value) -> None:
        for at in range(address, address + size):
            byte = None if value is None else value >> 8 * (at - address) & 0xFF
            if byte != self._byte(at) or at in self._written:
                self._written[at] = byte
                self._loop.changed.add(at)


def _known(value: Value) -> int:
    if value is None:
        raise _Unsure
    return value


def _combined(name: str, old: Value, operand: Value) -> Value:
    """What an atomic leaves in memory."""
    operation = name.removeprefix("amo").partition(".")[0]
    if operation in ("swap", "sc"):
        return operand
    if old is None or operand is None or operation not in OPERATIONS:
        return None
    return OPERATIONS[operation](old, operand)
