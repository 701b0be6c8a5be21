"""The trace port: all that a tile does in one cycle, as one word.

See docs/how-it-works/lockstep.md.
"""

import enum

from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import WAVELET, Direction

DATAPATH_STAGES = 3  # cycles from a beat to its result
HOST_PORT_SOURCE = 16  # `ramp_source` when it is not an output queue
LAUNCH_TASK = 31  # `task.id` when the host's launch starts
PENDING_CONTROL_TASK = 32  # and when a control task does


class FaultOrigin(enum.IntEnum):
    """Where a fault arose. When several arise in one cycle, the lowest is recorded."""

    CORE = 0
    THREAD = 1
    SCHEDULER = 2
    ROUTER = 3


def _event(**fields: int | Layout) -> Layout:
    """An event's other fields mean nothing unless `valid` is set."""
    return Layout(valid=1, **fields)


MOVE = _event(**WAVELET.fields)
TASK_START = _event(id=6)
RETIRE = _event(pc=16, instruction=32)
WRITEBACK = _event(register=5, value=32)
ACCESS = _event(host=1, write=1, size=2, address=16, value=32)
PUSH = _event(queue=4, payload=32, control=1, advance=1)
BEAT = _event(thread=4, count=5)
THREAD = _event(thread=4)
FAULT = _event(origin=2, thread=4, cause=4, pc=16, detail=16)

# The events that a board's logic analyser can see.
PROBE = Layout(
    **{f"{way}_{side.name.lower()}": MOVE for way in ("out", "in") for side in Direction},
    task=TASK_START,
    retire=RETIRE,
    started=THREAD,
    ended=THREAD,
    fault=FAULT,
)


def result_layout(arch: Arch) -> Layout:
    """`length` bytes of `data` go to `address`."""
    return _event(address=16, length=6, data=16 * arch.lanes)


def trace_layout(arch: Arch) -> Layout:
    """The fields come in the order in which a cycle's events take effect."""
    return Layout(
        writeback=WRITEBACK,
        result=result_layout(arch),
        push=PUSH,
        **{f"out_{direction.name.lower()}": MOVE for direction in Direction},
        obeyed=arch.program_colors,
        flushed=len(arch.output_queues),
        input_flushed=len(arch.input_queues),
        ramp_source=5,
        doubled=len(Direction),
        **{f"in_{direction.name.lower()}": MOVE for direction in Direction},
        task=TASK_START,
        retire=RETIRE,
        started=THREAD,
        access=ACCESS,
        beat=BEAT,
        ended=THREAD,
        fault=FAULT,
        hold=1,
        busy=1,
        asleep=1,
        working=1,
        clock=32,
    )
