"""Barriers, spawning, messages between real cores, and what the host sees."""

from contextlib import ExitStack

import pytest

from tests.cosim.sunway.backends.programs import A0, S2, S3, S4, run_out, start
from waferlab.cosim.sunway.backend import Memory, Progress
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.cosim.sunway.options import Options
from waferlab.firmware.errors import InputError
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE
from waferlab.firmware.sunway.trace import Wait

BOSS = Core(0, MPE)


@pytest.fixture
def opened():
    with ExitStack() as stack:

        def open_chip(width=3, height=2, groups=1):
            options = Options(lockstep=True, threads=1, sleep="check")
            floorplan = Floorplan(SMALL, width, height, groups)
            return stack.enter_context(open_backend(floorplan, options))

        yield open_chip


def cpes(chip, count=6):
    return [*chip.states([Core(0, number) for number in range(count)]).values()]


def state(chip, core=BOSS):
    return chip.states([core])[core]


@pytest.mark.parametrize(
    ("barrier", "sets"),
    [
        ("sync.row", [(0, 1, 2), (3, 4, 5)]),
        ("sync.column", [(0, 3), (1, 4), (2, 5)]),
        ("sync.array", [(0, 1, 2, 3, 4, 5)]),
    ],
)
def test_a_barriers_members_go_on_together_after_the_last(opened, barrier, sets):
    chip = opened()
    source = f"""
        fork work, 63
        stop
    work:
        csrr t0, ID
        slli t0, t0, 3
    1:  addi t0, t0, -1
        bgez t0, 1b
        li t1, -1
        csrr s2, CYCLE
        {barrier} t1
        {barrier} t1
        csrr s3, CYCLE
        stop
    """
    start(chip, source)
    run_out(chip)
    registers = [each.registers for each in cpes(chip)]
    for members in sets:
        assert {registers[each][S3] - registers[members[-1]][S2] for each in members} == {5}


def test_a_barrier_waits_only_for_its_own_set_and_kind(opened):
    chip = opened()
    source = """
        fork pair, 0b000101
        fork row, 0b001000
        fork array, 0b010000
        do join, -1
    pair:
        do sync.row, 0b101
        stop
    row:
        do sync.row, 0b011
    array:
        do sync.array, 0b011000
    """
    start(chip, source)
    run_out(chip)
    assert [each.running for each in cpes(chip)] == [False] * 3 + [True, True, False]
    assert [each.wait for each in (state(chip), *cpes(chip)[3:5])] == [Wait.REQUEST] * 3


def test_cpes_start_with_their_arguments_and_count_as_running_at_once(opened):
    chip = opened()
    source = """
        do spawn.with, 7, -9
        fork work, 0b100010
        csrr s2, RUNNING
        do spawn.with, 8, 0
        fork work, 0b000100
        do join, -1
        csrr s3, RUNNING
        stop
    work:
        add s2, a0, a1
        stop
    """
    start(chip, source)
    run_out(chip)
    assert state(chip).registers[S2 : S3 + 1] == (0b100010, 0)
    assert [each.registers[S2] for each in cpes(chip)] == [0, 2**64 - 2, 8, 0, 0, 2**64 - 2]


@pytest.mark.parametrize(
    ("address", "mask", "cause", "detail"),
    [
        (0, 0b1000111, Fault.BAD_SPAWN, 0b1000010),
        (CODE_BASE + 2, 1, Fault.BAD_FETCH, CODE_BASE + 2),
        (CODE_BASE - 4, 1, Fault.BAD_FETCH, CODE_BASE - 4),
        (CODE_BASE + SMALL.code_bytes, 0, Fault.BAD_FETCH, CODE_BASE + SMALL.code_bytes),
    ],
)
def test_a_bad_spawn_starts_nobody(opened, address, mask, cause, detail):
    chip = opened()
    labels = start(chip, f"fork work, 2\n do spawn, {address}, {mask}\n work: getr v0")
    assert chip.run(100).halted == [BOSS]
    run_out(chip)
    assert state(chip).halt[:3] == (cause, labels["work"] - 4, detail)
    assert [each.running for each in cpes(chip)] == [False, True] + [False] * 4


