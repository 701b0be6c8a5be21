"""A driver wired to a monitor. The router's tests use the kit in earnest."""

import cocotb
import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, ReadOnly

from waferlab.cosim.rtl import run_cocotb
from waferlab.cosim.wse.bench.drivers import LinkDriver, LinkMonitor, Transfer
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import WSE2
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.ports import Link


class Wire(Component):
    def __init__(self):
        super().__init__(
            {"i": In(Link(WSE2)), "o": Out(Link(WSE2)), "false_room": In(1), "false_control": In(1)}
        )

    def elaborate(self, platform):
        m = Module()
        wiring.connect(m, wiring.flipped(self.i), wiring.flipped(self.o))
        m.d.sync += Signal(name="needs_a_clock").eq(1)
        with m.If(self.false_room):
            m.d.comb += self.i.room2.eq(-1)
        with m.If(self.false_control):
            m.d.comb += self.o.wavelet.control.eq(1)
        return m


async def start(dut, idle=0, stall=0):
    dut.rst.value, dut.false_room.value, dut.false_control.value = 1, 0, 0
    cocotb.start_soon(Clock(dut.clk, 10, "ns").start())
    driver, monitor = LinkDriver(dut, "i", idle=idle), LinkMonitor(dut, "o", stall=stall)
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    return driver, monitor


@cocotb.test
@cocotb.parametrize((("idle", "stall"), [(0, 0), (0.5, 0), (0, 0.5)]))
async def both_ends_record_the_same_transfers(dut, idle, stall):
    driver, monitor = await start(dut, idle, stall)
    driver.queue(3, range(40))
    await ClockCycles(dut.clk, 200)
    assert driver.transfers == monitor.transfers
    assert (monitor.payloads(3), driver.unsent, monitor.overruns) == (list(range(40)), 0, [])
    assert (monitor.cycles(3) == list(range(1, 41))) == (idle == stall == 0)


@cocotb.test
async def a_wavelet_queued_late_in_a_cycle_waits_for_the_next(dut):
    driver, monitor = await start(dut)
    await ClockCycles(dut.clk, 3)
    await FallingEdge(dut.clk)
    await ReadOnly()
    driver.queue(2, [9], control=True)
    await ClockCycles(dut.clk, 3)
    assert monitor.transfers == [Transfer(cycle=4, color=2, payload=9, control=True)]


@cocotb.test
async def a_wavelet_without_room_is_an_overrun(dut):
    driver, monitor = await start(dut)
    monitor.jammed.add(1)
    driver.queue(1, [7])
    await ClockCycles(dut.clk, 5)
    assert (monitor.transfers, driver.unsent) == ([], 1)
    dut.false_room.value = 1
    await ClockCycles(dut.clk, 5)
    assert [transfer.payload for transfer in monitor.overruns] == [7]


@cocotb.test
async def a_wavelet_straight_after_a_control_wavelet_is_an_overrun(dut):
    driver, monitor = await start(dut)
    dut.false_control.value = 1
    driver.queue(1, [7, 8])
    await ClockCycles(dut.clk, 5)
    assert [transfer.payload for transfer in monitor.overruns] == [8]


def test_the_kit_on_a_wire():
    assert len(run_cocotb(Wire(), __name__, simulator="icarus")) == 6


def test_a_chance_past_one_is_refused():
    with pytest.raises(InputError, match="stall must be 0 to 1, not 50"):
        LinkMonitor(None, "o", stall=50)
