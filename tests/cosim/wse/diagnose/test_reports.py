import re

import numpy as np
import pytest

from waferlab.cosim import CycleLimit, Device, Endless, Faulted, Stalled
from waferlab.firmware import EAST, RAMP, TINY, WEST, WSE2, WSE3, Program, Rect, RunError, assemble
from waferlab.firmware.wse.kernels import allreduce
from waferlab.firmware.wse.registers import Fault
from waferlab.tools import jobs

RECEIVE = """\
main:   li t0, %channel(color=3, queue=0)
        li t1, 4
        dsr.in vb0, t0, t1
        la t0, data
        dsr.mem vd0, t0, t1
        t.mov32 vd0, vb0
        host.done
        task.end
        .bss
data:   .zero 16
"""
SEND = """\
main:   li t0, %channel(color=3, queue=0)
        li t1, 100
        dsr.out vd0, t0, t1
        t.async thread=2
        t.mov32 vd0, t1
        task.end
"""
POP = """main: li t0, 4096; li t1, 4; fifo.init fifo2, t0, t1; dsr.mem vd0, t0, t1
        li t0, 2; dsr.fifo vb0, t0, t1"""
SEND_ONE = ".route 3, RAMP, RAMP; main: li t0, 3; li t1, 1; dsr.out vd0, t0, t1"

ASYNC_RECEIVE = """li t0, %channel(color=3, queue=2); li t1, {extent}; dsr.in vb0, t0, t1
li t0, 0x4000; dsr.mem vd0, t0, t1; t.async; t.mov32 vd0, vb0; task.end"""
on_both = pytest.mark.parametrize("backend", ["model", "tiled"])


def everywhere(source, arch=WSE2):
    program = Program(3, 2, arch)
    program.place(assemble(source, arch=arch, name="test.s"))
    return program


def failure(program, kind, backend="model", **options):
    with pytest.raises(kind) as caught, Device(program, backend=backend, **options) as device:
        device.launch("main")
    return caught.value


@pytest.mark.parametrize("backend", ["model", "tiled", "cocotb"])
def test_a_fault_names_pe_cause_and_line(backend):
    program = everywhere("main: host.done\ntask.end")
    program.place(assemble("main: nop\nlw t0, 6(zero)", name="bad.s"), Rect(2, 1))
    error = failure(program, Faulted, backend)
    assert (error.pe, error.cause, error.detail) == ((2, 1), Fault.MISALIGNED, 6)
    assert str(error).splitlines() == [
        "the program faulted",
        "  PE (2, 1): MISALIGNED: a misaligned access to address 0x0006",
        "      at bad.s:2: lw t0, 6(zero)",
    ]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("main: t.mov32 vd0, vb3", "BAD_DESCRIPTOR: the descriptor in vb3 is empty"),
        ("main: task.activate 9\nhost.done\ntask.end", "BAD_TASK: task 9"),
        ("main: host.done\nnop\nnop\nnop\nebreak", "a breakpoint\n      at test.s:5: ebreak"),
        ("main: li t0, 49152\nsub sp, sp, t0\ntask.end", "a stack overflow"),
        ("main: sw zero, 0(zero)\ntask.end", "may not be written"),
    ],
)
def test_faults_are_put_in_words_even_after_host_done(source, words):
    message = str(failure(everywhere(source), Faulted))
    assert "PEs (0..2, 0..1): " in message
    assert words in message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (f"{POP}; fifo.mode fifo2, empty=fault; t.mov16 vd0, vb0", "FIFO_MISS: fifo2 is empty"),
        (
            f"{POP}; t.async thread=0; t.mov16 vd0, vb0; fifo.init fifo2, t0, t1",
            "QUEUE_IN_USE: fifo2 is still in use",
        ),
        (
            f"{SEND_ONE}; dsr.options vd0, control=1; li a0, 40 << 16; t.mov32 vd0, a0; task.end",
            "BAD_TASK: a wavelet names control task 40, which is not bound",
        ),
        ("main: li a0, 70; task.activate (a0)", "BAD_TASK: task 70 does not exist"),
    ],
)
def test_a_detail_may_be_a_fifo_or_a_control_task(source, words):
    program = Program(3, 2)
    program.place(assemble(source), Rect(1, 1))
    assert f"PE (1, 1): {words}" in str(failure(program, Faulted))


