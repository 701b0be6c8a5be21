"""A reset leaves nothing of a program in the tensor engine's memories."""

from dataclasses import replace

import pytest
from amaranth import ClockDomain, Module
from amaranth.sim import Simulator

from waferlab.firmware import TINY
from waferlab.firmware.wse.instructions import extension
from waferlab.firmware.wse.registers import Fault
from waferlab.hdl.wse.tensor.engine import TensorEngine
from waferlab.hdl.wse.tensor.thread_registers import ARRAYS


class Bench:
    def __init__(self, arch, script):
        self.arch, self.engine, self.domain = arch, TensorEngine(arch), ClockDomain("sync")
        top = Module()
        top.domains += self.domain
        top.submodules.engine = self.engine

        async def run(sim):
            self.sim = sim
            await script(self)

        simulator = Simulator(top)
        simulator.add_clock(1e-8)
        simulator.add_testbench(run)
        simulator.run()

    async def execute(self, name, first=0, second=0, **operands):
        """Returns the cause and the detail of its refusal."""
        sim, issue, instruction = self.sim, self.engine.issue, extension(self.arch)[name]
        defaults = {each.name: each.default or 0 for each in instruction.operands}
        sim.set(issue.instruction, instruction.encode(**defaults | operands))
        for port, value in ((issue.rs1, first), (issue.rs2, second), (issue.pc, 0x40)):
            sim.set(port, value)
        sim.set(issue.valid, 1)
        refusal = sim.get(self.engine.refusal)
        await sim.tick()
        sim.set(issue.valid, 0)
        while sim.get(self.engine.stall_core):
            await sim.tick()
        return refusal.cause, refusal.detail

    async def reset(self):
        self.sim.set(self.domain.rst, 1)
        for _ in range(64):  # the shortest that any preset asks for
            await self.sim.tick()
        self.sim.set(self.domain.rst, 0)

    def arrays(self, thread):
        ports = [getattr(self.engine, name) for name in ARRAYS]
        for port in ports:
            self.sim.set(port.index, thread)
        return [self.sim.get(port.read_data) for port in ports]


@pytest.mark.parametrize("dsrs", [TINY.dsrs, (16, 3, 9)], ids=["one memory", "three"])
def test_every_dsr_is_empty(dsrs):
    dests, sources = [*range(dsrs[0]), *range(16, 16 + dsrs[1])], range(dsrs[2])

    async def script(bench):
        for dsr in (*dests, *(32 + index for index in sources)):
            await bench.execute("dsr.mem", 0x200, 0, dsr=dsr)
        assert await bench.execute("t.mov16.v", dest=dests[-1], src1=sources[-1]) == (0, 0)
        await bench.reset()
        for dest in dests:
            assert await bench.execute("t.mov16.s1", dest=dest) == (Fault.BAD_DESCRIPTOR, dest)
        for index in sources:
            assert await bench.execute("t.mov16.v", src1=index) == (
                Fault.BAD_DESCRIPTOR,
                32 + index,
            )

    Bench(replace(TINY, dsrs=dsrs), script)


def test_the_thread_arrays_are_zero_until_a_thread_runs_again():
    async def start(bench, thread):
        await bench.execute("dsr.out", 1 << 5 | 3, 9, dsr=0)
        await bench.execute("t.async", thread=thread)
        assert await bench.execute("t.mov16.s1") == (0, 0)

    async def script(bench):
        running = [0x40, 9, 3 | 31 << 5 | 31 << 10, 9, 1]
        await start(bench, 1)
        assert bench.arrays(1) == running
        await bench.reset()
        await start(bench, 0)
        assert [bench.arrays(thread) for thread in range(3)] == [running, [0] * 5, [0] * 5]

    Bench(TINY, script)


def test_a_fifo_forgets_that_it_was_unfit_for_words():
    async def push(bench):
        await bench.execute("dsr.fifo", 1, 1, dsr=0)
        return await bench.execute("t.mov32.s1")

    async def script(bench):
        await bench.execute("fifo.init", 0x200, 6, fifo=1)
        assert await push(bench) == (Fault.BAD_DESCRIPTOR, 0)
        await bench.reset()
        assert await push(bench) == (0, 0)
        assert bench.sim.get(bench.engine.stopped.read_data) == 1

    Bench(replace(TINY, fifos=2), script)
