"""How the parts of a core meet."""

from typing import Any

from amaranth import Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import PC_BITS
from waferlab.firmware.sunway.trace import WORD_BITS
from waferlab.hdl.lib.component import struct
from waferlab.hdl.sunway.ports import REFUSAL

LONG_PC_BITS = PC_BITS + 1  # the address just beyond the largest code fits too
WRITE = struct(trace.WRITE)
RELEASE = data.StructLayout({"valid": 1, "file": 2, "register": 5})


class IssuePort(wiring.Signature):
    """An instruction on its way to a unit. `word` is 0 unless its operands are ready.

    `valid` says that all before it retire. It then retires too if the unit is `ready`, which a unit
    with a `refusal` never is. A refusal counts only for the first of a pair, so a second one that
    has a refusal faults in the next cycle.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "word": Out(32),
                "rs1": Out(64),
                "rs2": Out(64),
                "valid": Out(1),
                "ready": In(1),
                "refusal": In(REFUSAL),
            }
        )


class ReadPort(wiring.Signature):
    """A vector register, in this cycle. `value` is 0 unless it is `wanted`."""

    def __init__(self) -> None:
        super().__init__({"wanted": Out(1), "register": Out(5), "value": In(WORD_BITS)})


def refuse(refusal: Any, cause: Fault | Value, detail: Any = 0) -> list[Any]:
    return [refusal.cause.eq(cause), refusal.detail.eq(detail)]
