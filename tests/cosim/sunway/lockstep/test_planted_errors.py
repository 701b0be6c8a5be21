"""The RTL's real traces, each with one thing made wrong."""

import pickle
from dataclasses import replace
from functools import cache

import pytest

from tests.cosim.sunway.backends import programs
from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.sunway.backend import Memory
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.cosim.sunway.lockstep.lockstep import LockstepChecker
from waferlab.cosim.sunway.options import Options
from waferlab.firmware.layout import Part
from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.cores import ISA
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE

PLAN = Floorplan(SMALL, 2, 2)
BOSS, CPE, MAIN = Core(0, MPE), Core(0, 0), Memory("main", 0)
SOURCES = {
    "work": f"""
    li s0, MAIN
    sw s0, 0x100(s0)
    fence
    fork work, 15
1:  lw s2, 0x200(s0)
    beqz s2, 1b
    do join, 15
    stop
work:
    li s1, LDM
    do dma.size, 64, LDM + 64
    do dma.get, MAIN, LDM
1:  lw t0, 64(s1)
    beqz t0, 1b
    vldr v1, 0(s1)
    getr v2
    do sync.array, 15
    li t0, 8
    putc v2, t0
    getc v3
    vstd v3, 32(s1)
    mul t1, t0, t0
    .word {ISA["fadd.d"].encode(fd=1, fs1=2, fs2=3)}
    .word {ISA["fsgnjn.d"].encode(fd=4, fs1=1, fs2=1)}
    li t1, MAIN + 0x200
    .word {ISA["amoadd.w"].encode(rd=7, rs1=6, rs2=5)}
    do dma.put, MAIN + 0x300, LDM
    stop
    """,
    "fault": "li t0, 3\nnop\nlw t1, 0(t0)",
    "spin": "li s0, MAIN\n1: lw t0, 0x200(s0)\nbeqz t0, 1b\nstop",
    "stall": "fork work, 1\nstop\nwork: getr v1\nstop",
}
SEEDED = bytes(range(1, 65))


@cache
def recorded(name):
    """The traces, the code, and the states and counts at the end."""
    traces = []
    with open_backend(PLAN, Options(lockstep=True, threads=1), [traces.append]) as chip:
        chip.poke([MAIN], MAIN_BASE, SEEDED)
        programs.start(chip, SOURCES[name])
        programs.run_out(chip)
        code = chip.peek(Memory("code", 0), CODE_BASE, 1024)
        return traces, code, chip.states(PLAN.cores), chip.events()


def replay(name, traces=None):
    checker, (true, code, *_) = LockstepChecker(PLAN), recorded(name)
    checker.poke([MAIN], MAIN_BASE, SEEDED)
    checker.poke([Memory("code", 0)], CODE_BASE, code)
    for each in traces or true:
        checker(each)
    checker.quiet()
    return checker


def part(who, path):
    return Part(trace.CONTROLLER if who == 0 else trace.CPE, *path.split("."))


def words(traces, who):
    return traces.controllers if who == 0 else traces.cores


def cycles_with(name, who, path):
    flag = part(who, path).flag
    return [at for at, each in enumerate(recorded(name)[0]) if words(each, who).get(who, 0) & flag]


def flipped(name, who, at, bits):
    traces = list(recorded(name)[0])
    changed = {**words(traces[at], who), who: words(traces[at], who).get(who, 0) ^ bits}
    traces[at] = traces[at]._replace(**{"controllers" if who == 0 else "cores": changed})
    return traces


def lowest(who, path):
    flag = part(who, path).flag
    return flag & -flag


def caught(name, traces, message=None):
    with pytest.raises(Mismatch, match=message) as raised:
        replay(name, traces)
    return raised.value


@pytest.mark.parametrize("name", SOURCES)
def test_true_traces_and_states_pass(name):
    checker = replay(name)
    checker.check_states(recorded(name)[2])
    assert checker.checked > checker.reached.total() > 0


def _fields(who, *paths):
    for path in paths:
        layout = trace.CONTROLLER if who == 0 else trace.CPE
        for name in path.split("."):
            layout = layout.fields[name]
        yield from (pytest.param(who, path, each, id=f"{path}.{each}") for each in layout.fields)


CORE_PARTS = [name for name, field in trace.CORE.fields.items() if not isinstance(field, int)]


