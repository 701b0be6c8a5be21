import pytest

from tests.cosim.wse.model.rig import HOST_EDGE, LOG, Rig
from waferlab.firmware.wse import registers


def test_two_activations_give_one_run_and_only_once_unblocked():
    rig = Rig("""
        .task 5, local
        .blocked 5
        task.activate 5(zero); task.activate 5(zero)
        li sp, 8; li a0, 9
        task.end
    local: log sp; log a0; log sp
        task.end
    """)
    rig.launch()
    assert rig.read(registers.ACTIVATED.address) == [1 << 5]
    assert rig.peek(LOG).tolist() == [0]
    rig.write(registers.BLOCKED.address, 0)
    rig.run()
    assert rig.peek(LOG, 4).tolist() == [0xC000, 0, 0xC000, 0]


@pytest.mark.parametrize("seed", range(4))
def test_ready_tasks_take_turns(seed):
    bodies = "".join(
        f"t{n}_: .task {n}, t{n}_; li t0, {n}; log t0; task.activate {n}(zero); task.end\n"
        for n in (1, 2)
    )
    rig = Rig(f"task.activate 1(zero); task.activate 2(zero); task.end\n{bodies}", seed=seed)
    rig.launch(cycles=200)
    assert rig.peek(LOG, 6).tolist() in ([1, 2] * 3, [2, 1] * 3)


def test_a_data_task_gets_only_what_a_microthread_leaves():
    rig = Rig("""
        .route 3, WEST, RAMP
        .data_task 3, data
        .task 9, after
        .blocked 9
        li t0, 0x2000; li t1, 2; dsr.mem vd0, t0, t1
        li t0, %channel(color=3, queue=2); dsr.in vb0, t0, t1
        t.async activate=9, unblock=9
    here: t.mov32 vd0, vb0
        task.end
    data: log a0; task.end
    after: host.done; task.end
    """)
    assert rig.launch().busy
    assert rig.read(registers.THREADS_LIVE.address) == [1 << 2]
    assert rig.read(registers.THREAD_PC.at(2)) == [rig.address("here")]
    assert rig.read(registers.THREAD_LEFT.at(1), 2) == [0, 2]
    colors = registers.THREAD_CHANNELS.pack(dest=31, src0=31, src1=3)
    assert rig.read(registers.THREAD_COLORS.at(2)) == [colors]
    rig.send(3, [11, 12, 13, 14])
    assert not rig.run().busy
    assert rig.peek(0x2000, 3).tolist() == [11, 12, 0]
    assert rig.peek(LOG, 3).tolist() == [13, 14, 0]


def test_seeds_race_a_microthread_with_its_task_but_never_its_first_beat():
    def sent(seed):
        rig = Rig(
            """
            .route 3, RAMP, WEST
            li t0, 0x1000; li t1, 6; dsr.mem vb0, t0, t1
            li t2, %channel(color=3, queue=2); dsr.out vd0, t2, t1
            t.async
            t.mov32 vd0, vb0
            sw t1, 0(t0)
            sw t1, 20(t0)
            task.end
            """,
            seed=seed,
        )
        rig.write(registers.STREAM_OUT.address, 1 << 3)
        rig.launch()
        return tuple(rig.take()[HOST_EDGE, 3])

    outcomes = [sent(seed) for seed in range(16)]
    assert set(outcomes) == {(0, 0, 0, 0, 0, 0), (0, 0, 0, 0, 0, 6)}
    assert outcomes == [sent(seed) for seed in range(16)]


def test_hold_keeps_a_launch_waiting():
    rig = Rig("host.done; task.end")
    rig.hold(True)
    rig.write(registers.LAUNCH.address, 3)
    status = rig.run()
    assert (status.asleep, status.busy, status.busy_cycles) == (True, True, 0)
    rig.hold(False)
    status = rig.run(finished=True)
    assert not status.busy
    assert status.busy_cycles > 0


def test_a_spinning_program_ends_at_the_limit():
    rig = Rig("spin: j spin")
    start = rig.launch(cycles=0).cycle
    status = rig.run(500)
    assert (status.cycle - start, status.asleep, status.busy) == (500, False, True)


@pytest.mark.parametrize("seed", range(4))
def test_high_tasks_go_first_and_each_group_takes_its_own_turns(seed):
    # Each low task activates itself and the high ones, which lie between them.
    low, high = (1, 8, 20), (4, 17)
    source = f"set_register HIGH_PRIORITY, {1 << 4}; set_register HIGH_PRIORITY + 2, {1 << 1}\n"
    source += "".join(f"task.activate {n}(zero)\n" for n in low) + "task.end\n"
    for n in low + high:
        wakes = "".join(f"task.activate {each}(zero); " for each in (n, *high) if n in low)
        source += f"t{n}_: .task {n}, t{n}_; li t0, {n}; log t0; {wakes}task.end\n"
    rig = Rig(source, seed=seed)
    rig.launch(cycles=200)
    log = rig.log()[:9]
    assert sorted(log[::3]) == list(low)
    assert [sorted(log[at : at + 2]) for at in (1, 4, 7)] == [list(high)] * 3
