"""A program with tasks, a microthread, a multicast and equal payloads, to be recorded."""

import numpy as np

from tests.support.traced import MACROS
from waferlab.cosim import Device
from waferlab.firmware import EAST, RAMP, WEST, Program, Rect, assemble

SENDER = f"""{MACROS}
.task 10, sent
main:   vector vb0, data, 4
        fabric out, vd0, 1, 0, 4
        t.async activate=10
        t.mov32 vd0, vb0    # </script><b>bold</b> é
        task.end
sent:   finish
.bss
data:   .zero 16"""
RECEIVER = f"""{MACROS}
main:   vector vd0, data, 4
        fabric in, vb0, 1, 0, 4
        t.mov32 vd0, vb0
        finish
.bss
data:   .zero 16"""


def relay(width=3):
    """PE (0, 0) sends four numbers to the others."""
    program = Program(width, 1)
    program.place(assemble(RECEIVER, name="receiver.s"))
    program.place(assemble(SENDER, name="<i>sender.s"), Rect(0, 0))
    program.route(1, WEST, (RAMP, EAST))
    program.route(1, RAMP, EAST, Rect(0, 0))
    program.route(1, WEST, RAMP, Rect(width - 1, 0))
    return program


def run(numbers=(1, 2, 2, 4), width=3, **options):
    """The cycles, and the event counts."""
    with Device(relay(width), **options) as device:
        device.write("data", np.float32(numbers), Rect(0, 0))
        return device.launch("main"), device.events()
