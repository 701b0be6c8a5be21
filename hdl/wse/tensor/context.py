"""What a thread remembers of its tensor instruction."""

from typing import Any

from amaranth.lib import data, enum

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.instructions import DSR_INDEX_BITS, EXTENT_BITS, LOOPS, SETTINGS
from waferlab.firmware.wse.operations import OPERATION_BITS
from waferlab.hdl.wse.decode import keyword_layout

OPERANDS = ("src0", "src1", "dest")  # the order in which faults are found
SOURCES = OPERANDS[:2]
FIFO_OPERANDS = OPERANDS[1:]
FIFO_BITS = 3
DSR_NUMBER_BITS = DSR_INDEX_BITS + 2


class Place(enum.Enum, shape=2):
    """Where an operand's elements are."""

    SCALAR = 0  # in rs1, or the operation has no such operand
    MEMORY = 1
    FABRIC = 2
    FIFO = 3


def is_stored(operand: Any) -> Any:
    """Whether an operand's elements have addresses."""
    return (operand.place == Place.MEMORY) | (operand.place == Place.FIFO)


# A ring takes the place of loop 1, with its start in `count` and its end in `step`.
LOOP = data.StructLayout({"count": 16, "step": 16})

OPERAND = data.StructLayout(
    {
        "place": Place,
        "single": 1,  # 32-bit elements
        "contiguous": 1,  # a beat takes neighbouring elements from memory
        "stride": 16,  # in bytes
        "ring": 1,
        "loops": data.ArrayLayout(LOOP, len(LOOPS)),
        "color": COLOR_BITS,  # NO_COLOR unless on the fabric
        "wavelets": 2,  # PLAIN unless on the fabric
        "fifo": FIFO_BITS,
        "dsr": DSR_NUMBER_BITS,
        "saves_cursor": 1,
        "saves_extent": 1,
    }
)

# Where an operand has got to. A fabric output keeps its index, or its transform mask, in
# `address`. A loop with nothing `left` never turns.
CURSOR = data.StructLayout({"address": 16, "left": data.ArrayLayout(16, len(LOOPS))})

# All zeros unless the destination is the fabric.
SENDING = data.StructLayout({"queue": 4, "indexed": 1, "control": 1, "advance": 1, "zero": 2})

# Rewritten by every beat. `odd` says that half of a packed wavelet is done.
PROGRESS = data.StructLayout(
    {**dict.fromkeys(OPERANDS, CURSOR), "left": EXTENT_BITS, "odd": 1, "begun": 1}
)


def plan_layout(arch: Arch) -> data.StructLayout:
    """Fixed when the thread starts."""
    return data.StructLayout(
        {
            "operation": OPERATION_BITS,
            "bf16": 1,
            "widest": arch.lanes,  # a bit for each element that a beat may have
            "once": 1,  # it ends after one element
            "endless": 1,
            "discards_data": 1,
            "scalar": 32,
            **dict.fromkeys(OPERANDS, OPERAND),
            "sending": SENDING,
            "settings": keyword_layout(SETTINGS),
            "pc": 16,
            "length": EXTENT_BITS,
        }
    )


def needs_layout(arch: Arch) -> data.StructLayout:
    """A bit for each color, output queue and FIFO that a thread reads or writes."""
    return data.StructLayout(
        {
            "colors": arch.program_colors,
            "queues": len(arch.output_queues),
            **{f"{name}_fifos": arch.fifos for name in FIFO_OPERANDS},
        }
    )


def launch_layout(arch: Arch) -> data.StructLayout:
    return data.StructLayout(
        {
            "thread": range(arch.threads),
            "plan": plan_layout(arch),
            "progress": PROGRESS,
            "needs": needs_layout(arch),
        }
    )
