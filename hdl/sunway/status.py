"""The host's port to a tile, and the words that it can read there."""

import enum
from collections.abc import Mapping
from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.layout import Layout
from waferlab.firmware.sunway.memory_map import MEMORY_BITS, PC_BITS
from waferlab.hdl.lib.component import struct
from waferlab.hdl.lib.logic import any_of

STATUS_BITS = 128
EVENT_BITS = 64
REGISTERS = 32
COUNTED = ("instructions", "multiply_adds", "sram_accesses", "hops", "dram_bytes")


class Word(enum.IntEnum):
    """The number of a word, or of the first of several. One that a tile lacks reads as zero."""

    NOTHING = 0
    CORE = 1
    HALT = 2  # a FAULT
    QUEUES = 3
    EVENTS = 8  # one for each of COUNTED
    REGISTERS = 32


class Alert(enum.IntFlag):
    """What the core began to do in the cycle before."""

    CALLING = 1
    HALTED = 2


CORE = Layout(pc=PC_BITS, running=1, wait=3)
QUEUES = Layout(unsent_row=8, unsent_column=8, unread_row=8, unread_column=8, transfers=8)

# Each lasts for one cycle. `resume` ends an `ecall` with `a0`. `wrote` says that the host has
# written to a CPE's LDM, or to the MPE's main memory from `first` to `last`.
CPE_COMMAND = Layout(a0=64, resume=1, wrote=1)
MPE_COMMAND = Layout(
    a0=64, a1=64, pc=PC_BITS, start=1, resume=1, wrote=1, first=MEMORY_BITS, last=MEMORY_BITS
)


class HostPort(wiring.Signature):
    """`status` is the `Word` that `select` names, in the same cycle. To read it changes nothing.

    A tile with a core also takes a `command`, and gives an `alert`.
    """

    def __init__(self, command: Layout | None = None) -> None:
        members = {"select": Out(range(Word.REGISTERS + REGISTERS)), "status": In(STATUS_BITS)}
        if command:
            members |= {"command": Out(struct(command)), "alert": In(len(Alert))}
        super().__init__(members)


def counted(m: Module, **amounts: Value) -> dict[str, Signal]:
    """A register for each, which sums that over all cycles."""
    counts = {name: Signal(EVENT_BITS, name=name) for name in amounts}
    for name, amount in amounts.items():
        with m.If(amount.any()):
            m.d.sync += counts[name].eq(counts[name] + amount)
    return counts


def answer(
    m: Module, host: Any, words: Mapping[Word, Any], counts: Mapping[str, Value], register: Any = 0
) -> None:
    """`register` is the one that the low bits of `select` name."""
    numbered = {int(number): word for number, word in words.items()}
    numbered |= {Word.EVENTS + COUNTED.index(name): count for name, count in counts.items()}
    chosen = any_of(Mux(host.select == at, word, 0) for at, word in numbered.items())
    with m.If(host.select != int(Word.NOTHING)):
        m.d.comb += host.status.eq(Mux(host.select >= int(Word.REGISTERS), register, chosen))
