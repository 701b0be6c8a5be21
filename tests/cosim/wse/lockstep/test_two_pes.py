"""One PE adds and sends; the other stores what arrives. Each way to spoil that trace is caught."""

import numpy as np
import pytest

from tests.cosim.wse.lockstep.script import END, T0, T1, Script, refused
from waferlab.cosim.run.failures import Mismatch
from waferlab.firmware.wse.arch import WSE2

SENDER = """
    .route 3, RAMP, EAST
    addi t0, zero, 0x100
    addi t1, zero, 1
    dsr.mem va0, t0, t1
    dsr.mem vb0, t0, t1
    addi t0, zero, 3
    dsr.out vd0, t0, t1
    t.fadds vd0, va0, vb0
    task.end
    .data
    .balign 0x100
    .float 1.5
"""
RECEIVER = """
    .route 3, WEST, RAMP
    .data_task 3, 4
    task.end
    sw a0, 0x100(zero)
    task.end
"""
FADDS, STORE = (0, 0, 24), (1, 0, 4)
THREE = 0x4040_0000


@pytest.fixture
def script():
    script = Script(SENDER, RECEIVER)
    script.retire(4, 0, 0, (T0, 0x100), (T1, 1), None, None, (T0, 3), None, None)
    script[11, 0]["beat"] = {"thread": WSE2.main_thread, "count": 1}
    script[10, 0]["started"] = {"thread": WSE2.main_thread}
    script[11, 0]["ended"] = {"thread": WSE2.main_thread}
    script.retire(12, 0, 28, END)
    script[14, 0]["push"] = {"queue": 0, "payload": THREE}
    for cycle, x, event in [
        (15, 0, "in_ramp"),
        (16, 0, "out_east"),
        (16, 1, "in_west"),
        (17, 1, "out_ramp"),
    ]:
        script[cycle, x][event] = {"payload": THREE, "color": 3}
    script.retire(4, 1, 0, END)
    script.start(18, 1, 3, THREE)
    script.retire(21, 1, 4, None, END)
    script[21, 1]["access"] = {"write": 1, "size": 2, "address": 0x100, "value": THREE}
    return script


def refusal(script):
    with pytest.raises(Mismatch) as caught:
        script.run()
    return caught.value


def test_the_right_trace_passes(script):
    # 3 tasks, 11 instructions, 11 register writes, 1 element, 4 moves and 1 store
    assert script.run().checked == 31


def test_memory_is_compared(script):
    lockstep = script.run()
    data = np.array([[[THREE]]], np.uint32).view(np.uint8)
    lockstep.check_memory(30, 1, 0, 0x100, data)
    with pytest.raises(Mismatch, match=r"cycle 30 at PE \(0, 0\): the bytes from 0x0102"):
        lockstep.check_memory(30, 0, 0, 0x100, data.ravel())


def test_a_wrong_sum_shows_the_instruction_and_both_floats(script):
    script[14, 0]["push"]["payload"] += 1
    mismatch = refusal(script)
    assert "t.fadds vd0, va0, vb0" in mismatch.what
    assert (mismatch.expected, mismatch.actual) == (
        "0x40400000 (f32 3) to output queue 0",
        "0x40400001 (f32 3.00000024) to output queue 0",
    )