@on_both
def test_a_stall_folds_the_waiting_pes_and_can_be_resolved(backend):
    program = everywhere(RECEIVE)
    program.stream_in(3)
    with Device(program, backend=backend) as device:
        device.send(3, np.int32([1, 2, 3, 4]), Rect(0, 0, 1, 2))
        device.send(3, np.int32([5]), Rect(1, 0))
        with pytest.raises(Stalled) as caught:
            device.launch("main")
        assert str(caught.value).splitlines() == [
            "the program stalled: every PE is asleep, "
            "and the host waits for main to call host.done",
            "who waits, each for the next:",
            "  PE (1, 0): the task waits to receive color 3: 1 of 4 wavelets seen",
            "      at test.s:6: t.mov32 vd0, vb0",
            "the likely cause:",
            "  PEs (1..2, 0..1): color 3 comes from the host, which sends no more",
            "in the whole mesh:",
            "  PEs (1..2, 0..1): the task waits to receive color 3: 0 to 1 of 4 wavelets seen",
            "      at test.s:6: t.mov32 vd0, vb0",
        ]
        assert device.read("data", np.int32, where=Rect(1, 0)).tolist() == [[[5, 0, 0, 0]]]
        device.send(3, np.int32([6, 7, 8, 9]), Rect(1, 0, 2, 2))
        device.wait()
        assert device.read("data", np.int32, where=Rect(1, 0)).tolist() == [[[5, 6, 7, 8]]]


def test_a_stalled_sender_comes_with_the_route_warning():
    program = everywhere("main: host.done\ntask.end")
    program.place(assemble(SEND, name="send.s"), Rect(0, 1))
    program.route(3, rx=RAMP, tx=EAST, where=Rect(0, 1))
    message = str(failure(program, Stalled))
    assert "PE (0, 1): microthread 2 waits to send on color 3" in message
    assert "send.s:5" in message
    assert "note:\n  color 3 at PE (0, 1) has no receiver" in message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("main: task.end", "host.done is never called, so main does not end"),
        ("main: task.end\nhost.done", "nothing is left to run, but main has not led to host.done"),
        (
            ".data_task 4, on\nmain: task.end\non: host.done",
            "4 (on) waits for a wavelet of color 4",
        ),
        (
            ".task 9, main\n.blocked 9\nmain: task.activate 9\ntask.end",
            "9 (main) is activated, but block",
        ),
    ],
)
def test_idle_pes_say_what_would_wake_them(source, words):
    assert words in str(failure(everywhere(source), Stalled))


@pytest.mark.parametrize(
    ("arch", "source", "words"),
    [
        (
            WSE2,
            f"{POP}; t.async thread=1; t.mov16 vd0, vb0; task.end",
            "microthread 1 waits to read fifo2: 0 of 4 elements done",
        ),
        (
            WSE2,
            ".control_task 40, main; main: task.end",
            "control task 40 waits for a control wavelet",
        ),
        (WSE2, ".route 2, WEST, RAMP, teardown=1; main: task.end", "color 2 is torn down"),
        (WSE2, ".switch 2, tx1=RAMP, position=1; main: task.end", "its switch at position 1"),
        (WSE3, ".data_task 1, main; .input_queue 1, 9; main: task.end", "color 9 (input queue 1)"),
        (WSE3, ".data_task 1, main; main: task.end", "input queue 1, which has no color"),
        (WSE3, f".route 3, WEST, RAMP; {RECEIVE}", "is bound to no input queue"),
        (
            WSE3,
            f".input_queue 1, 3; .data_task 1, main; .blocked 1; {SEND_ONE}\n"
            "t.mov32 vd0, a0; task.end",
            "color 3 has unread wavelets, but task 1 (main) is blocked",
        ),
    ],
)
def test_a_stall_names_each_obstacle(arch, source, words):
    assert words in str(failure(everywhere(source, arch), Stalled))


