"""Runs small programs on the RTL in lockstep, and keeps the trace for measuring."""

from typing import NamedTuple

from waferlab.cosim import Device
from waferlab.firmware import Program
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.assembly import assemble
from waferlab.firmware.wse.trace import trace_layout


class Event(NamedTuple):
    cycle: int
    pe: tuple[int, int]
    fields: tuple


class TracedDevice(Device):
    def __init__(self, program, **options):
        self._words = []
        super().__init__(
            program, lockstep=True, observer=lambda *record: self._words.append(record), **options
        )

    def forget(self):
        self._words.clear()

    def traced(self, name, pe=None):
        """The trace's events of one kind since `forget`, in order."""
        layout = trace_layout(self.program.arch)
        found = (
            Event(cycle, (x, y), layout.fields[name].unpack(word >> layout.offsets[name]))
            for cycle, x, y, word in self._words
            if word >> layout.offsets[name] & 1
        )
        return [event for event in found if pe in (None, event.pe)]


def checked_device(program, backend="tiled"):
    """On the RTL, it checks every value and the promise of sleep."""
    checks = {} if backend == "model" else {"lockstep": True, "sleep": "check"}
    return Device(program, backend=backend, **checks)


def one_pe(source, *, arch=WSE2, streams_in=(), streams_out=(), **defines):
    """A 1 x 1 program."""
    program = Program(1, 1, arch)
    program.place(assemble(source, arch=arch, name="test.s", defines=defines))
    for color in streams_in:
        program.stream_in(color)
    for color in streams_out:
        program.stream_out(color)
    return program


# Macros that keep the tests' assembly short. They clobber t5 and t6.
MACROS = r"""
.macro vector dsr, address, extent, stride=1
    la t5, \address
    li t6, \extent
    dsr.mem \dsr, t5, t6
    .if \stride != 1
        li t6, \stride
        dsr.stride \dsr, t6
    .endif
.endm
.macro fabric way, dsr, hue, slot, extent
    li t5, %channel(color=\hue, queue=\slot)
    li t6, \extent
    dsr.\way \dsr, t5, t6
.endm
.macro queue dsr, number, extent
    li t5, \number
    li t6, \extent
    dsr.fifo \dsr, t5, t6
.endm
.macro finish
    host.done
    task.end
.endm
"""
