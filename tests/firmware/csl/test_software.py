"""What software does for a core that lacks it, against the model's arithmetic.

WAFERLAB_FLOAT_CASES sets how many cases. Unicorn runs the code of a core with no FPU, since it is
far quicker than the model, which runs a fortieth of the cases on the other cores.
"""

import itertools
import math
import operator
import os
from dataclasses import replace

import numpy as np
import pytest
import unicorn
from unicorn import riscv_const

from tests.firmware.csl.support import compile_pe, run
from tests.hdl.lib.floating.cases import patterns
from tests.support.scalar_cases import sources
from waferlab.cosim import Device
from waferlab.cosim.riscv.floats import arithmetic
from waferlab.firmware.floats import BF16, F16, F32
from waferlab.firmware.riscv.rv32 import Rounding
from waferlab.firmware.wse.arch import TINY, WSE2

CASES = int(os.environ.get("WAFERLAB_FLOAT_CASES", "400"))
BATCH = 200
BARE = replace(WSE2, scalar_fpu=False, multiply=False, divide=False)
CORES = {
    "bare": BARE,
    "multiplier": replace(BARE, multiply=True),
    "divider": replace(BARE, divide=True),
    "fpu": replace(BARE, scalar_fpu=True, f16=False),
    "no-divider": replace(WSE2, divide=False),
    "no-halves": replace(WSE2, f16=False),
}
FORMATS = {"f32": F32, "f16": F16, "bf16": BF16}
INTEGERS = ("i16", "u32", "i32", "u64", "i64")
RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
}


def limits(name):
    bits = int(name[1:])
    return range(1 << bits) if name[0] == "u" else range(-1 << bits - 1, 1 << bits - 1)


def wrapped(name, number):
    return (number - limits(name).start) % (1 << int(name[1:])) + limits(name).start


def corners(fmt):
    sizes = (0, 1, 1 << fmt.fraction_bits, fmt.one, fmt.infinity - 1, fmt.infinity)
    return [*sizes, *(each | fmt.sign for each in sizes), fmt.infinity + 1, fmt.nan | fmt.sign | 1]


def floats(rng, count, kind, instruction, arity):
    fmt = FORMATS[kind]
    name = instruction.replace("?", "h" if fmt is F16 else "s")
    columns = (
        (each >> 16 * (fmt is BF16) & 2 * fmt.sign - 1).tolist()
        for each in sources(rng, name, count)[:arity]
    )
    edges = list(itertools.product(corners(fmt), repeat=arity))
    return [*zip(*columns, strict=True), *(edges[at] for at in rng.permutation(len(edges))[:count])]


def integers(rng, count, kind, arity):
    def column():
        halves = zip(*(patterns(rng, 32, count).tolist() for _ in range(2)), strict=True)
        bits = int(kind[1:])
        sizes = (high << 32 | low for high, low in halves)
        shifts = (64 - bits + rng.integers(bits, size=count) * rng.integers(2, size=count)).tolist()
        signs = rng.choice([1, 1, -1], count).tolist()
        return [sign * (size >> by) for size, by, sign in zip(sizes, shifts, signs, strict=True)]

    ends = (1, -1, limits(kind).start, limits(kind).stop - 1)
    rows = [*zip(*(column() for _ in range(arity)), strict=True)]
    rows += itertools.product(ends, repeat=arity)
    return [tuple(wrapped(kind, each) for each in row) for row in rows]


