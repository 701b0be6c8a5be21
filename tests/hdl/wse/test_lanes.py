# amaranth: UnusedElaboratable=no
import functools
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from amaranth import Cat, Module, Signal
from amaranth.hdl import Fragment
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tests.hdl.lib.floating.cases import CASES, assert_same, decode, fma_operands, mpfr_fma
from tests.support import tensor_oracle as oracle
from waferlab.cosim.rtl.vectors import VectorBench
from waferlab.firmware.floats import BF16, F16, F32
from waferlab.firmware.wse.arch import SMALL, TINY, WSE2, WSE3
from waferlab.firmware.wse.operations import Element, Function, tensor_operations
from waferlab.hdl.lib.floating import FMA_LATENCY
from waferlab.hdl.wse.tensor.lanes import Lanes
from waferlab.hdl.wse.tensor.lanes.decoder import halves

SIGN_OFF = CASES >= 1_000_000
PRESETS = (WSE2, WSE3, SMALL, TINY)
VECTORS = ("src0", "src1", "result")


def registers(fragment):
    if "sync" in fragment.statements:
        yield from fragment.statements["sync"]._lhs_signals()
    for child, *_ in fragment.subfragments:
        yield from registers(child)


class LanesInWords(wiring.Component):
    """The vectors in 32-bit words. `changed` says that a flip-flop changed at the last edge."""

    def __init__(self, arch):
        self.lanes = Lanes(arch)
        members = dict(self.lanes.signature.members)
        for name in VECTORS:
            members[name] = (Out if name == "result" else In)(32).array(arch.lanes // 2)
        super().__init__({**members, "changed": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.lanes = fragment = Fragment.get(self.lanes, platform)
        wiring.connect(m, wiring.flipped(self.core), self.lanes.core)
        for name, member in self.lanes.signature.members.items():
            if member.is_port:
                inner, outer = getattr(self.lanes, name), Cat(getattr(self, name))
                m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)
        state = Cat(*registers(fragment))
        before = Signal(len(state))
        m.d.sync += before.eq(state)
        m.d.comb += self.changed.eq(before != state)
        return m


@functools.cache
def bench(arch):
    return VectorBench(LanesInWords(arch))


def run(arch, inputs):
    """Vectors are arrays of 16-bit parts. Results are moved up to the row that asked for them."""
    columns = {name: column for name, column in inputs.items() if name not in VECTORS}
    for name in VECTORS[:2]:
        words = np.ascontiguousarray(inputs[name]).view("<u4")
        columns |= {f"{name}__{at}": word for at, word in enumerate(words.T)}
    padded = {name: np.pad(column, (0, FMA_LATENCY)) for name, column in columns.items()}
    padded["carry"] = np.roll(padded["carry"], 1)
    outputs = bench(arch).run(padded).outputs
    words = [outputs.pop(f"result__{at}") for at in range(arch.lanes // 2)]
    outputs["result"] = np.stack(words, axis=1).astype("<u4").view("<u2")
    outputs["carries"] = np.roll(outputs["carries"], -1)
    late = ("result", "core__result")
    return {
        name: column[FMA_LATENCY:] if name in late else column[:-FMA_LATENCY]
        for name, column in outputs.items()
    }


def vector(rng, arch, elements, size):
    """Packs rows of elements, with noise beyond them."""
    parts = rng.integers(1 << 16, size=(len(elements), arch.lanes), dtype=np.uint16)
    parts.view(f"<u{size}")[:, : elements.shape[1]] = elements
    return parts


class Beats:
    """Full beats of one operation, from arrays with a row for each and a column for each lane."""

    def __init__(self, rng, arch, operation, half, a, b, scalar, expected):
        rows = len(b)
        self.arch, self.operation, self.half = arch, operation, half
        self.a, self.b, self.scalar, self.expected = a, b, scalar, expected
        above = rng.integers(1 << 16, size=rows) << 16 if operation.src1.size == 2 else 0
        self.inputs = {
            "valid": np.ones(rows, int),
            "operation": np.full(rows, operation.code),
            "bf16": np.full(rows, half is BF16) if has_half(operation) else coins(rng, rows),
            "src0": vector(rng, arch, a, operation.src0.size),
            "src1": vector(rng, arch, b, operation.src1.size),
            "scalar": scalar | above,
            "carry": scalar if is_chained(operation) else coins(rng, rows),
        }

    @classmethod
    def at_random(cls, rng, arch, operation, half, rows):
        width = operation.width(arch)
        a, b, scalar = oracle.cases(operation, half, rng, rows * width)
        a, b, scalar = a.reshape(rows, width), b.reshape(rows, width), scalar[::width]
        expected, third = [], scalar
        for at in range(width):
            expected.append(oracle.expected(operation, half, a[:, at], b[:, at], third))
            third = expected[-1] >> 16 if is_chained(operation) else scalar
        return cls(rng, arch, operation, half, a, b, scalar, np.stack(expected, axis=1))

    def check(self, outputs):
        results = np.ascontiguousarray(outputs["result"]).view(f"<u{self.operation.dest.size}")
        for at, expected in enumerate(self.expected.T):
            actual = results[:, at].astype(np.uint64)
            if is_chained(self.operation):
                actual |= (outputs["carries"] >> at & 1) << 16
            where = f"{self.arch.name}, {self.operation.name}, {self.half.name}, element {at}"
            assert_same(actual, expected, self.a[:, at], self.b[:, at], self.scalar, where=where)


def coins(rng, count):
    return rng.integers(2, size=count)


def has_half(operation):
    return Element.HALF in (operation.dest, operation.src1) and operation.name != "mov16"


def is_chained(operation):
    return operation.function is Function.ADD_WITH_CARRY


def variants(arch):
    """Each operation, in each half format that matters to it."""
    return [
        (operation, half)
        for operation in tensor_operations(arch)
        for half in (halves(arch) if has_half(operation) else [F16])
    ]


def each_variant(wanted):
    return pytest.mark.parametrize(
        ("operation", "half"),
        [
            pytest.param(operation, half, id=f"{operation.name}-{half.name}")
            for operation, half in variants(WSE3)
            if wanted(operation)
        ],
    )


def check_every_lane(rng, operation, half, a, b, scalar):
    """Each case meets each lane of each preset. Neighbours get different cases, unless rs1, which
    they share, is part of the case."""
    expected = oracle.expected(operation, half, a, b, scalar)
    for arch in PRESETS:
        if operation in tensor_operations(arch):
            lag = np.arange(operation.width(arch)) * (not operation.function.has_factor)
            at = np.arange(len(a))[:, None] - lag
            beats = Beats(rng, arch, operation, half, a[at], b[at], scalar, expected[at])
            beats.check(run(arch, beats.inputs))


@each_variant(lambda operation: not is_chained(operation))
def test_an_operation_agrees_with_the_oracle(operation, half):
    rng = np.random.default_rng(operation.code)
    in_full = operation.function in (Function.MULTIPLY_ADD, Function.CONVERT)
    operands = oracle.cases(operation, half, rng, CASES if in_full else CASES // 4)
    check_every_lane(rng, operation, half, *operands)


@each_variant(lambda operation: operation.src1.size == 2 and not operation.function.has_src0)
def test_every_16_bit_operand(operation, half):
    rng = np.random.default_rng(1)
    b = rng.permutation(1 << 16).astype(np.uint32)
    check_every_lane(rng, operation, half, b[::-1], b, np.roll(b, 1))


@each_variant(is_chained)
@pytest.mark.parametrize("arch", PRESETS, ids=lambda arch: arch.name)
def test_a_carry_runs_through_the_beat(arch, operation, half):
    beats = Beats.at_random(np.random.default_rng(4), arch, operation, half, CASES // 4)
    beats.check(run(arch, beats.inputs))


@pytest.mark.parametrize(
    ("name", "function", "bound"),
    [
        ("fexp2s", np.exp2, -17),
        ("flog2s", np.log2, -15),
        ("frcps", np.reciprocal, -15),
        ("frsqrts", lambda x: x**-0.5, -17),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_curve_is_within_its_stated_error(name, function, bound):
    operation = next(each for each in tensor_operations(WSE3) if each.name == name)
    beats = Beats.at_random(np.random.default_rng(5), WSE3, operation, F16, CASES // 4)
    bits = run(WSE3, beats.inputs)["result"].view("<u4")[:, 0]
    with np.errstate(all="ignore"):
        true = function(decode(F32, beats.b[:, 0]))
        error = abs(decode(F32, bits) - true) / (1 if name == "flog2s" else abs(true))
    normal = (abs(true) >= np.finfo(np.float32).tiny) & (abs(true) <= np.finfo(np.float32).max)
    assert normal.mean() > 0.4
    assert error[normal].max() <= 2.0**bound


def traffic(rng, arch, count, idle):
    """Every variant and idle cycles, shuffled, and the rows where each variant's beats went."""
    parts = [Beats.at_random(rng, arch, *variant, count) for variant in variants(arch)]
    inputs = {
        name: np.concatenate([part.inputs[name] for part in parts]) for name in parts[0].inputs
    }
    busy = len(inputs["valid"])
    noise = rng.integers(busy, size=int(busy * idle))
    order = rng.permutation(busy + len(noise))
    inputs = {name: np.concatenate([each, each[noise]])[order] for name, each in inputs.items()}
    inputs["valid"] = (order < busy).astype(int)
    ends = np.cumsum([len(part.inputs["valid"]) for part in parts])
    return inputs, list(zip(parts, np.split(np.argsort(order), ends), strict=False))


def core_requests(rng, arch, count):
    half = coins(rng, count) * arch.f16
    choices = []
    for fmt in (F32, F16):
        operands = fma_operands(rng, [fmt] * 4, count)
        above = rng.integers(1 << 32 - fmt.width, size=(3, count)) << fmt.width
        choices.append([*(operands | above), mpfr_fma([fmt] * 4, *operands)])
    *operands, expected = np.choose(half, choices)
    inputs = {f"core__{name}": each for name, each in zip("abc", operands, strict=True)}
    return inputs | {
        "core__half": half,
        "core__valid": coins(rng, count) * arch.scalar_fpu,
    }, expected


# Each is a build of its own, so they wait for a sign-off run.
OTHER_SHAPES = [
    replace(arch, name=f"{arch.name}x{lanes}", lanes=lanes)
    for arch in (WSE2, WSE3)
    for lanes in (2, 4, 8, 16)
    if SIGN_OFF and lanes != arch.lanes
]
# With four lanes, one multiplies f32, one only adds it, and two do without.
FEWER_FORMATS = [
    pytest.param(
        replace(
            WSE3,
            name="+".join(kept) or "none",
            lanes=4,
            scalar_fpu="f32" in kept,
            **{name: name in kept for name in ("f32", "f16", "bf16")},
        ),
        marks=pytest.mark.slow,
    )
    for count in range(3)
    for kept in combinations(("f32", "f16", "bf16"), count)
]
MOVES_ONLY = pytest.param(
    replace(TINY, name="moves", f32=False, integer_ops=False), marks=pytest.mark.slow
)


@pytest.mark.parametrize(
    "arch", [*PRESETS, *OTHER_SHAPES, *FEWER_FORMATS, MOVES_ONLY], ids=lambda arch: arch.name
)
def test_any_operation_or_the_core_may_follow_any_other(arch):
    rng = np.random.default_rng(2)
    inputs, placed = traffic(rng, arch, 200 if arch in PRESETS else 2000, idle=0.2)
    requests, expected = core_requests(rng, arch, len(inputs["valid"]))
    outputs = run(arch, inputs | requests)
    for beats, rows in placed:
        beats.check({name: column[rows] for name, column in outputs.items()})
    if not arch.scalar_fpu:
        return

    ready = outputs["core__ready"] == 1
    served = ready & (requests["core__valid"] == 1)
    assert_same(outputs["core__result"][served], expected[served])
    assert ready[inputs["valid"] == 0].all()
    leaves_free = {beats.operation.name for beats, rows in placed if ready[rows].any()}
    assert leaves_free == {beats.operation.name for beats, rows in placed if ready[rows].all()}
    exact = {"mov16", "mov32", "fnegs", "add16", "sll16", "popcnt"}
    assert leaves_free >= exact | ({"fabsh"} if halves(arch) else set())


@pytest.mark.parametrize("arch", PRESETS, ids=lambda arch: arch.name)
def test_idle_lanes_sleep_and_change_no_state(arch):
    rng = np.random.default_rng(3)
    inputs, _ = traffic(rng, arch, 10, idle=6)
    requests, _ = core_requests(rng, arch, len(inputs["valid"]))
    requests["core__valid"] &= rng.random(len(inputs["valid"])) < 0.1
    outputs = run(arch, inputs | requests)
    asked = inputs["valid"] | requests["core__valid"]
    in_flight = np.convolve(asked, [0] + [1] * FMA_LATENCY)[: len(asked)]
    assert_same(outputs["asleep"], in_flight == 0)
    still = (outputs["asleep"] == 1) & (asked == 0)
    assert still.any()
    assert outputs["changed"].any()
    assert not outputs["changed"][1:][still[:-1]].any()
