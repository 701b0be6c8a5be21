import operator

import numpy as np
import pytest
import softfloatpy
from amaranth import Module
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from tests.hdl.lib.floating import cases
from tests.support.scalar_cases import FORMATS, sources
from waferlab.cosim.rtl.vectors import VectorBench
from waferlab.firmware.floats import F16, F32
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.rv32 import RV32, Rounding
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating import FusedMultiplyAdd
from waferlab.hdl.riscv.fpu import Fpu

MODES = {
    Rounding.RNE: softfloatpy.RoundingMode.NEAR_EVEN,
    Rounding.RTZ: softfloatpy.RoundingMode.MIN_MAG,
    Rounding.RDN: softfloatpy.RoundingMode.MIN,
    Rounding.RUP: softfloatpy.RoundingMode.MAX,
    Rounding.RMM: softfloatpy.RoundingMode.NEAR_MAX_MAG,
    Rounding.DYN: softfloatpy.RoundingMode.NEAR_EVEN,
}
WORD = 0xFFFF_FFFF

each_format = pytest.mark.parametrize("suffix", FORMATS, ids=lambda suffix: FORMATS[suffix].name)
each_mode = pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode.name)


class FpuWithFma(Component):
    """Someone else has the multiply-adder whenever `taken` is high."""

    def __init__(self):
        self.fpu = Fpu(CoreConfig(fpu=True, shared_fma=True))
        members = {name: each for name, each in self.fpu.signature.members.items() if name != "fma"}
        super().__init__(members | {"taken": In(1), "request": Out(1)})

    def elaborate(self, platform):
        m = Module()
        formats = (F32, F16)
        m.submodules.fpu = fpu = self.fpu
        m.submodules.fma = fma = FusedMultiplyAdd(a=formats, b=formats, c=formats, result=formats)
        for name in ("valid", "instruction", "rs1", "rs2", "rs3"):
            m.d.comb += getattr(fpu, name).eq(getattr(self, name))
        for name in ("done", "result", "asleep"):
            m.d.comb += getattr(self, name).eq(getattr(fpu, name))
        for name in "abc":
            m.d.comb += getattr(fma, name).eq(getattr(fpu.fma, name) ^ -self.taken)
            m.d.comb += getattr(fma, f"{name}_format").eq(fpu.fma.half)
        m.d.comb += [
            fma.result_format.eq(fpu.fma.half),
            fma.valid.eq(fpu.fma.valid | self.taken),
            fpu.fma.ready.eq(~self.taken),
            fpu.fma.result.eq(fma.result),
            self.request.eq(fpu.fma.valid),
        ]
        return m


@pytest.fixture(scope="module")
def bench():
    return VectorBench(FpuWithFma())


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def soft_mode(mode):
    softfloatpy.set_rounding_mode(MODES[mode])
    yield MODES[mode]
    softfloatpy.set_rounding_mode(MODES[Rounding.RNE])


def words(rng, name, count, **fixed):
    """The instruction with random registers and modes, so that decoding cannot lean on them."""
    instruction = RV32[name]
    word = np.full(count, instruction.match)
    for operand in instruction.operands:
        allowed = [fixed[operand.name]] if operand.name in fixed else operand.names.values()
        word |= rng.choice([operand.insert(value) for value in allowed], count)
    return word


def check(bench, name, fmt, operands, expected, **fixed):
    """Runs back to back, with noise in every bit that must not matter. Returns the cycles."""
    rng, count = np.random.default_rng(2), len(expected)
    inputs = {f"rs{number}": rng.integers(WORD + 1, size=count) for number in (1, 2, 3)}
    for port, bits in zip(inputs, operands, strict=False):
        inputs[port] = inputs[port] >> fmt.width << fmt.width | bits
    inputs |= {"valid": 1, "instruction": words(rng, name, count, **fixed)}
    response = bench.run(inputs, until="done")
    cases.assert_same(response.outputs["result"], expected, *operands)
    return set(response.cycles.tolist())


def extended(fmt, bits):
    return (bits ^ fmt.sign) - fmt.sign & WORD


def soft(fmt, function, *operands):
    return map(
        getattr(softfloatpy, f"{fmt.name}_{function}"), *(cases.to_soft(fmt, x) for x in operands)
    )


def as_register(fmt, soft_values):
    return extended(fmt, cases.canonical(fmt, cases.from_soft(soft_values)))


