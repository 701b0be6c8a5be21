"""The color table: each color's route word."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import ROUTE, Direction, reset_route
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.planes import lookup
from waferlab.hdl.wse.ports import RegisterPort


class ColorTable(Component):
    """A write shows in `rx` and `tx`, a plane for each direction, from the next cycle.

    An index that is no color reads as zero and ignores writes.
    """

    def __init__(self, arch: Arch) -> None:
        directions = Out(arch.colors).array(len(Direction))
        super().__init__({"routes": In(RegisterPort()), "rx": directions, "tx": directions})
        self.arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        colors = self.arch.colors
        addressed = named(m, "addressed", (1 << self.routes.index)[:colors])
        planes = [
            Signal(colors, name=f"bit{bit}", init=self._reset(bit)) for bit in range(ROUTE.width)
        ]

        with m.If(self.routes.write):
            for plane, bit in zip(planes, self.routes.write_data, strict=False):
                m.d.sync += plane.eq(Mux(bit, plane | addressed, plane & ~addressed))

        m.d.comb += self.routes.read_data.eq(lookup(planes, addressed))
        for direction in Direction:
            m.d.comb += [
                self.rx[direction].eq(planes[ROUTE.offsets["rx"] + direction]),
                self.tx[direction].eq(planes[ROUTE.offsets["tx"] + direction]),
            ]
        return m

    def _reset(self, bit: int) -> int:
        colors = range(self.arch.colors)
        return sum((reset_route(self.arch, color) >> bit & 1) << color for color in colors)
