"""A worker's RTL on the engine, in lockstep, with its sleep checked."""

import pytest

from tests.cosim.tensix.backends.programs import handle, start, target, word_at
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.backends.opening import open_backend
from waferlab.cosim.tensix.state import BufferState, CoreState, Use
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.commands import PLAIN, Op
from waferlab.firmware.tensix.cores import RAM_BASE, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.trace import Blocked

FLOORPLAN = Floorplan(SMALL, 2, 2)
HERE = 0, 0
THERE = target(*FLOORPLAN.virtual((1, 1)))
AIM = f"do noc.remote, 0x4000, {THERE}\n"
READER, WRITER, UNPACK, MATH, PACK = Core.READER, Core.WRITER, Core.UNPACK, Core.MATH, Core.PACK


@pytest.fixture
def chip():
    options = RunOptions(lockstep=True, sleep="check", threads=1)
    with open_backend(FLOORPLAN, options) as backend:
        yield backend


def run(chip, sources):
    places = start(chip, {(HERE, core): source for core, source in sources.items()})
    progress = chip.run(20_000)
    assert progress.asleep
    return places, progress, chip.states([HERE])[HERE]


def test_a_load_takes_two_cycles_from_the_ram_and_longer_from_l1(chip):
    source = f"""
        li s0, {RAM_BASE}
        li t0, -2
        sh t0, 6(s0)
        cycle a1
        lb t1, 6(s0)
        addi t1, t1, 1
        cycle a2
        lw t2, 0x200(zero)
        add t1, t1, t2
        cycle a3
        sub a3, a3, a2
        sub a2, a2, a1
        sw a1, 0x100(zero)
        sw a2, 0x104(zero)
        sw a3, 0x108(zero)
        sh t1, 0x10e(zero)
    """
    chip.poke([Memory("l1", HERE)], 0x200, bytes([8]))
    for _ in range(2):  # `cycle` counts from each launch
        _, progress, _ = run(chip, {MATH: source})
        assert not progress.running
        found = [word_at(chip, HERE, 0x100 + 4 * at) for at in range(4)]
        assert found == [5, 2 + 2, 2 + SMALL.l1_load_cycles, 7 << 16]


def test_a_wait_sleeps_until_another_core_writes_its_word(chip):
    slowly = "li t0, 1\n1: sw t0, 0x110(zero)\naddi t0, t0, 1\nli t1, 9\nbne t0, t1, 1b"
    waiters = {READER: "do wait.ge, 0x110, 8", PACK: "do wait.eq, 0x110, 9, stuck"}
    places, progress, state = run(chip, waiters | {MATH: slowly})
    assert progress.running
    assert not state.cores[READER].running
    assert state.cores[PACK] == CoreState(True, places["stuck"], "wait.eq", 0x110, 9)


def test_the_host_resumes_a_core(chip):
    _, _, state = run(chip, {UNPACK: "host\nli t0, 7\nsw t0, 0x100(zero)"})
    assert state.cores[UNPACK].waiting == "host"
    assert chip.run(10) == (0, True, True, False)
    chip.resume({HERE: [UNPACK]})
    assert not chip.run(100).running
    assert word_at(chip, HERE, 0x100) == 7


def test_the_host_sees_buffers_and_queues_and_a_launch_clears_them(chip):
    page = handle(31, 4)
    places, _, state = run(
        chip,
        {
            READER: f"do cb.push, {page}, 1\ndo cb.push, {page}, 2, pushed",
            UNPACK: f"do cb.wait, {page}, 3\ndo cb.pop, {page}, 2, popped\ndrain",
        },
    )
    uses = Use(READER, places["pushed"]), Use(UNPACK, places["popped"])
    assert state.buffers == {31: BufferState(1, 1, 3, {READER}, {UNPACK}, *uses)}
    wait = PLAIN.pack(op=Op.WAIT)
    places, _, state = run(chip, {PACK: f"do issue, {wait}, 0, issued\ndrain"})
    assert state.buffers == {}
    assert state.heads == {PACK: (wait, places["issued"], Blocked.DST)}
    assert state.cores[PACK].waiting == "drain"


def test_four_cores_push_and_pop_at_once(chip):
    def loop(wait, act, buffer):
        page = handle(buffer, 3)
        body = f"do cb.{wait}, {page}, 2\ndo cb.{act}, {page}, 2"
        return f"li s0, 20\n1: {body}\naddi s0, s0, -1\nbnez s0, 1b"

    _, progress, state = run(
        chip,
        {
            READER: loop("reserve", "push", 0),
            UNPACK: loop("wait", "pop", 0),
            PACK: loop("reserve", "push", 16),
            WRITER: loop("wait", "pop", 16),
        },
    )
    assert not progress.running
    assert {number: each[:3] for number, each in state.buffers.items()} == {
        0: (0, 0, 40),
        16: (0, 0, 40),
    }