@pytest.mark.parametrize(
    ("who", "path", "field"),
    [
        *_fields(CPE, *(f"core.{name}" for name in CORE_PARTS if name not in ("fault", "access"))),
        *_fields(BOSS, "core.access"),
        *_fields(CPE, "from_row", "from_column", "dma", "reply"),
        *_fields(0, "dram"),
    ],
)
def test_each_field_of_each_event_is_checked(who, path, field):
    cycles = cycles_with("work", who, path)
    at = cycles[-1] if who == 0 else cycles[0]  # which writes, so that its data counts
    caught("work", flipped("work", who, at, lowest(who, f"{path}.{field}")))


@pytest.mark.parametrize("path", ["core.running", "core.next_pc", "core.wait", "dma_done"])
def test_each_plain_field_is_checked(path):
    at = cycles_with("work", CPE, "dma_done" if path == "dma_done" else "core.first")[0]
    caught("work", flipped("work", CPE, at, lowest(CPE, path)))


@pytest.mark.parametrize("field", trace.FAULT.fields)
def test_a_fault_must_happen_and_be_right(field):
    (at,) = cycles_with("fault", BOSS, "core.fault")
    wrong = flipped("fault", BOSS, at, lowest(BOSS, f"core.fault.{field}"))
    caught("fault", wrong, "halts with MISALIGNED" if field != "valid" else None)


def test_a_fault_must_have_a_reason():
    fault = trace.FAULT.pack(valid=1, cause=Fault.BREAKPOINT) * lowest(BOSS, "core.fault")
    at = cycles_with("spin", BOSS, "core.first")[0]
    caught("spin", flipped("spin", BOSS, at, fault), "expected none")


def test_a_mismatch_names_its_cycle_its_core_its_instruction_and_both_values():
    (at,) = cycles_with("work", CPE, "core.product_write")
    error = caught("work", flipped("work", CPE, at, lowest(CPE, "core.product_write.value")))
    assert (error.cycle, error.core) == (recorded("work")[0][at].cycle, CPE)
    assert (error.instruction, error.expected, error.actual) == ("mul t1, t0, t0", "0x40", "0x41")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_a_cache_must_not_be_stale():
    at = cycles_with("work", BOSS, "core.load_write")[-1]
    value = part(BOSS, "core.load_write.value")
    stale = flipped("work", BOSS, at, recorded("work")[0][at].cores[BOSS] & value.flag)
    caught("work", stale, "the value of s2")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("core.start", "was spawned|goes on"),
        ("dma", "goes on|in flight"),
        ("from_row", "leaves|goes on"),
    ],
)
def test_a_chip_that_falls_asleep_too_soon(path, message):
    caught("work", recorded("work")[0][: cycles_with("work", CPE, path)[0]], message)


def test_a_parked_core_must_wake_when_its_word_changes():
    checker = replay("spin")
    checker.poke([MAIN], MAIN_BASE + 0x204, b"\1")
    checker.quiet()
    checker.poke([MAIN], MAIN_BASE + 0x200, b"\1")
    with pytest.raises(Mismatch, match="waits for PARKED"):
        checker.quiet()


@pytest.mark.parametrize(
    "change",
    [
        {"running": False},
        {"pc": 4},
        {"wait": trace.Wait.PUT},
        {"registers": (0,) * 31 + (1,)},
        {"halt": (Fault.BREAKPOINT, 0, 0, 0)},
        {"unsent": (0, 1)},
        {"unread": (1, 0)},
        {"transfers": 1},
    ],
    ids=lambda change: next(iter(change)),
)
def test_each_field_of_a_state_is_checked(change):
    with pytest.raises(Mismatch, match="the host reads"):
        replay("stall").check_states({CPE: replace(recorded("stall")[2][CPE], **change)})


def test_memories_and_counts_are_checked():
    checker = replay("work")
    checker.check_memory(Memory("ldm", 0, 3), LDM_BASE, SEEDED[:32] * 2)
    with pytest.raises(Mismatch, match="the byte at 0x2000001"):
        checker.check_memory(MAIN, MAIN_BASE, b"\1\1")
    counts = recorded("work")[3]
    checker.check_events(counts)
    for name in counts.keys() - {"hops"}:
        with pytest.raises(Mismatch, match=name):
            checker.check_events(counts | {name: counts[name] + 1})
