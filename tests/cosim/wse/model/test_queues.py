"""What the queues' registers show, and the flush of an input queue."""

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE2


def status(rig):
    """The queues that are not empty and those that are full, each as inputs and outputs."""
    empty_in, empty_out, *full = rig.read(registers.QUEUES_EMPTY.address, 4)
    return [empty_in ^ 0xFF, empty_out ^ 0x3F], full


def test_an_input_queue_has_the_state_of_its_color():
    rig = Rig(".route 1, WEST, RAMP; .input_queue 2, 1; .input_queue 5, 1; task.end")
    rig.write(
        registers.INPUT_QUEUE.at(7), registers.QUEUE_BINDING.pack(color=WSE2.command_color, bound=1)
    )
    assert status(rig) == ([0, 0], [0, 0])
    rig.send(1, [1, 2, 3])
    rig.run()
    assert status(rig) == ([0b100100, 0], [0, 0])  # the deeper queue gives both their depth
    rig.send(1, [4])
    rig.run()
    assert status(rig) == ([0b100100, 0], [0b100100, 0])


def test_an_output_queue_is_full_at_its_depth():
    rig = Rig("""
        dsr out, vd0, %channel(color=1, queue=0), 2; t.mov32 vd0, a0
        dsr out, vd0, %channel(color=1, queue=2), 5; t.mov32 vd0, a0
        task.end
    """)
    rig.launch()
    assert status(rig) == ([0, 0b101], [0, 0b001])


def test_an_input_queue_is_flushed_once_its_wavelets_have_been_read():
    rig = Rig("""
        .route 1, WEST, RAMP; .input_queue 2, 1; .data_task 1, data; .blocked 1; .task 29, flushed
    flushed: log_register INPUT_FLUSHED; task.end
    data: log a0; task.end
    """)
    rig.send(1, [70, 71])
    rig.run()
    rig.write(registers.INPUT_FLUSH.address, 0xF00C)
    rig.run()
    assert (rig.log(), rig.read(registers.INPUT_FLUSH.address, 2)) == ([8], [4, 8])
    rig.write(registers.INPUT_FLUSHED.address, 8)
    rig.write(registers.BLOCKED.address, 0)
    rig.run()
    assert (rig.log(), rig.read(registers.INPUT_FLUSH.address, 2)) == ([8, 70, 71, 4], [0, 4])
