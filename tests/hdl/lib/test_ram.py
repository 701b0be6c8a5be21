from amaranth import Module, Signal

from tests.support.blocks import PACES, simulate
from waferlab.hdl.lib.ram import RegisterFile

DEPTH = 6


@PACES
def test_a_read_is_at_once_and_a_fetch_stays_until_the_next(idle, stall):
    m, value, writes, fetches = Module(), Signal(12), Signal(), Signal()
    addresses = [Signal(range(DEPTH)) for _ in range(3)]
    file = RegisterFile(m, "file", shape=12, depth=DEPTH)
    file.write(addresses[0], value, when=writes)
    read, fetched = file.read(addresses[1]), file.fetch(addresses[2], when=fetches)

    async def bench(sim, dice):
        words, last = [0] * DEPTH, 0
        for _ in range(300):
            written_at, read_at, fetched_at = places = dice.choices(range(DEPTH), k=3)
            for address, at in zip(addresses, places, strict=True):
                sim.set(address, at)
            sim.set(value, dice.getrandbits(12))
            sim.set(writes, dice.random() >= idle)
            sim.set(fetches, dice.random() >= stall)
            assert (sim.get(read), sim.get(fetched)) == (words[read_at], last)
            if sim.get(fetches):  # before the write of the same cycle
                last = words[fetched_at]
            if sim.get(writes):
                words[written_at] = sim.get(value)
            await sim.tick()

    simulate(m, bench)
