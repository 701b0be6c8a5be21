"""Cycle counts of the whole tile, measured on the RTL."""

from itertools import pairwise

import numpy as np
import pytest

from tests.support.directed import tensor_instruction
from tests.support.traced import MACROS, TracedDevice, one_pe
from waferlab.firmware import Program, Rect
from waferlab.firmware.wse.arch import CACHE_BASE, WSE2, WSE3
from waferlab.firmware.wse.assembly import assemble
from waferlab.firmware.wse.fabric import EAST, RAMP, WEST
from waferlab.firmware.wse.operations import tensor_operations

# Elements a cycle on WSE-2 and WSE-3, as published, and then the operations that we named.
_WIDTHS = {
    (4, 8): "add16 sub16 and16 or16 xor16 mov16 faddh fsubh fmulh fmach fnegh fabsh fnormh fscaleh",
    (2, 4): "mov32 fadds fsubs fnegs fabss fnorms fscales faddhs fmachs dfilt",
    (1, 8): "addc16 fmaxh fh2xp16 xp162fh",
    (1, 4): "fmaxs fh2s fs2h fs2xp16 xp162fs sar16 sll16 slr16",
    (1, 1): "fmacs fmuls clz ctz popcnt",
    (0, 4): "mac8",
    (0, 1): "fexp2s flog2s frcps frsqrts",
}
WIDTHS = {name: widths for widths, names in _WIDTHS.items() for name in names.split()}

ARRAYS = """
.bss
.balign 64
a:  .space 4096
c:  .space 4096
    .space 16 * (GENERATION - 1)
b:  .space 4096
"""


