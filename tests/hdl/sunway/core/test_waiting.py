"""A core that waits sleeps, and says why."""

import pytest

from tests.hdl.sunway.core.bench import DIRECT_CYCLES, Bench
from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE
from waferlab.firmware.sunway.trace import Wait


@pytest.mark.parametrize(
    ("source", "wait"),
    [
        ("getr v1", Wait.GET),
        ("putr v1, zero", Wait.PUT),
        ("vldr v1, 0(a0)", Wait.PUT),
        ("sync.array a0", Wait.REQUEST),
        ("nop", Wait.STOP),
    ],
)
def test_it_sleeps_until_its_tile_lets_it_go_on(source, wait):
    bench = Bench(f"{source}; stop")
    sim, core = bench.sim, bench.core
    sim[core.request.ready] = sim[core.drained] = bench.room[0] = 0
    assert (bench.run().wait, sim[core.running]) == (wait, 1)
    sim[core.request.ready] = sim[core.drained] = bench.room[0] = 1
    bench.received[0].append(0)
    assert (len(bench.run().retired), sim[core.running], sim[core.pc]) == (2, 0, CODE_BASE + 4)


def test_it_sleeps_while_a_direct_load_is_unanswered():
    bench = Bench("ld t0, 0(a1); addi t0, t0, 1; stop")
    waits = [bench.wait for _ in range(DIRECT_CYCLES + 2) if bench.tick()]
    assert waits == [Wait.MEMORY] * (DIRECT_CYCLES - 1)


def test_a_call_waits_for_results_and_then_for_the_host():
    bench = Bench("div a7, a1, a0; ecall; dma.get a1, a0; stop")
    sim, core = bench.sim, bench.core
    sim[core.select] = 17
    while not sim[core.calling]:
        bench.tick()
    assert (sim[core.selected], bench.run().wait) == (MAIN_BASE // LDM_BASE, Wait.HOST)
    assert (bench.resume(99).requests, sim[core.calling]) == ([(6, MAIN_BASE, 99)], 0)


def test_a_late_fault_halts_it_at_once():
    bench = Bench("1: addi t0, t0, 1; j 1b")
    for _ in range(5):
        bench.tick()
    retired, late = len(bench.retired), trace.FAULT.pack(valid=1, cause=13, pc=8, detail=9)
    bench.pulse(bench.core.late_fault, late).run()
    assert (len(bench.retired), bench.fault) == (retired, (Fault.BAD_DMA_MEMORY, 8, 9))
    assert bench.sim[bench.core.halt] == late


@pytest.mark.parametrize(
    "body",
    [
        "lbu t0, 0(a0)",
        "fence; lbu t0, 0(a0); slli t0, t0, 1",
        "j 3f; 2: lbu t0, 0(a0); j 4f; 3: j 2b; 4:",
        "jal 2f; j 3f; 2: lbu t0, 0(a0); ret; 3:",
        "csrrs t1, 0xCC6, zero; lbu t0, 0(a0)",
    ],
)
def test_a_loop_that_only_waits_parks_until_it_is_disturbed(body):
    bench = Bench(f"1: {body}; beqz t0, 1b; stop").run()
    assert bench.wait is Wait.PARKED
    assert bench.pulse(bench.core.disturbed).run().wait is Wait.PARKED
    bench.store(LDM_BASE, 1, 1)
    assert bench.pulse(bench.core.disturbed).run().retired[-1].name == "stop"


def test_no_disturbance_is_missed():
    for cycle in range(20):
        bench = Bench("1: lbu t0, 0(a0); beqz t0, 1b; stop")
        for _ in range(cycle):
            bench.tick()
        bench.pulse(bench.core.disturbed).store(LDM_BASE, 1, 1)
        assert bench.run().retired[-1].name == "stop"


@pytest.mark.parametrize(
    "body",
    [
        "addi t0, t0, 1",
        "mv t1, t0; lbu t0, 0(a0)",
        "sb zero, 0(a0)",
        "csrrs t0, 0xC00, zero",
        "fld ft0, 0(a0)",
        "lr.w t0, (a0)",
    ],
)
def test_a_loop_that_changes_something_never_parks(body):
    bench = Bench(f"1: {body}; j 1b")
    assert not any(bench.tick() for _ in range(40))


def test_a_jump_to_itself_parks():
    assert Bench("j .").run().wait is Wait.PARKED
