"""What a thread remembers of its tensor instruction."""

from amaranth import signed
from amaranth.lib import data, enum

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.hdl.wse.scheduler import COMPLETION

OPERANDS = ("src0", "src1", "dest")  # the order in which faults are found
SOURCES = OPERANDS[:2]


class Place(enum.Enum, shape=2):
    """Where an operand's elements are."""

    SCALAR = 0  # in rs1, or the operation has no such operand
    MEMORY = 1
    FABRIC = 2


OPERAND = data.StructLayout(
    {
        "place": Place,
        "step": signed(10),  # bytes between elements
        "packed": 1,  # a beat takes as many neighbouring elements as there are lanes
        "color": COLOR_BITS,  # NO_COLOR unless on the fabric
    }
)

# Fixed when the thread starts.
PLAN = data.StructLayout(
    {
        "function": 3,
        "single": 1,  # 32-bit elements
        "wide": 1,  # a beat may have more than one element
        "scalar": 32,
        **dict.fromkeys(OPERANDS, OPERAND),
        "queue": 4,
        "completion": COMPLETION,
        "pc": 16,
    }
)

# Rewritten by every beat.
PROGRESS = data.StructLayout({**dict.fromkeys(OPERANDS, 16), "left": 16})


def needs_layout(arch: Arch) -> data.StructLayout:
    """A bit for each color that a thread reads and each output queue that it writes."""
    return data.StructLayout({"colors": arch.program_colors, "queues": len(arch.output_queues)})


def launch_layout(arch: Arch) -> data.StructLayout:
    return data.StructLayout(
        {
            "thread": range(arch.threads),
            "plan": PLAN,
            "progress": PROGRESS,
            "needs": needs_layout(arch),
        }
    )
