"""Turns the answer to a load or an atomic into a register's new value."""

import enum
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.cores import File
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.delays import delayed
from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.sunway.core.alu import extended
from waferlab.hdl.sunway.core.ports import RELEASE, WRITE, ReadPort


class Form(enum.IntEnum):
    """What is made of the bytes that are loaded."""

    SIGNED = 0
    UNSIGNED = 1
    RESERVED = 2  # signed, and remembered for `sc`
    OUTCOME = 3  # of an `sc`
    BOXED = 4
    REPEATED = 5
    ALIGNED = 6  # a word, or half of one
    ELEMENTS = 7  # those of RVV, which leave the register's other bytes alone


LOAD = data.StructLayout(
    {
        "valid": 1,
        "asked": 1,  # there is an access, whose answer is to be awaited
        "last": 1,  # of the instruction's two accesses, or its only one
        "resumed": 1,  # the second of two
        "form": 3,
        "size": 3,  # it has 1 << size bytes
        "file": 2,
        "register": 5,
        "offset": 5,  # of the instruction's address, in its word
        "bytes": WORD_BYTES,  # of the word, for ELEMENTS
    }
)


def rotated(m: Module, name: str, value: Value, places: Value, step: int) -> Value:
    """Towards bit 0 by `places` times `step` bits, which may be negative."""
    moved = value
    for bit, chosen in enumerate(places):
        moved = named(m, f"{name}_{bit}", Mux(chosen, moved.rotate_right(step << bit), moved))
    return named(m, name, Mux(places.any(), moved, value))


class Loads(Component):
    """Awaits one answer at a time, and writes the register in the cycle of the answer.

    The register's `release` comes `load_cycles - 2` cycles after that.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "load": In(LOAD),  # as it issues
                "answered": In(1),
                "answer": In(WORD_BITS),
                "old": Out(ReadPort()),
                "write": Out(WRITE),
                "release": Out(RELEASE),
                "reserved": Out(64),  # what the last `lr` found
                "pending": Out(1),
                "unanswered": Out(1),
                "asleep": Out(1),
                "idle": Out(1),
            }
        )
        self._arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        load: Any = Signal(LOAD)
        m.d.comb += self.unanswered.eq(load.valid & load.asked & ~self.answered)
        ends = named(m, "ends", load.valid & ~self.unanswered)
        with m.If(self.load.valid):
            m.d.sync += load.eq(self.load)
        with m.Elif(ends):
            m.d.sync += load.valid.eq(0)
        m.d.sync += Assert(~self.answered | load.valid & load.asked, "an answer was not asked for")

        pieces = self._pieces(m, load.offset)
        scalar, vector = self._scalar(m, load, pieces, ends), self._vector(m, load, pieces, ends)
        m.d.comb += [
            self.write.valid.eq(ends & load.last),
            self.write.file.eq(load.file),
            self.write.register.eq(load.register),
            self.write.value.eq(Mux(ends, Mux(load.file == File.VECTOR, vector, scalar), 0)),
        ]

        written: Any = Signal(RELEASE)
        with m.If(self.write.valid):
            m.d.comb += [written[name].eq(self.write[name]) for name, _ in RELEASE]
        release, delaying = delayed(m, "releases", written.as_value(), self._arch.load_cycles - 2)
        m.d.comb += [
            self.release.eq(release),
            self.pending.eq(load.valid),
            self.asleep.eq(~ends & ~delaying),
            self.idle.eq(~load.valid & ~delaying),
        ]
        return m

    def _pieces(self, m: Module, offset: Value) -> list[Value]:
        """For each size, the aligned 1 << size bytes of the answer that hold the byte `offset`."""
        pieces = [self.answer]
        for size in reversed(range(len(offset))):
            low, high = pieces[0][: 8 << size], pieces[0][8 << size :]
            pieces.insert(0, named(m, f"piece_{size}", Mux(offset[size], high, low)))
        return pieces

    def _scalar(self, m: Module, load: Any, pieces: list[Value], ends: Value) -> Value:
        signed = named(m, "signed", load.form != Form.UNSIGNED)
        short = [extended(piece, signed) for piece in pieces[:3]]
        number = named(m, "number", select(load.size[:2], [*short, pieces[3]]))
        with m.If(ends & (load.form == Form.RESERVED)):
            m.d.sync += self.reserved.eq(number)

        value = Signal(64)
        with m.If(load.form == Form.OUTCOME):
            m.d.comb += value.eq(~load.asked | (number != self.reserved))
        with m.Elif(load.form == Form.BOXED):
            m.d.comb += value.eq(Cat(number[:32], Const(-1, 32)))
        with m.Else():
            m.d.comb += value.eq(number)
        return value

    def _vector(self, m: Module, load: Any, pieces: list[Value], ends: Value) -> Value:
        value = Signal(WORD_BITS)
        with m.If(load.form == Form.ELEMENTS):
            m.d.comb += value.eq(self._elements(m, load, ends & (load.form == Form.ELEMENTS)))
        with m.Elif(load.form == Form.REPEATED):
            element = named(m, "element", Mux(load.size[0], pieces[3], pieces[2].replicate(2)))
            m.d.comb += value.eq(element.replicate(4))
        with m.Else():
            m.d.comb += value.eq(Mux(load.size[0], self.answer, pieces[4]))
        return value

    def _elements(self, m: Module, load: Any, ends: Value) -> Value:
        """The register as it was, or as the first access left it, with this word's bytes."""
        gathered = Signal(WORD_BITS)
        fresh = rotated(m, "fresh", self.answer, load.offset, 8)
        chosen = rotated(m, "chosen", load.bytes, load.offset, 1)
        partial = named(m, "partial", ends & ~load.bytes.all())
        m.d.comb += [self.old.wanted.eq(partial), self.old.register.eq(load.register)]
        before = Mux(load.resumed, gathered, self.old.value)
        bits = named(m, "bits", Cat(bit.replicate(8) for bit in chosen))
        merged = named(m, "merged", fresh & bits | before & ~bits)
        with m.If(partial & ~load.last):
            m.d.sync += gathered.eq(merged)
        return Mux(partial, merged, fresh)
