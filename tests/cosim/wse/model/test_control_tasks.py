"""Generation 3's tables of control tasks, and its rotations."""

import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE2, WSE3
from waferlab.firmware.wse.registers import ROTATION_SETTINGS, Fault

QUEUE = 3
LOOP = f".route 5, WEST, RAMP; .input_queue {QUEUE}, 5; .data_task {QUEUE}, data\n"


def naming(task, base, bound):
    rig = Rig(
        f"""
        .route 5, RAMP, RAMP; .input_queue {QUEUE}, 5
        set_register CONTROL_BASE + 2 * {QUEUE}, {base}; set_register CONTROL_BASE, 7
        set_register CONTROL_TASK + 2 * {bound}, control + 1
        dsr out, vd0, 5, 1; dsr.options vd0, control=1
        li a0, %control(task={task}); t.mov32 vd0, a0
        task.end
    control: log a0; task.end
        """,
        arch=WSE3,
    )
    rig.launch()
    return rig


@pytest.mark.parametrize(
    ("task", "base", "entry"), [(2, 0, 2), (2, 40, 42), (60, 9, 5), (1, 30, 31)]
)
def test_a_queues_base_is_added_to_the_task(task, base, entry):
    rig = naming(task, base, entry)
    assert (rig.log(), rig.fault()) == ([task << 16], (0, 0, 0))
    assert naming(task, base, entry ^ 1).fault() == (Fault.BAD_TASK, 0, 64 + entry)


def test_task_31_is_no_task_whatever_the_base():
    rig = naming(31, 2, 33)
    assert (rig.log(), rig.fault()) == ([], (0, 0, 0))


def rotating(*rotations, base=0):
    """Sends 1 to 7, which the control task logs with 100 added. A rotation is its registers."""
    source = f"""{LOOP}
        .control_task {base}, control
        task.end
    control: addi a0, a0, 100
    data: log a0; task.end
    """
    rig = Rig(source, arch=WSE3)
    rig.write(registers.CONTROL_BASE.at(QUEUE), base)
    for number, (queue, on, count, limit) in enumerate(rotations):
        rig.write(registers.ROTATION.at(number), ROTATION_SETTINGS.pack(queue=queue, on=on))
        rig.write(registers.ROTATION_COUNT.at(number), count)
        rig.write(registers.ROTATION_LIMIT.at(number), limit)
    rig.run()
    rig.send(5, range(1, 8))
    assert not rig.run().fault
    return rig.log(), rig.read(registers.ROTATION_COUNT.address, 2)


@pytest.mark.parametrize(
    ("rotations", "rotated", "counts"),
    [
        ([(QUEUE, 1, 0, 2)], [3, 6], [1, 0]),
        ([(QUEUE, 1, 0, 0)], range(8), [0, 0]),
        ([(QUEUE, 1, 0xFFFE, 1)], [4, 6], [1, 0]),
        ([(QUEUE, 0, 0, 2), (QUEUE + 1, 1, 0, 2)], [], [0, 0]),
        ([(QUEUE, 0, 0, 2), (QUEUE, 1, 0, 3)], [4], [0, 3]),
        ([(QUEUE, 1, 0, 4), (QUEUE, 1, 0, 1)], [5], [2, 0]),
    ],
)
def test_a_rotation_gives_the_wavelet_at_its_limit_to_control_task_0(rotations, rotated, counts):
    assert rotating(*rotations) == ([n + 100 * (n in rotated) for n in range(1, 8)], counts)


def test_a_rotations_task_is_that_of_its_queues_table():
    assert rotating((QUEUE, 1, 0, 5), base=20)[0] == [1, 2, 3, 4, 5, 106, 7]


@pytest.mark.parametrize(
    "register", [registers.CONTROL_BASE, registers.ROTATION, registers.MESSAGES]
)
def test_generation_2_lacks_the_registers(register):
    rig = Rig(f"set_register {register.address}, 1; task.end", arch=WSE2)
    rig.launch()
    assert rig.fault()[::2] == (Fault.BAD_ADDRESS, register.address)