def float_checks(rng, count, kind):
    """Each is the operands' type, an expression of a, b and c, its type, an oracle and cases."""
    unit, single = arithmetic(FORMATS[kind]), arithmetic(F32)

    def check(expression, result, oracle, instruction, arity):
        return kind, expression, result, oracle, floats(rng, count, kind, instruction, arity)

    def relation(holds):
        return lambda a, b: int(holds(unit.value(a), unit.value(b)))

    def truncation(name):
        return lambda a: 0 if unit.is_nan(a) else unit.to_integer(a, limits(name), Rounding.RTZ)

    def from_integer(number):  # a bf16 is made from an f32
        is_bf16 = unit.format is BF16
        return (
            unit.convert(single, single.from_integer(number))
            if is_bf16
            else unit.from_integer(number)
        )

    yield check("a + b", kind, unit.add, "fadd.?", 2)
    yield check("a - b", kind, unit.subtract, "fadd.?", 2)
    yield check("a * b", kind, unit.multiply, "fmul.?", 2)
    yield check("a / b", kind, unit.divide, "fdiv.?", 2)
    yield check("-a", kind, lambda a: a ^ unit.format.sign, "fadd.?", 1)
    for symbol, holds in RELATIONS.items():
        yield check(f"@as(u16, a {symbol} b)", "u16", relation(holds), "fadd.?", 2)
    for name in INTEGERS:
        yield check(f"@as({name}, a)", name, truncation(name), "fcvt.w.?", 1)
        yield check(f"@as({name}, a)", name, truncation(name), "fadd.?", 1)
        yield name, f"@as({kind}, a)", kind, from_integer, integers(rng, count, name, 1)
    if kind != "bf16":
        yield check("@tile_sqrt(a)", kind, unit.square_root, "fsqrt.?", 1)
        yield check("@tile_fma(a, b, c)", kind, unit.multiply_add, "fmadd.?", 3)
    if kind == "f16":
        yield check("@as(f32, a)", "f32", lambda a: single.convert(unit, a), "fcvt.s.h", 1)
        cases = floats(rng, count, "f32", "fcvt.h.s", 1)
        yield "f32", "@as(f16, a)", kind, lambda a: unit.convert(single, a), cases


def integer_checks(rng, count, _):
    def quotient(a, b):
        return abs(a) // abs(b) * int(math.copysign(1, a * b))

    for name in INTEGERS:
        cases = integers(rng, count, name, 2)
        yield name, "a * b", name, operator.mul, cases
        cases = [(a, b) for a, b in cases if b]
        yield name, "a / b", name, quotient, cases
        yield name, "a % b", name, lambda a, b: a - b * quotient(a, b), cases


def bits_of(name):
    return int(name.lstrip("bfiu"))


def source_of(checks):
    """`main` does check number `chosen` on `count` rows."""

    def function(number, given, expression, result):
        operands = "".join(
            f"const {name} = @bitcast({given}, @as(u{bits_of(given)}, rows[at, {column}]));"
            for column, name in enumerate("abc")
        )
        return f"""noinline fn check{number}(at: u16) u64 {{
          {operands} return @as(u64, @bitcast(u{bits_of(result)}, {expression})); }}"""

    functions = "\n".join(function(number, *each[:3]) for number, each in enumerate(checks))
    arms = "".join(f"{number} => check{number}(at)," for number in range(len(checks)))
    return f"""export var rows: [{BATCH}, 3]u64; export var results: [{BATCH}]u64;
        export var chosen: u32; export var count: u32;
        {functions}
        fn main() void {{
          for (@range(u16, @as(u16, count))) |at| {{
            results[at] = switch (chosen) {{ {arms} else => 0 }};
          }}
          done();
        }}"""