READ = f"{AIM}do noc.read, 0x1000, 64, other\n"
FAULTS = [
    (MATH, "li t0, 0x80000\nat: lw t0, 0(t0)", Fault.BAD_ADDRESS, 0x80000),
    (MATH, f"li sp, {RAM_BASE}\nat: addi sp, sp, -4", Fault.STACK_OVERFLOW, RAM_BASE - 4),
    (PACK, f"do wait.eq, {RAM_BASE}, 0, at", Fault.BAD_ADDRESS, RAM_BASE),
    (PACK, "do wait.ge, 0x102, 0, at", Fault.MISALIGNED, 0x102),
    (PACK, "do noc.remote, 0, 0, at", Fault.WRONG_CORE, 0),
    (READER, "at: drain", Fault.WRONG_CORE, 0),
    (READER, "do cb.wait, 32, 0, at", Fault.BAD_BUFFER, 32),
    (PACK, f"do cb.push, {handle(2, 1)}, 2, at", Fault.NO_ROOM, 2),
    (UNPACK, f"do cb.pop, {handle(5, 1)}, 1, at", Fault.NO_DATA, 5),
    (UNPACK, f"do issue, {Op.COMMIT:d}, 0, at", Fault.BAD_COMMAND, Op.COMMIT),
    (WRITER, f"do fault, {Fault.POINTER_OVERRUN:d}, 9, at", Fault.POINTER_OVERRUN, 9),
    (WRITER, "do fault, 33, 0, at", Fault.ILLEGAL_INSTRUCTION, 0),
    (WRITER, f"{AIM}do noc.read, 0, 9000, at", Fault.BAD_LENGTH, 9000),
    (READER, f"{READ}li t0, 0x103F\nat: lb t0, 0(t0)", Fault.READ_BEFORE_BARRIER, 0x103F),
    (READER, f"{READ}do noc.write, 0xFF0, 17, at", Fault.READ_BEFORE_BARRIER, 0xFF0),
    (
        READER,
        f"{READ}do noc.read, 0x1040, 16\nbarrier 0xFE\ndo noc.check, 0x104F, 1, at",
        Fault.READ_BEFORE_BARRIER,
        0x104F,
    ),
    (
        WRITER,
        f"{AIM}li t0, 0x27FF\ndo noc.write, 0x2000, 2048, other\nat: sb t0, 0(t0)",
        Fault.SOURCE_CHANGED,
        0x27FF,
    ),
    (READER, f"{READ}at: stop", Fault.IN_FLIGHT, 1),
    (WRITER, f"{AIM}do noc.write, 0x2000, 2048, other\nat: stop", Fault.IN_FLIGHT, 6),
    (WRITER, f"{AIM}do noc.add, 1, 0, other\nat: stop", Fault.IN_FLIGHT, 8),
]


@pytest.mark.parametrize(("core", "source", "cause", "detail"), FAULTS)
def test_misuse_halts_the_worker(chip, core, source, cause, detail):
    places, progress, state = run(chip, {core: source})
    assert progress.halted
    assert state.halt[:5] == (cause, core, places["at"], detail, places.get("other", 0))


@pytest.mark.parametrize(
    "source",
    [
        f"{READ}do noc.check, 0x1040, 16\ndo noc.check, 0xFF0, 16\nbarrier 1",
        f"{READ}barrier 1\ndo noc.check, 0x1000, 64",
        f"{AIM}li t0, 0x2801\ndo noc.write, 0x2000, 2049\nsb t0, 0(t0)\nbarrier 2",
        f"{AIM}do noc.write, 0x2000, 2048\ndo noc.put, 1",
    ],
)
def test_what_only_comes_close_to_misuse_is_no_fault(chip, source):
    _, progress, state = run(chip, {READER: source})
    assert (progress.running, state.halt) == (False, None)


def test_a_flit_that_changes_a_source_blames_the_transfer(chip):
    back = target(*FLOORPLAN.virtual(HERE), noc=1)
    places = start(
        chip,
        {
            (HERE, WRITER): f"{AIM}do noc.write, 0x2000, 8192, sent\nbarrier 4",
            ((1, 0), READER): f"do noc.remote, 0x3FF4, {back}\ndo noc.put, 1",
        },
    )
    assert chip.run(5000).halted
    halt = chip.states([HERE])[HERE].halt
    assert halt[:5] == (Fault.SOURCE_CHANGED, WRITER, places["sent"], 0x3FF4, places["sent"])
    assert word_at(chip, HERE, 0x3FF4) == 1


def test_of_two_faults_in_a_cycle_the_lower_core_counts(chip):
    _, _, state = run(chip, {PACK: "ebreak", UNPACK: "ebreak", MATH: "1: j 1b"})
    assert (state.halt.cause, state.halt.core, state.halt.cycle) == (Fault.BREAKPOINT, UNPACK, 2)


@pytest.mark.parametrize(
    ("memory", "address"),
    [
        (Memory("l1", HERE), SMALL.l1_bytes - 1),
        (Memory("ram", HERE, MATH), -1),
        (Memory("l1", (2, 0)), 0),
        (Memory("dram", SMALL.banks), 0),
    ],
)
def test_the_host_cannot_reach_outside_a_memory(chip, memory, address):
    with pytest.raises(InputError):
        chip.peek(memory, address, 2)
