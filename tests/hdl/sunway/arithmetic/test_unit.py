"""Every instruction against the model, in random streams, and the unit's timing."""

import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from tests.hdl.sunway.arithmetic.bench import UNITS, Bench
from tests.support.marks import slow
from waferlab.cosim.sunway.model.code import decode
from waferlab.cosim.sunway.model.hart import Faulting, Hart
from waferlab.firmware.dice import Dice
from waferlab.firmware.floats import F32, F64
from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.sunway.arch import SW26010
from waferlab.firmware.sunway.cores import ISA, File, Role
from waferlab.hdl.sunway.ports import RESULT

INSTRUCTIONS = [
    *(each for each in rv64.FLOATING if "(" not in each.syntax),
    *(each.instruction for each in rvv.OPERATIONS.values()),
]
TURNS = int(os.environ.get("WAFERLAB_SEEDS", "3"))  # of each instruction, on each unit
FILES = {"rd": File.INTEGER, "fd": File.FLOAT, "vd": File.VECTOR}
SOURCES = {"fs1": "a", "fs2": "b", "fs3": "c", "vs1": "a", "vs2": "b"}
BOX = 0xFFFF_FFFF << 32


class Registers(Hart):
    """A core of the model that can do nothing but arithmetic."""


Registers.__abstractmethods__ = frozenset()


class Case(NamedTuple):
    name: str
    inputs: dict
    expected: dict | None  # none if it is illegal


def element(dice, bits, floating):
    if floating and bits in (32, 64):
        return dice.floating(F32 if bits == 32 else F64)
    top = 1 << bits - 1
    return dice.pick(dice.integer(bits), dice.getrandbits(bits), dice.randrange(34), top, top - 1)


def vector(dice, bits, floating):
    bits = int(min(64, max(8, bits)))
    return sum(element(dice, bits, floating) << at for at in range(0, 256, bits))


