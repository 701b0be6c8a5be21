"""What each part of the chip reports of a cycle. docs/tensix/lockstep.md explains the fields.

A field means nothing unless the `valid` beside it is set.
"""

import enum
from functools import cache

from waferlab.firmware.layout import Layout
from waferlab.firmware.tensix.arch import DRAM_CHANNELS, DRAM_PORTS, Arch
from waferlab.firmware.tensix.commands import FACE_SIDE
from waferlab.firmware.tensix.cores import PC_BITS, WORD_BYTES, Core
from waferlab.firmware.tensix.faults import CAUSE_BITS
from waferlab.firmware.tensix.flits import FLIT, FLIT_BYTES
from waferlab.firmware.tensix.floorplan import NOCS

WORD_BITS = 18  # of a word's number in L1


class Agent(enum.IntEnum):
    """On whose behalf an interface uses L1."""

    WRITER = 0  # reads the source of that core's write
    READER = 1
    RESPONDER = 2  # reads for a READ
    RECEIVER = 3  # carries out a WRITE or an ADD
    LANDER = 4  # writes DATA


class Blocked(enum.IntEnum):
    """Why the command at the head of a queue is not taken."""

    NO = 0  # or only because its unit is busy
    SRC_A = 1
    SRC_B = 2
    DST = 3


def _access(words: int, **others: int) -> Layout:
    """Of `count` words from the number `word`. It writes the bytes in `write`, or else reads."""
    size = WORD_BYTES * words
    return Layout(valid=1, word=WORD_BITS, count=3, **others, write=size, data=8 * size)


_READ = Layout(valid=1, word=WORD_BITS, count=3)
_FLIT = Layout(valid=1, flit=FLIT)

CORE = Layout(
    retire=Layout(valid=1, pc=PC_BITS, instruction=32),
    writeback=Layout(valid=1, register=5, value=32),
    ram=Layout(valid=1, address=32, write=4, data=32),
    l1=Layout(valid=1, address=32, write=4, data=32),
    running=1,
    waiting=Layout(valid=1, pc=PC_BITS, instruction=32, rs1=32),
)
INTERFACE = Layout(
    sent=_FLIT,
    received=_FLIT,
    source=Layout(valid=1, word=WORD_BITS, count=3, agent=3),
    sink=_access(2, agent=3),
)
QUEUE = Layout(taken=Layout(valid=1, command=64, pc=PC_BITS), blocked=2, working=1)
FAULT = Layout(valid=1, cause=CAUSE_BITS, core=3, pc=PC_BITS, detail=32, other_pc=PC_BITS)
ROUTER = Layout(first=1, second=1)

_CHANNEL = Layout(valid=1, port=2, noc=1, row=25, write=FLIT_BYTES, data=8 * FLIT_BYTES)
DRAM = Layout(
    **{
        f"port{port}_noc{noc}": Layout(sent=_FLIT, received=_FLIT)
        for port in range(DRAM_PORTS)
        for noc in range(NOCS)
    },
    **{f"channel{channel}": _CHANNEL for channel in range(DRAM_CHANNELS)},
)


def dst_rows(arch: Arch) -> int:
    """The most face rows of Dst that are written in one cycle."""
    return max(arch.matrix_rows, arch.vector_lanes // FACE_SIDE)


@cache
def compute_layout(arch: Arch) -> Layout:
    return Layout(
        unpack=QUEUE,
        math=QUEUE,
        pack=QUEUE,
        unpacker_a=_READ,
        unpacker_b=_READ,
        packer=_access(4),
        dst=Layout(valid=1, slot=5, wide=1, row=6, count=4, data=32 * FACE_SIDE * dst_rows(arch)),
        finished=1,
    )


@cache
def worker_layout(arch: Arch) -> Layout:
    return Layout(
        **{core.name.lower(): CORE for core in Core},
        **{f"noc{noc}": INTERFACE for noc in range(NOCS)},
        compute=compute_layout(arch),
        start=len(Core),
        resume=len(Core),
        fault=FAULT,
    )
