"""Everything at once, at the chain's first router."""

import random

import cocotb
from cocotb.triggers import Timer

from tests.hdl.wse.router.chain import REGISTER_PINS, REGISTER_PORTS, Bench
from tests.hdl.wse.router.mischief import Mischief
from tests.hdl.wse.router.referee import Referee
from waferlab.firmware.wse.fabric import RAMP

# What the referee must come to see, in a router with each feature.
EVENTS = {
    "switches": {"advance", "pop 1", "pop 2", "pop 3"},
    "color_swap": {"doubled", "swapped"},
    "teardown": {"entered in teardown"},
}


def colors_of(arch):
    """A pair that can swap, the last program color, and the first of the host's."""
    return [0, 1, arch.program_colors - 1, arch.program_colors]


@cocotb.test
async def the_router_keeps_every_rule(dut):
    bench, chance = await Bench.start(dut), random.Random(cocotb.RANDOM_SEED)
    colors = colors_of(bench.arch)
    mischief, referee = Mischief(bench, chance.random(), colors), Referee(bench, colors)
    await bench.route(0, colors[-1], [], [])  # as it was reset, it might use a link that is shut
    referee.check()

    async def cycle(activity):
        mischief.act(activity)
        await bench.wait(1)
        referee.check()

    for _ in range(80):
        mischief.colors = chance.choice([colors, colors[:2], colors[:2], colors[2:]])
        for way in bench.ways:
            bench.source[0, way].idle = chance.choice([0, 0, 0.5])
            bench.sink[0, way].stall = chance.choice([0, 0, 0.5])
        for _ in range(40):
            await cycle(0.9)
        for way in bench.ways:
            bench.source[0, way].idle = bench.sink[0, way].stall = 0
        quiet = 0
        for _ in range(500):
            await cycle(0)
            quiet = quiet + 1 if bench.pin(0, "asleep").value else 0
            if quiet == 3:
                break
        assert quiet == 3
        referee.check_at_rest()

    assert not any(sink.overruns for sink in bench.sink.values())
    cocotb.log.info(referee.seen)
    wanted = {"lost", "went nowhere", *(f"opcode {n}" for n in range(4))}
    wanted |= {event for key, own in EVENTS.items() if getattr(bench.arch, key) for event in own}
    assert set(+referee.seen) == wanted


@cocotb.test
async def links_depend_on_registers_alone(dut):
    """Early in each cycle the inputs get noise, which the links and `ready` must not show."""
    bench, chance = await Bench.start(dut), random.Random(2)
    mischief = Mischief(bench, 2, colors_of(bench.arch)[:2])
    forwards, backwards = ("valid", "wavelet", "pending"), ("room1", "room2")
    inputs = [f"{port}__{pin}" for port in REGISTER_PORTS for pin in REGISTER_PINS]
    inputs += [f"ramp_in__{pin}" for pin in (*forwards, "advance")]
    outputs = ["ramp_in__ready"]
    for side in (way.name.lower() for way in bench.ways if way is not RAMP):
        for pins, own, other in ((inputs, "in", "out"), (outputs, "out", "in")):
            pins += [f"{side}_{own}__{pin}" for pin in forwards]
            pins += [f"{side}_{other}__{pin}" for pin in backwards]
    inputs, outputs = ([bench.pin(0, name) for name in names] for names in (inputs, outputs))

    for _ in range(200):
        await Timer(1, "ns")
        driven, shown = [pin.value for pin in inputs], [pin.value for pin in outputs]
        for pin in inputs:
            pin.value = chance.getrandbits(len(pin))
        await Timer(1, "ns")
        assert [pin.value for pin in outputs] == shown
        for pin, value in zip(inputs, driven, strict=True):
            pin.value = value
        await Timer(1, "ns")
        mischief.act(1)
        await bench.wait(1)
    assert sum(len(sink.transfers) for sink in bench.sink.values()) > 10
