"""The rules of `Link` and `Ramp`, as Asserts."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.hdl import Assert, Format

from waferlab.hdl.lib.checker import Checker
from waferlab.hdl.lib.component import Interface
from waferlab.hdl.lib.logic import one_hot
from waferlab.hdl.wse.ports import Link, Ramp


class LinkChecker(Checker):
    """Watches either end of a `Link`."""

    def __init__(self, link: Interface[Link]) -> None:
        self._link = link

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        link, color = self._link, self._link.wavelet.color
        credited = Signal(len(link.room1))
        pausing = Signal(len(link.room1))
        pushing = one_hot(color, len(credited), link.valid)
        m.d.sync += [
            credited.eq(link.room2 | link.room1 & ~pushing),
            pausing.eq(Mux(link.wavelet.control, pushing, 0)),
        ]
        with m.If(link.valid):
            unasked = Format("a wavelet of color {} was sent with no room offered for it", color)
            early = Format("a wavelet of color {} came straight after a control wavelet", color)
            m.d.sync += [
                Assert(credited.bit_select(color, 1), unasked),
                Assert(~pausing.bit_select(color, 1), early),
            ]
        return m


class RampChecker(Checker):
    """Watches either end of a `Ramp`."""

    def __init__(self, ramp: Interface[Ramp]) -> None:
        self._ramp = ramp

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ramp, color = self._ramp, self._ramp.wavelet.color
        unready = Format("a wavelet of color {} was sent, but that color is not ready", color)
        with m.If(ramp.valid):
            m.d.sync += Assert(ramp.ready.bit_select(color, 1), unready)
        return m
