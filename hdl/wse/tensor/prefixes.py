"""The instructions that leave something for later tensor instructions."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import AUTO_THREAD
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.decode import Decoder, Issue, keyword_layout
from waferlab.hdl.wse.tensor.context import KEPT_SETTINGS


def threaded_layout(arch: Arch) -> data.StructLayout:
    """Whether there are settings, and their `thread`, in which all ones asks for the default."""
    bits = min(AUTO_THREAD, arch.microthreads + 1).bit_length()
    return data.StructLayout({"armed": 1, "thread": bits})


def pending_layout(arch: Arch) -> data.StructLayout:
    return data.StructLayout(
        {"threaded": threaded_layout(arch), "settings": keyword_layout(arch, KEPT_SETTINGS)}
    )


class Prefixes(Component):
    """Holds the settings of `t.async` until they are `used`, and the index of `t.index`."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                "used": In(1),
                "pending": Out(pending_layout(arch)),
                "index": Out(16),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        decoder, count = Decoder(self._arch, self.issue), self._arch.microthreads
        armed = Signal()
        thread = Signal.like(self.pending.threaded.thread)
        settings = Signal.like(self.pending.settings)
        asked = decoder.operand("t.async", "thread")
        # One number stands for all the microthreads that do not exist.
        narrowed = Mux(asked.matches(*range(count), AUTO_THREAD), asked, count)
        with m.If(decoder.executes("t.async")):
            m.d.sync += [
                armed.eq(1),
                thread.eq(narrowed),
                settings.eq(decoder.keywords(KEPT_SETTINGS)),
            ]
        with m.Elif(self.used | decoder.executes("dsr.async") | decoder.executes("task.end")):
            m.d.sync += armed.eq(0)
        if self._arch.indexing:
            with m.If(decoder.executes("t.index")):
                m.d.sync += self.index.eq(self.issue.rs1)
        m.d.comb += [
            self.pending.threaded.armed.eq(armed),
            self.pending.threaded.thread.eq(thread),
            self.pending.settings.eq(settings),
        ]
        return m
