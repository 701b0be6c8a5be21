"""What the mesh's edges make of a transmit set."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS, RAMP, Direction
from waferlab.hdl.lib.component import Component


class EdgeRules(Component):
    """`ways` is `tx` without the edges, but for the colors that the host takes from them."""

    def __init__(self, arch: Arch) -> None:
        directions = Out(arch.colors).array(len(Direction))
        super().__init__(
            {
                "tx": directions.flip(),
                "edges": In(len(COMPASS)),
                "stream_out": In(arch.colors),
                "ways": directions,
            }
        )
        self.arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        staying = ~(self.stream_out | 1 << self.arch.reply_color)
        for side in COMPASS:
            m.d.comb += self.ways[side].eq(self.tx[side] & ~Mux(self.edges[side], staying, 0))
        m.d.comb += self.ways[RAMP].eq(self.tx[RAMP])
        return m
