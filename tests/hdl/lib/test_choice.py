import pytest
from amaranth import Module, Signal

from tests.support.blocks import simulate
from waferlab.hdl.lib.choice import chosen_earlier


@pytest.mark.parametrize("count", [1, 2, 4, 7, 8])
def test_the_latest_choice_picks_among_the_present_values(count):
    m, flags, when = Module(), Signal(count), Signal()
    values = [Signal(8) for _ in range(count)]
    chosen = chosen_earlier(m, "chosen", list(zip(flags, values, strict=True)), when=when)

    async def bench(sim, dice):
        latest = count
        for _ in range(100):
            choice, chooses = dice.randrange(count + 1), dice.random() < 0.7
            sim.set(flags, 1 << choice if choice < count else 0)
            sim.set(when, chooses)
            await sim.tick()
            latest = choice if chooses else latest
            for value in values:
                sim.set(value, dice.getrandbits(8))
            assert sim.get(chosen) == [*map(sim.get, values), 0][latest]

    simulate(m, bench)
