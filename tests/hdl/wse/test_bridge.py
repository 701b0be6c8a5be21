"""The bridge alone. tests/cosim/wse/backends/test_serial.py has it in a whole board."""

from dataclasses import replace

from amaranth import ClockDomain, Module
from amaranth.sim import Simulator

from waferlab.firmware.wse.arch import TINY
from waferlab.firmware.wse.bridge import Identity
from waferlab.hdl.wse.board.bridge import Bridge


def test_the_mesh_gets_a_long_reset_at_power_up_and_after_the_button():
    arch = replace(TINY, sram_bytes=2048)
    m = Module()
    m.domains.sync = domain = ClockDomain()
    m.submodules.bridge = bridge = Bridge(arch, 4, Identity.of(arch, 1, 1))
    lengths = []

    async def bench(context):
        for _ in range(2):
            lengths.append(0)
            while context.get(bridge.reset):
                lengths[-1] += 1
                await context.tick()
            context.set(domain.rst, 1)
            await context.tick()
            context.set(domain.rst, 0)

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert lengths == [arch.reset_cycles + 1] * 2
