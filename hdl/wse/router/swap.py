"""Color swap."""

from typing import Any

from amaranth import Const, Module, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.wse.ports import Link


def partners(plane: Value) -> Value:
    """Each color's bit in its partner's place."""
    even = Const(0x5555_5555, len(plane))
    return (plane[:-1] & even[:-1]).shift_left(1) | plane.shift_right(1) & even


class ColorSwap(Component):
    """Renames the colors of the two links of one axis, within the cycle.

    A wavelet enters by the swaps of the last cycle, in which it was offered room. A color whose
    place changes is offered none for a cycle, since its sender cannot allow for that wavelet.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "asked": In(arch.program_colors),  # the route words' bit for this axis
                "outer": In(Link(arch)).array(2),
                "inner": Out(Link(arch)).array(2),
                "settled": Out(1),
            }
        )
        self.arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        paired = Const((1 << (self.arch.program_colors & ~1)) - 1, self.arch.colors)
        swapping = named(m, "swapping", self.asked & paired)
        swapped = Signal.like(swapping)  # in the last cycle
        m.d.sync += swapped.eq(swapping)
        m.d.comb += self.settled.eq(swapped == swapping)

        lately = named(m, "lately", swapping | swapped)
        straight = named(m, "straight", ~(lately | partners(lately)))
        crossed = named(m, "crossed", swapping & swapped)
        renamed = named(m, "renamed", partners(swapped))
        for outer, inner in zip(self.outer, self.inner, strict=True):
            color = outer.wavelet.color
            m.d.comb += [
                inner.valid.eq(outer.valid),
                inner.wavelet.eq(outer.wavelet),
                inner.wavelet.color[0].eq(color[0] ^ renamed.bit_select(color, 1)),
                inner.pending.eq(outer.pending & straight | partners(outer.pending) & crossed),
                outer.room1.eq(inner.room1 & straight | partners(inner.room1 & crossed)),
                outer.room2.eq(inner.room2 & straight | partners(inner.room2 & crossed)),
            ]
        return m
