"""Arbitration."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert, Format
from amaranth.lib.wiring import In, Member, Out

from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import above_lowest, any_of, at_most_one, named, one_hot, select

_GROUP_BITS = 2  # a LUT tells whether any of four requests
_MOST_WITHOUT_CARRY = 16  # for more requesters, carry chains are quicker than plain logic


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


def _lowest(m: Module, name: str, bits: Value) -> Value:
    """The position of the lowest set bit, or 0 if there is none."""
    return one_hot_index(named(m, name, bits & ~above_lowest(m, f"{name}_above", bits)))


def _next_in_turn(m: Module, name: str, requests: Value, ahead: Value) -> tuple[Value, Value]:
    """The lowest request that is `ahead`, or else the lowest of all, and the bits above it."""
    first = named(m, f"{name}_first", requests & ahead)
    if len(requests) > _MOST_WITHOUT_CARRY:
        # Negating keeps the lowest set bit and inverts those above. Both are negated, so that the
        # carry does not wait for the choice between them.
        sets = [(each, (-each)[: len(each)]) for each in (first, requests)]
        lowest = Mux(first.any(), *(each & negated for each, negated in sets))
        return lowest, Mux(first.any(), *(each ^ negated for each, negated in sets))
    eligible = named(m, f"{name}_eligible", Mux(first.any(), first, requests))
    after = above_lowest(m, f"{name}_after", eligible)
    return eligible & ~after, after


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
        grant, after = _next_in_turn(m, "turn", self.requests, ahead)
        m.d.comb += [
            self.valid.eq(self.requests.any()),
            self.grant.eq(grant),
            self.index.eq(one_hot_index(self.grant)),
            self.settled.eq(~ahead.any()),
        ]
        with m.If(self.advance | ~self.valid):
            m.d.sync += ahead.eq(after)
        m.d.sync += [
            _grants_one_request(self.requests, self.grant),
            Assert(ahead[:-1] & ~ahead[1:] == 0, "those after the last winner have a gap"),
        ]
        return m


class WideRoundRobin(Component):
    """As `RoundRobin`, in half the logic for dozens of requesters, if `index` is enough.

    It finds the next group with a request, unless the last winner's own group has another.
    `settled` says that nothing changes without `advance`.
    """

    def __init__(self, count: int) -> None:
        super().__init__(_members(count))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        count, low = len(self.requests), _GROUP_BITS
        size = 1 << low
        last = Signal(max(low, len(self.index)), init=count - 1)
        groups = [self.requests[at : at + size] for at in range(0, count, size)]

        def after(position: Value, width: int) -> Value:
            return (Const(-2, width + 1).as_unsigned() << position)[:width]

        with m.If(self.valid):  # so that a simulator can skip it
            rest = named(m, "rest", select(last[low:], groups) & after(last[:low], size))
            waiting = named(m, "waiting", Cat(group.any() for group in groups))
            turn, _ = _next_in_turn(m, "turn", waiting, after(last[low:], len(groups)))
            turn = named(m, "turn", turn)
            firsts = (_lowest(m, f"group{at}", group) for at, group in enumerate(groups))
            member = any_of(Mux(turn[at], first, 0) for at, first in enumerate(firsts))
            moving = member | one_hot_index(turn).shift_left(low)
            staying = _lowest(m, "staying", rest) | last[low:].shift_left(low)
            m.d.comb += self.index.eq(Mux(rest.any(), staying, moving))
        m.d.comb += [
            self.valid.eq(self.requests.any()),
            self.grant.eq(one_hot(self.index, count, self.valid)),
            self.settled.eq(self.valid | (last == count - 1)),
        ]
        with m.If(~self.valid):
            m.d.sync += last.eq(count - 1)
        with m.Elif(self.advance):
            m.d.sync += last.eq(self.index)
        m.d.sync += [
            _grants_one_request(self.requests, self.grant),
            Assert(last < count, "the last winner does not exist"),
        ]
        return m


class TwoClasses(Component):
    """As `WideRoundRobin`, but requesters that are `urgent` go before all others.

    Each class has its own turn, so that neither upsets the order within the other.
    """

    def __init__(self, count: int) -> None:
        self._arbiters = WideRoundRobin(count), WideRoundRobin(count)
        super().__init__(_members(count) | {"urgent": In(count)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.high, m.submodules.low = first, second = self._arbiters
        m.d.comb += [
            first.requests.eq(self.requests & self.urgent),
            second.requests.eq(self.requests & ~self.urgent),
            first.advance.eq(self.advance),
            second.advance.eq(self.advance & ~first.valid),
            self.valid.eq(first.valid | second.valid),
            self.grant.eq(Mux(first.valid, first.grant, second.grant)),
            self.index.eq(Mux(first.valid, first.index, second.index)),
            self.settled.eq(first.settled & second.settled),
        ]
        m.d.sync += _grants_one_request(self.requests, self.grant)
        return m
