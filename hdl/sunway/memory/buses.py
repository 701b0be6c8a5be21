"""How a controller meets its CPEs, its MPE and the other controllers.

Every member depends on registers alone, arrives in the cycle in which it is shown, and is zero
while it is not in use. An end that is joined to nothing reads zeros.

- `Controller.rows[r]` is the hub of a star. Each `Local.bus` of row r reads its `down`, and it
  reads the OR of their `up`.
- `Controller.mpe` is joined to `Cache.link`.
- `Controller.peers[k]` of group g is joined to `peers[k]` of group `peer_of(g, k)`. Each end's
  `sent` is the other's `received`.

Words come first in each layout, which spares the engine from shifting them.
"""

import enum
from typing import Any

from amaranth import Cat, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import MAX_GROUPS, MAX_SIDE
from waferlab.firmware.sunway.memory_map import LINE_BYTES, MEMORY_BITS, WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS

LANE_BYTES = 4  # the grain of a DMA
LANES = WORD_BYTES // LANE_BYTES
WORD_NUMBER_BITS = MEMORY_BITS - 5
LINE_WORDS = LINE_BYTES // WORD_BYTES
PEERS = MAX_GROUPS - 1
PEER_DEPTH = 8  # stores, which is more than a credit's round trip
ANSWER_CYCLES = 2  # from an `ask` on the bus to its answer there


class Ask(enum.IntEnum):
    """The controller asks one CPE at a time, so answers never collide."""

    NOTHING = 0
    WORD = 1  # of its LDM, for a put
    TRANSFER = 2  # its oldest
    ACCESS = 3  # its direct one


class Give(enum.IntEnum):
    NOTHING = 0
    WORD = 1  # for the LDM, from a get
    REPLY = 2  # which takes the LDM for the next cycle too
    ANSWER = 3  # to a direct access
    BAD_LDM = 4  # the transfer is abandoned
    BAD_MEMORY = 5  # likewise, and the data is the address


# An access to main memory, as a `DataPort` has it. `kind` is an Access.
ACCESS = data.StructLayout(
    {"data": WORD_BITS, "bytes": WORD_BYTES, "word": WORD_NUMBER_BITS, "atomic": 4, "kind": 2}
)
# Addresses and sizes count lanes. `ldm` and `reply` count from the start of the LDM.
TRANSFER = data.StructLayout(
    {"memory": 32, "ldm": 32, "size": 32, "block": 32, "gap": 32, "reply": 32, "rows": 8, "mode": 2}
)
# A `word` is one of the LDM, and an `asker` is the number of the CPE whose transfer it is.
GIVE = data.StructLayout({"data": WORD_BITS, "word": 16, "lanes": LANES, "asker": 8, "kind": 3})
ASK = data.StructLayout({"word": 16, "lanes": LANES, "asker": 8, "kind": 2})
DOWN = data.StructLayout(
    {
        "give": GIVE,
        "given": MAX_SIDE,  # a bit for each column
        "disturbed": 1,
        "ask": ASK,
        "asked": MAX_SIDE,
    }
)
# `answer.data` also carries a word of an LDM, or a TRANSFER. The rest have a bit for each column.
UP = data.StructLayout({"answer": ACCESS, "gets": MAX_SIDE, "puts": MAX_SIDE, "directs": MAX_SIDE})

# A load is of a whole line. A `peer` of k + 1 sends a store over `peers[k]`.
REQUEST = data.StructLayout({"access": ACCESS, "peer": 2, "valid": 1})
RESPONSE = data.StructLayout(
    {
        "data": WORD_BITS,
        "word": WORD_NUMBER_BITS,
        "fills": 1,  # `data` is that word of the line
        "drops": 1,  # that word has been written
        "answers": 1,  # `data` is what an atomic found
        "stored": 1,  # a store to this group has reached the DRAM
        "credit": 1,  # a request has left the controller's queue
    }
)
REMOTE = data.StructLayout({"access": ACCESS, "valid": 1, "credit": 1})


class MemoryBus(wiring.Signature):
    """As the controller sees it."""

    def __init__(self) -> None:
        super().__init__({"down": Out(DOWN), "up": In(UP)})


class CacheLink(wiring.Signature):
    """As the cache sees it."""

    def __init__(self) -> None:
        super().__init__({"request": Out(REQUEST), "response": In(RESPONSE)})


class PeerLink(wiring.Signature):
    def __init__(self) -> None:
        super().__init__({"sent": Out(REMOTE), "received": In(REMOTE)})


def peer_of(group: Any, link: Any) -> Any:
    return group ^ link + 1


def bytes_of(lanes: Value) -> Value:
    return Cat(lane.replicate(LANE_BYTES) for lane in lanes)
