"""One core's code, as it is being written."""

from collections.abc import Iterator
from contextlib import contextmanager

from waferlab.firmware.dice import Dice
from waferlab.firmware.riscv.isa import Instruction, Kind, Operand
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.sunway.cores import ISA
from waferlab.firmware.sunway.floorplan import Core

SP, A0, A1, A7 = (REGISTERS[name] for name in ("sp", "a0", "a1", "a7"))


class Script:
    """Few registers are in use at a time, so that neighbouring instructions often share one."""

    def __init__(self, dice: Dice, core: Core) -> None:
        self.dice, self.core = dice, core
        self.words: list[int] = []
        self.references: dict[int, Script] = {}  # the `lui` at that index awaits that address
        self.choose_registers()

    def choose_registers(self) -> None:
        dice = self.dice
        free = dice.sample([each for each in range(1, 32) if each != SP], dice.randint(7, 12))
        self.first, self.second, self.counter, self.base, *integers = free
        self.pools = {
            "r": integers,
            "f": dice.sample(range(32), dice.randint(3, 7)),
            "v": dice.sample(range(32), dice.randint(3, 7)),
        }

    @property
    def pc(self) -> int:
        return 4 * len(self.words)

    def register(self, file: str = "r") -> int:
        """`file` is the first letter of an operand's name."""
        return self.dice.choice(self.pools[file])

    def emit(self, name: str | Instruction, **given: int) -> None:
        """The operands that are not given are random."""
        instruction = ISA[name] if isinstance(name, str) else name
        drawn = {o.name: self._draw(o) for o in instruction.operands if o.name not in given}
        self.words.append(instruction.encode(**drawn, **given))

    def set(self, register: int, value: int) -> int:
        value = (value + 2**63) % 2**64 - 2**63
        upper, lower = divmod(value + 0x800, 0x1000)
        if -(2**19) <= upper < 2**19:
            if upper:
                self.emit("lui", rd=register, imm=upper % 2**20)
        else:
            zeros = (upper & -upper).bit_length() - 1
            self.emit("slli", rd=register, rs1=self.set(register, upper >> zeros), imm=12 + zeros)
        if lower != 0x800 or not upper:
            self.emit("addi", rd=register, rs1=register if upper else 0, imm=lower - 0x800)
        return register

    def set_to_address(self, register: int, other: "Script") -> int:
        self.references[len(self.words)] = other
        self.emit("lui", rd=register, imm=0)
        self.emit("addi", rd=register, rs1=register, imm=0)
        return register

    def call(self, name: str, rs1: int = 0, rs2: int = 0, **given: int) -> None:
        """An instruction with those values in its integer operands."""
        dice, operands = self.dice, {each.name for each in ISA[name].operands}
        for operand, register, value in (("rs1", self.first, rs1), ("rs2", self.second, rs2)):
            if operand in operands and operand not in given:
                given[operand] = self.set(register, value) if value or dice.chance(0.5) else 0
                if dice.chance(0.05):  # so that it has to wait for the scoreboard
                    one = self.set(self.register(), 1)
                    self.emit(dice.pick("mul", "divu"), rd=register, rs1=register, rs2=one)
        self.emit(name, **given)

    def access(self, name: str | Instruction, address: int, **given: int) -> None:
        instruction = ISA[name] if isinstance(name, str) else name
        if any(each.name == "imm" for each in instruction.operands):
            given["imm"] = self.dice.pick(0, self.dice.randint(-2048, 2047))
        self.emit(instruction, rs1=self.set(self.first, address - given.get("imm", 0)), **given)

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
        yield
        self.words[at] |= ISA[name].operands[-1].insert(self.pc - 4 * at)

    def _draw(self, operand: Operand) -> int:
        dice = self.dice
        if operand.name == "vm":
            return int(dice.chance(0.7))
        if operand.kind is not Kind.NAME:
            values = operand.values
            return dice.pick(0, values.step, 2, values[0], values[-1], *dice.choices(values, k=4))
        if len({*operand.names.values()}) == 32:
            return self.register(operand.name[0]) if dice.chance(0.95) else 0
        return dice.choice(list(operand.names.values()))
