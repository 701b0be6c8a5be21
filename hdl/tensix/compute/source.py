"""SrcA and SrcB."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.hdl import Assert
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from waferlab.firmware.tensix.commands import TILE_ROWS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.tensix.compute.rows import ACCESS_ROWS, SRC_ROW, lanes_of

BANKS = 2


class SourceWrite(wiring.Signature):
    """`count` face rows from `row`, a multiple of it. Row r takes `data[r % rows]`."""

    def __init__(self, rows: int) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "bank": Out(1),
                "row": Out(range(TILE_ROWS)),
                "count": Out(range(rows + 1)),
                "data": Out(SRC_ROW).array(rows),
            }
        )


class SourceRead(wiring.Signature):
    """In the same cycle, `data` has the aligned run of face rows that includes `row`."""

    def __init__(self, rows: int) -> None:
        super().__init__(
            {"bank": Out(1), "row": Out(range(TILE_ROWS)), "data": In(SRC_ROW).array(rows)}
        )


class Source(Component):
    """Two banks of a tile each, of which `lanes` face rows can be read at once.

    A bank goes round four steps, each a pulse: the unpack queue `reserves` it, the unpacker has
    `filled` it, the math queue takes the command that `leaves` it, and that command `frees` it.
    """

    def __init__(self, *, lanes: int, moved_rows: int) -> None:
        super().__init__(
            {
                "fill": In(SourceWrite(ACCESS_ROWS)),
                "move": In(SourceWrite(moved_rows)),
                "read": In(SourceRead(lanes)),
                "reserves": In(1),
                "filled": In(1),
                "leaves": In(1),
                "frees": In(1),
                "has_room": Out(1),
                "has_tile": Out(1),
                "bank": Out(1),  # the math queue's next
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        self._count_banks(m)
        fill, move, read = self.fill, self.move, self.read
        lanes = len(read.data)
        low = exact_log2(lanes)

        bank, row, count = (
            named(m, name, Mux(move.valid, getattr(move, name), getattr(fill, name)))
            for name in ("bank", "row", "count")
        )
        written = named(m, "written", Mux(fill.valid | move.valid, lanes_of(row, count, lanes), 0))
        data = [
            named(m, f"data{at}", Mux(move.valid, move.data[at % len(move.data)], filled))
            for at, filled in enumerate(fill.data * max(1, len(move.data) // ACCESS_ROWS))
        ]
        for lane in range(lanes):
            rows = RegisterFile(m, f"lane{lane}", shape=SRC_ROW, depth=BANKS * TILE_ROWS // lanes)
            rows.write(Cat(row[low:], bank), data[lane % len(data)], when=written[lane])
            m.d.comb += read.data[lane].eq(rows.read(Cat(read.row[low:], read.bank)))
        m.d.sync += Assert(~(fill.valid & move.valid), "a MOVE and an unpacker write Src at once")
        return m

    def _count_banks(self, m: Module) -> None:
        reserved, waiting = Signal(range(BANKS + 1)), Signal(range(BANKS + 1))
        m.d.comb += [self.has_room.eq(reserved != BANKS), self.has_tile.eq(waiting != 0)]
        m.d.sync += [
            reserved.eq(reserved + self.reserves - self.frees),
            waiting.eq(waiting + self.filled - self.leaves),
            self.bank.eq(self.bank ^ self.leaves),
            Assert(self.has_room | ~self.reserves, "a full bank of Src is reserved"),
            Assert(self.has_tile | ~self.leaves, "the math queue leaves a bank that it lacks"),
            Assert(waiting <= reserved, "a bank of Src was filled without being reserved"),
        ]
