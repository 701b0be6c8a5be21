"""Testing one block in Amaranth's own simulator, which checks the block's Asserts too."""

import random

import pytest
from amaranth import ClockDomain, Module
from amaranth.sim import Simulator

# The chances that a source has nothing in a cycle, and that a sink takes nothing.
PACES = pytest.mark.parametrize(("idle", "stall"), [(0, 0), (0.7, 0), (0, 0.7), (0.4, 0.4)])


def simulate(block, *benches):
    """Run each `bench(sim, dice)` to its end, with a clock and with seeded dice of its own."""
    top = Module()
    top.domains.sync = ClockDomain()
    top.submodules.block = block
    simulator = Simulator(top)
    simulator.add_clock(1e-8)
    for seed, bench in enumerate(benches):

        async def seeded(sim, bench=bench, seed=seed):
            await bench(sim, random.Random(seed))

        simulator.add_testbench(seeded)
    simulator.run()


def bits_with_chance(dice, count, chance):
    return sum(1 << at for at in range(count) if dice.random() < chance)


def mask(flags):
    return sum(bool(flag) << at for at, flag in enumerate(flags))
