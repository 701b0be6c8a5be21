# amaranth: UnusedElaboratable=no
"""Numbers kept as planes, against a list of Python's."""

import pytest
from amaranth import Module, Signal

from tests.support.blocks import PACES, bits_with_chance, mask, simulate
from waferlab.hdl.lib import planes
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.planes import Levels, Pointers

COUNT = 5


def test_numbers_are_stored_and_found_again():
    m, which, number, index = Module(), Signal(COUNT), Signal(2), Signal(3)
    held, choices = [Signal(COUNT) for _ in range(2)], [Signal(COUNT) for _ in range(4)]
    planes.store(m, held, which, number)
    lowest = planes.lowest_position(m, which)
    found = planes.number_at(held, index)

    async def bench(sim, dice):
        numbers = [0] * COUNT
        for _ in range(100):
            chosen, *options = (dice.getrandbits(COUNT) for _ in range(5))
            at, value = dice.randrange(8), dice.randrange(4)
            given = zip(
                (which, number, index, *choices), (chosen, value, at, *options), strict=True
            )
            for signal, each in given:
                sim.set(signal, each)
            columns = [[option >> bit & 1 for option in options] for bit in range(COUNT)]
            assert sim.get(found) == (numbers[at] if at < COUNT else 0)
            assert sim.get(lowest) == max((chosen & -chosen).bit_length() - 1, 0)
            assert sim.get(planes.holding(held, value)) == mask(n == value for n in numbers)
            assert sim.get(planes.in_several(choices)) == mask(sum(each) > 1 for each in columns)
            assert sim.get(planes.gaps(choices)) == mask(c != sorted(c)[::-1] for c in columns)
            assert sim.get(planes.where(which, *choices[:2])) == mask(
                each[0] if chosen >> bit & 1 else each[1] for bit, each in enumerate(columns)
            )
            numbers = [value if chosen >> bit & 1 else old for bit, old in enumerate(numbers)]
            await sim.tick()

    simulate(m, bench)


class Queues:
    """The bookkeeping of `COUNT` queues."""

    def __init__(self, limit):
        self.m, self.up, self.down, self.index = Module(), Signal(COUNT), Signal(COUNT), Signal(3)
        self.levels = Levels(self.m, "level", count=COUNT, limit=limit)
        self.levels.step(self.m, up=self.up, down=self.down)
        tails = Pointers("tail", count=COUNT, bits=2)
        tails.step(self.m, self.up)
        self.tail = named(self.m, "tail", tails[self.index])


@PACES
@pytest.mark.parametrize("limit", [1, 3])
def test_levels_and_pointers_follow_pushes_and_pops(limit, idle, stall):
    queues = Queues(limit)

    async def bench(sim, dice):
        levels, pushes = [0] * COUNT, [0] * COUNT
        for cycle in range(250):
            down = bits_with_chance(dice, COUNT, 1 - stall) & mask(levels)
            up = bits_with_chance(dice, COUNT, 1 - idle) if cycle < 200 else 0
            up &= mask(level < limit for level in levels) | down
            sim.set(queues.up, up)
            sim.set(queues.down, down)
            sim.set(queues.index, cycle % COUNT)
            assert sim.get(queues.tail) == pushes[cycle % COUNT] % 4
            for least in range(1, limit + 1):
                assert sim.get(queues.levels.at_least(least)) == mask(n >= least for n in levels)
            for at in range(COUNT):
                levels[at] += (up >> at & 1) - (down >> at & 1)
                pushes[at] += up >> at & 1
            await sim.tick()
        assert min(pushes) > 20
        assert sim.get(queues.levels.at_least(1)) == 0

    simulate(queues.m, bench)


@pytest.mark.parametrize(("way", "message"), [("up", "past its limit"), ("down", "below zero")])
def test_a_level_that_leaves_its_range_fails_an_assert(way, message):
    queues = Queues(2)

    async def bench(sim, dice):
        sim.set(getattr(queues, way), 0b100)
        for _ in range(3):
            await sim.tick()

    with pytest.raises(AssertionError, match=message):
        simulate(queues.m, bench)


def test_a_limit_of_nothing_is_refused():
    with pytest.raises(ValueError, match="limit must be at least 1, not 0"):
        Queues(0)


@pytest.mark.parametrize("level", [0, 3])
def test_a_level_that_is_not_kept_is_refused(level):
    with pytest.raises(ValueError, match=f"level must be 1 to 2, not {level}"):
        Queues(2).levels.at_least(level)
