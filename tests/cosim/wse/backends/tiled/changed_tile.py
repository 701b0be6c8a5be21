"""A user's change to the tile, with a mistake in it that only PE (1, 2) makes."""

from amaranth import Signal

from waferlab.firmware import SMALL, Program, assemble
from waferlab.hdl.wse.tile import Tile

SOURCE = """
main:   li t0, PE_Y
        lhu t1, 0(t0)
        la t0, row
        sh t1, 0(t0)
        host.done
        task.end
        .data
row:    .half 0
"""


class ChangedTile(Tile):
    """PE_Y counts from 100, and on PE (1, 2) creeps up with time, whether or not that sleeps."""

    def elaborate(self, platform):
        m = super().elaborate(platform)
        restless = Signal(8)
        with m.If((self.x == 1) & (self.y == 2)):
            m.d.sync += restless.eq(restless + 1)
        m.d.comb += self._registers.pe_y.read_data.eq(100 + self.y + restless)
        return m


def reading_rows(width, height):
    program = Program(width, height, SMALL)
    program.place(assemble(SOURCE, arch=SMALL))
    return program
