# amaranth: UnusedElaboratable=no
from collections import deque

import pytest

from tests.support.blocks import PACES, simulate
from waferlab.hdl.lib.shift_queue import ShiftQueue


@PACES
@pytest.mark.parametrize("depth", [2, 3, 5])
def test_it_keeps_order_and_is_as_deep_as_asked(depth, idle, stall):
    queue = ShiftQueue(8, depth=depth)

    async def bench(sim, dice):
        held = deque()
        for _ in range(100):
            offers, takes, word = dice.random() >= idle, dice.random() >= stall, dice.getrandbits(8)
            sim.set(queue.i.valid, offers)
            sim.set(queue.i.payload, word)
            sim.set(queue.o.ready, takes)
            has_room = len(held) < depth
            assert (sim.get(queue.i.ready), sim.get(queue.o.valid)) == (has_room, bool(held))
            assert sim.get(queue.filled) == (1 << len(held)) - 1
            if held and takes:
                assert sim.get(queue.o.payload) == held.popleft()
            if offers and has_room:
                held.append(word)
            await sim.tick()

    simulate(queue, bench)


def test_one_slot_is_refused():
    with pytest.raises(ValueError, match="depth must be at least 2, not 1"):
        ShiftQueue(8, depth=1)
