"""The buffers at one input of a router."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.flits import FLIT, Class
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.delays import delayed
from waferlab.hdl.lib.logic import any_of, named, select
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.tensix.noc.routing import Way
from waferlab.hdl.tensix.ports import CHANNELS, Link

ALL_CHANNELS = range(CHANNELS)
LOWER_CHANNELS = range(0, CHANNELS, 2)  # the only ones between a router and its endpoint


def depths(arch: Arch, *, on_leg: bool) -> list[int]:
    """Of each channel's buffer. Between routers, responses have the room of two channels."""
    doubled = (on_leg and channel // 2 == Class.RESPONSES for channel in ALL_CHANNELS)
    return [arch.channel_flits << each for each in doubled]


class Buffers(Component):
    """A flit that is on `link` may be on the next link `latency` cycles later.

    Its credit is back two hops' time after it came, unless it had to wait.
    There is a queue for each of `channels`. `route` has the ways of the flit that is on the link.
    For each way, `wants` has a bit for each queue whose oldest flit is still to go by it, and
    `flits` shows the one in `grants`. A flit is dropped when it has gone by all its ways.
    """

    def __init__(self, arch: Arch, channels: range, ways: Sequence[Way], *, latency: int) -> None:
        self.channels, self.ways, self.latency = channels, ways, latency
        self.credit_latency = max(latency, 2 * arch.hop_cycles - latency)
        self.depths = [depths(arch, on_leg=channels == ALL_CHANNELS)[each] for each in channels]
        self.starts = [*accumulate(self.depths, initial=0)]  # each is a multiple of its depth
        super().__init__(
            {
                "link": In(Link()),
                "route": In(len(Way)),
                "wants": Out(len(channels)).array(len(Way)),
                "grants": In(len(channels)).array(len(Way)),
                "flits": Out(FLIT.width).array(len(Way)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, link, queues = Module(), self.link, range(len(self.channels))
        flits = RegisterFile(m, "flits", shape=FLIT.width, depth=self.starts[-1])
        heads, tails = (
            [Signal(range(self.depths[queue]), name=f"{end}{queue}") for queue in queues]
            for end in ("head", "tail")
        )
        entering = link.channel[self.channels.step - 1 :]
        ends = [tails[queue] | self.starts[queue] for queue in queues]
        flits.write(select(entering, ends), link.flit, when=link.valid)
        for queue in queues:
            with m.If(link.valid & (entering == queue)):
                m.d.sync += tails[queue].eq(tails[queue] + 1)
        token = named(m, "token", Mux(link.valid, Cat(self.route, entering, Const(1)), 0))
        tokens = delayed(m, "tokens", token, self.latency - 2)

        drops = Signal(len(queues))
        for queue in queues:
            arrives = tokens.value[-1] & (tokens.value[len(Way) : -1] == queue)
            m.d.comb += drops[queue].eq(self._queue(m, queue, arrives, tokens.value))
            with m.If(drops[queue]):
                m.d.sync += heads[queue].eq(heads[queue] + 1)
        for way in self.ways:
            places = (heads[queue] | self.starts[queue] for queue in queues)
            place = any_of(Mux(self.grants[way][at], each, 0) for at, each in enumerate(places))
            m.d.comb += self.flits[way].eq(flits.read(place))

        credits = delayed(m, "credits", drops, self.credit_latency - 1)
        m.d.comb += [
            Cat(link.credit[channel] for channel in self.channels).eq(credits.value),
            self.asleep.eq(~tokens.moving & ~credits.moving),
        ]
        is_known = any_of(link.channel == channel for channel in self.channels)
        m.d.sync += Assert(is_known | ~link.valid, "a flit comes on a channel with no buffer")
        return m

    def _queue(self, m: Module, queue: int, arrives: Value, route: Value) -> Value:
        """Keeps bits for the flits that may go. Returns whether the oldest is dropped."""
        held = Signal(depth := self.depths[queue], name=f"held{queue}")
        owed = {way: Signal(depth, name=f"owed{queue}_{way.name.lower()}") for way in self.ways}
        left = {way: owed[way][0] & ~self.grants[way][queue] for way in self.ways}
        drop = named(m, f"drop{queue}", held[0] & ~any_of(left.values()))
        kept = named(m, f"kept{queue}", Mux(drop, held[1:], held))
        place = named(m, f"place{queue}", Mux(arrives, (kept + 1)[:depth], 0))
        with m.If(held[0] | arrives):
            m.d.sync += held.eq(kept | place)
            for way, bits in owed.items():
                older = Mux(drop, bits[1:], Cat(left[way], bits[1:]))
                m.d.sync += bits.eq(older | Mux(route[way], place, 0))
        m.d.comb += [self.wants[way][queue].eq(bits[0]) for way, bits in owed.items()]
        m.d.sync += Assert(~arrives | ~kept[-1], "a flit finds its buffer full")
        return drop
