"""The timestamp, the random generator, the event counts and the threads' registers."""

import numpy as np
import pytest

from tests.support.directed import LOG, findings, log
from tests.support.traced import MACROS, TracedDevice, checked_device, one_pe
from waferlab.firmware import WSE2, Program
from waferlab.firmware.wse.assembly import assemble
from waferlab.firmware.wse.registers import THREAD_CHANNELS, THREAD_OPERANDS


def _xorshift(state):
    for shift in (13, -17, 5):
        state ^= state << shift & 0xFFFF_FFFF if shift > 0 else state >> -shift
    return state


def test_the_timestamp_counts_the_cycles_since_the_hold_ended():
    source = f"{MACROS}{LOG}\nmain: peek CYCLE; peek CYCLE + 2; peek CYCLE + 4; finish"
    with TracedDevice(one_pe(source)) as device:
        device.launch("main")
        first = next(event for event in device.traced("access") if not event.fields.host)
        (start,) = device.traced("task")
        assert log(device) == [first.cycle - start.cycle, 0, 0]


def test_each_pe_draws_its_own_random_numbers(backend):
    program = Program(2, 2)
    draw = "rand.next; peek RANDOM; peek RANDOM + 2"
    source = f"main: {draw}; poke RANDOM, 1; poke RANDOM + 2, 0; {draw}; finish"
    program.place(assemble(MACROS + LOG + source))
    with checked_device(program, backend) as device:
        device.launch("main")
        for y, x in np.ndindex(2, 2):
            numbers = np.array(log(device, x, y), np.uint16).view(np.uint32).tolist()
            assert numbers == [_xorshift(0xDEADBEEF ^ (y << 16 | x)), 270369]


EXCHANGE = f"""{MACROS}{LOG}
main:
    .if SENDS
        .route 0, RAMP, EAST
        li t0, DELAY
    1:  addi t0, t0, -1
        bnez t0, 1b
        vector vb0, numbers, 10
        fabric out, vd0, 0, 0, 10
        t.mov16 vd0, vb0
    .else
        .route 0, WEST, RAMP
        vector va0, buffer, 10
        fabric in, vb0, 0, 0, 10
        t.fmach va0, va0, vb0, a0
    .endif
    finish
"""


def _exchange(delay):
    program = Program(2, 2)
    for x in range(2):
        image = assemble(EXCHANGE, defines={"SENDS": 1 - x, "DELAY": delay})
        program.place(image, np.arange(4).reshape(2, 2) == x)
    return program


def test_the_counts_that_do_not_depend_on_timing(backend):
    with checked_device(_exchange(5), backend) as device:
        device.launch("main")
        events = device.events()
    assert events["instructions"][0].tolist() == [1 + 2 * 5 + 4 + 3 + 1 + 2, 4 + 3 + 1 + 2]
    assert events["multiply_adds"][0].tolist() == [0, 10]
    assert events["hops"].tolist() == [[10, 0], [0, 0]]


def test_a_wait_for_wavelets_counts_as_stalled_though_the_tile_sleeps():
    counts = []
    for delay in (10, 110):
        with checked_device(_exchange(delay)) as device:
            device.launch("main")
            counts.append(device.events())
    more = {name: (counts[1][name] - counts[0][name])[0].tolist() for name in counts[0]}
    assert more["awake_cycles"] == [300, 0]  # two instructions and a bubble
    assert more["stalled_cycles"] == [0, 300]


def test_sources_in_one_bank_cost_a_conflict_cycle_a_beat():
    def counted(beats):
        source = f"""{MACROS}
        main:
            vector vd0, 0xF000, {4 * beats}
            vector va0, 4096, {4 * beats}
            vector vb0, 8192, {4 * beats}
            t.faddh vd0, va0, vb0
            finish
        """
        with checked_device(one_pe(source)) as device:
            device.launch("main")
            return {name: int(count[0, 0]) for name, count in device.events().items()}

    few, many = counted(8), counted(24)
    assert many["bank_conflict_cycles"] - few["bank_conflict_cycles"] == 16
    assert many["sram_accesses"] - few["sram_accesses"] == 16 * 4


def test_the_counts_that_do():
    with checked_device(_exchange(40)) as device:
        device.launch("main")
        events = {name: counts[0].tolist() for name, counts in device.events().items()}
    assert events["awake_cycles"] == [145, 26]
    assert events["stalled_cycles"] == [0, 126]
    assert events["bank_conflict_cycles"] == [0, 0]
    assert events["sram_accesses"] == [140, 30]


@pytest.mark.parametrize("number", range(WSE2.microthreads))
def test_a_waiting_thread_shows_what_it_was_given(backend, number):
    length, color, queue = 0x5555 << number % 2, 20 - number, number % len(WSE2.output_queues)
    names = ("PC", "LENGTH", "LEFT", "COLORS", "QUEUES")
    source = f"""
    main:
        .route {number}, RAMP, RAMP
        .route {color}, RAMP, RAMP
        emit {number}, 0; nop; nop; nop; nop
        fabric in, vb0, {number}, {number}, {length}
        fabric out, vd0, {color}, {queue}, {length}
        t.async thread={number}
    1:  t.mov32 vd0, vb0
        la a0, 1b; note a0
        {"; ".join(f"peek THREAD_{name} + {2 * number}" for name in names)}
        peek THREADS_LIVE
        finish
    """
    pc, *shown = findings(source, backend).log
    colors = THREAD_CHANNELS.pack(dest=color, src0=31, src1=number)
    assert shown == [pc, length, length - 1, colors, THREAD_OPERANDS.pack(dest=queue), 1 << number]


def test_the_stopwatch_runs_only_while_it_is_on():
    source = """
    .macro wait cycles
        .rept \\cycles
        nop
        .endr
    .endm
    main:
        li s0, TIMESTAMP
        li s1, TIMER_CONTROL
        li s2, 7
        wait 5
        lhu a0, 0(s0)
        sh s2, 0(s1)
        wait 9
        sh zero, 0(s1)
        wait 5
        lhu a1, 0(s0)
        sh s2, 0(s1)
        sh s2, 2(s0)
        lhu a2, 0(s0)
        sh s2, 0(s0)
        wait 3
        lhu a3, 0(s0)
        lhu a4, 2(s0)
        .irp register, a0, a1, a2, a3, a4
        note \\register
        .endr
        finish
    """
    assert findings(source, "tiled").log == [0, 10, 12, 4, 0]
