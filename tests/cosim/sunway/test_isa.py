"""The table of instructions against an assembler that we did not write."""

import random
import re

from elftools.elf.elffile import ELFFile

from waferlab.cosim.toolchain.clang import compile_file
from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.riscv.isa import Kind
from waferlab.firmware.sunway.cores import ISA

# clang refuses registers that overlap, and writes these operands in another way.
FIXED = {"vd": 8, "vs3": 12, "vs1": 16, "vs2": 24, "order": 0, "fm": 0, "reserved": 0, "vtype": 24}


def drawn(instruction, dice):
    values = {
        each.name: dice.choice([*each.names.values()] if each.kind is Kind.NAME else each.values)
        for each in instruction.operands
    }
    return instruction.encode(**values | FIXED | {"target": 16})


def test_clang_assembles_each_standard_instruction_to_the_same_word(tmp_path):
    dice = random.Random(1)
    words = [drawn(each, dice) for each in [*rv64.RV64, *rvv.RVV] for _ in range(4)]
    lines = [re.sub(r"\btop\b", ".+16", disassemble_word(w, 0, ISA, {16: "top"})) for w in words]
    source, output = tmp_path / "all.S", tmp_path / "all.o"
    source.write_text("\n".join(lines) + "\n")
    flags = ["--target=riscv64", "-march=rv64imafd_zve64d", "-mno-relax"]
    compile_file(flags, source, output)
    with output.open("rb") as file:
        code = ELFFile(file).get_section_by_name(".text").data()
    theirs = [int.from_bytes(code[at : at + 4], "little") for at in range(0, len(code), 4)]
    assert list(zip(lines, theirs, strict=True)) == list(zip(lines, words, strict=True))
