"""One core's code, as it is being written."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from waferlab.firmware.dice import Dice
from waferlab.firmware.riscv.isa import Kind
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.tensix.commands import LAYOUTS, Op
from waferlab.firmware.tensix.cores import CORE, RAM_BASE, Core
from waferlab.firmware.tensix.faults import Fault

SP = REGISTERS["sp"]
_OPERAND_WORD = RAM_BASE + 0x400  # where an operand may be kept on its way


class Note(NamedTuple):
    """A core that gets past `pc` has reached the goal `name` of that `kind`."""

    pc: int
    kind: str
    name: str


class Code(NamedTuple):
    pieces: dict[int, list[int]]  # words, by the address of the first
    notes: list[Note]


class Script:
    """Code only ever leaves by its end, so a core's pc tells how far it has got."""

    def __init__(self, dice: Dice, role: Core) -> None:
        self.dice, self.role = dice, role
        self.words: list[int] = []
        self.notes: list[Note] = []
        registers = dice.sample([each for each in range(1, 32) if each != SP], 10)
        self.first, self.second, self.counter, *self.registers = registers
        self._is_sure = True

    @property
    def pc(self) -> int:
        return 4 * len(self.words)

    def note(self, kind: str, name: str) -> None:
        """Of the last instruction."""
        if self._is_sure:
            self.notes.append(Note(self.pc - 4, kind, name))

    def emit(self, name: str, **given: int) -> None:
        """The operands that are not given are random."""
        instruction, dice = CORE.instructions[name], self.dice
        for operand in instruction.operands:
            if operand.name in given:
                continue
            if operand.names is REGISTERS:
                given[operand.name] = dice.choice(self.registers) if dice.chance(0.95) else 0
            elif operand.kind is Kind.NAME:
                given[operand.name] = dice.choice(list(operand.names.values()))
            else:
                values = operand.values
                given[operand.name] = dice.pick(
                    0, 1, values[0], values[-1], *dice.sample(values, 2)
                )
        self.words.append(instruction.encode(**given))
        self.note("instructions", name)

    def set(self, register: int, value: int) -> int:
        upper, lower = divmod(value + 0x800, 0x1000)
        if upper := upper % 2**20:
            self.emit("lui", rd=register, imm=upper)
        if lower != 0x800 or not upper:
            self.emit("addi", rd=register, rs1=register if upper else 0, imm=lower - 0x800)
        return register

    def call(self, name: str, rs1: int = 0, rs2: int = 0, *, rd: int | None = None) -> None:
        """An instruction of the extension, with those values as its operands."""
        operands = {each.name for each in CORE.instructions[name].operands}
        given = {"rd": rd or self.dice.choice(self.registers)} if "rd" in operands else {}
        sources = [("rs1", self.first, rs1), ("rs2", self.second, rs2)]
        for operand, register, value in self.dice.sample(sources, 2):
            if operand in operands:
                given[operand] = self._operand(register, value)
        self.emit(name, **given)

    def issue(self, op: Op, **given: int) -> None:
        """The fields that are not given are random, as the command should ignore them."""
        layout, dice = LAYOUTS[op], self.dice
        junk = {name: dice.getrandbits(width) for name, width in layout.widths.items()}
        word = layout.pack(**(junk if dice.chance(0.7) else {}) | given | {"op": op})
        self.call("issue", word % 2**32, word >> 32)
        self.note("commands", op.name)

    def poll(self, name: str, rs1: int, rs2: int = 0) -> None:
        """Spin, but not for ever, since the other side may never come."""
        self.set(self.counter, self.dice.randint(1, 6))
        top, result = self.pc, self.dice.choice(self.registers)
        self.call(name, rs1, rs2, rd=result)
        with self.skip("bne", rs1=result, rs2=0):
            self.count_down(top)

    def insist(self, name: str, rs1: int, rs2: int = 0) -> None:
        """A poll that must say yes. Lockstep would let it say no."""
        result = self.dice.choice(self.registers)
        self.call(name, rs1, rs2, rd=result)
        with self.skip("bne", rs1=result, rs2=0):
            self.call("fault", Fault.ASSERTION)

    def count_down(self, top: int) -> None:
        self.emit("addi", rd=self.counter, rs1=self.counter, imm=-1)
        self.emit("bne", rs1=self.counter, rs2=0, target=top - self.pc)

    def delay(self, turns: int) -> None:
        self.set(self.counter, turns)
        self.count_down(self.pc)

    @contextmanager
    def skip(self, name: str, **given: int) -> Iterator[None]:
        """A branch or a `jal` over the code of the block."""
        at = len(self.words)
        self.emit(name, target=0, **given)
        was_sure, self._is_sure = self._is_sure, False
        yield
        self._is_sure = was_sure
        self.words[at] |= CORE.instructions[name].operands[-1].insert(self.pc - 4 * at)

    def placed(self, code_bytes: int) -> Code:
        """Anywhere in the memory, so that every bit of a pc is tried."""
        last = code_bytes - self.pc
        first = self.dice.pick(0, last, self.dice.randrange(0, last, 4))
        pieces = {0: [CORE.instructions["jal"].encode(rd=0, target=first)], first: self.words}
        return Code(pieces, [note._replace(pc=first + note.pc) for note in self.notes])

    def _operand(self, register: int, value: int) -> int:
        """Sometimes it is the result of a slow instruction, for which the next has to wait."""
        dice = self.dice
        if not value and dice.chance(0.5):
            return 0
        self.set(register, value)
        if dice.chance(0.04):
            base = self.set(dice.choice(self.registers), _OPERAND_WORD)
            self.emit("sw", rs1=base, rs2=register, imm=0)
            self.emit("addi", rd=register, rs1=0)
            self.emit("lw", rd=register, rs1=base, imm=0)
        elif dice.chance(0.02):
            one = self.set(dice.choice(self.registers), 1)
            self.emit(dice.pick("mul", "mul", "divu"), rd=register, rs1=register, rs2=one)
        return register
