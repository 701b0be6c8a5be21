"""`asleep` against every signal inside a lone router, so this needs a debug build."""

import random
import re

import cocotb
from cocotb.handle import ArrayObject, HierarchyObject
from cocotb.triggers import FallingEdge, ReadOnly, RisingEdge

from tests.hdl.wse.router.chain import Bench
from waferlab.firmware.wse.fabric import Direction, route_word


def signals_in(scope):
    for child in scope:
        if isinstance(child, HierarchyObject | ArrayObject):
            yield from signals_in(child)
        elif not re.fullmatch(r"_\d+_|clk", child._name):
            yield child


def disturb(bench, chance):
    """Do one random thing, with a color or two so that they meet."""
    color, way = chance.choice([0, 0, 0, 1]), chance.choice(list(Direction))
    action = chance.choice(["queue", "queue", "jam", "route"])
    if action == "queue":
        bench.source[0, way].queue(color, range(chance.randint(1, 5)))
    elif action == "jam":
        bench.sink[0, way].jammed ^= {color}
    else:
        rx, tx = (chance.sample(list(Direction), chance.randrange(4)) for _ in range(2))
        bench.pin(0, "routes__index").value = color
        bench.pin(0, "routes__write_data").value = route_word(rx, tx)
        bench.pin(0, "routes__write").value = 1


@cocotb.test
async def asleep_means_that_nothing_changes(dut):
    bench, chance = await Bench.start(dut), random.Random(1)
    signals = list(signals_in(dut.router0))
    slept = 0
    for _ in range(500):
        await FallingEdge(dut.clk)
        bench.pin(0, "routes__write").value = 0
        if chance.random() < (0.9 if bench.pin(0, "asleep").value else 0.1):
            disturb(bench, chance)

        # No input changes between the two sides of the rising edge.
        await RisingEdge(dut.clk)
        asleep, writing = (bool(bench.pin(0, name).value) for name in ("asleep", "routes__write"))
        before = "".join(str(signal.value) for signal in signals)
        await ReadOnly()
        after = "".join(str(signal.value) for signal in signals)
        assert set(after) == {"0", "1"}
        assert asleep == (before == after and not writing)
        slept += asleep
    assert 100 < slept < 400
    assert sum(len(sink.transfers) for sink in bench.sink.values()) > 50