def test_a_short_stream_says_what_is_missing():
    program = everywhere("main: task.end")
    program.stream_in(1)
    program.stream_out(2, Rect(1, 1))
    with Device(program, backend="model") as device:
        device.send(1, np.zeros(50, np.int32), Rect(0, 0))
        with pytest.raises(Stalled, match=r"7 more on color 2 from PE \(1, 1\)") as caught:
            device.receive(2, np.int32, 7)
    assert "PE (0, 0): color 1 has unread wavelets" in str(caught.value)
    assert "wavelets that the mesh has not taken" in str(caught.value)


@pytest.mark.parametrize(
    ("source", "words", "key"),
    [
        ("main: .word 0x02004033", "an illegal instruction; div needs a scalar divider", "divide"),
        ("main: .word 0x0000d05b", "an illegal instruction; save needs", "saving"),
        ("main: li t0, 0xfce0; lhu t0, 0(t0)", "RANDOM needs a random generator", "random"),
        ("main: li t0, 0xfce0; lw t0, 0(t0)", "an access to address 0xfce0", None),
        ("main: .word 0", "an illegal instruction", None),
        (
            f"{SEND_ONE}; dsr.options vd0, control=1; li a0, 40 << 16; t.mov32 vd0, a0; task.end",
            "control task 40, which is not bound; binding it needs control tasks",
            "control_tasks",
        ),
    ],
)
def test_a_fault_names_the_feature_that_would_have_prevented_it(source, words, key):
    message = str(failure(everywhere(source, TINY), Faulted))
    assert words in message
    assert re.findall(r"(\w+) = true", message) == [key] * bool(key)


def test_a_stall_is_explained_on_a_tile_with_few_registers():
    program = Program(2, 1, TINY)
    program.place(assemble(RECEIVE, arch=TINY), Rect(1, 0))
    program.route(3, WEST, RAMP, Rect(1, 0))
    assert "PE (0, 0): no route: color 3 is not routed east" in str(failure(program, Stalled))


@pytest.mark.parametrize("loop", ["1: j 1b", "again: task.activate 9; task.end; .task 9, again"])
def test_a_loop_beside_a_live_thread_is_found_without_event_counters(loop):
    waiting = ASYNC_RECEIVE.format(extent=4).replace("queue=2", "queue=0").removesuffix("task.end")
    program = everywhere(f"main: {waiting}\n{loop}", TINY)
    message = str(failure(program, CycleLimit, max_cycles=200))
    assert "PEs (0..2, 0..1): still running\n      at test.s:3" in message


@on_both
def test_a_spinning_program_ends_at_the_limit(backend):
    program = everywhere("main: host.done\ntask.end")
    program.place(assemble("main: nop\nspin: j spin", name="spin.s"), Rect(1, 0, 2))
    message = str(failure(program, CycleLimit, backend, max_cycles=50, back_door=False))
    assert message.startswith("the cycle limit of 50 was reached")
    assert "PEs (1..2, 0): still running\n      at spin.s:2" in message


def test_a_program_that_cuts_the_host_off_does_not_hang_it():
    program = everywhere(f"main: li t0, ROUTES + 2 * {WSE2.reply_color}\nsh zero, 0(t0)\ntask.end")
    assert "no answer from PEs (0..2, 0..1)" in str(failure(program, RunError))


def test_a_packed_operand_counts_wavelets():
    source = RECEIVE.replace("t.mov32", "dsr.options vb0, wavelets=packed; t.mov16")
    assert "color 3: 0 of 2 wavelets seen" in str(failure(everywhere(source), Stalled))