class Emulated:
    """As much of a Device as the test needs. It stops at `host.done`, which Unicorn lacks."""

    def __init__(self, program, backend):
        (self._image,) = program.images
        self._machine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        self._machine.mem_map(0, 0x1_0000)
        self._machine.mem_write(0, self._image.data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def write(self, name, array):
        self._machine.mem_write(self._image.symbols[name].address, array.tobytes())

    def read(self, name, dtype):
        symbol = self._image.symbols[name]
        return np.frombuffer(self._machine.mem_read(symbol.address, symbol.size), dtype)

    def launch(self, name):
        end = next(pc for pc, line in self._image.lines.items() if "host.done" in line.text)
        self._machine.reg_write(riscv_const.UC_RISCV_REG_SP, WSE2.sram_bytes)
        self._machine.emu_start(self._image.symbols[name].address, end)


@pytest.mark.parametrize(
    ("core", "kind"),
    [
        *(("bare", each) for each in ("f32", "f16", "integers")),
        *(("multiplier", each) for each in ("f32", "bf16", "integers")),
        ("divider", "integers"),
        ("fpu", "f16"),
        ("no-divider", "f32"),
        pytest.param("no-divider", "f16", marks=pytest.mark.slow),
        pytest.param("no-halves", "f16", marks=pytest.mark.slow),
    ],
)
def test_software_gives_the_bits_of_the_hardware(core, kind):
    arch, rng = CORES[core], np.random.default_rng(20)
    runner, count = (Device, CASES // 40) if arch.scalar_fpu else (Emulated, CASES)
    checks = list((float_checks if kind in FORMATS else integer_checks)(rng, count, kind))
    program = compile_pe(source_of(checks), arch=arch, bf16=kind == "bf16").program
    with runner(program, backend="model") as device:
        for number, (given, expression, result, oracle, cases) in enumerate(checks):
            device.write("chosen", np.uint32([number]))
            for first in range(0, len(cases), BATCH):
                batch = cases[first : first + BATCH]
                rows = [[each % 2**64 for each in (*row, 0, 0)[:3]] for row in batch]
                device.write("rows", np.uint64(rows).ravel().view(np.uint32))
                device.write("count", np.uint32([len(batch)]))
                device.launch("export.main")
                found = device.read("results", np.uint32).ravel().view(np.uint64).tolist()
                for row, got in zip(batch, found, strict=False):
                    wanted = oracle(*row) % (1 << bits_of(result))
                    assert got == wanted, f"{expression} of {given} {[*map(hex, row)]}"


@pytest.mark.slow
def test_libraries_and_wide_integers_give_what_they_do_on_a_full_tile():
    functions = ("sqrt", "invsqrt", "exp", "log", "tanh", "sin", "cos", "floor")
    calls = ", ".join(f"math.{each}(x)" for each in functions)
    source = f"""const math = @import_module("<math>");
        export var given: [6]f32; export var results: [6, 12]f32;
        fn main() void {{
          for (given) |x, at| {{
            const wide = @as(i200, x * 1.0e20);
            const quotient = @as(f32, wide * wide / (@as(i200, at) + 3) % (wide | 1));
            const half = @as(f32, math.exp(@as(f16, x)));
            const product = @as(f32, @as(u128, wide) * @as(u128, wide + 1));
            const row = [12]f32{{ {calls}, math.pow(x, x), quotient, half, product }};
            for (row) |each, column| results[at, column] = each;
          }}
          done();
        }}"""
    inputs = {"given": np.float32([0.3, -2.5, 7.25, 1e-40, 1e30, np.nan])}
    full, bare = (run(source, {"results": np.uint32}, inputs, arch=each) for each in (WSE2, BARE))
    np.testing.assert_array_equal(bare["results"], full["results"])


def measured(statement):
    """The bytes of support code on `tiny`, and the cycles of a launch."""
    source = f"""export var x: f32 = 2.7182817; export var y: f32 = 0.57721566;
        export var m: i32 = 1000000; export var n: i32 = 7;
        fn main() void {{ {statement}; done(); }}"""
    program = compile_pe(source, arch=TINY).program
    lines = program.images[0].lines.values()
    with Device(program, backend="tiled") as device:
        cycles = device.launch("export.main")
    return sum(4 for each in lines if each.file.startswith("<support")), cycles


@pytest.mark.parametrize(
    ("statement", "size", "cycles"),
    [
        ("x = y", 0, 9),
        ("x += y", 344, 75),
        ("x *= y", 328, 65),
        ("x /= y", 320, 215),
        ("x = @tile_sqrt(x)", 260, 234),
        ("x = @tile_fma(x, y, x)", 1000, 100),
        ("m /= n", 120, 225),
    ],
)
def test_a_program_pays_only_for_the_routines_that_it_uses(statement, size, cycles):
    """docs/reference/csl.md gives these figures."""
    assert measured(statement) == (size, cycles)
