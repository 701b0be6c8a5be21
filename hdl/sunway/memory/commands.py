"""What the controller's sources offer to its scheduler, and what then goes down its pipeline."""

import enum
from typing import Any

from amaranth import Mux
from amaranth.lib import data, stream

from waferlab.firmware.sunway.arch import MAX_SIDE
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS, Access, Agent
from waferlab.hdl.sunway.memory.buses import ANSWER_CYCLES, LANES, WORD_NUMBER_BITS

# Stages, counted from the end of the latency. A put asks for its word in stage 0.
DRAM_STAGE = ANSWER_CYCLES + 1
GIVING_STAGE = DRAM_STAGE + 1


class Charge(enum.IntEnum):
    """The time that a command takes from the DRAM."""

    NOTHING = 0  # it belongs to a transaction that has begun, or has no access
    READ = 1  # it begins a transaction
    BROADCAST = 2
    WRITE = 3
    START = 4  # of a transfer, or of a block after a gap
    BYTES = 5  # an MPE's store, which stands for its share of a line that is written back


COMMAND = data.StructLayout(
    {
        "bytes": WORD_BYTES,  # of the DRAM's `word`. With none, the DRAM is left alone
        "word": WORD_NUMBER_BITS,
        "atomic": 4,
        "ldm_word": 16,
        "lanes": LANES,
        "held": LANES,  # those of the destination that come from the word before
        "rows": MAX_SIDE,  # all of whose CPEs are given it
        "row": 3,
        "column": 3,
        "kind": 2,  # an Access
        "number": 6,
        "agent": 3,
        "give": 3,
        "asks": 1,  # for those `lanes` of the LDM
        "rotation": 3,  # in lanes, upwards
        "carries": 1,  # it was offered with data
    }
)
OFFER = data.StructLayout({"data": WORD_BITS, "command": COMMAND, "charge": 3})
Offers = stream.Signature(OFFER)


def offer_access(offer: Any, access: Any, agent: Agent) -> list[Any]:
    """Statements that offer an ACCESS as a transaction of its own."""
    command, is_load = offer.command, access.kind == Access.LOAD
    return [
        *(command[name].eq(access[name]) for name in ("bytes", "word", "atomic", "kind")),
        command.agent.eq(agent),
        command.carries.eq(~is_load),
        offer.data.eq(access.data),
        offer.charge.eq(Mux(is_load, Charge.READ, Charge.WRITE)),
    ]