def draw(dice, instruction, register):
    """One use of an instruction, with what the model makes of it."""
    operation = rvv.OPERATIONS.get(instruction.name)
    fields = {each.name: dice.choice(each.values) for each in instruction.operands}
    fields |= {name: 1 + "abc".index(port) for name, port in SOURCES.items()}
    fields |= {"rs1": 1, "rm": dice.pick(0, 1, 2, 3, 4, 7, 7), **dict.fromkeys(FILES, register)}
    floating = not operation or operation.floating
    sew = dice.pick(2, 3) if floating and dice.chance(0.9) else dice.randrange(4)
    bits = 8 << sew
    vlmax = max(1, 256 // bits >> dice.pick(0, 0, 1, 2))
    vl, frm = dice.pick(vlmax, dice.randint(0, vlmax)), dice.randrange(dice.pick(5, 5, 5, 8))

    hart = Registers(0)
    hart.sew, hart.vl, hart.vlmax, hart.frm = bits, vl, vlmax, frm
    hart.x[1] = element(dice, 64, False)
    single = bits == 32 if operation else instruction.name.endswith((".s", ".w"))
    for number in (1, 2, 3):
        narrow = dice.floating(F32) | dice.pick(*[BOX] * 9, dice.integer(32) << 32)
        hart.f[number] = narrow if single else dice.floating(F64)
    inputs = {"sew": sew, "vl": vl, "vlmax": vlmax, "frm": frm, "scalar": hart.x[1]}
    if operation:
        hart.v[0], hart.v[1] = dice.getrandbits(256), vector(dice, bits, floating)
        hart.v[2] = vector(dice, bits * operation.source_width, floating and dice.chance(0.9))
        hart.v[2] = hart.v[1] if dice.chance(0.1) else hart.v[2]
        hart.v[register] = vector(dice, bits * operation.result_width, floating)
        inputs |= {"a": hart.v[1], "b": hart.v[2], "c": hart.v[register]}
        inputs |= {"mask": hart.v[0] % (1 << 32), **({"scalar": hart.f[1]} if floating else {})}
    else:
        hart.f[2] = hart.f[1] if dice.chance(0.1) else hart.f[2]
        inputs |= dict(zip("abc", hart.f[1:], strict=False))
    inputs["instruction"] = instruction.encode(**fields)
    try:
        decode(inputs["instruction"], Role.CPE).act(hart, hart.x, 0)
    except Faulting:
        return Case(instruction.name, inputs, None)
    file = FILES[instruction.operands[0].name]
    value = (hart.x, hart.f, hart.v)[file][register]
    expected = {"file": file, "register": register, "value": value, "flags": hart.fflags}
    return Case(instruction.name, inputs, expected)


class Units:
    """The pins of a bench, as numbers for each unit."""

    def __init__(self, arch):
        self._bench = Bench(arch)
        self._pins = self._bench.pins()
        self.state = self._bench.state

    def offer(self, unit, inputs):
        for name, value in inputs.items():
            cells = self._bench.cells(self._pins, name)
            cells[:, unit] = np.frombuffer(value.to_bytes(2 * len(cells), "little"), np.uint16)

    def step(self, valid):
        self._bench.cells(self._pins, "valid")[0] = np.where(valid, 0xFFFF, 0)
        self._bench.step(self._pins.ctypes.data)

    def __getitem__(self, name):
        return self._bench.cells(self._pins, name)[0].tolist()

    def results(self):
        for port in ("piped", "other"):
            cells = self._bench.cells(self._pins, port)
            for unit in np.flatnonzero(cells[0] & 1):
                bits = int.from_bytes(cells[:, unit].tobytes(), "little") % (1 << RESULT.size)
                result = RESULT.from_bits(bits)
                yield unit, {name: result[name] for name in RESULT.members if name != "valid"}


def stream(dice):
    for number, instruction in enumerate(
        dice.sample(INSTRUCTIONS * TURNS, len(INSTRUCTIONS) * TURNS)
    ):
        yield draw(dice, instruction, 4 + number % 28)


@pytest.mark.parametrize(
    "arch",
    [
        SW26010,
        slow(replace(SW26010, fma_cycles=2, divide_bits=4)),
        slow(replace(SW26010, fma_cycles=16, divide_bits=1)),
    ],
    ids=lambda arch: f"{arch.fma_cycles}-{arch.divide_bits}",
)
def test_random_streams_agree_with_the_model(arch):
    units, dice = Units(arch), Dice(arch.fma_cycles)
    streams, owed = [stream(dice) for _ in range(UNITS)], [{} for _ in range(UNITS)]
    offered, legal, waited = [None] * UNITS, set(), 0

    def advance(unit):
        offered[unit] = case = next(streams[unit], None)
        units.offer(unit, case.inputs if case else {"instruction": 0})

    def may_go(unit, case):
        return case and not (case.expected and case.expected["register"] in owed[unit])

    for unit in range(UNITS):
        advance(unit)
    while any(offered) or any(owed):
        valid = [bool(may_go(*each)) and dice.chance(0.9) for each in enumerate(offered)]
        before = units.state.copy()
        units.step(valid)
        assert [bool(each) for each in units["idle"]] == [not each for each in owed]
        assert not (units.state != before).any(axis=0)[np.array(units["asleep"], bool)].any()
        waited += 1
        assert waited < 1000
        for unit, result in units.results():
            case, waited = owed[unit].pop(result["register"]), 0
            assert result == case.expected, (case.name, {k: hex(v) for k, v in case.inputs.items()})
        for unit, (case, ready, illegal) in enumerate(
            zip(offered, units["ready"], units["illegal"], strict=True)
        ):
            assert bool(illegal) == bool(case and not case.expected), case
            assert not (ready and illegal)
            if valid[unit] and ready:
                owed[unit][case.expected["register"]] = case
                legal.add(case.name)
            if valid[unit] and (ready or illegal):
                advance(unit)
    assert legal == {each.name for each in INSTRUCTIONS}


@pytest.mark.parametrize(
    ("name", "sew", "vl", "latency", "interval", "multiply_adds"),
    [
        ("fmadd.d", 0, 0, 7, 1, 1),
        ("fcvt.l.d", 0, 0, 7, 1, 0),
        ("vfmacc.vv", 3, 4, 7, 1, 4),
        ("vfadd.vf", 2, 3, 7, 1, 3),
        ("vfmul.vv", 2, 8, 8, 2, 8),
        ("vfwcvt.f.f.v", 2, 4, 7, 1, 0),
        ("fdiv.d", 0, 0, 30, 30, 0),
        ("vfsqrt.v", 3, 4, 30, 30, 0),
        ("vfdiv.vv", 2, 4, 16, 16, 0),
        ("vfdiv.vv", 2, 8, 31, 31, 0),
        ("flt.d", 0, 0, 2, 1, 0),
        ("vadd.vv", 2, 8, 2, 1, 0),
        ("vslidedown.vi", 0, 32, 2, 1, 0),
        ("vadd.vv", 0, 32, 34, 34, 0),
        ("vmul.vv", 2, 8, 10, 10, 0),
        ("vdiv.vv", 2, 2, 70, 70, 0),
        ("vfredosum.vs", 3, 4, 34, 34, 4),
    ],
)
def test_timing(name, sew, vl, latency, interval, multiply_adds):
    units, instruction = Units(SW26010), ISA[name]
    word = instruction.encode(**{each.name: 1 for each in instruction.operands})
    units.offer(0, {"instruction": word, "sew": sew, "vl": vl, "vlmax": 32 >> sew})
    taken, given, counted = [], [], 0
    for cycle in range(200):
        valid = len(taken) < 2
        units.step(valid)
        taken += [cycle] * bool(valid and units["ready"][0])
        given += [cycle for _ in units.results()]
        counted += units["multiply_adds"][0]
    assert taken == [0, interval]
    assert given == [latency - 1, interval + latency - 1]
    assert counted == 2 * multiply_adds
