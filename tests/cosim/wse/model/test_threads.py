"""Settings, priorities and control wavelets."""

import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE2, WSE3
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD
from waferlab.firmware.wse.registers import Fault

LOOP = ".route 5, RAMP, RAMP\n.input_queue 1, 5\n"


def send(task):
    """Loops back 7, a control wavelet, and 8."""
    return f"""{LOOP}
        dsr out, vd0, 5, 1; dsr out, vd1, 5, 1; dsr.options vd1, control=1
        li a0, 7; t.mov32 vd0, a0
        li a0, %control(task={task}); t.mov32 vd1, a0
        li a0, 8; t.mov32 vd0, a0
    """


@pytest.mark.parametrize(("arch", "channel"), [(WSE2, 5), (WSE3, 1)])
@pytest.mark.parametrize("task", [63, 31])
def test_a_control_task_runs_in_its_place_among_data_tasks(arch, channel, task):
    source = f"""{send(task)}
        .data_task {channel}, data; .control_task 63, control; .blocked {channel}
        task.end
    control: log zero
    data: log a0; task.end
    """
    rig = Rig(source, arch=arch)
    rig.launch()
    assert rig.log() == []
    rig.write(registers.BLOCKED.address, 0)
    rig.run()
    assert rig.log() == [7, *[0, CONTROL_PAYLOAD.pack(task=63)] * (task == 63), 8]


def test_an_unbound_control_task_is_a_fault():
    rig = Rig(f"{send(40)}; .data_task 5, data\ndata: task.end")
    rig.launch()
    assert rig.fault() == (Fault.BAD_TASK, 0, 64 + 40)


@pytest.mark.parametrize(
    ("on_control", "stored", "activated", "blocked"),
    [
        ("read", [7, CONTROL_PAYLOAD.pack(task=40), 8], 1 << 8, 0x700),
        ("terminate", [7, 0, 0], 0, 0x700),
        ("activate", [7, 0, 0], 1 << 9, 0x700),
        ("unblock", [7, 0, 0], 0, 0x500),
    ],
)
def test_a_microthread_meets_a_control_wavelet(on_control, stored, activated, blocked):
    rig = Rig(f"""{send(40)}
        .blocked 8; .blocked 9; .blocked 10
        dsr in, vb0, 5, 3; dsr mem, vd0, 0x1000, 0
        t.async activate=8, on_control={on_control}, control_task=9; t.mov32 vd0, vb0
        task.end
    """)
    assert not rig.launch().fault
    assert rig.peek(0x1000, 3).tolist() == stored
    assert rig.read(registers.BLOCKED.address, 3) == [blocked, 0, activated]


@pytest.mark.parametrize(
    ("lines", "thread"),
    [
        ("", WSE2.main_thread),
        ("t.async; dsr.async vb0", 3),
        ("t.async thread=1; dsr.async vb0; t.async thread=2; dsr.async vd0", 2),
        ("t.async thread=1; dsr.async vb0; t.async thread=4", 4),
        ("t.async thread=1; dsr.async vb0; dsr.async vb0", WSE2.main_thread),
        ("t.async thread=1; dsr.async vd0; dsr mem, vd0, 0x1000, 0", WSE2.main_thread),
    ],
)
def test_whose_settings_an_instruction_takes(lines, thread):
    rig = Rig(
        f"dsr in, vb0, 3 * 32, 70000; dsr mem, vd0, 0x1000, 0; {lines}; t.mov32 vd0, vb0; task.end"
    )
    rig.launch()
    assert rig.register(registers.THREADS_LIVE) == 1 << thread
    assert rig.register(registers.THREAD_LEFT, thread) == 0xFFFF


@pytest.mark.parametrize(
    ("arch", "priority", "goes_first"),
    [
        (WSE2, "default", False),
        (WSE3, "default", True),
        (WSE2, "medium", True),
        (WSE3, "low", False),
    ],
)
def test_a_microthread_goes_before_the_main_thread_unless_it_is_low(arch, priority, goes_first):
    source = f"""
        with fifo.init, fifo0, 0x3000, 200
        dsr fifo, vd0, 0, 100; dsr mem, vd1, 0x1000, 0; dsr mem, vb1, 0x3000 + 198, 1
        li a0, 1; t.async thread=0, priority={priority}; t.mov16 vd0, a0
        t.mov16 vd1, vb1
        task.end
    """
    rig = Rig(source, arch=arch)
    rig.launch()
    assert rig.halves(0x1000, 1) == [goes_first]


