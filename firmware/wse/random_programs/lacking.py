"""Code that tries what a tile lacks. It uses numbers, since the assembler refuses the names."""

from collections import defaultdict
from functools import cache

from waferlab.firmware.riscv.isa import Instruction, Kind
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import KEYWORD_NEEDS, MNEMONIC_NEEDS, instruction_set
from waferlab.firmware.wse.random_programs.script import Script
from waferlab.firmware.wse.refusals import with_every_feature
from waferlab.firmware.wse.registers import Register, register_map

Lack = tuple[Instruction, str | None]  # an instruction, or one keyword of it


@cache
def lacking_instructions(arch: Arch) -> list[list[Lack]]:
    """Grouped by what they need, so that a feature with few is tried as often as any."""
    groups: dict[tuple[Feature, ...], list[Lack]] = defaultdict(list)
    for each in instruction_set(with_every_feature(arch)):
        if features := arch.lacks(*MNEMONIC_NEEDS.get(each.mnemonic, ())):
            groups[tuple(features)].append((each, None))
        for operand in each.operands:
            if (need := KEYWORD_NEEDS.get(operand.name)) and arch.lacks(need):
                groups[need,].append((each, operand.name))
    return list(groups.values())


@cache
def lacking_registers(arch: Arch) -> dict[int, Register]:
    """By address."""
    full = register_map(with_every_feature(arch))
    return {address: each for address, (each, _) in full.items() if not each.count(arch)}


def lacking_instruction(script: Script) -> None:
    dice = script.dice
    instruction, keyword = dice.choice(dice.choice(lacking_instructions(script.arch)))
    values = {}
    for operand in instruction.operands:
        legal = list(operand.names.values()) if operand.kind is Kind.NAME else operand.values
        if operand.name == keyword:
            values[operand.name] = dice.choice(legal[1:])
        elif operand.name not in KEYWORD_NEEDS:  # a second reason would hide a miss of the first
            values[operand.name] = dice.choice(legal)
    script.emit(f".word {instruction.encode(**values):#x}")


def lacking_register(script: Script) -> None:
    dice, registers = script.dice, lacking_registers(script.arch)
    register = dice.choice(list(dict.fromkeys(registers.values())))
    address = dice.choice([at for at, each in registers.items() if each is register])
    script.emit(f"li t5, {address:#x}", f"{dice.pick('lh', 'lhu', 'sh')} t6, 0(t5)")
