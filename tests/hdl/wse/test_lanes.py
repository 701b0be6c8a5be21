# amaranth: UnusedElaboratable=no
import functools
import os
from dataclasses import replace

import numpy as np
import pytest
from amaranth import Cat, Module, Signal
from amaranth.hdl import Fragment
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tests.hdl.lib.floating.cases import CASES, assert_same, fma_operands, mpfr_fma
from tests.support import tensor_oracle as oracle
from waferlab.cosim.rtl.vectors import VectorBench
from waferlab.firmware.floats import BF16, F16, F32
from waferlab.firmware.wse.arch import SMALL, WSE2, WSE3
from waferlab.firmware.wse.operations import Element, Function, tensor_operations
from waferlab.hdl.lib.floating import FMA_LATENCY
from waferlab.hdl.wse.tensor.lanes import Lanes

SIGN_OFF = "WAFERLAB_FLOAT_CASES" in os.environ
HALVES = (F16, BF16)
PRESETS = (WSE2, WSE3, SMALL)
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
    outputs = bench(arch).run(padded).outputs
    words = [outputs.pop(f"result__{at}") for at in range(arch.lanes // 2)]
    outputs["result"] = np.stack(words, axis=1).astype("<u4").view("<u2")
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
    """Full beats of one operation, from arrays with a row for each."""

    def __init__(self, rng, arch, operation, half, a, b, scalar):
        rows, width = b.shape
        self.operation, self.half = operation, half
        self.chained = operation.function is Function.ADD_WITH_CARRY
        carry = scalar if self.chained else rng.integers(2, size=rows)
        above = rng.integers(1 << 16, size=rows) << 16 if operation.src1.size == 2 else 0
        has_halves = Element.HALF in (operation.dest, operation.src1)
        self.inputs = {
            "valid": np.ones(rows, int),
            "operation": np.full(rows, operation.code),
            "bf16": np.full(rows, half is BF16) if has_halves else rng.integers(2, size=rows),
            "src0": vector(rng, arch, a, operation.src0.size),
            "src1": vector(rng, arch, b, operation.src1.size),
            "scalar": scalar | above,
            "carry": carry,
        }
        self.operands, self.expected = [], []
        for at in range(width):
            self.operands.append((a[:, at], b[:, at], scalar))
            self.expected.append(oracle.expected(operation, half, *self.operands[-1]))
            if self.chained:
                scalar = self.expected[-1] >> 16

    @classmethod
    def at_random(cls, rng, arch, operation, half, count):
        width = operation.width(arch)
        a, b, scalar = oracle.cases(operation, half, rng, count + -count % width)
        if operation.function is Function.MULTIPLY_ADD:
            # A beat shares rs1, and a case is a corner only with its own. So each gets a beat, in
            # which the other lanes have its neighbours' operands, and the lanes take turns.
            rows = np.arange(len(a))[:, None]
            neighbours = rows - rows % width + np.arange(width)
            return cls(rng, arch, operation, half, a[neighbours], b[neighbours], scalar)
        a, b = a.reshape(-1, width), b.reshape(-1, width)
        return cls(rng, arch, operation, half, a, b, scalar[::width])

    def check(self, outputs):
        results = np.ascontiguousarray(outputs["result"]).view(f"<u{self.operation.dest.size}")
        for at, (expected, operands) in enumerate(zip(self.expected, self.operands, strict=True)):
            actual = results[:, at].astype(np.uint64)
            if self.chained:
                actual |= (outputs["carries"] >> at & 1) << 16
            where = f"{self.operation.name}, {self.half.name}, element {at}"
            assert_same(actual, expected, *operands, where=where)


def variants(arch):
    """Each operation, in each half format that matters to it."""
    return [
        (operation, half)
        for operation in tensor_operations(arch)
        for half in (HALVES if Element.HALF in (operation.dest, operation.src1) else HALVES[:1])
    ]


def each_variant(wanted=lambda operation: True):
    return pytest.mark.parametrize(
        ("arch", "operation", "half"),
        [
            pytest.param(arch, operation, half, id=f"{arch.name}-{operation.name}-{half.name}")
            for arch in PRESETS
            for operation, half in variants(arch)
            if wanted(operation)
        ],
    )


@each_variant()
def test_an_operation_agrees_with_the_oracle(arch, operation, half):
    beats = Beats.at_random(np.random.default_rng(operation.code), arch, operation, half, CASES)
    beats.check(run(arch, beats.inputs))


@each_variant(lambda operation: operation.src1.size == 2 and not operation.function.has_src0)
def test_every_16_bit_operand(arch, operation, half):
    """Each value meets one lane, or at sign-off all of them."""
    rng, width = np.random.default_rng(1), operation.width(arch)
    values = rng.permutation(1 << 16).astype(np.uint32).reshape(-1, width)
    b = np.concatenate([np.roll(values, by, axis=1) for by in range(width if SIGN_OFF else 1)])
    beats = Beats(rng, arch, operation, half, b[::-1], b, b[:, 0])
    beats.check(run(arch, beats.inputs))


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


def core_requests(rng, count):
    half = rng.integers(2, size=count)
    choices = []
    for fmt in (F32, F16):
        operands = fma_operands(rng, [fmt] * 4, count)
        above = rng.integers(1 << 32 - fmt.width, size=(3, count)) << fmt.width
        choices.append([*(operands | above), mpfr_fma([fmt] * 4, *operands)])
    *operands, expected = np.choose(half, choices)
    inputs = {f"core__{name}": each for name, each in zip("abc", operands, strict=True)}
    return inputs | {"core__half": half, "core__valid": rng.integers(2, size=count)}, expected


# Each is a build of its own, so they wait for a sign-off run.
OTHER_SHAPES = [
    replace(arch, name=f"{arch.name}x{lanes}", lanes=lanes)
    for arch in PRESETS
    for lanes in (2, 4, 8, 16)
    if SIGN_OFF and lanes != arch.lanes
]


@pytest.mark.parametrize("arch", [*PRESETS, *OTHER_SHAPES], ids=lambda arch: arch.name)
def test_any_operation_or_the_core_may_follow_any_other(arch):
    rng = np.random.default_rng(2)
    inputs, placed = traffic(rng, arch, 200 * arch.lanes, idle=0.2)
    requests, expected = core_requests(rng, len(inputs["valid"]))
    outputs = run(arch, inputs | requests)
    for beats, rows in placed:
        beats.check({name: column[rows] for name, column in outputs.items()})

    ready = outputs["core__ready"] == 1
    served = ready & (requests["core__valid"] == 1)
    assert_same(outputs["core__result"][served], expected[served])
    assert ready[inputs["valid"] == 0].all()
    leaves_free = {beats.operation.name for beats, rows in placed if ready[rows].any()}
    assert leaves_free == {beats.operation.name for beats, rows in placed if ready[rows].all()}
    assert leaves_free >= {"mov16", "mov32", "fnegs", "fabsh", "add16", "sll16", "popcnt"}


@pytest.mark.parametrize("arch", PRESETS, ids=lambda arch: arch.name)
def test_idle_lanes_sleep_and_change_no_state(arch):
    rng = np.random.default_rng(3)
    inputs, _ = traffic(rng, arch, 20, idle=6)
    requests, _ = core_requests(rng, len(inputs["valid"]))
    requests["core__valid"] &= rng.random(len(inputs["valid"])) < 0.1
    outputs = run(arch, inputs | requests)
    asked = inputs["valid"] | requests["core__valid"]
    in_flight = np.convolve(asked, [0] + [1] * FMA_LATENCY)[: len(asked)]
    assert_same(outputs["asleep"], in_flight == 0)
    still = (outputs["asleep"] == 1) & (asked == 0)
    assert still.any()
    assert outputs["changed"].any()
    assert not outputs["changed"][1:][still[:-1]].any()
