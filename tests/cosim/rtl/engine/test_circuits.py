"""Compiled circuits against Amaranth's own simulator on random circuits."""

import ctypes
import functools
import operator
import os
import random

import llvmlite.binding as llvm
import numpy as np
import pytest
from amaranth import Cat, ClockDomain, ClockSignal, Const, Instance, Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from waferlab.cosim.rtl.engine import assemble, native
from waferlab.cosim.rtl.engine.compiler.cells import cells_for
from waferlab.cosim.rtl.engine.compiler.circuit import Target, compile_circuit
from waferlab.cosim.rtl.engine.compiler.layout import Ports
from waferlab.cosim.rtl.engine.compiler.scalar import ScalarEmitter
from waferlab.cosim.rtl.engine.compiler.schedule import Tuning
from waferlab.cosim.rtl.engine.compiler.vector import VectorEmitter
from waferlab.firmware.errors import InputError
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.logic import named

INPUTS = (1, 1, 1, 2, 3, 5, 8, 16, 31, 32, 33, 64, 70)
OUTPUTS = 24
CYCLES = 60
COPIES = 4  # with stimuli of their own. Further lanes repeat those
SEEDS = range(int(os.environ.get("WAFERLAB_CIRCUITS", "4")))
BINARY = [
    getattr(operator, name)
    for name in "and_ and_ and_ or_ or_ xor add sub mul eq ne lt le gt ge".split()  # noqa: SIM905
]


