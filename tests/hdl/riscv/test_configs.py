"""Cores unlike the WSE's, each against the model that reads the same config."""

import os
import random

import cocotb
import pytest

from tests.hdl.riscv.bench import (
    MEMORY_BYTES,
    REFUSED,
    RETURNING,
    SP,
    STOP,
    Bench,
    Run,
    WatchedCore,
    ends_task,
    mix,
)
from tests.support.scalar_programs import (
    DATA_START,
    ScalarProgram,
    Step,
    encode,
    load_constant,
    random_program,
)
from waferlab.cosim.riscv.core import Core, Trapped
from waferlab.cosim.rtl import run_cocotb
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.rv32 import REGISTERS, RV32, Trap

# Each config, and the addresses at which its memory is tried.
CONFIGS = {
    "wide": (CoreConfig(stack_top=1 << 32, extension=RETURNING), [0xFFFF_8000, 0x7FFF_FE00, 0]),
    "floating": (CoreConfig(address_bits=20, fpu=True, fma_latency=5), [0xF_8000, 0xFE00]),
    "single": (CoreConfig(address_bits=16, fpu=True, half=False, divide=False), [0]),
    "narrow": (
        CoreConfig(
            address_bits=12,
            stack_top=0x1000,
            multiply=False,
            divide=False,
            extension=RETURNING,
            extension_waits=False,
            wipes=True,
        ),
        [0],
    ),
}
CONFIG, BASES = CONFIGS[os.environ.get("CORE_CONFIG", "wide")]
NOP = encode("addi", rd=0, rs1=0, imm=0)
MIX, LAST, GP = RETURNING["mix"], RETURNING["last"], REGISTERS["gp"]
ADD = RV32["add"]
TOP = 1 << CONFIG.address_bits


@pytest.mark.parametrize(
    ("name", "groups"),
    [
        ("wide", "any|returning|waiting|wide"),
        ("floating", "any"),
        ("narrow", "any|returning|wiping"),
        pytest.param("single", "any", marks=pytest.mark.slow),
    ],
)
def test_config(name, groups):
    core = WatchedCore(CONFIGS[name][0])
    run_cocotb(core, __name__, tests=rf"\.({groups})_", env={"CORE_CONFIG": name})


class Model:
    """The bench's memory and extension, round the model of the core."""

    def __init__(self, bench, stack_limit):
        self.memory, self._base = bytearray(bench.memory), bench.base
        self.code_end, self.stack_limit = bench.code_end, stack_limit
        self._core = core = Core(CONFIG, self, self._extend if CONFIG.extension else None)
        self.run = Run()
        core.start(bench.base)
        while not core.idle and not self.run.fault:
            pc = core.pc
            try:
                core.step()
            except Trapped as trap:
                self.run.fault = trap.cause, pc, trap.detail % TOP
            else:
                written = 0 if core.idle else core.written  # the bench checks a stop's write
                self.run.steps.append(Step(pc, written, core.registers[written]))

    def fetch(self, pc):
        return self.load(pc, 4)

    def load(self, address, size):
        return int.from_bytes(self.memory[self._slice(address, size)], "little")

    def store(self, address, size, value):
        self.memory[self._slice(address, size)] = value.to_bytes(size, "little")

    def _slice(self, address, size):
        if not 0 <= address - self._base < MEMORY_BYTES:
            raise Trapped(Trap.BAD_ADDRESS, address)
        return slice(address - self._base, address - self._base + size)

    def _extend(self, instruction, fields):
        if ends_task(instruction.match):
            self._core.stop()
            return 1
        operands = tuple(self._core.registers[fields[name]] for name in ("rs1", "rs2"))
        self.run.sent.append(operands)
        return mix(*operands)


async def compare(dut, words, *, base=BASES[0], stack_limit=0, **options):
    """Runs the words on both. They end at a stop, or at a fault such as that past the last word."""
    program = ScalarProgram(tuple(words))
    bench = Bench(dut, program, config=CONFIG, base=base, stack_limit=stack_limit, **options)
    model = Model(bench, stack_limit)
    await bench.reset()
    run = await bench.run()
    for actual, expected in zip(run.steps, model.run.steps, strict=True):
        assert actual == expected
    assert (run.fault, run.sent) == (model.run.fault, model.run.sent)
    assert bench.memory == model.memory
    return run


def with_extension(word, generator):
    """Half of the operations on two registers keep their operands, and go to the extension."""
    if CONFIG.extension and word & 0x7F == 0x33 and generator.getrandbits(1):
        return word & ~MIX.mask | MIX.match
    return word


def fitted(word):
    """An instruction that the config lacks gives way to an addition of the same registers."""
    return word if CONFIG.instructions.decode(word) else word & ~ADD.mask | ADD.match


