"""A cocotb test of the router alone. Run it with `python router_test.py`."""

from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles

from waferlab.cosim import LinkDriver, LinkMonitor, run_cocotb
from waferlab.firmware import EAST, SMALL, WEST, route_word
from waferlab.hdl import Router


@cocotb.test()
async def a_jam_loses_nothing(dut):
    Clock(dut.clk, 10, "ns").start()
    west, east = LinkDriver(dut, "west_in", idle=0.2), LinkMonitor(dut, "east_out", stall=0.5)
    dut.rst.value = 1
    await ClockCycles(dut.clk, 2)
    dut.rst.value, dut.routes__write.value = 0, 1
    dut.routes__index.value, dut.routes__write_data.value = 3, route_word([WEST], [EAST])
    await ClockCycles(dut.clk, 1)
    dut.routes__write.value = 0

    east.jammed.add(3)
    west.queue(3, range(50))
    await ClockCycles(dut.clk, 20)
    assert dut.buffers.more_than1.value == 1 << 3  # only a debug build shows what is inside
    east.jammed.clear()
    await ClockCycles(dut.clk, 400)
    assert east.payloads(3) == list(range(50))


if __name__ == "__main__":  # Verilator holds the inputs that we leave alone at zero
    name = Path(__file__).stem
    print("passed:", *run_cocotb(Router(SMALL), name, simulator="verilator", debug=True))
