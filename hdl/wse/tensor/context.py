"""What a thread remembers of its tensor instruction.

A field that only a missing feature would use is zero bits wide, and so reads as 0. Its inverse has
no bits either: write `field == 0`, not `~field`.
"""

from typing import Any

from amaranth.lib import data, enum
from amaranth.utils import ceil_log2

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import EXTENT_BITS, LOOPS, OPTIONS, SETTINGS
from waferlab.firmware.wse.operations import OPERATION_BITS
from waferlab.hdl.wse.decode import keyword_layout

OPERANDS = ("src0", "src1", "dest")  # the order in which faults are found
SOURCES = OPERANDS[:2]
FIFO_OPERANDS = OPERANDS[1:]
FIFO_BITS = 3

# The settings that a thread keeps: `thread` has done its work once the thread starts.
KEPT_SETTINGS = [each for each in SETTINGS if each.name != "thread"]


class Place(enum.Enum, shape=2):
    """Where an operand's elements are."""

    SCALAR = 0  # in rs1, or the operation has no such operand
    MEMORY = 1
    FABRIC = 2
    FIFO = 3


def is_stored(operand: Any) -> Any:
    """Whether an operand's elements have addresses."""
    return operand.place.as_value()[0]


def may_be_fifo(arch: Arch, role: str) -> bool:
    return arch.has(Feature.FIFOS) and role in FIFO_OPERANDS


def dsr_index_bits(arch: Arch) -> int:
    return max(1, ceil_log2(max(arch.dsrs)))


def color_bits(arch: Arch) -> int:
    """Enough for a program color, and for all ones, which stands for none."""
    return arch.program_colors.bit_length()


# A ring takes the place of loop 1, with its start in `count` and its end in `step`.
LOOP = data.StructLayout({"count": 16, "step": 16})


def operand_layout(arch: Arch, role: str) -> data.StructLayout:
    """`role` is one of `OPERANDS`."""
    rings = arch.rings or may_be_fifo(arch, role)
    return data.StructLayout(
        {
            "place": Place,
            "single": 1,  # 32-bit elements
            "contiguous": 1,  # a beat takes neighbouring elements from memory
            "stride": 16,  # in bytes
            "ring": int(rings),
            "loops": data.ArrayLayout(LOOP, len(LOOPS) if arch.loops else int(rings)),
            "color": color_bits(arch) * (role in SOURCES),  # all ones unless on the fabric
            "wavelets": 2 * arch.wavelet_modes,  # PLAIN unless on the fabric
            "fifo": ceil_log2(arch.fifos) * may_be_fifo(arch, role),
            # The DSR's index. Above it, dest has a bit that is set for the src0 file.
            "dsr": (dsr_index_bits(arch) + (role == "dest")) * arch.saving,
            "saves_cursor": int(arch.saving),
            "saves_extent": int(arch.saving),
        }
    )


def cursor_layout(arch: Arch) -> data.StructLayout:
    """Where an operand has got to.

    A fabric output keeps its index, or its transform mask, in `address`. A loop with nothing
    `left` never turns.
    """
    return data.StructLayout({"address": 16, "left": data.ArrayLayout(16, len(LOOPS) * arch.loops)})


def progress_layout(arch: Arch) -> data.StructLayout:
    """Rewritten by every beat. `odd` says that half of a packed wavelet is done."""
    return data.StructLayout(
        {
            "left": EXTENT_BITS,
            **dict.fromkeys(OPERANDS, cursor_layout(arch)),
            "odd": int(arch.wavelet_modes),
            "begun": int(arch.integer_ops),  # for `addc16`
        }
    )


SENDING_OPTIONS = [
    each for each in OPTIONS if each.name in ("indexed", "control", "advance", "zero")
]


def plan_layout(arch: Arch) -> data.StructLayout:
    """Fixed when the thread starts."""
    return data.StructLayout(
        {
            "operation": OPERATION_BITS,
            "bf16": int(arch.f16 and arch.bf16),  # FLOAT_MODE
            "widest": arch.lanes,  # a bit for each element that a beat may have
            "once": int(arch.saving),  # it ends after one element
            "endless": 1,
            "discards_data": int(arch.wavelet_modes),
            "scalar": 32,
            **{role: operand_layout(arch, role) for role in OPERANDS},
            "queue": ceil_log2(len(arch.output_queues)),  # 0 unless dest is the fabric
            "sending": keyword_layout(arch, SENDING_OPTIONS),  # likewise
            "settings": keyword_layout(arch, KEPT_SETTINGS),
            "pc": 16,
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
            "progress": progress_layout(arch),
            "needs": needs_layout(arch),
            "empty": 1,  # its length is 0
            "color": color_bits(arch),  # dest's
        }
    )
