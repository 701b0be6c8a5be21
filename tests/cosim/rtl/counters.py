# amaranth: UnusedElaboratable=no
"""A small design with a precompiled block, and cocotb tests that pass, fail and crash on it."""

import os

import cocotb
from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out, Signature
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge

from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component

COUNTER = Signature({"step": In(4), "trace": Out(8)})


class Counter(Component):
    def __init__(self, scale=1):
        super().__init__(COUNTER)
        self.scale = scale

    def elaborate(self, platform):
        m = Module()
        total = Signal(8)
        other = Signal(8, name="total")
        m.d.sync += [total.eq(total + self.step * self.scale), other.eq(total)]
        m.d.comb += self.trace.eq(other)
        return m


class Doubler(Component):
    def __init__(self):
        super().__init__({"i": In(4), "o": Out(4)})

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.o.eq(self.i << 1)
        return m


class NestedCounter(Component):
    """A `Counter` of twice the scale, which is itself made of precompiled blocks."""

    def __init__(self):
        super().__init__(COUNTER)

    def elaborate(self, platform):
        m = Module()
        block = Block("doubler", Doubler().signature, Doubler, precompiled=True, combinational=True)
        m.submodules.doubler = doubler = block.copy()
        m.submodules.inner = inner = Counter()
        m.d.comb += [doubler.i.eq(self.step), inner.step.eq(doubler.o), self.trace.eq(inner.trace)]
        return m


class TwoCounters(Component):
    """`total` rises by 3 x `step` a cycle, one cycle late."""

    def __init__(self, make=Counter, recipe=None):
        super().__init__({"step": In(3), "total": Out(8)})
        self.block = Block("counter", COUNTER, make, recipe, precompiled=True)

    def elaborate(self, platform):
        m = Module()
        m.submodules.once = once = self.block.copy()
        m.submodules.twice = twice = self.block.copy()
        m.d.comb += [once.step.eq(self.step), twice.step.eq(self.step << 1)]
        m.d.comb += self.total.eq(once.trace + twice.trace)
        return m


async def run_five_cycles(dut):
    dut.rst.value, dut.step.value = 0, 2
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 5)
    await FallingEdge(dut.clk)


@cocotb.test()
async def counts(dut):
    await run_five_cycles(dut)
    assert dut.total.value == int(os.environ.get("EXPECTED", "24"))


@cocotb.test()
async def looks_inside(dut):
    await run_five_cycles(dut)
    assert dut.twice.trace_port.value == 16


@cocotb.test()
async def crashes(dut):
    os._exit(3)
