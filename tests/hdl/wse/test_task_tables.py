# amaranth: UnusedElaboratable=no
"""The scheduler alone: what a reset does to its tables, and what it does without one of them."""

from dataclasses import replace

from amaranth import ClockDomain, Module
from amaranth.sim import Simulator

from tests.support.blocks import simulate
from waferlab.firmware.wse.arch import SMALL
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD
from waferlab.firmware.wse.registers import CONTROL_TASKS, NO_TASK, TASKS, Fault
from waferlab.hdl.lib.component import struct
from waferlab.hdl.wse.scheduler import Scheduler


def test_a_reset_zeroes_every_entry_point():
    top = Module()
    top.domains.sync = domain = ClockDomain()
    top.submodules.scheduler = scheduler = Scheduler(SMALL)
    tables = (scheduler.entries, TASKS), (scheduler.control_task, CONTROL_TASKS)

    def contents(sim):
        for port, depth in tables:
            for index in range(depth):
                sim.set(port.index, index)
                yield sim.get(port.read_data)

    async def bench(sim):
        for port, depth in tables:
            sim.set(port.write_data, 0xFFFF)
            sim.set(port.write, 1)
            for index in range(depth):
                sim.set(port.index, index)
                await sim.tick()
            sim.set(port.write, 0)
        assert set(contents(sim)) == {0xFFFF}
        sim.set(domain.rst, 1)
        for _ in range(CONTROL_TASKS):
            await sim.tick()
        sim.set(domain.rst, 0)
        assert set(contents(sim)) == {0}

    simulator = Simulator(top)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def test_without_control_tasks_a_wavelet_that_names_one_is_taken_and_faults():
    scheduler = Scheduler(replace(SMALL, control_tasks=False))

    async def bench(sim, dice):
        sim.set(scheduler.may_start, 1)
        sim.set(scheduler.control, 0b100)
        for task in (NO_TASK, 5):
            sim.set(scheduler.arrived, 0b100)
            assert (sim.get(scheduler.queues.pop), sim.get(scheduler.queues.color)) == (1, 2)
            await sim.tick()
            sim.set(scheduler.arrived, 0)
            sim.set(
                scheduler.queues.payload, struct(CONTROL_PAYLOAD).const({"task": task}).as_bits()
            )
            fault = sim.get(scheduler.bad_pick)
            assert (fault.valid, sim.get(scheduler.start_valid)) == (task != NO_TASK, 0)
        assert (fault.cause, fault.detail) == (Fault.BAD_TASK, 64 + 5)

    simulate(scheduler, bench)
