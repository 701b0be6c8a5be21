"""How a core meets its arithmetic unit and its tile. Each signature is as the core sees it.

A request is taken in a cycle with `valid` and `ready`. It may change or vanish before that, but
must not depend on `ready` or on its `refusal`. A request that has a refusal is never `ready`.
"""

from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.faults import CAUSE_BITS
from waferlab.firmware.sunway.memory_map import ADDRESS_BITS, MEMORY_BITS, PC_BITS, WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS
from waferlab.hdl.lib.component import struct

# What the request that is offered is a fault for. A `cause` of zero means nothing.
REFUSAL = data.StructLayout({"cause": CAUSE_BITS, "detail": 64, "other_pc": PC_BITS})
# The fixed input `site`. An MPE and a controller have zeros for `id`, `row` and `column`.
SITE = data.StructLayout(
    {"id": 6, "row": 3, "column": 3, "rows": 4, "columns": 4, "group": 2, "groups": 3}
)
START = struct(trace.START)
FAULT = struct(trace.FAULT)
RESUME = data.StructLayout({"valid": 1, "a0": 64})
# The host has changed bytes of main memory from `first` up to `last`, behind the cache's back.
STALE = data.StructLayout({"valid": 1, "first": MEMORY_BITS, "last": MEMORY_BITS})


class FetchPort(wiring.Signature):
    """Reads the word of code that holds `address`. `word` is valid in the next cycle alone."""

    def __init__(self) -> None:
        super().__init__(
            {"valid": Out(1), "address": Out(PC_BITS), "ready": In(1), "word": In(WORD_BITS)}
        )


class DataPort(wiring.Signature):
    """An access to those `bytes` of the word that holds `address`, which is the first of them.

    A store's `data` sits in its own bytes. An atomic has its operand in the low 64 bits, and the
    value to compare with in the next 64. Loads and atomics are answered in order, with the word
    as it was, in the next cycle at the soonest. The LDM and a hit in the cache always are.

    The core itself refuses a misaligned access, and an address beyond `ADDRESS_BITS`. `ready` may
    depend on the request. `settled` says that every store so far has reached its memory.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "kind": Out(2),  # an Access
                "atomic": Out(4),  # an Atomic
                "address": Out(ADDRESS_BITS),
                "bytes": Out(WORD_BYTES),
                "data": Out(WORD_BITS),
                "ready": In(1),
                "refusal": In(REFUSAL),
                "answered": In(1),
                "answer": In(WORD_BITS),
                "settled": In(1),
            }
        )


class RequestPort(wiring.Signature):
    """One of `CPE_REQUESTS` or `MPE_REQUESTS`, by its index there.

    It is offered once it is the next instruction and the data port is `settled`, and stays offered
    until it is taken or refused.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "index": Out(3),
                "pc": Out(PC_BITS),
                "rs1": Out(64),
                "rs2": Out(64),
                "ready": In(1),
                "refusal": In(REFUSAL),
            }
        )


class MessagePort(wiring.Signature):
    """The queues of the row's bus, or of the column's. The inputs depend on registers alone.

    The core may `put` in the cycle after one with `room`, so `room` must allow for a put in its
    own cycle. It may `take` in a cycle with `waiting`.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "room": In(1),
                "put": Out(1),
                "target": Out(4),
                "sent": Out(WORD_BITS),
                "waiting": In(1),
                "oldest": In(WORD_BITS),
                "take": Out(1),
            }
        )


# `value` is the whole new register, with NaN-boxing and with the elements that are left alone.
RESULT = data.StructLayout({"valid": 1, "file": 2, "register": 5, "value": WORD_BITS, "flags": 5})


class ArithmeticPort(wiring.Signature):
    """An instruction of `rv64.FLOATING` but its loads and stores, or of `rvv.OPERATIONS`.

    `a`, `b` and `c` are fs1, fs2 and fs3 in their low bits, or vs1, vs2 and the old vd. `scalar` is
    a vector instruction's rs1 or fs1, or a scalar one's rs1. `illegal` refuses the instruction,
    for its element type or its rounding mode. Neither it nor `ready` depends on `valid`, and
    both are low while `instruction` is zero.

    Each instruction gives one result, which the core writes at the end of that cycle. So a result
    in the cycle `n - 1` after the instruction was taken means a latency of n. `piped` has those of
    the multiply-add lanes, and `other` the rest. `idle` says that no result is owed.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "instruction": Out(32),
                "sew": Out(2),  # an element has 8 << sew bits
                "vl": Out(6),
                "vlmax": Out(6),
                "frm": Out(3),
                "scalar": Out(64),
                **{name: Out(WORD_BITS) for name in "abc"},
                "mask": Out(32),  # of v0
                "ready": In(1),
                "illegal": In(1),
                "piped": In(RESULT),
                "other": In(RESULT),
                "idle": In(1),
            }
        )