class Circuit(wiring.Component):
    """Outputs `now` follow the inputs, and outputs `ahead` only the registers.

    It has copies of a random function, which are `blocks`, or else plain submodules.
    """

    def __init__(self, seed, *, blocks=True):
        self.random, self._seed, self._blocks = random.Random(seed), seed, blocks
        members = {f"i{n}": In(width) for n, width in enumerate(INPUTS)}
        members |= {f"{kind}{n}": Out(72) for kind in ("now", "ahead") for n in range(OUTPUTS)}
        super().__init__(members)
        self.m = Module()
        registers = [
            Signal(width, init=self.random.getrandbits(width))
            for width in self.random.choices((1, 1, 1, 4, 13, 32, 64, 150), k=16)
        ]
        settled = self._grow(list(registers), 50)
        settled = self._grow(settled + self._copy(settled), 10)
        values = self._grow(settled + [getattr(self, f"i{n}") for n in range(len(INPUTS))] * 3, 120)
        for _ in range(3):
            values = self._grow(values + self._copy(values) * 3, 5)
        values = self._grow(values + self._memory(values, 40) + self._memory(values, 136), 40)
        for register in registers:
            self._assign(self.m.d.sync, register, values)
        for n in range(OUTPUTS):
            self.m.d.comb += getattr(self, f"ahead{n}").eq(self.random.choice(settled))
            self._assign(self.m.d.comb, getattr(self, f"now{n}"), values)

    def elaborate(self, platform):
        return self.m

    def _copy(self, values, depth=1):
        def make():
            return Function(self._seed, depth, self._blocks)

        block = Block(f"function{depth}", Function.SIGNATURE, make, combinational=True)
        copy = block.copy() if self._blocks else make()
        self.m.submodules += copy
        self.m.d.comb += [port.eq(self._expression(values, 1)) for port in _side(copy, "i")]
        return _side(copy, "o")

    def _grow(self, values, count):
        for _ in range(count):
            value = self._expression(values, self.random.randrange(1, 5))[
                : self.random.randint(1, 140)
            ]
            values.append(Signal(len(value)))
            self.m.d.comb += values[-1].eq(value)
        return values

    def _bits(self, values, most):
        value = self.random.choice(values)
        return value[self.random.randrange(len(value)) :][:most]

    def _expression(self, values, depth):
        draw = self.random
        if not depth:
            constant = Const(draw.choice((0, 1, 3, 255, draw.getrandbits(40))))
            return draw.choice((draw.choice(values), self._bits(values, 20), constant))
        a, b = (self._expression(values, draw.randrange(depth))[:100] for _ in range(2))
        a, b = (each.as_signed() if draw.random() < 0.2 else each for each in (a, b))
        bit, few = self._bits(values, 1), self._bits(values, draw.randint(1, 7))

        def held():  # Amaranth's simulator extends the sign of a signal, but not of a cast
            return named(self.m, "held", a)

        others = (
            *(lambda: Mux(bit, a, b), lambda: Mux(bit, a, 0), lambda: bit & a.any()),
            *(lambda: ~a, lambda: -a, lambda: a.all(), lambda: a.xor(), lambda: bit | a[0]),
            *(lambda: a << few, lambda: a >> few, lambda: Cat(a, bit.replicate(3), b)),
            *(lambda: held().bit_select(few, 9), lambda: held().word_select(few[:3], 6)),
            *(lambda: a[:30] // b[:9], lambda: a[:40] % b[:33]),
        )
        return draw.choice(BINARY)(a, b) if draw.random() < 0.45 else draw.choice(others)()

    def _assign(self, domain, target, values, depth=2):
        draw, m = self.random, self.m
        kind = draw.randrange(4) if depth else 0
        if kind == 0:
            domain += (target if draw.random() < 0.6 else self._bits([target], 20)).eq(
                self._expression(values, 3)
            )
        elif kind == 1:
            with m.Switch(
                Cat(self._bits(values, 1), self._bits(values, 1), draw.choice(values))[:3]
            ):
                for pattern in ("1-0", "011", "-1-"):
                    with m.Case(pattern):
                        self._assign(domain, target, values, depth - 1)
        else:
            for branch in (m.If, m.Elif)[: kind - 1]:
                with branch(self._bits(values, 2)):
                    self._assign(domain, target, values, depth - 1)
            if draw.random() < 0.5:
                self._assign(domain, target, values, depth - 1)

    def _memory(self, values, width):
        rows = [self.random.getrandbits(width) for _ in range(3)]
        words = memory.Memory(shape=width, depth=3, init=rows)
        self.m.submodules += words
        writer = words.write_port(granularity=8)
        readers = [words.read_port(), words.read_port(transparent_for=[writer])]
        readers.append(words.read_port(domain="comb"))
        self.m.d.comb += [port.addr.eq(self._bits(values, 2)) for port in (writer, *readers)]
        self.m.d.comb += [port.en.eq(self._bits(values, 17)) for port in (writer, *readers[:2])]
        self.m.d.comb += writer.data.eq(Cat(self.random.choices(values, k=9)))
        return [port.data for port in readers] * 4


class Function(Circuit):
    """Without state. Above a `depth` of 0, it has two copies of another."""

    WIDTHS = (1, 7, 17, 40, 70)
    SIGNATURE = wiring.Signature(
        {
            f"{side}{width}": flow(width)
            for width in WIDTHS
            for side, flow in (("i", In), ("o", Out))
        }
    )

    def __init__(self, seed, depth, blocks):
        self.random, self._seed, self._blocks = random.Random(f"{seed} {depth}"), seed, blocks
        wiring.Component.__init__(self, self.SIGNATURE)
        self.m = Module()
        values = self._grow(_side(self, "i") * 2, 12)
        for _ in range(2 * depth):
            values = self._grow(values + self._copy(values, depth - 1), 4)
        for port in _side(self, "o"):
            self._assign(self.m.d.comb, port, values)


def _side(function, side):
    return [getattr(function, f"{side}{width}") for width in Function.WIDTHS]


def _names(kind):
    return [f"{kind}{n}" for n in range(OUTPUTS)]


def _by_amaranth(circuit, stimulus):
    rows = []

    async def bench(context):
        for inputs in stimulus:
            for n, value in enumerate(inputs):
                context.set(getattr(circuit, f"i{n}"), value)
            row = [context.get(getattr(circuit, name)) for name in _names("now")]
            await context.tick()
            rows.append(row + [context.get(getattr(circuit, name)) for name in _names("ahead")])

    simulator = Simulator(circuit)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return rows


class Lanes:
    """A circuit's code and cells. Each lane is due in only some steps, so it keeps its own time."""

    def __init__(self, circuit, target):
        self.circuit = compile_circuit(circuit, Ports(ahead=_names("ahead")), target)
        self.map, self.count = self.circuit.map, target.lanes
        self.cells, self.pins = self._zeros(self.map.cells), self._zeros(self.map.passing)
        for cell, value in self.map.initial:
            self.cells[cell] = value
        self._code = {}
        for module, code in self.circuit.modules.items():
            llvm.parse_assembly(code).verify()
            address = native.loaded(native.assembled(code, module), ["step", "show"])
            call = ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 5)
            scratch = self._zeros(self.map.scratch_bytes[module])
            self._code[module] = scratch, call(address("step")), call(address("show"))

    def _zeros(self, cells):
        room = np.zeros(cells * self.count + 32, np.uint16)
        aligned = room[-room.ctypes.data % 64 // 2 :]
        return aligned[: cells * self.count].reshape(cells, self.count)

    def step(self, lanes, together):
        due = self._zeros(1)
        due[0, lanes] = 0xFFFF
        scratch, *functions = self._code["group" if together else "lane"]
        for lane in [0] if together else lanes:
            places = self.cells[:, lane], self.pins[:, lane], scratch, due, self.cells
            for function in functions:
                function(*(each.ctypes.data for each in places))

    def set(self, lane, port, value):
        slot = self.map.ports[port]
        data = (0xFFFF * value if slot.is_flag else value).to_bytes(
            2 * cells_for(slot.width), "little"
        )
        self.pins[slot.cell :, lane][: len(data) // 2] = np.frombuffer(data, "<u2")

    def get(self, lane, port):
        slot = self.map.ports[port]
        return int.from_bytes(
            self.pins[slot.cell :, lane][: -(-slot.width // 16)].tobytes(), "little"
        )


@functools.cache
def _expected(seed):
    """Some stimuli are mostly zero, so that branches are skipped."""
    draw = random.Random(seed)
    stimuli = [
        [
            [draw.getrandbits(width) * (draw.random() < busy) for width in INPUTS]
            for _ in range(CYCLES)
        ]
        for busy in np.linspace(0.9, 0.2, COPIES).tolist()
    ]
    rows = [_by_amaranth(Circuit(seed, blocks=False), stimulus) for stimulus in stimuli]
    assert len({tuple(row) for row in rows[0]}) > CYCLES // 2
    return stimuli, rows


@pytest.mark.parametrize("target", [Target(1), Target(8), Target(16, blends=True)], ids=str)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_circuit_behaves_the_same(seed, target, monkeypatch):
    if seed % 4:  # a branch wherever one is possible, since so small a circuit would earn few
        for emitter in (ScalarEmitter, VectorEmitter):
            monkeypatch.setattr(emitter, "tuning", Tuning(guard=0.1, branch=0, short_life=seed % 9))
    (stimuli, expected), draw = _expected(seed), random.Random(seed)
    lanes, cycles = Lanes(Circuit(seed), target), [0] * target.lanes
    while unfinished := [lane for lane, cycle in enumerate(cycles) if cycle < CYCLES]:
        due = draw.sample(unfinished, min(len(unfinished), draw.choice((1, 2, 5, 16))))
        for lane in due:
            for number, value in enumerate(stimuli[lane % COPIES][cycles[lane]]):
                lanes.set(lane, f"i{number}", value)
        lanes.step(due, together=target.lanes > 1 and draw.random() < 0.7)
        for lane in due:
            found = [lanes.get(lane, name) for name in _names("now") + _names("ahead")]
            assert found == expected[lane % COPIES][cycles[lane]], (lane, cycles[lane])
            cycles[lane] += 1


@pytest.mark.parametrize(
    ("triple", "name", "feature", "instruction"),
    [
        ("x86_64-linux-gnu", "x86-64", "+sse2", "pcmpeqw"),
        ("x86_64-linux-gnu", "x86-64-v4", "+avx512bw", "vpternlog"),
        ("aarch64-linux-gnu", "generic", "+neon", "cmeq"),
        ("riscv64-linux-gnu", "generic-rv64", "+v", "vmseq"),
    ],
)
def test_the_code_compiles_for_other_processors(triple, name, feature, instruction):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    code = compile_circuit(Circuit(0), Ports(), Target(16)).modules["group"]
    machine = assemble.machine_for(triple, name, feature)
    assert instruction in machine.emit_assembly(llvm.parse_assembly(code))


class Small(wiring.Component):
    def __init__(self, build):
        self._build = build
        super().__init__({"i": In(8), "o": Out(8)})

    def elaborate(self, platform):
        m = Module()
        self._build(m, self.i, self.o)
        return m


def _carry_chain(m, i, o):
    m.d.comb += o.eq(Cat(1, o[:-1]) & i)


def _foreign(m, i, o):
    m.submodules += Instance("vendor_cell", i_a=i, o_z=o)


def _copy_of(m, build):
    signature = wiring.Signature({"i": In(8), "o": Out(8)})
    block = Block("inner", signature, lambda: Small(build), combinational=True)
    m.submodules.inner = block.copy()
    return m.submodules.inner


def _block_with_state(m, i, o):
    inner = _copy_of(m, lambda m, i, o: m.d.sync.__iadd__(o.eq(i)))
    m.d.comb += [inner.i.eq(i), o.eq(inner.o)]


def _block_in_a_loop(m, i, o):
    inner = _copy_of(m, _carry_chain)
    m.d.comb += [inner.i.eq(Cat(1, inner.o)), o.eq(inner.o)]


def _second_clock(m, i, o):
    m.domains.slow = ClockDomain()
    m.d.sync += Signal().eq(1)
    m.d.slow += o.eq(i)


def _clock_as_data(m, i, o):
    m.d.sync += o.eq(ClockSignal())


def _deep_memory(m, i, o):
    m.submodules.deep = deep = memory.Memory(shape=8, depth=1 << 17, init=[])
    port = deep.read_port()
    m.d.comb += [port.addr.eq(i), o.eq(port.data)]


def test_a_word_whose_bits_feed_each_other_is_no_loop():
    lanes = Lanes(Small(_carry_chain), Target(8))
    lanes.set(3, "i", 0b1101_0111)
    lanes.step([3], together=True)
    assert lanes.get(3, "o") == 0b111


@pytest.mark.parametrize(
    ("build", "ahead", "message"),
    [
        (_carry_chain, ["o"], "o must depend on registers alone, but follows i"),
        (_foreign, [], "cannot simulate a.* Instance"),
        (_block_with_state, [], "inner must be combinational, but has inner.o"),
        (_block_in_a_loop, [], "a copy of inner feeds one of its own inputs"),
        (_second_clock, [], "one clock"),
        (_clock_as_data, [], "its clock as data"),
        (_deep_memory, [], "tile.deep is too deep"),
    ],
)
def test_what_cannot_be_exported_is_named(build, ahead, message):
    with pytest.raises(InputError, match=message):
        compile_circuit(Small(build), Ports(ahead=ahead), Target(1))
