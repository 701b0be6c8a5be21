"""What the mesh's edges make of a transmit set."""

from typing import Any

from amaranth import Const, Module, Mux
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS, RAMP, Direction
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of


class EdgeRules(Component):
    """`ways` is `tx` without the edges that host colors ignore, and empty for `barred` colors:
    the program colors that would leave by an edge without being in `stream_out`.
    """

    def __init__(self, arch: Arch) -> None:
        directions = In(arch.colors).array(len(Direction))
        super().__init__(
            {
                "tx": directions,
                "edges": In(len(COMPASS)),
                "stream_out": In(arch.colors),
                "ways": directions.flip(),
                "barred": Out(arch.colors),
            }
        )
        self.arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch = self.arch
        program = Const((1 << arch.program_colors) - 1, arch.colors)
        inbound = Const(1 << arch.command_color | 1 << arch.stream_color, arch.colors)

        leaving = any_of(Mux(self.edges[side], self.tx[side], 0) for side in COMPASS)
        m.d.comb += self.barred.eq(leaving & program & ~self.stream_out)
        for side in COMPASS:
            ignored = Mux(self.edges[side], inbound, 0)
            m.d.comb += self.ways[side].eq(self.tx[side] & ~(self.barred | ignored))
        m.d.comb += self.ways[RAMP].eq(self.tx[RAMP] & ~self.barred)
        return m
