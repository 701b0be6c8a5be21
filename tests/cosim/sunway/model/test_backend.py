"""The model by itself. Lockstep compares its instructions with the RTL's."""

import pytest

from tests.cosim.sunway.backends.programs import A0, RELAY, S2, S3, run_out, start, words
from waferlab.cosim.sunway.backend import Memory
from waferlab.cosim.sunway.backends.model import ModelBackend
from waferlab.firmware.sunway.arch import SMALL, SW26010
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.memory_map import LDM_BASE, MAIN_BASE
from waferlab.firmware.sunway.trace import Wait

PLAN = Floorplan(SMALL, 2, 2)
BOSS, CPE, MAIN = Core(0, MPE), Core(0, 0), Memory("main", 0)


def ran(source, seed=0, main=b""):
    chip = ModelBackend(PLAN, seed)
    chip.poke([MAIN], MAIN_BASE, main)
    labels = start(chip, source)
    run_out(chip)
    return chip, labels


def on_one_cpe(source, **options):
    return ran(f"fork work, 1\nstop\nwork: li s1, LDM\n{source}\nstop", **options)


def state(chip, core):
    return chip.states([core])[core]


@pytest.mark.parametrize("seed", range(4))
def test_each_call_is_reported_once_and_a_poke_wakes_a_parked_core(seed):
    chip, calls = ModelBackend(PLAN, seed), []
    chip.poke([MAIN], MAIN_BASE, b"".join(bytes([n + 1]).ljust(32, b"\0") for n in range(4)))
    start(chip, RELAY)

    def serve():
        while not (progress := chip.run(1000)).asleep:
            for core in progress.callers:
                calls.append((core.number, chip.arguments(core)[0]))
                chip.resume(core, 10 * calls[-1][1])

    serve()
    assert sorted(calls) == [(0, 4), (1, 3), (2, 2), (3, 1)]
    assert state(chip, BOSS).wait is Wait.PARKED
    chip.poke([MAIN], MAIN_BASE + 0x204, b"\1")
    serve()
    end = state(chip, BOSS)
    assert (end.running, end.registers[A0], end.registers[S3]) == (False, 1000, 100)


def test_a_loop_that_counts_is_not_parked_and_one_that_waits_for_the_clock_ends():
    chip, _ = ran("""
        li t0, 2000
    1:  addi t0, t0, -1
        bnez t0, 1b
        csrr s2, CYCLE
        addi t1, s2, 100
    1:  csrr s3, CYCLE
        bltu s3, t1, 1b
        stop""")
    end = state(chip, BOSS)
    assert not end.running
    assert 4000 < end.registers[S2] <= end.registers[S3] - 100 < chip.cycle


def test_a_run_keeps_to_its_limit():
    chip = ModelBackend(PLAN)
    start(chip, "1: addi t0, t0, 1\nj 1b")
    assert (chip.run(5000)[:2], chip.cycle) == ((5000, False), 5000)


@pytest.mark.parametrize(
    ("source", "wait"),
    [
        ("getc v0", Wait.GET),
        ("li t0, 1\n1: putr v0, t0\nj 1b", Wait.PUT),
        ("do sync.row, 3", Wait.REQUEST),
        ("1: lw t0, 0(s1)\nbeqz t0, 1b", Wait.PARKED),
    ],
)
def test_a_stalled_core_says_what_it_waits_for(source, wait):
    chip, _ = on_one_cpe(source)
    assert state(chip, CPE).wait is wait
    if wait is Wait.PUT:
        queues = state(chip, CPE).unsent, state(chip, Core(0, 1)).unread
        assert queues == ((SMALL.send_depth, 0), (SMALL.receive_depth, 0))


def test_a_row_transfer_deals_blocks_and_replies_to_the_whole_row():
    chip, _ = on_one_cpe(
        "do dma.size, 20, LDM + 64\ndo dma.blocks, 8, 4\ndo dma.mode, 2, 0\ndo dma.get, MAIN, LDM",
        main=b"".join(n.to_bytes(4, "little") for n in range(1, 9)),
    )
    ldms = [words(chip, Memory("ldm", 0, cpe), LDM_BASE, 17) for cpe in range(3)]
    assert [(ldm[:3], ldm[16]) for ldm in ldms] == [([1, 2, 7], 1), ([4, 5, 0], 1), ([0] * 3, 0)]


def test_a_buffer_is_guarded_even_if_the_core_has_used_it_before():
    chip, labels = on_one_cpe(
        "lw t0, 4(s1)\ndo dma.size, 8, LDM + 64\nli t0, MAIN\n"
        "get: dma.get t0, s1\nlw t0, 8(s1)\nuse: lw t0, 4(s1)"
    )
    assert state(chip, CPE).halt == (
        Fault.DMA_IN_FLIGHT,
        labels["use"],
        LDM_BASE + 4,
        labels["get"],
    )


def test_a_transfer_that_leaves_main_memory_is_abandoned():
    chip, labels = on_one_cpe(
        f"do dma.size, 8, LDM + 64\nli t0, {SMALL.memory_bytes - 4}\nput: dma.put t0, s1"
    )
    end = state(chip, CPE)
    assert (end.halt, end.transfers) == (
        (Fault.BAD_DMA_MEMORY, labels["put"], SMALL.memory_bytes, 0),
        1,
    )


def test_the_seed_decides_a_race():
    source = "fork work, 15\nstop\nwork: csrr t0, ID\nli t1, MAIN\nsw t0, 0(t1)\nstop"
    winners = [words(ran(source, seed)[0], MAIN, MAIN_BASE)[0] for seed in [*range(8)] * 2]
    assert winners[:8] == winners[8:]
    assert len(set(winners)) > 1


def test_main_memory_is_sparse_and_a_poke_may_cross_its_pages():
    chip, data = ModelBackend(Floorplan(SW26010, 8, 8, 4)), bytes(range(256)) * 600
    address = SW26010.memory_bytes - len(data) - 3
    chip.poke([MAIN], address, data)
    assert chip.peek(MAIN, address - 1, len(data) + 2) == b"\0" + data + b"\0"