def _placements(arch, operation):
    """Where dest and src0 lie, and how many elements fit there."""
    if operation.dest.size == operation.src1.size:
        return {"in_place": ("a", "a", 256), "elsewhere": ("c", "a", 256)}
    # Operands that move through the banks at different speeds are bound to meet.
    return {"cached": (CACHE_BASE, CACHE_BASE, arch.cache_bytes // 4)}


def _cycles(device, function):
    """From the function's tensor instruction to the next one."""
    device.forget()
    device.launch(function)
    *_, start, after = (event.cycle for event in device.traced("retire"))
    return after - start


@pytest.mark.parametrize("arch", [WSE2, WSE3], ids=lambda arch: arch.name)
def test_each_operation_reaches_its_width(arch):
    functions, expected = "", {}
    for operation in tensor_operations(arch):
        for placement, (dest, src0, count) in _placements(arch, operation).items():
            name = f"{operation.name}_{placement}"
            expected[name] = count // WIDTHS[operation.name][arch.generation - 2] + 1
            functions += f"""
            {name}:
                vector vd0, {dest}, {count}
                vector va0, {src0}, {count}
                vector vb0, b, {count}
                li a0, 0x3F9D3C01
                {tensor_instruction(operation)}
                finish
            """
    with TracedDevice(one_pe(MACROS + functions + ARRAYS, arch=arch)) as device:
        rng = np.random.default_rng(0)
        for name in "ab":
            device.write(name, rng.standard_normal(2048).astype(np.float16))
        assert {name: _cycles(device, name) for name in expected} == expected


def test_an_accumulator_in_the_cache_runs_at_full_width_wherever_the_source_lies():
    functions = "".join(
        f"""
        {name}_{offset}:
            vector va0, {address}, 128
            vector vb0, c + {offset}, 128
            t.fmach va0, va0, vb0, a0
            finish
        """
        for name, address in (("cache", CACHE_BASE), ("banks", "a"))
        for offset in range(0, 32, 4)
    )
    with TracedDevice(one_pe(MACROS + functions + ARRAYS)) as device:
        cache, banks = (
            [_cycles(device, f"{name}_{offset}") for offset in range(0, 32, 4)]
            for name in ("cache", "banks")
        )
    assert cache == [33] * 8
    assert (min(banks), max(banks)) == (33, 65)


def test_sources_that_share_a_bank_run_at_half_width():
    source = f"""{MACROS}
    main:
        vector vd0, a, 256
        vector va0, a, 256
        vector vb0, c, 256
        t.faddh vd0, va0, vb0
        finish
    {ARRAYS}"""
    with TracedDevice(one_pe(source)) as device:
        device.launch("main")
        beats = device.traced("beat")
    assert [beat.fields.count for beat in beats] == [4] * 64
    assert beats[-1].cycle - beats[1].cycle == 2 * 62


def test_a_tight_loop_loses_few_cycles_between_tensor_instructions():
    source = f"""{MACROS}
    main:
        vector vd0, a, 64
        vector va0, a, 64
        vector vb0, b, 64
        la s0, b
        la s1, c
        addi s2, s1, 2 * 20
    1:  lh a0, 0(s1)
        dsr.base vb0, s0
        t.fmach vd0, va0, vb0, a0
        addi s0, s0, 128
        addi s1, s1, 2
        bne s1, s2, 1b
        finish
    {ARRAYS}"""
    with TracedDevice(one_pe(source)) as device:
        device.launch("main")
        firsts = [beat.cycle for beat in device.traced("beat")][::16]
    lost = {later - earlier - 16 for earlier, later in pairwise(firsts)}
    assert len(firsts) == 20
    assert lost == {7, 8}  # five scalars, a bubble, the start, and at times a bank conflict


CHAIN = f"""{MACROS}
.input_queue 0, IN
main:
    vector va0, data, WORDS
    vector vb1, data, WORDS
    vector vd1, data, WORDS
    fabric in, vb0, IN, 0, WORDS
    fabric out, vd0, OUT, 0, WORDS
    .if X == 0
        li t0, 8                # until the others wait for their first wavelet
    1:  addi t0, t0, -1
        bnez t0, 1b
        t.mov32 vd0, vb1
    .elseif X == LAST
        t.fadds vd1, va0, vb0
    .else
        t.fadds vd0, va0, vb0
    .endif
    finish
.bss
.balign 32
data: .space 4 * WORDS
"""


def _chain_reduce(pes, words):
    program = Program(4, 4)
    for x in range(pes):
        defines = {"X": x, "LAST": pes - 1, "WORDS": words, "IN": (x + 1) % 2, "OUT": x % 2}
        program.place(assemble(CHAIN, defines=defines), Rect(x, 0))
        if x > 0:
            program.route(defines["IN"], WEST, RAMP, Rect(x, 0))
        if x < pes - 1:
            program.route(defines["OUT"], RAMP, EAST, Rect(x, 0))
    data = np.arange(pes * words, dtype=np.float32).reshape(1, pes, words)
    with TracedDevice(program) as device:
        device.write("data", data, Rect(0, 0, pes))
        cycles = device.launch("main")
        total = device.read("data", np.float32, words, Rect(pes - 1, 0))
    np.testing.assert_array_equal(total[0], data.sum(axis=1))
    return cycles


def test_a_chain_reduce_costs_seven_cycles_a_pe_and_one_a_word():
    base = _chain_reduce(2, 16)
    assert _chain_reduce(4, 16) - base == 2 * 7
    assert _chain_reduce(4, 116) - base == 2 * 7 + 100


def test_a_hop_between_tiles_takes_one_cycle_and_a_link_carries_one_wavelet_a_cycle():
    program = Program(4, 4)
    sender = "main: vector vb0, 0, 32; fabric out, vd0, 3, 0, 32; t.mov32 vd0, vb0; finish"
    receiver = "main: fabric in, vb0, 3, 0, 32; vector vd0, 1024, 32; t.mov32 vd0, vb0; finish"
    program.place(assemble(MACROS + sender), Rect(0, 1))
    program.place(assemble(MACROS + receiver), Rect(3, 1))
    program.route(3, RAMP, EAST, Rect(0, 1))
    program.route(3, WEST, EAST, Rect(1, 1, 2))
    program.route(3, WEST, RAMP, Rect(3, 1))
    with TracedDevice(program) as device:
        device.launch("main")
        left = [
            [event.cycle for event in device.traced("out_east", (x, 1)) if event.fields.color == 3]
            for x in range(3)
        ]
    start = left[0][0]
    assert left == [list(range(start + x, start + x + 32)) for x in range(3)]


def test_two_microthreads_alternate_every_cycle():
    source = f"""{MACROS}
    .route 0, RAMP, RAMP
    .task 8, done
    main:
        fabric in, vb0, 0, 1, 64
        vector vd0, c, 64
        t.async activate=8
        t.mov32 vd0, vb0
        vector vb0, b, 64
        fabric out, vd0, 0, 2, 64
        t.async
        t.mov32 vd0, vb0
        task.end
    done:
        finish
    {ARRAYS}"""
    with TracedDevice(one_pe(source)) as device:
        device.launch("main")
        beats = device.traced("beat")
    middle = beats[20:100]
    assert {beat.fields.thread for beat in middle} == {1, 2} != {WSE2.main_thread}
    assert all(a.fields.thread != b.fields.thread for a, b in pairwise(middle))
    assert middle[-1].cycle - middle[0].cycle <= 1.1 * len(middle)


@pytest.mark.parametrize(("hog", "cycles"), [((0, 0), 4), ((1, 0), 4 + 3)], ids=["reads", "writes"])
def test_a_thread_that_hogs_a_bank_gives_way_to_a_fetch(hog, cycles):
    """One instruction in eight is in that bank. Writes that are under way do not give way."""
    pes = {
        (0, 0): ".route 0, RAMP, EAST; vector vb0, a, 100, 0; fabric out, vd0, 0, 2, 100",
        (1, 0): ".route 0, WEST, RAMP; fabric in, vb0, 0, 0, 100; vector vd0, a, 100, 8",
    }
    program = Program(2, 2)
    for pe, operands in pes.items():
        code = (
            "t.async; t.mov32 vd0, vb0; .rept 40; nop; .endr" if pe == hog else "t.mov32 vd0, vb0"
        )
        program.place(assemble(f"{MACROS}main: {operands}; {code}; finish{ARRAYS}"), Rect(*pe))
    with TracedDevice(program) as device:
        device.launch("main")
        retired = [event.cycle for event in device.traced("retire", hog)]
    assert sorted(np.diff(retired[-17:])) == [1] * 14 + [1 + cycles] * 2
