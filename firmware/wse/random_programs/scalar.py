"""Scalar code, drawn from the instruction table. Each piece leaves by its end."""

from functools import cache

from waferlab.firmware.riscv.isa import OPCODE_MASK, Instruction, Kind
from waferlab.firmware.riscv.rv32 import REGISTERS, RV32
from waferlab.firmware.wse.arch import CACHE_BASE, Arch
from waferlab.firmware.wse.instructions import instruction_set
from waferlab.firmware.wse.random_programs.script import Script

_LOAD, _STORE, _BRANCH, _JALR, _JAL, _SYSTEM = 0x03, 0x23, 0x63, 0x67, 0x6F, 0x73


def _with_opcode(*opcodes: int) -> list[Instruction]:
    return [each for each in RV32 if each.match & OPCODE_MASK in opcodes]


ACCESSES, HALTING = _with_opcode(_LOAD, _STORE), _with_opcode(_SYSTEM)
_BRANCHES = _with_opcode(_BRANCH)
_SPECIAL = _with_opcode(_LOAD, _STORE, _BRANCH, _JALR, _JAL, _SYSTEM)


@cache
def _arithmetic_of(arch: Arch) -> list[Instruction]:
    return [each for each in instruction_set(arch) if each in RV32 and each not in _SPECIAL]


def fill(script: Script, instruction: Instruction, **given: object) -> None:
    """Emit the instruction, with random values for the operands not given."""
    dice = script.dice
    for operand in instruction.operands:
        if operand.name in given:
            continue
        if operand.names is REGISTERS:
            given[operand.name] = dice.choice(script.registers) if dice.chance(0.95) else "zero"
        elif operand.kind is Kind.NAME:
            given[operand.name] = dice.choice(list(operand.names))
        else:
            values = operand.values
            given[operand.name] = dice.pick(0, 1, values[0], values[-1], *dice.sample(values, 2))
    script.write(instruction, **given)


def fresh_register(script: Script) -> str:
    """A register with a new value, since chains of results decay to zero or NaN."""
    register = script.dice.choice(script.registers)
    script.emit(f"li {register}, {script.dice.word():#x}")
    return register


def arithmetic(script: Script) -> None:
    if script.dice.chance(0.3):
        fresh_register(script)
    fill(script, script.dice.choice(_arithmetic_of(script.arch)))


def access_size(instruction: Instruction) -> int:
    return 1 << (instruction.match >> 12 & 3)


def access(script: Script) -> None:
    """A load or a store, mostly where the threads are busiest."""
    dice, arch = script.dice, script.arch
    instruction = dice.choice(ACCESSES)
    size = access_size(instruction)
    offset = dice.randrange(0, dice.pick(64, 64, script.arena_bytes), size)
    if dice.chance(0.8):
        fill(script, instruction, rs1="s0", imm=offset)
    elif arch.cache_bytes and dice.chance(0.6):
        script.emit(f"li t5, {CACHE_BASE:#x}")
        fill(script, instruction, rs1="t5", imm=offset % arch.cache_bytes)
    else:
        script.emit("addi sp, sp, -64")
        fill(script, instruction, rs1="sp", imm=offset % 64)
        script.emit("addi sp, sp, 64")


def delay(script: Script, turns: int) -> None:
    """A loop, whose loads and stores race with the threads."""
    top = script.label()
    script.emit(f"li tp, {turns}", f"{top}:")
    straight(script)
    script.emit("addi tp, tp, -1", f"bnez tp, {top}")


def straight(script: Script) -> None:
    for _ in range(script.dice.randint(0, 3)):
        script.dice.pick(arithmetic, access)(script)


def scalar_code(script: Script) -> None:
    for _ in range(script.dice.randint(1, 6)):
        script.dice.weighted({arithmetic: 6, access: 4, _skip: 1.5, _loop: 0.3})(script)


def _loop(script: Script) -> None:
    delay(script, script.dice.randint(1, 4))


def _skip(script: Script) -> None:
    dice, target = script.dice, script.label()
    if dice.chance(0.7):
        fill(script, dice.choice(_BRANCHES), target=target)
    elif dice.chance(0.5):
        fill(script, RV32["jal"], target=target)
    else:
        offset = dice.randint(-40, 40)
        script.emit(f"li t5, {target} + {dice.getrandbits(1) - offset}")  # bit 0 is dropped
        fill(script, RV32["jalr"], rs1="t5", imm=offset)
    with script.perhaps_skipped():
        straight(script)
    script.emit(f"{target}:")
