"""FIFOs in memory."""

import numpy as np
import pytest

from tests.support.directed import findings
from waferlab.firmware.wse.arch import SMALL, WSE2, WSE3
from waferlab.firmware.wse.registers import TASKS

# A FIFO of three halfwords, with `push` from `numbers` and `pop` to `buffer`.
FIFO = r"""
.macro push count
    li t6, \count
    dsr.extent vb0, t6
    t.mov16 vd1, vb0
.endm
.macro pop count
    queue vb1, 0, \count
    t.mov16 vd0, vb1
.endm
main:
    pair fifo.init, fifo0, spare, 6
    vector vb0, numbers + 2, 0
    dsr.options vb0, save=1
    vector vd0, buffer, 0
    dsr.options vd0, save=1
    queue vd1, 0, 0
"""


@pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=lambda arch: arch.name)
def test_microthreads_wait_for_each_other(backend, arch):
    source = f"""{FIFO}
        t.async thread=0
        pop 40
        t.async thread=1
        push 40
        finish
    """
    assert findings(source, backend, arch=arch).halves == list(range(1, 41))


def test_the_main_thread_stops_and_says_how_far_it_got(backend):
    source = f"""{FIFO}
        .irp step, "push 5", "pop 2", "push 1", "pop 9"
        \\step
        peek STOPPED
        peek UNDONE
        .endr
        finish
    """
    found = findings(source, backend)
    assert (found.log, found.halves) == ([1, 2, 0, 0, 0, 0, 1, 7], [1, 2, 3, 4])


def test_the_actions_can_be_exchanged(backend):
    source = f"""{FIFO}
        fifo.mode fifo0, empty=stop
        push 2
        t.async thread=0, activate=9
        pop 5
        finish
    .task 9, stopped
    stopped:
        fifo.mode fifo0, full=wait
        t.async thread=0
        pop 8
        push 8
        peek STOPPED
        task.end
    """
    found = findings(source, backend)
    assert (found.log, found.halves) == ([0], list(range(1, 11)))


@pytest.mark.parametrize("task", range(TASKS))
def test_the_push_or_pop_that_ends_a_miss_activates_a_task(backend, task):
    other = (task + 1) % TASKS
    source = f"""{FIFO}
        fifo.mode fifo0, on_push={task}, on_pop={other}
        .irp step, "push 1", "pop 2", "push 1", "push 3", "pop 1"
        \\step
        peek ACTIVATED; peek ACTIVATED + 2
        .endr
        poke BLOCKED, 0xFFFF; poke BLOCKED + 2, 0xFFFF
        finish
    """
    activated = np.uint16(findings(source, backend).log).view(np.uint32).tolist()
    assert activated == [0, 0, 1 << task, 1 << task, 1 << task | 1 << other]
