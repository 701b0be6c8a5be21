"""The instructions that leave something for later tensor instructions."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import SETTINGS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.decode import Decoder, Issue, keyword_layout

ASYNC = data.StructLayout({"armed": 1, "settings": keyword_layout(SETTINGS)})


class Prefixes(Component):
    """Holds the settings of `t.async` until they are `used`, and the index of `t.index`."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {"issue": In(Issue()), "used": In(1), "pending": Out(ASYNC), "index": Out(16)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        decoder = Decoder(self._arch, self.issue)
        armed = Signal()
        settings = Signal.like(self.pending.settings)
        with m.If(decoder.executes("t.async")):
            m.d.sync += [armed.eq(1), settings.eq(decoder.keywords(SETTINGS))]
        with m.Elif(self.used | decoder.executes("dsr.async") | decoder.executes("task.end")):
            m.d.sync += armed.eq(0)
        with m.If(decoder.executes("t.index")):
            m.d.sync += self.index.eq(self.issue.rs1)
        m.d.comb += [self.pending.armed.eq(armed), self.pending.settings.eq(settings)]
        return m
