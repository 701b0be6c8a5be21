# amaranth: UnusedElaboratable=no
import dataclasses

import cocotb
import pytest

from tests.hdl.riscv.bench import (
    A0,
    EXTENSION,
    LIKE_THE_WSE,
    MEMORY_BYTES,
    REFUSED,
    SP,
    STACK_TOP,
    STOP,
    Bench,
    WatchedCore,
)
from tests.support.scalar_programs import (
    DATA_BYTES,
    DATA_START,
    ScalarProgram,
    Step,
    encode,
    load_constant,
    random_program,
    run_on_unicorn,
)
from waferlab.cosim.rtl import export_verilog, run_cocotb
from waferlab.firmware.riscv.rv32 import RV32, Trap

NOP = encode("addi", rd=0, rs1=0, imm=0)
SEND = EXTENSION["send"].encode(rs1=5, rs2=6)


@pytest.fixture(scope="module")
def design():
    return export_verilog(WatchedCore(LIKE_THE_WSE))


@pytest.mark.parametrize("group", ["programs", "timing", "faults", "tasks"])
def test_core(design, group):
    run_cocotb(design, __name__, tests=rf"\.{group}_")


async def boot(dut, words, **options):
    bench = Bench(dut, ScalarProgram(tuple(words)), **options)
    await bench.reset()
    return bench


async def run_words(dut, words, **options):
    return await (await boot(dut, [*words, STOP], **options)).run()


