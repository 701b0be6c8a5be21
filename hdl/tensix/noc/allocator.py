"""Who may use a link next."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.arch import Arch
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.tensix.noc.buffers import depths
from waferlab.hdl.tensix.ports import CHANNELS


class Allocator(Component):
    """Counts a link's credits, and grants one request that has one, in the same cycle.

    `channels` has each requester's virtual channel. A leg may have a `dateline`, where `wraps`
    moves all to their upper channels. The credit is spent on `advance`. An `eager` allocator can
    spend one in the cycle of its return.

    The channels take turns, and so do the requesters of each. With one turn for all, the same
    requester could get every credit of a busy channel.
    """

    def __init__(
        self, arch: Arch, channels: Sequence[int], *, dateline: bool = False, eager: bool = False
    ) -> None:
        self._arch, self._channels, self._dateline, self._eager = arch, channels, dateline, eager
        super().__init__(
            {
                "requests": In(len(channels)),
                "credit": In(CHANNELS),
                "wraps": In(1),
                "advance": In(1, init=1),
                "valid": Out(1),
                "grant": Out(len(channels)),
                "channel": Out(range(CHANNELS)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        channels = sorted(set(self._channels))
        m.submodules.turn = turn = RoundRobin(len(channels))
        wraps = self.wraps if self._dateline else Const(0)
        room = self._count_credits(m, range(CHANNELS) if self._dateline else channels)
        unsettled = [turn.valid, ~turn.settled]
        for at, channel in enumerate(channels):
            members = [each for each, its in enumerate(self._channels) if its == channel]
            asking = Cat(self.requests[each] for each in members)
            has_room = Mux(wraps, room.get(channel | 1, 0), room[channel])
            m.d.comb += turn.requests[at].eq(asking.any() & has_room)
            if len(members) > 1:
                m.submodules[f"turn{channel}"] = own = RoundRobin(len(members))
                m.d.comb += [own.requests.eq(asking), own.advance.eq(turn.grant[at] & self.advance)]
                asking = own.grant
                unsettled.append(~own.valid & ~own.settled)
            m.d.comb += Cat(self.grant[each] for each in members).eq(Mux(turn.grant[at], asking, 0))
        chosen = any_of(Mux(turn.grant[at], channel, 0) for at, channel in enumerate(channels))
        m.d.comb += [
            turn.advance.eq(self.advance),
            self.valid.eq(turn.valid),
            self.channel.eq(chosen | wraps),
            self.asleep.eq(~any_of(unsettled) & ~self.credit.any()),
        ]
        return m

    def _count_credits(self, m: Module, channels: Sequence[int]) -> dict[int, Value]:
        """Returns whether each channel has one."""
        room: dict[int, Value] = {}
        most = depths(self._arch, on_leg=self._dateline)
        for channel in channels:
            spent = Signal(range(most[channel] + 1), name=f"spent{channel}")
            spends = self.valid & self.advance & (self.channel == channel)
            returns = self.credit[channel]
            with m.If(spends | returns):
                m.d.sync += spent.eq(spent + spends - returns)
            m.d.sync += Assert(spent.any() | ~returns, "a credit returns that was never spent")
            has_room = ~spent[-1] | returns if self._eager else ~spent[-1]
            room[channel] = named(m, f"room{channel}", has_room)
        return room
