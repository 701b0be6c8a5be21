"""Arbitration."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert, Format
from amaranth.lib.wiring import In, Member, Out

from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import at_most_one


def one_hot_index(one_hot: Value) -> Value:
    """The position of the only set bit, or 0 if there is none."""
    width = len(one_hot)
    return Cat(
        (one_hot & sum(1 << index for index in range(width) if index >> bit & 1)).any()
        for bit in range((width - 1).bit_length())
    )


def _members(count: int) -> dict[str, Member]:
    if count < 1:
        raise ValueError(f"an arbiter needs at least 1 requester, not {count}")
    return {
        "requests": In(count),
        "advance": In(1, init=1),
        "valid": Out(1),
        "grant": Out(count),
        "index": Out(range(count)),
        "settled": Out(1),
    }


def _grants_one_request(requests: Value, grant: Value) -> Any:
    holds = at_most_one(grant) & (grant & ~requests == 0) & (grant.any() == requests.any())
    message = Format("the grant 0b{:b} is not one of the requests 0b{:b}", grant, requests)
    return Assert(holds, message, src_loc_at=1)


class RoundRobin(Component):
    """Grants one request in the same cycle; after `advance`, that requester goes last.

    It forgets its turn whenever nothing requests, so that timing does not depend on traffic long
    past, such as how a tile was loaded. `settled` says that it has nothing left to forget.
    """

    def __init__(self, count: int) -> None:
        super().__init__(_members(count))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ahead = Signal.like(self.requests)  # those after the last winner
        first = Signal.like(self.requests)
        m.d.comb += first.eq(self.requests & ahead)
        # Negating keeps the lowest set bit and inverts those above. Both are negated, so that the
        # carry does not wait for the choice between them.
        sets = [(each, (-each)[: len(each)]) for each in (first, self.requests)]
        m.d.comb += [
            self.valid.eq(self.requests.any()),
            self.grant.eq(Mux(first.any(), *(each & negated for each, negated in sets))),
            self.index.eq(one_hot_index(self.grant)),
            self.settled.eq(~ahead.any()),
        ]
        with m.If(self.advance | ~self.valid):
            m.d.sync += ahead.eq(Mux(first.any(), *(each ^ negated for each, negated in sets)))
        m.d.sync += [
            _grants_one_request(self.requests, self.grant),
            Assert(ahead[:-1] & ~ahead[1:] == 0, "those after the last winner have a gap"),
        ]
        return m


class TwoClasses(Component):
    """As `RoundRobin`, but requesters that are `urgent` go before all others.

    Each class has its own turn, so that neither upsets the order within the other. `settled` says
    that nothing changes without `advance`.
    """

    def __init__(self, count: int) -> None:
        self._arbiters = RoundRobin(count), RoundRobin(count)
        super().__init__(_members(count) | {"urgent": In(count)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.high, m.submodules.low = first, second = self._arbiters
        m.d.comb += [
            first.requests.eq(self.requests & self.urgent),
            second.requests.eq(self.requests & ~self.urgent),
            first.advance.eq(self.advance),
            second.advance.eq(self.advance & ~first.valid),
            self.valid.eq(self.requests.any()),
            self.grant.eq(Mux(first.valid, first.grant, second.grant)),
            self.index.eq(one_hot_index(self.grant)),
            self.settled.eq((first.valid | first.settled) & (second.valid | second.settled)),
        ]
        m.d.sync += _grants_one_request(self.requests, self.grant)
        return m