def test_a_wait_is_followed_through_a_swap_to_a_torn_down_color():
    program = Program(3, 1)
    program.place(assemble(RECEIVE), Rect(2, 0))
    program.route(3, WEST, RAMP, Rect(2, 0), swap_ew=True)
    program.route(2, WEST, EAST, Rect(1, 0))
    program.route(2, RAMP, EAST, Rect(0, 0), teardown=True)
    assert "cause:\n  PE (0, 0): color 2 is torn down" in str(failure(program, Stalled))


def test_a_receiver_is_starved_by_another_branch_of_its_multicast():
    program = Program(3, 1)
    program.place(assemble(SEND), Rect(1, 0))
    program.place(assemble(RECEIVE), Rect(2, 0))
    program.route(3, RAMP, (EAST, WEST), Rect(1, 0))
    program.route(3, WEST, RAMP, Rect(2, 0))
    assert "cause:\n  PE (0, 0): no route: color 3 arrives from the east" in str(
        failure(program, Stalled)
    )


def test_ten_thousand_stuck_pes_take_one_screen():
    job = jobs.make_job(allreduce.KERNEL, (100, 100), WSE2, {"method": "chain"}, {}, seed=0)
    program = allreduce.build(job)
    program.place(assemble("main: host.done; task.end"), Rect(99, 70))
    message = str(failure(program, Stalled, "tiled"))
    assert len(message.splitlines()) <= 30
    assert "166 more, from PE (0, 1) to PE (96, 70)" in message
    assert "cause:\n  PE (99, 70): it should send color 1, but has nothing left to run" in message


def test_a_loop_of_several_lines_is_shown_whole():
    source = "main: li a0, 1\n1: div a1, a0, a0\nj 1b"
    message = str(failure(everywhere(source), CycleLimit, "tiled", max_cycles=100))
    assert re.search(r"PEs \(0..2, 0..1\): still running\n +at test.s:2: .* of 32 samples", message)
    assert "test.s:1" not in message


@on_both
def test_a_blocked_microthread_is_the_cause(backend):
    source = "main: li t0, THREADS_BLOCKED; li t1, 4; sh t1, 0(t0)\n" + ASYNC_RECEIVE.format(
        extent=4
    )
    message = str(failure(everywhere(source), Stalled, backend))
    assert (
        "PEs (0..2, 0..1): a blocked microthread: nothing unblocks 2\n      at test.s:3" in message
    )


@on_both
def test_an_endless_thread_has_no_count(backend):
    source = "main: li t0, LENGTH_MODE; li t1, 1; sh t1, 0(t0)\n" + ASYNC_RECEIVE.format(
        extent=32767
    )
    message = str(failure(everywhere(source), Stalled, backend))
    assert "microthread 2 waits to receive color 3: its extent is endless" in message


def test_a_wait_is_followed_through_a_swap_on_the_ramp():
    program = Program(2, 1)
    program.place(assemble(SEND), Rect(0, 0))
    program.route(2, RAMP, EAST, Rect(0, 0), swap_ew=True, swap_ns=True)
    message = str(failure(program, Stalled))
    assert "cause:\n  PE (1, 0): no route: color 2 arrives from the west" in message


@on_both
def test_pes_of_one_program_are_shown_in_their_own_loops(backend):
    source = "main: li t0, PE_X; lhu t0, 0(t0); bnez t0, 2f\n1: j 1b\n2: j 2b"
    message = str(failure(everywhere(source), Endless, backend))
    assert "PEs (0, 0..1): still running\n      at test.s:2" in message
    assert "PEs (1..2, 0..1): still running\n      at test.s:3" in message


@pytest.mark.slow
def test_an_endless_loop_on_a_large_mesh_takes_one_screen():
    program = Program(40, 40)
    program.place(assemble("main: host.done\ntask.end"))
    program.place(assemble("main: nop\nspin: j spin", name="spin.s"), Rect(5, 7, 2, 3))
    _, spinning, at, idle, _ = str(failure(program, Endless, "tiled")).splitlines()
    assert (spinning, at) == ("  PEs (5..6, 7..9): runs in spin", "      at spin.s:2: spin: j spin")
    assert idle.endswith("is idle; it was last in main")
