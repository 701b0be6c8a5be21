"""What changes which task runs next: priority, control task tables and rotation."""

import pytest

from tests.support.directed import findings
from waferlab.firmware.wse.arch import WSE3

MARKING = """
.irp id, 10, 11, 12, 13
.task \\id, local\\id
local\\id: mark \\id; task.end
.endr
"""


@pytest.mark.parametrize(("high", "first"), [((12,), {12}), ((11, 13), {11, 13})])
def test_ready_tasks_of_high_priority_go_first(backend, high, first):
    source = f"""{MARKING}
    main:
        poke HIGH_PRIORITY, {sum(1 << each for each in high)}
        .irp id, 10, 11, 12, 13
        task.activate \\id
        .endr
        finish
    """
    log = findings(source, backend).log
    assert (set(log[: len(high)]), sorted(log)) == (first, [10, 11, 12, 13])


def test_a_busy_high_task_does_not_upset_the_turns_of_the_others():
    source = """
    .task 5, urgent
    .task 10, greedy
    .task 20, stop
    main:
        poke HIGH_PRIORITY, 1 << 5
        task.activate 10
        task.activate 20
        task.end
    urgent:
        task.end
    greedy:
        mark 10
        task.activate 5
        task.activate 10
        task.end
    stop:
        task.block 10
        finish
    """
    assert findings(source, "tiled").log == [10]


QUEUES = """
.irp each, 0, 1
.route \\each, RAMP, RAMP
.input_queue \\each, \\each
.data_task \\each, arrived
.endr
.irp id, 0, 2, 7, 9, 63
.control_task \\id, control\\id
control\\id: mark 1000 + \\id; task.end
.endr
arrived: note a0; task.end
"""


@pytest.mark.parametrize(
    ("base", "task", "log"),
    [(0, 2, [1002]), (7, 2, [1009]), (7, 31, []), (33, 30, [1063]), (62, 4, [1002])],
)
def test_a_queue_adds_its_base_to_a_control_task(backend, base, task, log):
    source = f"""{QUEUES}
    main:
        poke CONTROL_BASE, 5
        poke CONTROL_BASE + 2, {base}
        emit 1, %control(task={task}), control=1
        finish
    """
    assert findings(source, backend, arch=WSE3).log == log


@pytest.mark.parametrize("slot", [0, 1])
def test_a_rotation_starts_control_task_0_in_place_of_every_third_data_task(backend, slot):
    source = f"""{QUEUES}
    main:
        poke CONTROL_BASE + 2, 7
        poke ROTATION + 2 * {slot}, %rotation(queue=1, on=1)
        poke ROTATION_COUNT + 2 * {slot}, 1
        poke ROTATION_LIMIT + 2 * {slot}, 2
        .irp value, 1, 31 << 16, 3
        emit 1, \\value
        .endr
        emit 1, %control(task=2), control=1
        .irp value, 4, 5, 6
        emit 1, \\value
        .endr
        finish
    """
    assert findings(source, backend, arch=WSE3).log == [1, 1007, 3, 1009, 4, 1007, 6]


def test_a_rotation_leaves_other_queues_alone(backend):
    source = f"""{QUEUES}
    main:
        poke ROTATION, %rotation(queue=1, on=1)
        emit 0, 4
        emit 0, 5
        finish
    """
    assert findings(source, backend, arch=WSE3).log == [4, 5]