@cocotb.test()
async def programs_agree_with_unicorn(dut):
    executed = set()
    for seed in range(24):
        program = random_program(seed, floats=seed % 2)
        expected = run_on_unicorn(program)
        executed |= {RV32.decode(program.words[step.pc // 4]).name for step in expected.steps}
        # Where Unicorn meets a fence, the core meets an extension instruction and then a stall.
        words = [
            SEND if word & 0x7F == RV32["fence"].match and seed % 4 < 2 else word
            for word in program.words
        ]
        bench = Bench(
            dut,
            dataclasses.replace(program, words=(*words, STOP)),
            seed=seed,
            refusals=(0, 0.2, 0.6)[seed % 3],
            stalls=range(6),
        )
        await bench.reset()
        run = await bench.run()
        for actual, step in zip(run.steps, [*expected.steps, Step(program.end, 0, 0)], strict=True):
            assert actual == step, f"seed {seed}: {RV32.decode(program.words[step.pc // 4]).name}"
        assert bench.memory[DATA_START : DATA_START + DATA_BYTES] == expected.data
    assert {each.name for each in RV32} - executed == {"ecall", "ebreak"}


@cocotb.test()
async def programs_multiply_and_divide_corner_values(dut):
    corners = (0, 1, 7, 0xFFFF, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFF9, 0xFFFF_FFFF)
    words = [
        word for index, value in enumerate(corners) for word in load_constant(8 + index, value)
    ]
    for name in ("mul", "mulh", "mulhsu", "mulhu", "div", "divu", "rem", "remu"):
        words += [encode(name, rd=1, rs1=a, rs2=b) for a in range(8, 16) for b in range(8, 16)]
    run = await run_words(dut, words)
    assert run.steps[:-1] == run_on_unicorn(ScalarProgram(tuple(words))).steps


@cocotb.test()
async def programs_use_a_load_as_each_fused_operand(dut):
    words = [*load_constant(5, 0x4040_0000), *load_constant(7, DATA_START)]
    words.append(encode("sw", rs2=5, rs1=7, imm=0))
    for operand in ("rs1", "rs2", "rs3"):
        sources = {"rs1": 5, "rs2": 5, "rs3": 5, operand: 6}
        words += [encode("lw", rd=6, rs1=7, imm=0), encode("fmadd.s", rd=6, **sources)]
    run = await run_words(dut, words)
    assert [step.value for step in run.steps[6::2]] == [0x4140_0000] * 3  # 3 * 3 + 3


LOAD = encode("lw", rd=5, rs1=0, imm=0)
INCREMENT = encode("addi", rd=5, rs1=5, imm=1)
# The cycles from the first instruction's retirement to the second's.
GAPS = {
    "dependent": (1, INCREMENT, INCREMENT),
    "not taken": (1, encode("bne", rs1=0, rs2=0, target=4), NOP),
    "taken": (2, encode("beq", rs1=0, rs2=0, target=4), NOP),
    "jump": (2, encode("jal", rd=1, target=4), NOP),
    "multiply": (1, INCREMENT, encode("mulh", rd=5, rs1=5, rs2=5)),
    "after multiply": (1, encode("mul", rd=5, rs1=5, rs2=5), INCREMENT),
    "divide": (34, INCREMENT, encode("div", rd=5, rs1=5, rs2=5)),
    "load, rs1": (2, LOAD, INCREMENT),
    "load, rs2": (2, LOAD, encode("add", rd=6, rs1=0, rs2=5)),
    "load, store": (2, LOAD, encode("sw", rs2=5, rs1=SP, imm=-4)),
    "load, extension": (2, LOAD, SEND),
    "load, other register": (1, LOAD, encode("add", rd=5, rs1=6, rs2=7)),
    "load, immediate like rs2": (1, LOAD, encode("addi", rd=6, rs1=0, imm=5)),
    "load, immediate like rs1": (1, LOAD, encode("lui", rd=6, imm=5 << 3)),
    "load to x0": (1, encode("lw", rd=0, rs1=0, imm=0), encode("add", rd=6, rs1=0, rs2=0)),
}


@cocotb.test()
async def timing_of_straight_line_code(dut):
    run = await run_words(dut, [INCREMENT] * 10)
    assert run.cycles == list(range(2, 13))


@cocotb.test()
async def timing_of_pairs(dut):
    for name, (gap, *words) in GAPS.items():
        run = await run_words(dut, [*words, NOP, NOP])
        assert run.cycles == [2, *range(2 + gap, 6 + gap)], name


@cocotb.test()
async def timing_after_a_stall(dut):
    for stall in (1, 2, 3, 20):
        run = await run_words(dut, [SEND, *[NOP] * 5], stalls=[stall])
        assert run.cycles == [2, *range(3 + stall, 9 + stall)]
        assert run.sleeps == max(0, stall - 2)  # two words arrive before the pipeline is full


async def expect_fault(dut, x5, word, cause, detail, *, requests=0, **options):
    """`word` runs at address 8, with x5 set and the code ending at 20."""
    words = [*load_constant(5, x5), word, encode("sw", rs2=5, rs1=SP, imm=-4)]
    for refusals in (0, 0.5):
        run = await run_words(dut, words, refusals=refusals, **options)
        assert run.fault == (cause, 8, detail), hex(word)
        assert [step.pc for step in run.steps] == [0, 4]
        assert run.requests == requests


@cocotb.test()
async def faults_on_words_outside_the_table(dut):
    rounds_up = encode("fadd.s", rd=1, rs1=1, rs2=1, rm=0) | 3 << 12
    load_double = encode("lw", rd=1, rs1=0, imm=0) | 3 << 12
    for word in (0, 0xFFFF_FFFF, rounds_up, load_double, STOP | 1 << 7, 0x7B):
        await expect_fault(dut, 0, word, Trap.ILLEGAL_INSTRUCTION, 0)
    for name in ("ecall", "ebreak"):
        await expect_fault(dut, 0, encode(name), Trap.BREAKPOINT, 0)


@cocotb.test()
async def faults_on_bad_targets(dut):
    for distance in (12, 2, -12, 4094):
        for word in (
            encode("jal", rd=1, target=distance),
            encode("beq", rs1=0, rs2=0, target=distance),
        ):
            await expect_fault(dut, 0, word, Trap.BAD_FETCH, 8 + distance & 0xFFFF)
        assert not (await run_words(dut, [encode("bne", rs1=0, rs2=0, target=distance)])).fault
    await expect_fault(dut, 0, encode("jal", rd=1, target=0x1_0000), Trap.BAD_FETCH, 8)
    for target, detail in ((21, 20), (3, 2), (0x8000_0010, 16)):
        await expect_fault(dut, target, encode("jalr", rd=1, rs1=5, imm=0), Trap.BAD_FETCH, detail)


@cocotb.test()
async def faults_past_the_end_of_the_code(dut):
    for entry, retired in ((0, 2), (8, 0), (0xFFFC, 0)):
        run = await (await boot(dut, [NOP, LOAD])).run(entry)
        pc = max(entry, 8)
        assert (run.fault, len(run.steps)) == ((Trap.BAD_FETCH, pc, pc), retired)


@cocotb.test()
async def faults_on_bad_accesses(dut):
    for name, misalignments in (("lh", [1]), ("sh", [3]), ("lw", [1, 2]), ("sw", [2, 3])):
        word = encode(name, rd=1, rs1=5, rs2=5, imm=0)
        for low in misalignments:
            await expect_fault(dut, DATA_START + low, word, Trap.MISALIGNED, DATA_START + low)
            await expect_fault(dut, 0x1_0000 + low, word, Trap.MISALIGNED, low)
        for high in (0x1_0000, 0x8000_0000):
            await expect_fault(dut, high + DATA_START, word, Trap.BAD_ADDRESS, DATA_START)
        await expect_fault(dut, MEMORY_BYTES, word, Trap.BAD_ADDRESS, MEMORY_BYTES, requests=1)


@cocotb.test()
async def faults_on_stack_overflow(dut):
    limit = STACK_TOP - 16
    add, sub = (encode(name, rd=SP, rs1=SP, rs2=5) for name in ("add", "sub"))
    push = encode("addi", rd=SP, rs1=SP, imm=-17)
    for x5, word, detail in (
        (0, push, limit - 1),
        (17, sub, limit - 1),
        (-STACK_TOP - 4, add, 0xFFFC),
    ):
        await expect_fault(dut, x5, word, Trap.STACK_OVERFLOW, detail, stack_limit=limit)
        assert not (await run_words(dut, [*load_constant(5, x5), word])).fault
    for x5, word in (
        (16, sub),
        (STACK_TOP, add),
        (0, encode("addi", rd=SP, rs1=5, imm=0)),
        (0, encode("addi", rd=5, rs1=SP, imm=-17)),
        (0, encode("andi", rd=SP, rs1=SP, imm=-17)),
    ):
        assert not (await run_words(dut, [*load_constant(5, x5), word], stack_limit=limit)).fault


@cocotb.test()
async def tasks_get_their_argument_and_a_fresh_stack(dut):
    show = EXTENSION["send"].encode(rs1=A0, rs2=SP)
    first = [show, *load_constant(SP, 4), encode("addi", rd=5, rs1=A0, imm=0), STOP]
    second = [show, encode("lw", rd=6, rs1=0, imm=0), SEND, STOP]
    for refusals in (0, 0.5):
        bench = await boot(dut, first + second, refusals=refusals)
        assert (await bench.run(0, 0xDEAD_BEEF)).sent == [(0xDEAD_BEEF, STACK_TOP)]
        assert dut.pc.value == 16
        assert (await bench.run(20, 7)).sent == [(7, STACK_TOP), (0xDEAD_BEEF, show)]


@cocotb.test()
async def tasks_halt_at_a_refused_instruction(dut):
    run = await run_words(dut, [NOP, REFUSED, INCREMENT])
    assert (run.steps, run.fault) == ([Step(0, 0, 0)], None)
    assert dut.pc.value == 4
