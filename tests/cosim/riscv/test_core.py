from dataclasses import replace

import pytest

from tests.support.scalar_programs import DATA_START, encode, random_program, run_on_unicorn
from waferlab.cosim.riscv.core import A0, SP, Core, Trapped, Waiting
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.isa import InstructionSet
from waferlab.firmware.riscv.rv32 import RD, Trap, plain

CONFIG = CoreConfig(address_bits=16, fpu=True)


class FlatBus:
    def __init__(self, words, data=b"", stack_limit=0):
        self.words, self.code_end, self.stack_limit = words, 4 * len(words), stack_limit
        self.data = bytearray(data)

    def fetch(self, pc):
        return self.words[pc // 4]

    def load(self, address, size):
        return int.from_bytes(self.data[address - DATA_START :][:size], "little")

    def store(self, address, size, value):
        start = address - DATA_START
        self.data[start : start + size] = value.to_bytes(size, "little")


@pytest.mark.parametrize("seed", range(20))
def test_random_programs_agree_with_unicorn(seed):
    program = random_program(seed, floats=seed % 2 == 1)
    expected = run_on_unicorn(program)
    core = Core(CONFIG, FlatBus([*program.words, 0], program.data))
    for step in expected.steps:
        pc = core.pc
        core.step()
        assert (pc, core.written, core.registers[core.written]) == step
    assert core.pc == program.end
    assert (core.registers, core.bus.data) == (expected.registers, expected.data)


@pytest.mark.parametrize(
    ("word", "cause", "detail"),
    [
        (0, Trap.ILLEGAL_INSTRUCTION, 0),
        (encode("fadd.s", rd=1, rs1=1, rs2=1, rm=0) | 1 << 12, Trap.ILLEGAL_INSTRUCTION, 0),
        (encode("ebreak"), Trap.BREAKPOINT, 0),
        (encode("jal", rd=1, target=8), Trap.BAD_FETCH, 8),
        (encode("jal", rd=1, target=-4), Trap.BAD_FETCH, 0xFFFF_FFFC),
        (encode("jalr", rd=1, rs1=0, imm=7), Trap.BAD_FETCH, 6),
        (encode("beq", rs1=0, rs2=0, target=2), Trap.BAD_FETCH, 2),
        (encode("lw", rd=1, rs1=SP, imm=2), Trap.MISALIGNED, 0x102),
        (encode("sh", rs2=1, rs1=SP, imm=1), Trap.MISALIGNED, 0x101),
        (encode("addi", rd=SP, rs1=SP, imm=-1), Trap.STACK_OVERFLOW, 0xFF),
        (encode("addi", rd=SP, rs1=SP, imm=-0x104), Trap.STACK_OVERFLOW, 0xFFFF_FFFC),
    ],
)
def test_an_instruction_at_fault_has_no_effect(word, cause, detail):
    core = Core(CONFIG, FlatBus([word, 0], stack_limit=0x100))
    core.registers[SP] = 0x100
    before = list(core.registers)
    with pytest.raises(Trapped) as caught:
        core.step()
    assert (caught.value.cause, caught.value.detail) == (cause, detail)
    assert (core.pc, core.registers) == (0, before)


def test_running_off_the_code_is_a_bad_fetch():
    core = Core(CONFIG, FlatBus([encode("addi", rd=SP, rs1=0, imm=4)], stack_limit=0x100))
    core.step()  # sets sp rather than moving it, so the limit does not apply
    with pytest.raises(Trapped) as caught:
        core.step()
    assert (caught.value.cause, caught.value.detail) == (Trap.BAD_FETCH, 4)


RECEIVE = plain("receive", 0x0B, "rd = the next word, when there is one", RD)
RECEIVING = CoreConfig(stack_top=0x100, extension=InstructionSet([RECEIVE]))


def wait(instruction, fields):
    raise Waiting


def test_an_instruction_that_waits_has_no_effect_until_it_executes():
    inbox = []
    core = Core(
        RECEIVING, FlatBus([RECEIVE.encode(rd=5)]), lambda *_: inbox.pop() if inbox else wait(*_)
    )
    assert (core.step(), core.pc, core.written) == (False, 0, 0)
    inbox.append(-2)
    assert (core.step(), core.pc, core.written) == (True, 4, 5)
    assert core.registers[5] == 0xFFFF_FFFE


def test_a_task_gets_its_argument_and_leaves_a_fresh_stack():
    words = [0, encode("addi", rd=SP, rs1=SP, imm=-16), RECEIVE.encode(rd=A0)]
    core = Core(RECEIVING, FlatBus(words), lambda *_: core.stop())
    core.start(4, argument=7)
    core.step()
    assert (core.idle, core.registers[SP]) == (False, 0xF0)
    core.step()
    assert (core.idle, core.registers[SP], core.registers[A0]) == (True, 0x100, 7)


def test_an_extension_must_keep_to_the_config():
    bus = FlatBus([RECEIVE.encode(rd=5)])
    for config, extension in ((RECEIVING, None), (CONFIG, wait)):
        with pytest.raises(ValueError, match="give `extension` if the config has one"):
            Core(config, bus, extension)
    with pytest.raises(TypeError, match="receive has rd, but the extension returned no value"):
        Core(RECEIVING, bus, lambda *_: None).step()
    with pytest.raises(Waiting):
        Core(replace(RECEIVING, extension_waits=False), bus, wait).step()