@pytest.mark.parametrize(
    ("main", "priority", "goes_first"),
    [(0, "medium", True), (2, "medium", False), (2, "high", True), (3, "medium", False)],
)
def test_main_priority_places_the_main_thread(main, priority, goes_first):
    assert pushed_while_the_main_thread_waited(main, priority) == [goes_first] * 2


@pytest.mark.parametrize(("main", "priority"), [(1, "medium"), (3, "high")])
def test_the_main_thread_takes_turns_with_its_equals(main, priority):
    assert pushed_while_the_main_thread_waited(main, priority) == [1, 0]


def pushed_while_the_main_thread_waited(main, priority):
    """Whether a microthread's 40th and 200th elements were there for the main thread's 80th."""
    rig = Rig(f"""
        set_register MAIN_PRIORITY, {main}
        with fifo.init, fifo0, 0x3000, 400
        dsr fifo, vd0, 0, 200; dsr mem, vd1, 0x1000, 0
        dsr mem, vb1, 0x3000 + 2 * 39, 80; with dsr.ring, vb1, 0x3000 + 2 * 39, 0x3000 + 2 * 359
        li t0, 160; dsr.stride vb1, t0
        li a0, 1; t.async thread=0, priority={priority}; t.mov16 vd0, a0
        t.mov16 vd1, vb1
        task.end
    """)
    rig.launch()
    return rig.halves(0x1000 + 2 * 78, 2)


@pytest.mark.parametrize(("keep", "seen"), [(0, [8]), (1, [0, CONTROL_PAYLOAD.pack(task=40), 8])])
def test_keep_control_leaves_the_control_wavelet_for_a_task(keep, seen):
    rig = Rig(f"""{send(40)}
        .data_task 5, data; .control_task 40, control
        dsr in, vb0, 5, 3; dsr mem, vd0, 0x1000, 0
        t.async on_control=terminate, keep_control={keep}; t.mov32 vd0, vb0
        task.end
    control: log zero
    data: log a0; task.end
    """)
    rig.launch()
    assert (rig.peek(0x1000, 2).tolist(), rig.log()) == ([7, 0], seen)


def test_dfilt_counts_control_wavelets_and_discards_the_data_before_them():
    rig = Rig(f"""{send(40)}; {send(41).removeprefix(LOOP)}
        .data_task 5, data
        dsr in, vb0, 5, 2; dsr mem, vd0, 0x1000, 0; t.dfilt vd0, vb0
        dsr mem, vb0, 0x1000, 1; dsr mem, vd0, 0x1008, 0; t.dfilt vd0, vb0
        task.end
    data: log a0; task.end
    """)
    rig.launch()
    assert rig.peek(0x1000, 4).tolist() == [40 << 16, 41 << 16, 40 << 16, 0]
    assert rig.log() == [8]


def test_dfilt_misses_before_it_discards():
    rig = Rig(f"""{send(40)}
        .blocked 5
        with fifo.init, fifo0, 0x1000, 0
        dsr in, vb0, 5, 1; dsr fifo, vd0, 0, 0; t.dfilt vd0, vb0
        task.end
    """)
    rig.launch()
    assert rig.read(registers.UNDONE.address, 3) == [1, 0, 1]
    assert len(rig.backend.mesh.tiles[0, 0].inputs.wavelets[5]) == 3


def test_a_blocked_microthread_keeps_its_color_and_takes_no_step():
    rig = Rig(f"""{send(31)}
        .data_task 5, data
        set_register THREADS_BLOCKED, 0b1100
        dsr in, vb0, 5, 2; dsr mem, vd0, 0x1000, 0; t.async thread=2; t.mov32 vd0, vb0
        dsr out, vd0, 5, 0; t.async thread=3; t.mov32 vd0, a0
        task.end
    data: log a0; task.end
    """)
    assert rig.launch().asleep
    assert rig.register(registers.THREADS_LIVE) == 1 << 2  # the empty one has ended
    assert (rig.peek(0x1000).tolist(), rig.log()) == ([0], [])
    rig.write(registers.THREADS_BLOCKED.address, 0b1000)
    rig.run()
    assert (rig.peek(0x1000).tolist(), rig.log()) == ([7], [8])
