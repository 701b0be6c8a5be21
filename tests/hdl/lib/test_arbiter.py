# amaranth: UnusedElaboratable=no
import pytest
from amaranth import Module, Signal

from tests.support.blocks import PACES, bits_with_chance, simulate
from waferlab.hdl.lib.arbiter import RoundRobin, TwoClasses, WideRoundRobin, one_hot_index


class Turns:
    """The first requester after the last winner wins. A cycle with none forgets that winner."""

    def __init__(self, count):
        self.count, self.last = count, -1

    def winner(self, requests):
        order = (at % self.count for at in range(self.last + 1, self.last + 1 + self.count))
        return next((at for at in order if requests >> at & 1), None)

    def clock(self, requests, advance):
        if advance or not requests:
            self.last = self.winner(requests) if requests else -1


def serve(arbiter, count, idle, stall, reference):
    """Each requester waits until it is served. `reference` gives a cycle's winner, and clocks."""

    async def bench(sim, dice):
        waiting = asked = served = 0
        for cycle in range(600):
            new = bits_with_chance(dice, count, (1 - idle) ** 2) & ~waiting if cycle < 400 else 0
            waiting, asked = waiting | new, asked + new.bit_count()
            advance = dice.random() >= stall
            sim.set(arbiter.requests, waiting)
            sim.set(arbiter.advance, advance)
            winner = reference(sim, dice, waiting, advance)
            shown = [sim.get(port) for port in (arbiter.valid, arbiter.grant, arbiter.index)]
            assert shown == ([0, 0, 0] if winner is None else [1, 1 << winner, winner])
            if advance and winner is not None:
                waiting, served = waiting & ~(1 << winner), served + 1
            await sim.tick()
        assert served == asked > 20
        assert sim.get(arbiter.settled)

    simulate(arbiter, bench)


@PACES
@pytest.mark.parametrize("count", [1, 5, 8, 27])
def test_requesters_take_turns(count, idle, stall):
    arbiter, turns = RoundRobin(count), Turns(count)

    def reference(sim, dice, requests, advance):
        assert sim.get(arbiter.settled) == (turns.last in (-1, count - 1))
        winner = turns.winner(requests)
        turns.clock(requests, advance)
        return winner

    serve(arbiter, count, idle, stall, reference)


@PACES
@pytest.mark.parametrize("count", [1, 9, 31])
def test_requesters_in_groups_take_the_same_turns(count, idle, stall):
    arbiter, turns = WideRoundRobin(count), Turns(count)

    def reference(sim, dice, requests, advance):
        assert sim.get(arbiter.settled) == (requests != 0 or turns.last in (-1, count - 1))
        winner = turns.winner(requests)
        turns.clock(requests, advance)
        return winner

    serve(arbiter, count, idle, stall, reference)


@PACES
def test_the_urgent_go_first_and_each_class_keeps_its_own_turn(idle, stall):
    arbiter, high, low = TwoClasses(6), Turns(6), Turns(6)

    def reference(sim, dice, requests, advance):
        sim.set(arbiter.urgent, urgent := bits_with_chance(dice, 6, 0.2))
        first, second = requests & urgent, requests & ~urgent
        winner = high.winner(first) if first else low.winner(second)
        high.clock(first, advance)
        low.clock(second, advance and not first)
        return winner

    serve(arbiter, 6, idle, stall, reference)


def test_the_index_of_each_bit():
    bits = Signal(11)

    async def bench(sim, dice):
        for at in range(len(bits)):
            sim.set(bits, 1 << at)
            assert sim.get(one_hot_index(bits)) == at

    simulate(Module(), bench)


def test_a_planted_second_grant_fails_an_assert():
    class Generous(RoundRobin):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            m.d.comb += self.grant.eq(self.requests)
            return m

    arbiter = Generous(4)

    async def bench(sim, dice):
        sim.set(arbiter.requests, 0b0110)
        await sim.tick()

    with pytest.raises(AssertionError, match="the grant 0b110 is not one of the requests"):
        simulate(arbiter, bench)


@pytest.mark.parametrize("kind", [RoundRobin, WideRoundRobin, TwoClasses])
def test_an_arbiter_of_no_one_is_refused(kind):
    with pytest.raises(ValueError, match="at least 1 requester, not 0"):
        kind(0)