def converted(name, mode):
    """Each mode has its own share of a conversion's cases."""
    (a,) = sources(np.random.default_rng(mode), name, cases.CASES // 5)
    return a.astype(np.int64)


def pairs(rng, fmt):
    """Two operands that are often equal, opposite or close."""
    a = cases.operands(rng, fmt, cases.CASES)
    value = cases.decode(fmt, a)
    alike = cases.nudged(rng, fmt, value) ^ rng.integers(2, size=len(a)) * fmt.sign
    close = cases.operands(rng, fmt, len(a), near=value)
    return a, cases.mix(rng, cases.operands(rng, fmt, len(a)), close, close, alike)


@each_format
@pytest.mark.parametrize(
    ("name", "negate_product", "negate_addend"),
    [("fmadd", 0, 0), ("fmsub", 0, 1), ("fnmsub", 1, 0), ("fnmadd", 1, 1)],
)
def test_fused(bench, rng, suffix, name, negate_product, negate_addend):
    fmt = FORMATS[suffix]
    a, b, c = cases.fma_operands(rng, [fmt] * 4, cases.CASES // 4)
    operands = [a ^ negate_product * fmt.sign, b, c ^ negate_addend * fmt.sign]
    expected = as_register(fmt, soft(fmt, "mul_add", a, b, c))
    assert check(bench, f"{name}.{suffix}", fmt, operands, expected) == {3}


@each_format
@pytest.mark.parametrize("name", ["add", "sub", "mul"])
def test_arithmetic(bench, rng, suffix, name):
    fmt = FORMATS[suffix]
    operands = pairs(rng, fmt)
    expected = as_register(fmt, soft(fmt, name, *operands))
    assert check(bench, f"f{name}.{suffix}", fmt, operands, expected) == {3}


@pytest.mark.parametrize(("suffix", "longest"), [("s", 74), ("h", 35)])
def test_divide(bench, rng, suffix, longest):
    fmt = FORMATS[suffix]
    a, b = sources(rng, f"fdiv.{suffix}", cases.CASES)
    expected = as_register(fmt, soft(fmt, "div", a, b))
    assert max(check(bench, f"fdiv.{suffix}", fmt, [a, b], expected)) == longest


@pytest.mark.parametrize(("suffix", "longest"), [("s", 41), ("h", 21)], ids=["f32", "f16"])
def test_square_root(bench, rng, suffix, longest):
    fmt = FORMATS[suffix]
    (a,) = sources(rng, f"fsqrt.{suffix}", max(cases.CASES, 1 << 16))
    expected = as_register(fmt, soft(fmt, "sqrt", a))
    assert max(check(bench, f"fsqrt.{suffix}", fmt, [a], expected)) == longest


@each_format
@pytest.mark.parametrize("name", ["eq", "lt", "le"])
def test_compare(bench, rng, suffix, name):
    fmt = FORMATS[suffix]
    operands = pairs(rng, fmt)
    expected = getattr(operator, name)(*(cases.decode(fmt, each) for each in operands))
    assert check(bench, f"f{name}.{suffix}", fmt, operands, expected.astype(int)) == {1}


@each_format
@pytest.mark.parametrize(
    ("name", "extreme", "of_zeros"),
    [("fmin", np.fmin, operator.or_), ("fmax", np.fmax, operator.and_)],
)
def test_extremes(bench, rng, suffix, name, extreme, of_zeros):
    fmt = FORMATS[suffix]
    a, b = pairs(rng, fmt)
    numbers = cases.encode(fmt, extreme(cases.decode(fmt, a), cases.decode(fmt, b)))
    expected = np.where((a | b) & fmt.sign - 1, numbers, of_zeros(a, b))
    assert check(bench, f"{name}.{suffix}", fmt, [a, b], extended(fmt, expected)) == {1}


@each_format
@pytest.mark.parametrize("name", ["fsgnj", "fsgnjn", "fsgnjx"])
def test_sign_injection(bench, rng, suffix, name):
    fmt = FORMATS[suffix]
    a, b = pairs(rng, fmt)
    sign = {"fsgnj": b, "fsgnjn": ~b, "fsgnjx": a ^ b}[name] & fmt.sign
    expected = extended(fmt, a & fmt.sign - 1 | sign)
    assert check(bench, f"{name}.{suffix}", fmt, [a, b], expected) == {1}


@each_format
def test_classify(bench, rng, suffix):
    fmt = FORMATS[suffix]
    a = np.arange(1 << 16) if fmt is F16 else cases.operands(rng, fmt, cases.CASES)
    starts = [0, 1, 1 << fmt.fraction_bits, fmt.infinity, fmt.infinity + 1, fmt.nan]
    bit = np.digitize(a & fmt.sign - 1, starts) + 3
    bit = np.where((a >= fmt.sign) & (bit < 8), 7 - bit, bit)
    assert set(bit) == set(range(10))
    assert check(bench, f"fclass.{suffix}", fmt, [a], 1 << bit) == {1}


@each_mode
@each_format
@pytest.mark.parametrize(
    ("integer", "soft_name", "low", "high"),
    [("w", "i32", 1 << 31, (1 << 31) - 1), ("wu", "ui32", 0, WORD)],
)
def test_to_integer(bench, suffix, integer, soft_name, low, high, mode, soft_mode):
    fmt = FORMATS[suffix]
    a = converted(f"fcvt.{integer}.{suffix}", mode)
    convert = getattr(softfloatpy, f"{fmt.name}_to_{soft_name}")
    expected = []
    # What SoftFloat gives for an invalid conversion depends on its build; RISC-V saturates.
    for operand, value in zip(cases.to_soft(fmt, a), cases.decode(fmt, a), strict=True):
        softfloatpy.set_exception_flags(0)
        result = convert(operand, soft_mode).to_int() & WORD
        invalid = softfloatpy.test_exception_flags(softfloatpy.ExceptionFlag.INVALID)
        expected.append((low if value < 0 else high) if invalid else result)
    assert check(bench, f"fcvt.{integer}.{suffix}", fmt, [a], np.array(expected), rm=mode) == {2}


@each_mode
@each_format
@pytest.mark.parametrize(
    ("integer", "soft_name", "soft_type"),
    [("w", "i32", softfloatpy.Int32), ("wu", "ui32", softfloatpy.UInt32)],
)
@pytest.mark.usefixtures("soft_mode")
def test_from_integer(bench, suffix, integer, soft_name, soft_type, mode):
    fmt = FORMATS[suffix]
    a = converted(f"fcvt.{suffix}.{integer}", mode)
    convert = getattr(softfloatpy, f"{soft_name}_to_{fmt.name}")
    expected = as_register(fmt, (convert(soft_type.from_bytes(x.to_bytes(4))) for x in a.tolist()))
    assert check(bench, f"fcvt.{suffix}.{integer}", F32, [a], expected, rm=mode) == {2}


@each_mode
@pytest.mark.parametrize(("name", "source", "to"), [("fcvt.h.s", F32, F16), ("fcvt.s.h", F16, F32)])
@pytest.mark.usefixtures("soft_mode")
def test_between_formats(bench, name, source, to, mode):
    a = converted(name, mode)
    expected = as_register(to, soft(source, f"to_{to.name}", a))
    assert check(bench, name, source, [a], expected, rm=mode) == {2}


def word(name):
    instruction = RV32[name]
    registers = {each.name: 1 for each in instruction.operands if each.name != "rm"}
    return instruction.encode(**registers)


def test_any_instruction_may_follow_any_other(bench, rng):
    names = [each.name for each in RV32 if each.name.startswith("f") and each.name != "fence"]
    inputs = {f"rs{number}": cases.operands(rng, F32, 5000) for number in (1, 2, 3)}
    inputs["instruction"] = np.sort(rng.choice([word(name) for name in names], 5000))
    order = rng.permutation(5000)
    grouped = bench.run({"valid": 1} | inputs, until="done")
    mixed = bench.run({"valid": 1} | {name: x[order] for name, x in inputs.items()}, until="done")
    cases.assert_same(mixed.outputs["result"], grouped.outputs["result"][order])
    cases.assert_same(mixed.cycles, grouped.cycles[order])


def test_it_waits_for_a_shared_multiply_adder(bench):
    operands = {"valid": 1, "instruction": word("fadd.h"), "rs1": F16.one, "rs2": F16.one}
    outputs = bench.run(operands | {"taken": [1, 1, 0, 1, 1]}).outputs
    assert outputs["request"].tolist() == [1, 1, 1, 0, 0]
    assert outputs["asleep"].tolist() == [1, 1, 0, 0, 0]
    assert outputs["done"].tolist() == [0, 0, 0, 0, 1]
    assert outputs["result"][-1] == 0x4000


@pytest.mark.parametrize(
    ("name", "cycles"), [("fmadd.s", 3), ("fcvt.w.s", 2), ("fdiv.s", 28), ("fsqrt.s", 29)]
)
def test_it_goes_quiet_whenever_valid_drops(bench, name, cycles):
    inputs = {"instruction": word(name), "rs1": F32.one, "rs2": F32.one}
    assert bench.run(inputs | {"valid": 1}, until="done").cycles.tolist() == [cycles]
    for held in range(1, cycles):
        outputs = bench.run(inputs | {"valid": [1] * held + [0] * 4}).outputs
        assert outputs["asleep"].tolist() == [0] * (held + 1) + [1] * 3
        assert not outputs["request"][held:].any()


@pytest.mark.parametrize(("latency", "shared"), [(2, False), (3, False), (16, False), (4, True)])
def test_a_sum_takes_one_cycle_more_than_the_configs_latency(latency, shared):
    fpu = Fpu(CoreConfig(fpu=True, fma_latency=latency, shared_fma=shared))

    async def bench(context):
        context.set(fpu.valid, 1)
        for name, one, two in (("fadd.s", F32.one, 0x4000_0000), ("fadd.h", F16.one, 0x4000)):
            for port, value in ((fpu.instruction, word(name)), (fpu.rs1, one), (fpu.rs2, one)):
                context.set(port, value)
            for cycle in range(latency + 1):
                if shared:
                    context.set(fpu.fma.ready, 1)
                    context.set(fpu.fma.result, two if cycle == latency else 1)
                *_, done, result = await context.tick().sample(fpu.done, fpu.result)
                assert done == (cycle == latency)
            assert result == two

    simulator = Simulator(fpu)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
