"""The unpacker, which fills the banks of SrcA or of SrcB."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.commands import FACE_SIDE, TILE_ROWS, UNPACK, Format, Op
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.compute.bfp8 import BFP8_ROW, EXPANDER
from waferlab.hdl.tensix.compute.rows import (
    ACCESS_ROWS,
    HALF_BITS,
    HALF_ROW,
    SRC_BITS,
    ends_tile,
    row_of,
)
from waferlab.hdl.tensix.compute.source import SourceWrite
from waferlab.hdl.tensix.compute.tiles import ACCESS_WORDS, access_at
from waferlab.hdl.tensix.ports import L1Port


class Unpacker(Component):
    """Carries out an UNPACK or a GRANT from the cycle after `start`, with one read in a cycle.

    It says how many words it `wants`, and goes on only while it is `allowed` and Src is not
    `blocked`. Each read lands in Src a cycle later, which is before a command that is taken on
    `filled` can look at it.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "start": In(1),
                "command": In(struct(UNPACK)),
                "blocked": In(1),
                "wants": Out(3),
                "allowed": In(1),
                "l1": Out(L1Port(ACCESS_WORDS)),
                "fill": Out(SourceWrite(ACCESS_ROWS)),
                "filled": Out(1),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        l1, fill = self.l1, self.fill
        tile: Any = Signal(struct(UNPACK), reset_less=True)
        row, bank, at_exponents = Signal(range(TILE_ROWS)), Signal(), Signal()
        reads = named(m, "reads", tile.op == Op.UNPACK)
        access = access_at(m, tile, row, at_exponents)
        rows = named(m, "rows", Mux(reads, access.rows, ACCESS_ROWS))

        going = named(m, "going", self.active & ~self.blocked)
        steps = named(m, "steps", going & (~reads | self.allowed & l1.ready))
        m.d.comb += [
            self.wants.eq(Mux(going & reads, access.count, 0)),
            l1.valid.eq(going & reads & self.allowed),
            l1.word.eq(access.word),
            l1.count.eq(access.count),
            self.filled.eq(steps & ends_tile(row, rows)),
        ]
        m.d.sync += fill.valid.eq(steps & ~at_exponents)
        with m.If(steps):
            m.d.sync += [row.eq(row + rows), at_exponents.eq(0)]
            m.d.sync += [fill.bank.eq(bank), fill.row.eq(row), fill.count.eq(rows)]
        with m.If(self.filled):
            m.d.sync += [self.active.eq(0), bank.eq(~bank)]
        with m.If(self.start):
            has_exponents = (self.command.op == Op.UNPACK) & (self.command.format == Format.BFP8)
            m.d.sync += [tile.eq(self.command), self.active.eq(1), at_exponents.eq(has_exponents)]

        exponents_land = Signal()
        m.d.sync += exponents_land.eq(steps & at_exponents)
        # The next command is latched no sooner than the last rows of this one land.
        self._convert(m, tile, registered(m, "exponents", l1.read_data, exponents_land))
        m.d.sync += Assert(~(self.start & self.active), "an unpacker is started while at work")
        return m

    def _convert(self, m: Module, tile: Any, exponents: Value) -> None:
        data, fill = self.l1.read_data, self.fill
        words = [data.word_select(index, 32) for index in range(FACE_SIDE)]
        shared = named(m, "shared", exponents.word_select(fill.row[2:], 8 * ACCESS_ROWS))
        of_words = Signal.like(fill.data[0], name="of_words")
        with m.Switch(tile.format):
            with m.Case(Format.FP32):
                m.d.comb += of_words.eq(row_of([each[-SRC_BITS:] for each in words]))
            with m.Case(Format.HIGH):
                m.d.comb += of_words.eq(Cat(each[HALF_BITS:] for each in words))
            with m.Case(Format.LOW):
                m.d.comb += of_words.eq(Cat(each[:HALF_BITS] for each in words))
            with m.Default():
                m.d.comb += of_words.eq(data[:HALF_ROW])

        for lane, row in enumerate(fill.data):
            m.submodules[f"expander{lane}"] = expander = EXPANDER.copy()
            m.d.comb += [
                expander.exponent.eq(shared.word_select(lane, 8)),
                Cat(expander.bytes).eq(data.word_select(lane, BFP8_ROW)),
            ]
            plain = Mux(fill.count == 2, data[HALF_ROW:], of_words) if lane % 2 else of_words
            converted = Mux(tile.format == Format.BFP8, Cat(expander.row), plain)
            m.d.comb += row.eq(Mux(tile.op == Op.UNPACK, converted, 0))
