# amaranth: UnusedElaboratable=no
import pytest
from amaranth import Module, Signal

from tests.support.blocks import simulate
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.relay import chosen_word


@pytest.mark.parametrize("count", [1, 2, 3, 6, 8, 9, 27])
def test_each_mark_gives_its_word_and_no_mark_gives_zero(count):
    m, marks, words = Module(), Signal(count), [Signal(32) for _ in range(count)]
    found = named(m, "found", chosen_word(m, "word", marks, words))

    async def bench(sim, dice):
        values = [dice.getrandbits(32) for _ in words]
        for word, value in zip(words, values, strict=True):
            sim.set(word, value)
        assert sim.get(found) == 0
        for at, value in enumerate(values):
            sim.set(marks, 1 << at)
            assert sim.get(found) == value

    simulate(m, bench)