@pytest.mark.parametrize(
    ("cycle", "x", "event", "change", "origin"),
    [
        (0, 0, "writeback", {"value": 0}, None),
        (1, 0, "task", {"id": 3}, None),
        (5, 0, "writeback", {"value": 0x101}, (0, 0, 0)),
        (5, 0, "writeback", {"register": T1}, (0, 0, 0)),
        (5, 0, "retire", {"pc": 8}, (0, 0, 0)),
        (5, 0, "retire", {"instruction": 0x13}, (0, 0, 4)),
        (11, 0, "beat", {"count": 0}, FADDS),
        (11, 0, "beat", {"count": 2}, FADDS),
        (11, 0, "beat", {"thread": 0}, FADDS),
        (14, 0, "push", {"payload": 0}, FADDS),
        (14, 0, "push", {"queue": 1}, FADDS),
        (14, 0, "push", {"control": 1}, FADDS),
        (14, 0, "push", {"advance": 1}, FADDS),
        (15, 0, "in_ramp", {"payload": 0}, FADDS),
        (16, 0, "out_east", {"color": 2}, FADDS),
        (16, 0, "out_east", {"control": 1}, FADDS),
        (16, 1, "in_west", {"payload": 0}, FADDS),
        (17, 1, "out_ramp", {"payload": 0}, FADDS),
        (20, 1, "writeback", {"value": 0}, STORE),
        (21, 1, "access", {"address": 0x104}, STORE),
        (21, 1, "access", {"value": 0}, STORE),
        (21, 1, "access", {"size": 1}, STORE),
    ],
)
def test_a_wrong_value(script, cycle, x, event, change, origin):
    script[cycle, x][event] |= change
    mismatch = refusal(script)
    assert (mismatch.cycle, mismatch.pe, mismatch.origin) == (cycle, (x, 0), origin)


@pytest.mark.parametrize(
    ("x", "event", "cycle", "moved_to", "text"),
    [
        (0, "writeback", 9, 10, "no write"),
        (0, "retire", 12, 11, "under way"),
        (0, "push", 14, 13, "no beat is due"),
        (0, "push", 14, 15, "no wavelet"),
        (0, "in_ramp", 15, 13, "none was sent"),
        (0, "out_east", 16, 15, "holds no wavelet"),
        (1, "in_west", 16, 15, "none was sent"),
        (1, "in_west", 16, 17, "no wavelet"),
        (1, "task", 18, 17, "no task"),
        (1, "retire", 21, 17, "no task is running"),
        (1, "access", 21, 22, "no access"),
    ],
)
def test_an_event_in_the_wrong_cycle(script, x, event, cycle, moved_to, text):
    script[moved_to, x][event] = script[cycle, x].pop(event)
    mismatch = refusal(script)
    assert (mismatch.cycle, mismatch.pe) == (min(cycle, moved_to), (x, 0))
    assert text in str(mismatch)


@pytest.mark.parametrize(
    ("cycle", "pin", "level", "text"),
    [(5, "busy", 0, "busy pin"), (5, "asleep", 1, "asleep pin"), (1, "hold", 1, "no task")],
)
def test_a_wrong_pin(script, cycle, pin, level, text):
    script[cycle, 0][pin] = level
    mismatch = refusal(script)
    assert (mismatch.cycle, mismatch.pe) == (cycle, (0, 0))
    assert text in str(mismatch)


def test_a_wavelet_that_takes_the_wrong_turn(script):
    script[16, 0]["out_south"] = script[16, 0].pop("out_east")
    mismatch = refusal(script)
    assert "to go EAST" in mismatch.expected
    assert mismatch.origin == FADDS


@pytest.mark.parametrize(
    ("cycle", "text", "origin"),
    [
        (1, "the launch to start", (0, 0, 0)),
        (5, "t0 = 0x00000100", (0, 0, 0)),
        (10, "to run", FADDS),
        (11, "to go on", FADDS),
        (14, "to output queue 0 in cycle 14", FADDS),
        (15, "to enter from RAMP", FADDS),
        (16, "to leave by EAST", FADDS),
        (17, "to leave by RAMP", FADDS),
        (18, "task 3 to start", STORE),
    ],
)
def test_falling_asleep_with_work_left(script, cycle, text, origin):
    script.cut(cycle)
    mismatch = refusal(script)
    assert text in mismatch.expected
    assert mismatch.origin == origin


def test_a_launch_may_sleep_under_hold(script):
    script.cut(1)
    assert script.run(hold=True).checked == 2


@pytest.mark.parametrize(("cycle", "event"), [(10, "started"), (11, "ended")])
def test_a_threads_start_and_end_must_be_shown(script, cycle, event):
    script[cycle + 1, 0][event] = script[cycle, 0].pop(event)
    assert refused(script, f"the thread that {event}") == cycle