def test_a_message_takes_its_cycles_and_stuck_ones_are_counted(opened):
    chip = opened()
    source = """
        fork sender, 1
        fork receiver, 8
        stop
    sender:
        do sync.column, 3
        li t0, 1
        csrr s2, CYCLE
        putc v0, t0
    1:  putr v0, t0
        j 1b
    receiver:
        do sync.column, 3
        getc v0
        csrr s2, CYCLE
        getr v0
    """
    start(chip, source)
    run_out(chip)
    sender, full, _, receiver, *_ = cpes(chip)
    assert receiver.registers[S2] - sender.registers[S2] == SMALL.message_cycles + 2
    assert (sender.wait, sender.unsent) == (Wait.PUT, (SMALL.send_depth, 0))
    assert (full.running, full.unread) == (False, (SMALL.receive_depth, 0))
    assert (receiver.wait, receiver.unread) == (Wait.GET, (0, 0))
    assert chip.events()["hops"] == 1 + SMALL.receive_depth


def test_a_run_ends_at_each_call_and_names_the_caller_once(opened):
    chip = opened()
    start(chip, "fork work, 6\n stop\n work: csrr a1, ID\n ecall\n ecall\n csrr s2, CYCLE\n stop")
    callers = [Core(0, 1), Core(0, 2)]
    assert chip.run(1000)[1:] == (False, callers, [])
    assert [chip.arguments(core)[1] for core in callers] == [1, 2]
    assert chip.run(1000)[1:] == (True, [], [])
    assert chip.run(1000) == Progress(0, True, [], [])
    chip.resume(callers[1], -1)
    assert chip.run(1000)[1:] == (False, callers[1:], [])
    assert chip.arguments(callers[1])[0] == 2**64 - 1
    chip.resume(callers[1], 5)
    assert chip.run(1000)[1:] == (True, [], [])
    assert [each.wait for each in cpes(chip, 3)] == [Wait.NOTHING, Wait.HOST, Wait.NOTHING]
    assert state(chip, callers[1]).registers[A0] == 5


def test_the_hosts_writes_wake_the_cores_that_spin_on_them(opened):
    chip = opened(groups=2)
    source = """
        do spawn.with, LDM, 0
        fork spin, 1
        do spawn.with, MAIN, 0
        fork spin, 2
    spin:
        lw s4, 0(a0)
        beqz s4, spin
        stop
    """
    start(chip, source, groups=[1], a0=MAIN_BASE + 0x1000)
    spinners = [Core(1, 0), Core(1, 1), Core(1, MPE)]
    writes = [
        (Memory("ldm", 1, 0), LDM_BASE),
        (Memory("main", 1), MAIN_BASE),
        (Memory("main", 1), MAIN_BASE + 0x1000),
    ]
    run_out(chip)
    for number, (memory, address) in enumerate(writes):
        assert {each.wait for each in chip.states(spinners[number:]).values()} == {Wait.PARKED}
        chip.poke([memory], address, b"\7")
        run_out(chip)
        ended = state(chip, spinners[number])
        assert (ended.running, ended.registers[S4]) == (False, 7)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda chip: chip.peek(Memory("ldm", 0, 6), LDM_BASE, 4), "no ldm memory for CPE 6"),
        (lambda chip: chip.peek(Memory("main", 1), MAIN_BASE, 4), "of group 1"),
        (lambda chip: chip.peek(Memory("main", 0), SMALL.memory_bytes - 3, 4), "do not lie within"),
        (lambda chip: chip.poke([Memory("code", 0)], CODE_BASE - 1, b"ab"), "do not lie within"),
        (lambda chip: chip.resume(BOSS, 0), "does not wait"),
        (lambda chip: chip.start(0, CODE_BASE + 2, 0, 0), "cannot start"),
        (lambda chip: chip.states([Core(0, 6)]), "no core 6"),
        (lambda chip: chip.run(0), "at least 1 cycle"),
    ],
)
def test_the_hosts_mistakes_are_refused(opened, misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(opened())
