"""An output port: the color that leaves by it in each cycle."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.relay import chosen_word
from waferlab.hdl.wse.ports import Link, Ramp
from waferlab.hdl.wse.router.buffers import Heads
from waferlab.hdl.wse.router.commands import popped


class OutputPort(Component):
    """Sends the oldest wavelet of each `wanted` color once. Colors that are ready take turns.

    `sent` marks the colors whose oldest wavelet left here in an earlier cycle. A link pops the
    first command from a control wavelet of a color in `popping`.
    """

    def __init__(self, arch: Arch, port: Link | Ramp) -> None:
        super().__init__(
            {
                "port": Out(port),
                "heads": In(Heads(arch.colors)),
                "wanted": In(arch.colors),
                "popping": In(arch.colors),
                "pop": In(arch.colors),
                "sent": Out(arch.colors),
                "sending": Out(arch.colors),
                "owed": Out(arch.colors),  # still to be sent after this cycle
                "settled": Out(1),  # nothing changes, unless there is a pop
            }
        )
        self.colors = arch.colors
        self.is_link = isinstance(port, Link)
        self.pops = self.is_link and arch.switches

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.arbiter = arbiter = RoundRobin(self.colors)
        port, heads = self.port, self.heads
        settled = ~arbiter.valid & arbiter.settled

        if self.is_link:
            ready = Signal(self.colors)
            pausing = heads.control & self.sending
            m.d.sync += ready.eq((port.room2 | port.room1 & ~self.sending) & ~pausing)
            settled &= ready == port.room1 | port.room2
        else:
            ready = port.ready

        payload = chosen_word(m, "payload", self.sending, heads.payloads)
        m.d.comb += [
            port.pending.eq(self.wanted & ~self.sent),
            arbiter.requests.eq(port.pending & ready),
            self.sending.eq(arbiter.grant),
            self.owed.eq(port.pending & ~self.sending),
            port.valid.eq(arbiter.valid),
            port.wavelet.payload.eq(payload),
            port.wavelet.color.eq(arbiter.index),
            port.wavelet.control.eq((heads.control & self.sending).any()),
            self.settled.eq(settled),
        ]
        if self.pops:
            with m.If((heads.control & self.popping & self.sending).any()):
                m.d.comb += port.wavelet.payload.eq(popped(payload))
        m.d.sync += self.sent.eq((self.sent | self.sending) & ~self.pop)
        return m
