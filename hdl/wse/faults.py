"""Records the first fault and halts the PE."""

from typing import Any

from amaranth import Module
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.trace import FAULT, FaultOrigin
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.wse.decode import REFUSAL


class FaultLatch(Component):
    """Has a refusal and a pc for each `FaultOrigin`. `record.valid` is the halt."""

    def __init__(self) -> None:
        super().__init__(
            {
                "refusals": In(REFUSAL).array(len(FaultOrigin)),
                "pcs": In(16).array(len(FaultOrigin)),
                "thread": In(4),
                "event": Out(struct(FAULT)),
                "record": Out(struct(FAULT)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        event = self.event
        for origin in reversed(FaultOrigin):
            refusal = self.refusals[origin]
            with m.If(refusal.valid):
                m.d.comb += [
                    event.valid.eq(~self.record.valid),
                    event.origin.eq(origin),
                    event.thread.eq(self.thread if origin is FaultOrigin.THREAD else 0),
                    event.cause.eq(refusal.cause),
                    event.pc.eq(self.pcs[origin]),
                    event.detail.eq(refusal.detail),
                ]
        with m.If(event.valid):
            m.d.sync += self.record.eq(event)
        return m
