"""How the blocks of a worker meet. Each signature is as the block that asks sees it."""

from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.cores import PC_BITS, PENDING_BITS, WORD_BYTES
from waferlab.firmware.tensix.faults import CAUSE_BITS
from waferlab.firmware.tensix.flits import FLIT, SIZE, TARGET, Class
from waferlab.firmware.tensix.trace import WORD_BITS
from waferlab.hdl.lib.component import struct

CHANNELS = 2 * len(Class)  # a class's number times two, plus one once past the dateline
ADDRESS_BITS = WORD_BITS + 5  # of a byte in L1, or of its end

# What the payload that is offered would be refused for. A `cause` of zero means nothing.
REFUSAL = data.StructLayout({"cause": CAUSE_BITS, "detail": 32})
SPAN = data.StructLayout({"valid": 1, "first": ADDRESS_BITS, "end": ADDRESS_BITS})
HEAD = data.StructLayout({"valid": 1, "command": 64, "pc": PC_BITS, "blocked": 2})


class L1Port(wiring.Signature):
    """`count` neighbouring words from the number `word`, all of them when `valid` and `ready`.

    The first word is in the low bits. An access writes the bytes in `write`, or reads if there are
    none. `read_data` is valid in the next cycle, and in no other. A request may change or vanish
    before it is granted, but must not depend on `ready`. A read with `lock` keeps its banks for
    this port until the port's next write.
    """

    def __init__(self, words: int, *, writes: bool = False, locks: bool = False) -> None:
        self.words = words
        members = {
            "valid": Out(1),
            "word": Out(WORD_BITS),
            "count": Out(3),
            "ready": In(1),
            "read_data": In(8 * WORD_BYTES * words),
        }
        if writes:
            members["write"] = Out(WORD_BYTES * words)
            members["write_data"] = Out(8 * WORD_BYTES * words)
        if locks:
            members["lock"] = Out(1)
        super().__init__(members)


class Link(wiring.Signature):
    """One way between two routers, or a router and an endpoint. Both ends drive it from registers.

    The sender has a credit for each flit that a channel's buffer holds, and spends one on each.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "channel": Out(range(CHANNELS)),
                "flit": Out(struct(FLIT)),
                "credit": In(CHANNELS),
            }
        )


class TransferPort(wiring.Signature):
    """From a data core to an interface. A transfer starts on `valid` and `ready`, unless refused.

    While `valid` waits for `ready`, the interface may sleep. `pending` and `unsent` come from
    registers, and show a transfer from the cycle after it starts.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "transfer": Out(2),
                "target": Out(struct(TARGET)),
                "remote": Out(32),
                "local": Out(32),  # or the word to put or to add
                "size": Out(struct(SIZE)),
                "ready": In(1),
                "refusal": In(REFUSAL),
                "pending": In(PENDING_BITS),
                "unsent": In(SPAN),  # what is still to be read of a write's source
            }
        )


class CommandPort(wiring.Signature):
    """From a compute core to its queue. A command enters when `valid` and `ready`, unless refused.

    `trusted` marks a POP or a PUSH that the core's `cb.` instruction made. While `valid` waits for
    `ready`, the queue may sleep. `drained` and `head` show a command a cycle after it enters.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "command": Out(64),
                "pc": Out(PC_BITS),
                "trusted": Out(1),
                "ready": In(1),
                "refusal": In(REFUSAL),
                "drained": In(1),
                "head": In(HEAD),
            }
        )


class PagesPort(wiring.Signature):
    """From a queue to the buffers' counters. A POP or a PUSH acts on `valid` and `ready`."""

    def __init__(self) -> None:
        super().__init__({"valid": Out(1), "buffer": Out(5), "pages": Out(16), "ready": In(1)})
