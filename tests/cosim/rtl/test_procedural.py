"""The procedural export, run by Icarus, against Amaranth's own simulator on random circuits."""

import operator
import random
import re

import pytest
from amaranth import Cat, ClockDomain, Const, Instance, Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from waferlab.cosim.rtl.commands import run_tool
from waferlab.cosim.rtl.procedural import export_procedure
from waferlab.cosim.rtl.simulators import find_simulator
from waferlab.firmware.errors import InputError
from waferlab.hdl.lib.logic import named

INPUTS = (1, 1, 1, 2, 3, 5, 8, 16, 31, 32, 33, 64, 70)
OUTPUTS = 24
CYCLES = 120
BINARY = [
    getattr(operator, name)
    for name in "and_ and_ and_ or_ or_ xor add sub mul eq ne lt le gt ge".split()  # noqa: SIM905
]


class Circuit(wiring.Component):
    """Outputs `now` follow the inputs, and outputs `ahead` only the registers."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        members = {f"i{n}": In(width) for n, width in enumerate(INPUTS)}
        members |= {f"{kind}{n}": Out(72) for kind in ("now", "ahead") for n in range(OUTPUTS)}
        super().__init__(members)
        self.m = Module()
        registers = [
            Signal(width, init=self.random.getrandbits(width))
            for width in self.random.choices((1, 1, 1, 4, 13, 32, 64, 150), k=16)
        ]
        settled = self._grow(list(registers), 60)
        values = self._grow(settled + [getattr(self, f"i{n}") for n in range(len(INPUTS))] * 3, 120)
        values = self._grow(values + self._memory(values, 40) + self._memory(values, 136), 40)
        for register in registers:
            self._assign(self.m.d.sync, register, values)
        for n in range(OUTPUTS):
            self.m.d.comb += getattr(self, f"ahead{n}").eq(self.random.choice(settled))
            self._assign(self.m.d.comb, getattr(self, f"now{n}"), values)

    def elaborate(self, platform):
        return self.m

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
        rows = [self.random.getrandbits(width) for _ in range(4)]
        words = memory.Memory(shape=width, depth=4, init=rows)
        self.m.submodules += words
        writer = words.write_port(granularity=8)
        readers = [words.read_port(), words.read_port(transparent_for=[writer])]
        readers.append(words.read_port(domain="comb"))
        self.m.d.comb += [port.addr.eq(self._bits(values, 2)) for port in (writer, *readers)]
        self.m.d.comb += [port.en.eq(self._bits(values, 17)) for port in (writer, *readers[:2])]
        self.m.d.comb += writer.data.eq(Cat(self.random.choices(values, k=9)))
        return [port.data for port in readers] * 4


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


def _by_procedure(circuit, stimulus, folder):
    verilog = export_procedure(circuit, "top", ahead=_names("ahead")).verilog
    lines = ["integer row;", "initial begin"]
    for name, last in re.findall(r"^reg \S+ (\w+)(?: \[0:(\d+)\])? /\*", verilog, re.MULTILINE):
        lines.append(
            f"for (row = 0; row <= {last}; row++) {name}[row] = 0;" if last else f"{name} = 0;"
        )
    lines.append("start(); show();")
    shown = _names("now") + _names("ahead")
    for inputs in stimulus:
        lines += [f"i{n} = 128'h{value:x};" for n, value in enumerate(inputs)]
        lines.append(f'step(); show(); $display("{"%h " * len(shown)}", {", ".join(shown)});')
    (folder / "top.sv").write_text(
        verilog.replace("endmodule", "\n".join([*lines, "end endmodule"]))
    )
    icarus = find_simulator("icarus")
    run_tool([icarus.program, "-g2012", "-o", "top", "top.sv"], folder=folder)
    output = run_tool([icarus.program.with_name("vvp"), "top"], folder=folder)
    return [[int(word, 16) for word in line.split()] for line in output.splitlines()]


@pytest.mark.parametrize("seed", range(6))
def test_a_random_circuit_behaves_the_same(seed, tmp_path):
    draw = random.Random(seed)
    stimulus = [
        [draw.getrandbits(width) * (draw.random() < 0.8) for width in INPUTS] for _ in range(CYCLES)
    ]
    expected = _by_amaranth(Circuit(seed), stimulus)
    assert len({tuple(row) for row in expected}) > CYCLES // 2
    assert _by_procedure(Circuit(seed), stimulus, tmp_path) == expected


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


def _second_clock(m, i, o):
    m.domains.slow = ClockDomain()
    m.d.sync += Signal().eq(1)
    m.d.slow += o.eq(i)


def test_a_word_whose_bits_feed_each_other_is_no_loop():
    assert export_procedure(Small(_carry_chain), "top").ports == {"i": 8, "o": 8}


@pytest.mark.parametrize(
    ("build", "ahead", "message"),
    [
        (_carry_chain, ["o"], "o must depend on registers alone, but follows i"),
        (_foreign, [], "cannot simulate a.* Instance"),
        (_second_clock, [], "one clock"),
    ],
)
def test_what_cannot_be_exported_is_named(build, ahead, message):
    with pytest.raises(InputError, match=message):
        export_procedure(Small(build), "top", ahead=ahead)
