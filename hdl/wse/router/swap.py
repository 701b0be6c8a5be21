"""Color swap."""

from typing import Any

from amaranth import Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.wse.ports import Link, Ramp

_EVEN = 0x5555_5555


def partners(plane: Value) -> Value:
    """Each color's bit in its partner's place."""
    even = Const(_EVEN, len(plane))
    return (plane[:-1] & even[:-1]).shift_left(1) | plane.shift_right(1) & even


class ColorSwap(Component):
    """Renames the colors that enter by one port, within the cycle.

    `doubled` says that the wavelet on `inner` enters as its partner too.

    A link's wavelet enters by the swaps of the last cycle, in which it was offered room. A pair
    whose places change is offered none for a cycle, since its sender cannot allow for that wavelet.
    """

    def __init__(self, arch: Arch, port: Link | Ramp) -> None:
        plane = In(arch.colors)
        super().__init__(
            {
                "asked": plane,  # the route words' bits for this port
                "rx": plane,
                "stale": plane,  # `rx` is out of date
                "selected": plane,  # the colors whose turn this port has
                "outer": In(port),
                "inner": Out(port),
                "doubled": Out(1),
                "settled": Out(1),
            }
        )
        self.arch = arch
        self.is_link = isinstance(port, Link)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        outer, inner = self.outer, self.inner
        paired = Const((1 << (self.arch.program_colors & ~1)) - 1, self.arch.colors)
        swapping = named(m, "swapping", self.asked & paired)
        # These three have a bit for each color as it arrives.
        crossed = named(m, "crossed", partners(swapping & self.rx))
        straight = named(m, "straight", ~swapping & self.rx)
        both = named(m, "both", crossed & straight)

        unsure = self.stale & (swapping | partners(swapping))
        was_crossed, was_both = crossed, both
        if self.is_link:
            was_crossed, was_both = (
                Signal.like(crossed, name="was_crossed"),
                Signal.like(both, name="was_both"),
            )
            m.d.sync += [was_crossed.eq(crossed), was_both.eq(both)]
        changing = named(m, "changing", crossed ^ was_crossed | both ^ was_both)
        admitted = named(
            m, "admitted", (crossed | straight) & ~(closed := changing | unsure) & ~partners(closed)
        )

        # An arrival that needs two turns asks for the even color's first. Otherwise two ports
        # could each hold one of them for ever.
        doubling = both | partners(both)
        queueing = doubling & Const(_EVEN << 1, len(both)) & ~partners(self.selected)
        color = outer.wavelet.color
        wiring.connect(m, wiring.flipped(outer), wiring.flipped(inner))
        m.d.comb += [
            inner.wavelet.color[0].eq(color[0] ^ (was_crossed & ~was_both).bit_select(color, 1)),
            inner.pending.eq(
                (outer.pending & straight | partners(outer.pending & crossed)) & ~queueing
            ),
            self.doubled.eq(was_both.bit_select(color, 1)),
            self.settled.eq(~changing.any()),
        ]
        for name in ("room1", "room2") if self.is_link else ("ready",):
            room = getattr(inner, name)
            lacking = straight & ~room | crossed & ~partners(room)
            m.d.comb += getattr(outer, name).eq(admitted & ~lacking)
        return m
