import numpy as np

from waferlab.cosim import Device
from waferlab.firmware import Program, Rect, assemble


def test_a_row_of_alternating_images_is_copied_whole_and_keeps_them_apart():
    """v has a different address in each, where the other has code or a value of its own."""
    program, (y, x) = Program(60, 3), np.indices((3, 60))
    program.place(assemble("task.end\n.data\nv: .word 0\nkept: .word 7"))
    program.place(assemble("task.end\n.data\nkept: .word 7\nv: .word 0"), (y == 1) & (x % 2 == 0))
    part, values = Rect(5, 1, 50, 2), np.arange(100, dtype=np.int32).reshape(2, 50, 1)
    with Device(program, backend="model") as device:
        device.write("v", values, part)
        assert (device.read("v", np.int32, where=part) == values).all()
        assert device.read("v", np.int32).sum() == values.sum()
        assert (device.read("kept", np.int32) == 7).all()
