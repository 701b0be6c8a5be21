"""The passes over assembly text, and the assembler's macros."""

import random

import pytest
from elftools.elf.elffile import ELFFile

from tests.cosim.sunway.toolchain.running import compiled
from waferlab.cosim.sunway.toolchain.assembly import finish
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.riscv.isa import Kind
from waferlab.firmware.sunway.cores import ISA, OWN

FOUR = "vsetivli zero, 4, e32, mf2, ta, ma"


def test_each_macro_assembles_to_the_word_of_the_table(tmp_path):
    dice = random.Random(1)

    def drawn(operand):
        return dice.choice(
            [*operand.names.values()] if operand.kind is Kind.NAME else operand.values
        )

    words = [each.encode(**{o.name: drawn(o) for o in each.operands}) for each in OWN * 3]
    text = "".join(f"{disassemble_word(word, 0, ISA, {})}\n" for word in words)
    with compiled(tmp_path, "slave.S", text).open("rb") as file:
        code = ELFFile(file).get_section_by_name(".text").data()
    assert code == b"".join(word.to_bytes(4, "little") for word in words)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (
            "addi t0, a0, 32; addi a0, a0, 64; ntl.all; vl1re64.v v8, (t0); ret",
            "addi a0, a0, 64; vldd v8, -32(a0); ret",
        ),
        (  # the sum is needed on one path
            "addi t0, a0, 32; ntl.all; vs1r.v v8, (t0); bnez a1, .LBB1; ret; .LBB1:; sd a1, 0(t0)",
            "addi t0, a0, 32; vstd v8, 32(a0); bnez a1, .LBB1; ret; .LBB1:; sd a1, 0(t0)",
        ),
        (  # the base changes
            "addi t0, a0, 32; ld a0, 0(a1); ntl.all; vs1r.v v8, (t0)",
            "addi t0, a0, 32; ld a0, 0(a1); vstd v8, 0(t0)",
        ),
        (
            f"{FOUR}; .LBB1:; {FOUR}; ntl.all; vle32.v v8, (a0); bnez a1, .LBB1; call f; {FOUR}",
            f"{FOUR}; .LBB1:; vlds v8, 0(a0); bnez a1, .LBB1; call f; {FOUR}",
        ),
        (  # the optimiser has narrowed both
            "vsetivli zero, 2, e32, mf2, ta, ma; ntl.all; vle32.v v8, (a0); ntl.all; ld a0, 8(a0)",
            "vsetivli zero, 2, e32, mf2, ta, ma; vle32.v v8, (a0); ld a0, 8(a0)",
        ),
        (
            "vfirst.m a0, v8; seqz a0, a0",
            "vmv.x.s a0, v8; andi a0, a0, 1; addi a0, a0, -1; seqz a0, a0",
        ),
        (
            "vsetvli zero, a0, e64, m2, ta, ma; vmv.x.s a0, v8",
            "vsetvli zero, a0, e32, m1, tu, mu; csrr gp, vl; vsetivli zero, 1, e64, m1, tu, mu; "
            "vmv.x.s a0, v8; vsetvli zero, gp, e32, m1, tu, mu",
        ),
    ],
)
def test_the_last_changes_to_clangs_output(given, wanted):
    def lines(text):
        parts = text.split("; ")
        return [each if ":" in each else "\t" + each.replace(" ", "\t", 1) for each in parts]

    assert finish("\n".join(lines(given))) == lines(wanted)
