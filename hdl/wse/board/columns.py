"""The logic analyser's memory."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.analyser import READING, ROW_BITS, ROWS
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import select
from waferlab.hdl.lib.ram import RegisterFile

_NIBBLES = 8
ADDRESS_BITS = ROW_BITS + 3


def column(m: Module, name: str, word: Value, *, row: Value, write: Value, address: Value) -> Value:
    """Stores words, and gives the nibble at `address` a cycle later, unless it is being written.

    It becomes one block RAM with ports of two widths. So the RAM does most of the multiplexing,
    and only four wires leave it.
    """
    nibbles = RegisterFile(m, name, shape=4, depth=_NIBBLES * ROWS)
    for at in range(_NIBBLES):
        nibbles.write(Cat(Const(at, 3), row), word[4 * at : 4 * at + 4], when=write)
    nibble = Signal(4, name=f"{name}_nibble", reset_less=True)
    with m.If(~write):
        m.d.sync += nibble.eq(nibbles.read(address))
    return nibble


class ColumnReader(Component):
    """Once it is told to `start`, it gives the words that were `asked` for, one in eight cycles.

    Each of the `nibbles` follows `address` by a cycle.
    """

    def __init__(self, columns: int) -> None:
        super().__init__(
            {
                "start": In(1),
                "asked": In(struct(READING)),
                "address": Out(ADDRESS_BITS),
                "nibbles": In(4).array(columns),
                "valid": Out(1),
                "word": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        chosen = Signal(range(len(self.nibbles)))
        left = Signal.like(self.asked.count)
        nibbles = Signal(4 * len(self.nibbles))  # the RAMs lie all over the chip
        ending = Signal(2)
        is_last = self.address[:3].all()
        each = [nibbles[at : at + 4] for at in range(0, len(nibbles), 4)]
        m.d.sync += [
            nibbles.eq(Cat(self.nibbles)),
            self.word.eq(Cat(self.word[4:], select(chosen, each))),
            Cat(ending, self.valid).eq(Cat(is_last, ending)),
        ]
        with m.If(self.start):
            m.d.sync += [
                chosen.eq(self.asked.column),
                self.address.eq(self.asked.row << 3),
                left.eq(self.asked.count),
            ]
        with m.Elif(left.any()):
            m.d.sync += [self.address.eq(self.address + 1), left.eq(left - is_last)]
        return m
