"""Tasks and microthreads on the RTL, in lockstep."""

import numpy as np
import pytest

from tests.support.directed import LOG, log
from tests.support.traced import MACROS, TracedDevice, one_pe
from waferlab.cosim.run.failures import Stalled
from waferlab.firmware.wse.arch import WSE2


def test_activation_is_one_bit_and_a_blocked_task_waits():
    source = f"""{MACROS}{LOG}
    .task 3, first
    .task 30, second
    .task 12, last
    .blocked 3
    main:
        task.activate 3
        li a1, 28
        task.activate 2(a1)
        task.activate 30
        mark 1
        task.end
    second:
        mark 2
        task.block 12
        task.activate 12
        task.unblock 3
        task.end
    first:
        mark 3
        task.unblock 12
        task.end
    last:
        note sp
        finish
    """
    with TracedDevice(one_pe(source)) as device:
        device.launch("main")
        assert log(device) == [1, 2, 3, WSE2.sram_bytes]


def test_a_task_that_activates_itself_starves_no_other():
    source = f"""{MACROS}{LOG}
    .task 1, spin
    .task 20, stop
    main:
        task.activate 1
        task.activate 20
        task.end
    spin:
        mark 1
        task.activate 1
        task.end
    stop:
        task.block 1
        finish
    """
    with TracedDevice(one_pe(source)) as device:
        device.launch("main")
        assert log(device) == [1]


def test_a_data_task_runs_once_for_each_wavelet_and_leaves_a_thread_its_color():
    source = f"""{MACROS}{LOG}
    .data_task 4, arrived
    .input_queue 2, 4
    main:
        fabric in, vb0, 31, 2, 3
        vector vd0, buffer, 3
        t.async
        t.mov32 vd0, vb0
        task.end
    arrived:
        note a0
        li t0, 9
        bne a0, t0, 1f
        host.done
    1:  task.end
    """
    with TracedDevice(one_pe(source, streams_in=[4])) as device:
        device.launch("main", wait=False)
        device.send(4, np.arange(10, dtype=np.uint32))
        assert log(device) == list(range(3, 10))
        assert device.read("buffer", np.uint32, 3).ravel().tolist() == [0, 1, 2]


def test_eight_microthreads_run_at_once_on_more_colors_than_there_are_queues():
    starts = "".join(
        f"""
        .task {22 + n}, done
        .blocked {22 + n}
        task.activate {22 + n}
        fabric in, vb0, {10 + n}, 0, 8
        vector vd0, buffer + {32 * n}, 8
        t.async thread={n}, unblock={22 + n}
        t.mov32 vd0, vb0
        """
        for n in range(8)
    )
    source = f"""{MACROS}{LOG}
    main:
        {starts}
        li t0, THREADS_LIVE
        lhu t0, 0(t0)
        note t0
        finish
    done:
        mark 7
        task.end
    """
    data = np.arange(64, dtype=np.uint32).reshape(8, 8)
    with TracedDevice(one_pe(source, streams_in=range(10, 18))) as device:
        device.launch("main")
        for half in np.split(data, 2, axis=1):
            for n, words in enumerate(half):
                device.send(10 + n, words)
        assert log(device) == [0xFF] + [7] * 8
        np.testing.assert_array_equal(device.read("buffer", np.uint32, 64).reshape(8, 8), data)


def test_a_new_microthread_reads_its_first_element_before_the_task_overwrites_it():
    source = f"""{MACROS}{LOG}
    main:
        la s0, buffer
        li s1, 41
        sw s1, 0(s0)
        vector vb0, buffer, 1
        fabric out, vd0, 6, 0, 1
        t.async
        t.mov32 vd0, vb0
        sw zero, 0(s0)
        finish
    """
    with TracedDevice(one_pe(source, streams_out=[6])) as device:
        device.launch("main")
        assert device.receive(6, np.uint32, 1).item() == 41


def test_both_sources_may_be_on_the_fabric_and_a_queue_may_change_color():
    source = f"""{MACROS}
    main:
        fabric in, va0, 0, 0, 20
        fabric in, vb0, 1, 1, 20
        fabric out, vd0, 2, 4, 20
        t.fsubh vd0, va0, vb0
        fabric out, vd0, 3, 4, 5
        li a0, 0xABCD1234
        t.mov16 vd0, a0
        finish
    """
    a, b = np.arange(20, dtype=np.float16), np.full(20, 0.5, np.float16)
    with TracedDevice(one_pe(source, streams_in=[0, 1], streams_out=[2, 3])) as device:
        device.launch("main", wait=False)
        for pair in zip(a, b, strict=True):
            for color, value in enumerate(pair):
                device.send(color, value[None])
        np.testing.assert_array_equal(device.receive(2, np.float16, 20)[0, 0], a - b)
        assert device.receive(3, np.uint32, 5).ravel().tolist() == [0x1234] * 5


@pytest.mark.parametrize(("queue", "depth"), [(0, 6), (2, 4), (7, 2), (None, 2)])
def test_an_input_queue_holds_its_depth(queue, depth):
    binding = "" if queue is None else f".input_queue {queue}, 5"
    program = one_pe(f"{binding}\nmain: task.end", streams_in=[5])
    with TracedDevice(program) as device:
        device.launch("main", wait=False)
        device.send(5, np.arange(12, dtype=np.uint32))
        with pytest.raises(Stalled):
            device.wait()
        delivered = [event for event in device.traced("out_ramp") if event.fields.color == 5]
    assert len(delivered) == depth