@cocotb.test()
async def any_random_programs(dut):
    executed = set()
    for seed in range(9):
        base, generator = BASES[seed % len(BASES)], random.Random(seed)
        words = (*random_program(seed, floats=CONFIG.fpu).words, NOP)
        data = base + min(DATA_START, TOP - 0x100)
        words = [
            *load_constant(GP, data),
            *(with_extension(fitted(w), generator) for w in words[2:]),
        ]
        run = await compare(
            dut,
            words,
            base=base,
            seed=seed,
            refusals=(0, 0.2, 0.6)[seed // 3],
            pauses=0.02 * (seed % 2),
            waits=(0, 0, 1, 2, 5) if CONFIG.extension_waits else (0,),
            stalls=(0, 0, 3),
        )
        assert run.fault[:2] == (Trap.BAD_FETCH, base + 4 * len(words))
        executed |= {CONFIG.instructions.decode(words[(s.pc - base) // 4]).name for s in run.steps}
    assert len(executed) > 0.9 * len(set(RV32) & set(CONFIG.instructions))


@cocotb.test()
async def any_instruction_that_the_config_lacks_is_illegal(dut):
    known = {each.name for each in CONFIG.instructions}
    lacking = [each for each in (*RV32, *RETURNING) if each.name not in known]
    assert lacking
    for instruction in lacking:
        run = await compare(dut, [NOP, instruction.match])
        assert run.fault == (Trap.ILLEGAL_INSTRUCTION, BASES[0] + 4, 0), instruction.name


@cocotb.test()
async def any_address_bit_counts(dut):
    """An address that differs from a good one in any high bit is at fault."""
    for bit in range(min(15, CONFIG.address_bits), 32):
        address = BASES[0] + 12 ^ 1 << bit
        for name in ("lw", "sb"):
            word = encode(name, rd=1, rs1=5, rs2=5, imm=0)
            run = await compare(dut, [*load_constant(5, address), word])
            assert run.fault == (Trap.BAD_ADDRESS, BASES[0] + 8, address % TOP)
        address = BASES[-1] + 12 + (1 << bit) & 0xFFFF_FFFF
        words = [*load_constant(5, address), encode("jalr", rd=1, rs1=5, imm=0), NOP]
        run = await compare(dut, words, base=BASES[-1])
        assert run.fault == (Trap.BAD_FETCH, BASES[-1] + 8, address % TOP)


@cocotb.test()
async def any_stack_overflows_below_its_limit(dut):
    for base in BASES:
        limit = base + 0x1F0
        for drop, overflows in ((0, False), (0x20, False), (0x21, True), (0x800, True)):
            words = [*load_constant(SP, limit + 0x20), encode("addi", rd=SP, rs1=SP, imm=-drop)]
            run = await compare(dut, words, base=base, stack_limit=limit)
            assert run.fault[0] == (Trap.STACK_OVERFLOW if overflows else Trap.BAD_FETCH)


@cocotb.test()
async def returning_a_value_costs_no_cycle(dut):
    words = load_constant(5, 7) + load_constant(6, BASES[0] + 0x800)
    words += [MIX.encode(rd=5, rs1=5, rs2=6), MIX.encode(rd=5, rs1=6, rs2=5)]
    words += [encode("sw", rs2=5, rs1=6, imm=0), MIX.encode(rd=0, rs1=5, rs2=5)]
    run = await compare(dut, [*words, MIX.encode(rd=5, rs1=0, rs2=0), STOP])
    assert run.cycles == list(range(2, 12))
    assert run.steps[4].value == mix(7, BASES[0] + 0x800)


@cocotb.test()
async def returning_gives_way_to_a_stop(dut):
    words = [*load_constant(5, 7), LAST.encode(rd=5), MIX.encode(rd=0, rs1=5, rs2=SP), STOP]
    bench = Bench(dut, ScalarProgram(tuple(words)), config=CONFIG, base=BASES[0])
    await bench.reset()
    await bench.run()
    assert (await bench.run(12)).sent == [(7, CONFIG.stack_top & 0xFFFF_FFFF)]


@cocotb.test()
async def wiping_leaves_every_register_zero_but_sp(dut):
    fills = [encode("addi", rd=each, rs1=0, imm=-1) for each in range(32)]
    shows = [MIX.encode(rd=0, rs1=each, rs2=each) for each in range(32)]
    program = ScalarProgram((*fills, STOP, *shows, STOP))
    bench = Bench(dut, program, config=CONFIG)
    await bench.reset()
    await bench.run()
    await bench.reset(cycles=33)
    expected = [(CONFIG.stack_top if each == SP else 0,) * 2 for each in range(32)]
    assert (await bench.run(4 * 33)).sent == expected


@cocotb.test()
async def waiting_costs_its_cycles_and_sleeps(dut):
    for wait in (1, 2, 3, 20):
        words = [MIX.encode(rd=5, rs1=0, rs2=0), encode("addi", rd=5, rs1=5, imm=1), *[NOP] * 3]
        run = await compare(dut, [*words, STOP], waits=[wait])
        assert run.cycles == [*range(2 + wait, 7 + wait), 7 + 2 * wait]
        # The fetcher fills up in two cycles. The stop is the last word, after an empty write.
        assert run.sleeps == max(0, wait - 2) + wait


@cocotb.test()
async def waiting_does_not_put_off_a_refusal(dut):
    bench = Bench(dut, ScalarProgram((NOP, REFUSED, NOP)), config=CONFIG, waits=[9])
    await bench.reset()
    run = await bench.run()
    assert (run.steps, run.fault, dut.pc.value) == ([Step(0, 0, 0)], None, 4)


@cocotb.test()
async def wide_jumps_reach_across_the_sign_bit_but_not_below_zero(dut):
    there_and_back = [
        encode("jal", rd=1, target=12),
        STOP,
        NOP,
        encode("beq", rs1=0, rs2=0, target=-8),
    ]
    run = await compare(dut, there_and_back, base=0x7FFF_FFF8)
    assert [step.pc for step in run.steps] == [0x7FFF_FFF8, 0x8000_0004, 0x7FFF_FFFC]
    run = await compare(dut, [encode("beq", rs1=0, rs2=0, target=-4)], base=0)
    assert run.fault == (Trap.BAD_FETCH, 0, 0xFFFF_FFFC)
