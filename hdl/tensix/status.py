"""The host's port to a worker, and the words that it can read there."""

import enum

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.layout import Layout
from waferlab.firmware.tensix.cores import BUFFERS, PC_BITS, PENDING_BITS, Core
from waferlab.firmware.tensix.floorplan import NOCS
from waferlab.firmware.tensix.trace import FAULT

CYCLE_BITS = 32
STATUS_BITS = 128
EVENT_BITS = 64
COUNTED = ("instructions", "commands", "multiply_adds", "sram_accesses")


class Word(enum.IntEnum):
    """The number of a word, or of the first of several."""

    NOTHING = 0
    SUMMARY = 1
    HALT = 2
    EVENTS = 4  # one for each of COUNTED
    CORES = 8
    HEADS = 16  # by core. Each is a queue's `head`
    BUFFERS = 32


_PENDING = NOCS * PENDING_BITS
SUMMARY = Layout(buffers=BUFFERS, writer=_PENDING, reader=_PENDING)  # those in use; what is pending
HALT = Layout(cycle=CYCLE_BITS, fault=FAULT)
CORE = Layout(instruction=32, rs1=32, rs2=32, pc=PC_BITS, running=1, waiting=1)
COUNTS = Layout(filled=16, used=16)
USES = Layout(pc=PC_BITS, core=3, cores=len(Core))  # the latest, and a bit for each core so far
HISTORY = Layout(pushed=16, pushes=USES, pops=USES)
BUFFER = Layout(counts=COUNTS, history=HISTORY)


class HostPort(wiring.Signature):
    """`start` and `resume` are pulses, with a bit for each core.

    `status` is the `Word` that `select` names, in the same cycle. To read it changes nothing.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "start": Out(len(Core)),
                "resume": Out(len(Core)),
                "select": Out(range(Word.BUFFERS + BUFFERS)),
                "status": In(STATUS_BITS),
            }
        )
