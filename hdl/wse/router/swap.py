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
    whose swaps change is offered none for a cycle, since its sender cannot allow for that wavelet.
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
        paired = Const((1 << (self.arch.program_colors & ~1)) - 1, self.arch.colors)
        swapping = named(m, "swapping", self.asked & paired)
        swapped = Signal.like(swapping)  # as this cycle's wavelet was offered room
        wiring.connect(m, wiring.flipped(self.outer), wiring.flipped(self.inner))
        m.d.comb += self.settled.eq(1)
        with m.If((swapping | swapped if self.is_link else swapping).any()):  # spares a simulator
            self._rename(m, swapping, swapped)
        return m

    def _rename(self, m: Module, swapping: Signal, swapped: Signal) -> None:
        outer, inner = self.outer, self.inner
        # Where one color of a pair swaps, both listen to the other, and `rx` says which hear it.
        lopsided = named(m, "lopsided", swapping ^ partners(swapping))
        deaf = named(m, "deaf", lopsided & ~self.rx)
        was_deaf = Signal.like(deaf)
        domain = m.d.sync if self.is_link else m.d.comb
        domain += [swapped.eq(swapping), was_deaf.eq(deaf)]
        color = outer.wavelet.color
        as_itself = named(m, "as_itself", (~swapped & ~was_deaf).bit_select(color, 1))
        as_partner = named(m, "as_partner", partners(swapped & ~was_deaf).bit_select(color, 1))
        m.d.comb += [
            inner.wavelet.color[0].eq(color[0] ^ (as_partner & ~as_itself)),
            self.doubled.eq(as_partner & as_itself),
            self.settled.eq((swapped == swapping) & (was_deaf == deaf)),
        ]

        # These have a bit for each color as it arrives.
        crossed = named(m, "crossed", partners(swapping & ~deaf))
        straight = named(m, "straight", ~swapping & ~deaf)
        unsure = named(m, "unsure", swapping ^ swapped | self.stale & lopsided)
        admitted = named(m, "admitted", (crossed | straight) & ~(unsure | partners(unsure)))
        for name in ("room1", "room2") if self.is_link else ("ready",):
            room = getattr(inner, name)
            lacking = straight & ~room | crossed & ~partners(room)
            m.d.comb += getattr(outer, name).eq(admitted & ~lacking)

        # An arrival that needs two turns asks for the even color's first. Otherwise two ports
        # could each hold one of them for ever.
        both, odd = crossed & straight, Const(_EVEN << 1, self.arch.colors)
        queueing = (both | partners(both)) & odd & ~partners(self.selected)
        pending = outer.pending & straight | partners(outer.pending & crossed)
        m.d.comb += inner.pending.eq(pending & ~queueing)
