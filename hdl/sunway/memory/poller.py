"""Fetching what CPEs have for the controller."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import MAX_SIDE
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.sunway.memory.buses import ACCESS
from waferlab.hdl.sunway.memory.commands import DRAM_STAGE

PLACE = data.StructLayout({"column": 3, "row": 3})


class PollPort(wiring.Signature):
    """`requests` has a bit for each PLACE. `answer` is what all the rows show."""

    def __init__(self) -> None:
        super().__init__(
            {
                "requests": In(MAX_SIDE**2),
                "ask": Out(stream.Signature(PLACE)),
                "answer": In(ACCESS),
            }
        )


class Poller(Component):
    """While its owner is `free`, it asks the CPEs that request in turn.

    The answer is on the port when it `arrives`, and `place` says whose until the next is asked.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "port": Out(PollPort()),
                "free": In(1),
                "arrives": Out(1),
                "place": Out(PLACE),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, ask = Module(), self.port.ask
        m.submodules.turn = turn = RoundRobin(MAX_SIDE**2)
        token = Signal(DRAM_STAGE)
        m.d.sync += token.eq(token << 1 | turn.advance)
        with m.If(turn.advance):
            m.d.sync += self.place.eq(turn.index)
        m.d.comb += [
            turn.requests.eq(self.port.requests),
            ask.valid.eq(turn.valid & self.free & ~token.any()),
            ask.payload.eq(turn.index),
            turn.advance.eq(ask.valid & ask.ready),
            self.arrives.eq(token[-1]),
            self.asleep.eq(~ask.valid & ~token.any() & (turn.valid | turn.settled)),
        ]
        return m
