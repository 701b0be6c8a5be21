"""What each part of the chip reports of a cycle. docs/sunway/lockstep.md explains the fields.

A field means nothing unless the `valid` beside it is set.
"""

import enum

from waferlab.firmware.layout import Layout
from waferlab.firmware.sunway.faults import CAUSE_BITS
from waferlab.firmware.sunway.memory_map import ADDRESS_BITS, PC_BITS, WORD_BYTES

WORD_BITS = 8 * WORD_BYTES
# The most cycles for which the MPE's cache can still give a value that the DRAM has replaced.
STALE_CYCLES = 6


class Wait(enum.IntEnum):
    """What holds up the next instruction of a running core."""

    NOTHING = 0  # or only the front end, a register or a busy unit
    MEMORY = 1  # an access that is refused for now or unanswered, or a `fence`
    HOST = 2
    PARKED = 3
    PUT = 4
    GET = 5
    REQUEST = 6  # one that the tile has not taken: a barrier, a DMA, a spawn or a join
    STOP = 7


class Access(enum.IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2


class Agent(enum.IntEnum):
    """On whose behalf the controller uses the DRAM."""

    DMA = 0  # `number` is the CPE that asked
    DIRECT = 1  # likewise
    FILL = 2  # a line of the MPE's cache
    MPE = 3  # a store or an atomic
    REMOTE = 4  # a store from the MPE of the group `number`


RETIRE = Layout(valid=1, pc=PC_BITS, instruction=32)
_INTEGER = Layout(valid=1, register=5, value=64)
WRITE = Layout(valid=1, file=2, register=5, value=WORD_BITS)
FAULT = Layout(valid=1, cause=CAUSE_BITS, pc=PC_BITS, detail=64, other_pc=PC_BITS)
START = Layout(valid=1, pc=PC_BITS, a0=64, a1=64)

CORE = Layout(
    first=RETIRE,
    second=RETIRE,
    running=1,
    wait=3,
    next_pc=PC_BITS,
    first_write=_INTEGER,
    second_write=_INTEGER,
    product_write=_INTEGER,
    load_write=WRITE,
    get_write=WRITE,
    pipe_write=WRITE,
    other_write=WRITE,
    access=Layout(valid=1, kind=2, address=ADDRESS_BITS, bytes=WORD_BYTES, data=WORD_BITS),
    start=START,
    fault=FAULT,
)

_ARRIVAL = Layout(valid=1, sender=3)
CPE = Layout(
    core=CORE,
    from_row=_ARRIVAL,
    from_column=_ARRIVAL,
    dma=Layout(valid=1, asker=6, writes=1, word=14, bytes=WORD_BYTES, data=WORD_BITS),
    reply=Layout(valid=1, asker=6, address=21, value=32),
    dma_done=1,
)
MPE = Layout(core=CORE)
CONTROLLER = Layout(
    dram=Layout(valid=1, agent=3, number=6, writes=1, word=28, bytes=WORD_BYTES, data=WORD_BITS),
)
