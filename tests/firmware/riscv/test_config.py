import pytest

from waferlab.firmware.riscv.assembler import AssemblyError, assemble
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.riscv.isa import InstructionSet, Kind, Operand
from waferlab.firmware.riscv.rv32 import RD, RS1, RS3, plain


def having(name, match, *operands):
    return {"extension": InstructionSet([plain(name, match, "", *operands)])}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"address_bits": 11}, "address_bits must be 12 to 32, not 11"),
        ({"address_bits": 33}, "address_bits must be 12 to 32, not 33"),
        ({"address_bits": 16.0}, "address_bits must be 12 to 32, not 16.0"),
        ({"address_bits": 16, "stack_top": 0x1_0004}, "stack_top must be 0 to 65536, not 65540"),
        ({"stack_top": -4}, "stack_top must be 0 to 4294967296, not -4"),
        ({"fpu": True, "fma_latency": 1}, "fma_latency must be 2 to 16, not 1"),
        ({"fpu": True, "fma_latency": 17}, "fma_latency must be 2 to 16, not 17"),
        ({"fma_latency": 3}, "fma_latency needs fpu=True"),
        ({"shared_fma": True}, "shared_fma needs fpu=True"),
        ({"extension": InstructionSet([])}, "extension must have an instruction, or be None"),
        (having("clash", 0x37), "the encodings of lui and clash overlap"),
        (having("clash", 0x53), "the encodings of fadd.s and clash overlap"),
        (having("fadd.s", 0x0B), "two instructions are named fadd.s"),
        (having("three", 0x0B, RS3), "three has rs3, but an extension gets only rs1 and rs2"),
        (
            having("odd", 0x0B, Operand("rd", Kind.UNSIGNED, RS1.pieces)),
            "odd must have rd where RISC-V has it",
        ),
        (
            having("odd", 0x0B, Operand("flag", Kind.UNSIGNED, ((6, 1, 0),))),
            "odd has flag inside its opcode",
        ),
    ],
)
def test_refuses(settings, message):
    with pytest.raises(ValueError, match=message):
        CoreConfig(**settings)


def test_its_table_serves_the_assembler_and_the_disassembler():
    table = CoreConfig(**having("receive", 0x0B, RD)).instructions
    image = assemble("receive a0\nli a1, 0x12345\nret", table)
    assert disassemble_word(int.from_bytes(image.data[:4], "little"), 0, table) == "receive a0"
    for line in ("fadd.s a0, a0, a0", "fneg.s a0, a0"):
        assert assemble(line, CoreConfig(fpu=True).instructions).code_end == 4
        with pytest.raises(AssemblyError, match="no instruction or macro is named"):
            assemble(line, table)
