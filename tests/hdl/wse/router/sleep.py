"""`asleep` against every signal inside a lone router, so this needs a debug build."""

import re

import cocotb
from cocotb.handle import ArrayObject, HierarchyObject
from cocotb.triggers import FallingEdge, ReadOnly, RisingEdge

from tests.hdl.wse.router.chain import REGISTER_PORTS, Bench
from tests.hdl.wse.router.mischief import Mischief


def signals_in(scope):
    for child in scope:
        if isinstance(child, HierarchyObject | ArrayObject):
            yield from signals_in(child)
        elif not re.fullmatch(r"_\d+_|clk", child._name):
            yield child


@cocotb.test
async def asleep_means_that_nothing_changes(dut):
    bench = await Bench.start(dut)
    mischief = Mischief(bench, seed=1, colors=[0, 1])
    signals = list(signals_in(dut.router0))
    slept = obeyed = 0
    for _ in range(500):
        await FallingEdge(dut.clk)
        mischief.act(chance=0.9 if bench.pin(0, "asleep").value else 0.1)

        # No input changes between the two sides of the rising edge.
        await RisingEdge(dut.clk)
        asleep = bool(bench.pin(0, "asleep").value)
        writing = any(bench.pin(0, f"{port}__write").value for port in REGISTER_PORTS)
        obeyed += bool(int(bench.pin(0, "obeyed").value))
        before = "".join(str(signal.value) for signal in signals)
        await ReadOnly()
        after = "".join(str(signal.value) for signal in signals)
        assert set(after) == {"0", "1"}
        # A write may count as a change, though it stores what was there.
        assert asleep == (before == after) or (writing and not asleep)
        slept += asleep
    assert 100 < slept < 400
    assert obeyed > 5
    assert sum(len(sink.transfers) for sink in bench.sink.values()) > 50
