"""The cycles in which instructions issue, on sw26010."""

from itertools import pairwise

import pytest

from tests.hdl.sunway.core.bench import DIRECT_CYCLES, Bench
from waferlab.firmware.sunway.memory_map import CODE_BASE

E64 = "vsetivli zero, 4, 24"


def gaps(cycles):
    return [later - earlier for earlier, later in pairwise(cycles)]


@pytest.mark.parametrize(
    ("first", "second", "gap"),
    [
        ("addi t0, a0, 1", "addi t1, a0, 2", 0),
        ("addi t0, a0, 1", "addi a0, a1, 2", 0),
        ("addi t0, a0, 1", "addi t1, t0, 2", 1),
        ("addi t0, a0, 1", "addi t0, a0, 2", 1),
        ("addi zero, a0, 1", "addi zero, zero, 2", 0),
        ("ld t0, 0(a0)", "fadd.d ft0, ft1, ft2", 0),
        ("fadd.d ft5, ft1, ft2", "ld t0, 0(a0)", 0),
        ("fadd.d ft0, ft1, ft2", "mul t0, a0, a0", 1),
        ("ld t0, 0(a0)", "ld t1, 0(a0)", 1),
        ("ld t0, 0(a0)", "addi t1, t0, 1", 4),
        ("ld t0, 0(a0)", "li t0, 1", 4),
        ("vldd v1, 0(a0)", "vfadd.vv v2, v1, v3", 4),
        ("vldd v0, 0(a0)", "vadd.vv v2, v1, v3, v0.t", 4),
        ("vldd v0, 0(a0)", "vadd.vv v2, v1, v3", 0),
        ("vle64.v v1, (a0)", "vse64.v v1, (a0)", 4),
        ("ld t0, 0(a1)", "li t1, 1", 0),
        ("ld t0, 0(a1)", "ld t1, 0(a0)", DIRECT_CYCLES),
        ("sd t0, 0(a1)", "ld t1, 0(a0)", DIRECT_CYCLES),
        ("mul t0, a0, a0", "mul t1, a0, a0", 1),
        ("mul t0, a0, a0", "addi t1, t0, 1", 4),
        ("div t0, a0, a1", "addi t1, t0, 1", 69),
        ("fmadd.d ft0, ft1, ft2, ft3", "fmadd.d ft4, ft1, ft2, ft0", 7),
        ("vfmacc.vv v1, v2, v3", "vfmacc.vv v1, v2, v3", 7),
        ("vfmacc.vv v1, v2, v3", "vfmacc.vv v4, v2, v3", 1),
        ("fadd.d ft0, ft1, ft2", "csrrs t0, 1, zero", 7),
        ("getr v1", "vfadd.vv v2, v1, v3", 1),
        (E64, "vadd.vv v2, v1, v3", 1),
        ("vadd.vv v2, v1, v3", E64, 0),
        ("bnez zero, . + 8", "li t0, 1", 1),
        ("beqz zero, . + 4", "li t0, 1", 2),
        ("j . + 4", "li t0, 1", 1),
    ],
)
def test_the_gap_between_two_instructions(first, second, gap):
    for padding in (4, 5):  # within a word of code, and across two
        bench = Bench(f"{E64}; {'fence;' * (padding + 1)} {first}; {second}; stop")
        bench.received[0].append(0)
        assert gaps(bench.run().cycles())[-2] == gap


def turns(body, padding):
    bench = Bench(f"{E64}; li t0, 5; {'nop;' * padding} 1: {body}; bnez t0, 1b; stop")
    bench.received[0].extend([0] * 20)
    return gaps(bench.run().cycles("bne"))[1:]


@pytest.mark.parametrize("padding", range(8))
def test_a_loop_of_multiply_adds_runs_at_the_peak_wherever_it_starts(padding):
    feeds = [f"{'getr v{}' if n % 2 else 'vldd v{}, 0(a0)'}".format(24 + n) for n in range(8)]
    others = [*feeds, "addi a0, a0, 32", "addi t0, t0, -1"]
    adds = [f"vfmacc.vv v{n}, v{24 + (n + 1) % 8 * (n > 10)}, v23" for n in range(16)]
    adds[:11] = [f"vfmacc.vv v{n}, v22, v23" for n in range(11)]
    pairs = [f"{other}; {add}" for other, add in zip(others, adds, strict=False)]
    assert turns("; ".join([*pairs, *adds[len(others) :]]), padding) == [16] * 3


@pytest.mark.parametrize("padding", range(8))
def test_a_copy_makes_an_access_in_each_cycle_but_that_of_its_branch(padding):
    loads = [f"vle64.v v{n}, (a0); addi a0, a0, 32" for n in range(4)]
    stores = [f"vse64.v v{n}, (a0); addi a0, a0, 32" for n in range(4)]
    assert turns("; ".join([*loads, *stores, "addi t0, t0, -1"]), padding) == [10] * 3
    loads[0] = "vle64.v v0, (a0); addi t0, t0, -1"
    assert turns("; ".join([*loads, *stores]), padding) == [9] * 3


def test_an_access_to_two_words_takes_two_cycles_and_leads_its_pair():
    bench = Bench(f"{E64}; addi a0, a0, 8; li t0, 1; vle64.v v1, (a0); li t1, 1; stop").run()
    assert bench.cycles()[:5] == [0, 0, 1, 3, 3]


def test_a_load_from_the_code_delays_a_fetch_and_loses_no_instruction():
    loads = "; ".join(f"lw x{n}, 0(t0)" for n in range(16, 32))
    bench = Bench(f"auipc t0, 0; {loads}; stop").run()
    assert [each.pc for each in bench.retired] == list(range(CODE_BASE, CODE_BASE + 72, 4))
    assert bench.cycles("lw")[-1] == 18
