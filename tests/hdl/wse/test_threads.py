"""Microthreads: their settings, their priorities and control wavelets."""

from itertools import groupby

import numpy as np
import pytest

from tests.support.directed import LOG, findings
from tests.support.traced import MACROS, TracedDevice, one_pe
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE2, WSE3
from waferlab.firmware.wse.registers import MainPriority


def _turns(arch, *priorities, main=MainPriority.MEDIUM_LOW):
    """The threads of successive beats, from the main thread's start, with all able to run."""
    # A sparse sender of zeros is never held up by its queue.
    starts = "".join(
        f"""
        vector vb0, spare, 200, 0
        fabric out, vd0, {thread}, {thread}, 200
        dsr.options vd0, wavelets=sparse
        t.async priority={priority}
        t.mov16 vd0, vb0
        """
        for thread, priority in enumerate(priorities)
    )
    source = f"""{MACROS}{LOG}
    main:
        poke MAIN_PRIORITY, {main:d}
        {starts}
        vector vd0, buffer, 50, 0
        t.mov16 vd0, a0
        finish
    """
    with TracedDevice(one_pe(source, arch=arch)) as device:
        device.launch("main")
        device.read("buffer", "u2")
        threads = [beat.fields.thread for beat in device.traced("beat")]
    return threads[threads.index(arch.main_thread) + 1 :]


def _runs(threads):
    return [thread for thread, _ in groupby(threads)]


def test_the_main_thread_comes_between_medium_and_low():
    assert _runs(_turns(WSE2, "low", "medium", "high")) == [2, 1, WSE2.main_thread, 0]


@pytest.mark.parametrize(("arch", "order"), [(WSE2, [1, 8, 0]), (WSE3, [0, 1, 8])], ids=["2", "3"])
def test_the_default_priority_depends_on_the_generation(arch, order):
    assert _runs(_turns(arch, "default", "medium")) == order


def test_equals_take_turns_every_cycle():
    threads = _turns(WSE2, "high", "high", "high")[:300]
    assert sorted(threads[:3]) == [0, 1, 2]
    assert threads == threads[:3] * 100


TASKS = """
.route 1, RAMP, RAMP
.task 9, nine
.task 10, ten
.task 11, eleven
.blocked 11
nine: mark 9; task.end
ten: mark 10; task.end
eleven: mark 11; task.end
"""


def test_a_dsr_carries_settings_until_it_is_loaded_again(backend):
    source = f"""{TASKS}
    main:
        fabric in, vb0, 1, 2, 1
        t.async thread=6, activate=9
        dsr.async vb0
        vector vd0, buffer, 1
        t.mov32 vd0, vb0
        peek THREADS_LIVE
        emit 1, 44
        finish
    """
    found = findings(source, backend)
    assert (found.log, found.words) == ([1 << 6, 9], [44])


@pytest.mark.parametrize(
    ("setting", "log", "words"),
    [
        ("on_control=read", [9], [5, 0x1F0000, 6]),
        ("on_control=terminate", [], [5]),
        ("on_control=activate, control_task=10", [10], [5]),
        ("on_control=unblock, control_task=11", [11], [5]),
    ],
)
def test_a_control_wavelet_may_end_a_microthread(backend, setting, log, words):
    source = f"""{TASKS}
    main:
        task.activate 11
        fabric in, vb0, 1, 2, 3
        vector vd0, buffer, 3
        t.async activate=9, {setting}
        t.mov32 vd0, vb0
        emit 1, 5
        emit 1, %control(task=31), control=1
        emit 1, 6
        finish
    """
    found = findings(source, backend)
    assert (found.log, found.words) == (log, words)


def test_a_queue_takes_a_new_color_in_the_cycle_in_which_it_is_empty():
    source = f"""{MACROS}{LOG}
    .route 0, RAMP, RAMP
    .route 1, RAMP, RAMP
    main:
        fabric out, vd0, 0, 0, 1
        fabric out, vd1, 1, 0, 1
        t.mov32 vd0, a0
        t.mov32 vd1, a0
        finish
    """
    with TracedDevice(one_pe(source)) as device:
        device.launch("main")
        emptied = next(each for each in device.traced("in_ramp") if each.fields.color == 0)
        second_beat = device.traced("beat")[1]
    assert second_beat.cycle == emptied.cycle + 1


@pytest.mark.parametrize("task", range(registers.TASKS))
def test_a_thread_may_activate_and_unblock_any_task(task):
    other = (task + 1) % registers.TASKS
    source = f"""
    .route 0, RAMP, RAMP
    main:
        poke BLOCKED, 0xFFFF; poke BLOCKED + 2, 0xFFFF
        fabric out, vd0, 0, 0, 1; t.async activate={task}, unblock={other}; t.mov32 vd0, a0
        {"nop; " * 8} peek ACTIVATED; peek ACTIVATED + 2; peek BLOCKED; peek BLOCKED + 2
        finish
    """
    found = np.uint16(findings(source, "tiled").log).view(np.uint32).tolist()
    assert found == [1 << task, (1 << registers.TASKS) - 1 ^ 1 << other]


@pytest.mark.parametrize(
    ("level", "order"),
    [(MainPriority.MEDIUM_LOW, [1, 0, 8]), (MainPriority.MEDIUM_HIGH, [1, 8, 0])],
)
def test_the_main_thread_may_stand_between_any_two_priorities(level, order):
    assert _runs(_turns(WSE2, "medium", "high", main=level)) == order


@pytest.mark.parametrize("level", ["medium", "high"])
def test_the_main_thread_may_take_turns_with_microthreads(level):
    threads = _turns(WSE2, level, "low", main=MainPriority[level.upper()])
    assert threads[1:81] == threads[1:3] * 40
    assert sorted(threads[1:3]) == [0, WSE2.main_thread]


@pytest.mark.parametrize(("length", "log"), [(1, [1 << 2, 0, 44, 9]), (0, [0, 0, 0, 9])])
def test_a_blocked_microthread_waits_unless_it_has_nothing_to_do(length, log):
    look = "li t0, 20; 1: addi t0, t0, -1; bnez t0, 1b; peek buffer"
    source = f"""{TASKS}
    main:
        poke THREADS_BLOCKED, 1 << 2
        fabric in, vb0, 1, 2, {length}
        vector vd0, buffer, 1
        t.async activate=9
        t.mov32 vd0, vb0
        .rept {length}
        emit 1, 44
        .endr
        peek THREADS_LIVE
        {look}
        poke THREADS_BLOCKED, 1 << 3
        {look}
        finish
    """
    assert findings(source, "tiled").log == log
