# amaranth: UnusedElaboratable=no
"""A failed Assert ends a simulation with its message, and leaves no trace in other exports."""

import inspect

import cocotb
import pytest
from amaranth import Module, Signal
from amaranth.hdl import Assert, Format
from amaranth.lib.wiring import In, Out
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, Timer
from vcdvcd import VCDVCD

from tests.cosim.rtl.counters import COUNTER, Counter, TwoCounters
from waferlab.cosim.rtl import export_verilog, run_cocotb
from waferlab.cosim.rtl.engine.compiler.circuit import Target, compile_circuit
from waferlab.cosim.rtl.engine.compiler.layout import Ports
from waferlab.cosim.rtl.vectors import VectorBench
from waferlab.firmware.errors import RunError
from waferlab.hdl.lib.checker import Checker
from waferlab.hdl.lib.component import Component

on_both = pytest.mark.parametrize("simulator", ["verilator", "icarus"])


class NeverFalls(Checker):
    def __init__(self, value):
        self.value = value

    def elaborate(self, platform):
        m, last = Module(), Signal.like(self.value)
        m.d.sync += [last.eq(self.value), Assert(self.value >= last, "it fell")]
        return m


class Limit(Component):
    """Only Asserts. The one that can fail stands in a branch, behind another that matches too."""

    def __init__(self):
        super().__init__({"value": In(8), "same": Out(8)})

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.same.eq(self.value)
        self.check(m)
        return m

    def check(self, m):
        m.submodules.checker = NeverFalls(self.value)
        with m.If(self.value < 12):
            m.d.sync += Assert(self.value != 200)
        with m.Elif(self.value < 100):
            m.d.sync += Assert(self.value == 12, Format('{} is 100% too "much"', self.value))


class NoLimit(Limit):
    def check(self, m):
        pass


class Guarded(Component):
    def __init__(self, limit=Limit):
        super().__init__(COUNTER)
        self.limit = limit

    def elaborate(self, platform):
        m = Module()
        m.submodules.counter = counter = Counter()
        m.submodules.limit = limit = self.limit()
        m.d.comb += [counter.step.eq(self.step), limit.value.eq(counter.trace)]
        m.d.comb += self.trace.eq(limit.same)
        return m


LINES, FIRST = inspect.getsourcelines(Limit.check)
SOURCE = f"test_asserts.py:{FIRST + len(LINES) - 1}"


async def count(dut, cycles):
    dut.step.value = 2
    await ClockCycles(dut.clk, cycles)


@cocotb.test()
async def resets_in_time(dut):
    """`twice` shows 16 in cycle 5, which is in reset."""
    dut.rst.value = 0
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await count(dut, 5)
    dut.rst.value = 1
    await count(dut, 2)
    dut.rst.value = 0
    await count(dut, 5)


@cocotb.test()
async def goes_too_far(dut):
    await resets_in_time.func(dut)
    await count(dut, 1000)


@on_both
def test_asserts_that_hold_or_are_in_reset_are_silent(simulator):
    run_cocotb(TwoCounters(Guarded), __name__, tests="resets_in_time", simulator=simulator)


@on_both
@pytest.mark.parametrize("recipe", [None, "guarded"])
def test_a_failure_gives_its_cycle_instance_line_and_message(simulator, recipe):
    with pytest.raises(RunError) as caught:
        run_cocotb(TwoCounters(Guarded, recipe), __name__, tests="too_far", simulator=simulator)
    place = f"top.twice.limit ({SOURCE})"
    assert str(caught.value) == (
        f'an Assert failed in cycle 5, at 125 ns, in {place}: 16 is 100% too "much"'
    )


@pytest.mark.parametrize("simulator", [pytest.param("verilator", marks=pytest.mark.slow), "icarus"])
def test_waves_reach_the_failure(simulator, tmp_path):
    waves = tmp_path / "run.vcd"
    with pytest.raises(RunError, match="an Assert failed"):
        run_cocotb(
            TwoCounters(Guarded), __name__, tests="too_far", simulator=simulator, waves=waves
        )
    dump = VCDVCD(str(waves))
    assert int(dump["top.twice.limit.value[7:0]"][124_000], 2) == 16
    assert dump.endtime <= 125_000


class Unclocked(Limit):
    def check(self, m):
        m.d.comb += Assert(self.value != 9)


@cocotb.test()
async def shows_nine(dut):
    for value in (8, 9, 8):
        dut.value.value = value
        await Timer(7, "ns")


@on_both
def test_a_combinational_assert_with_no_message(simulator):
    with pytest.raises(RunError, match=r"^an Assert failed at 7 ns, in top \(.*\): it has no mess"):
        run_cocotb(Unclocked(), __name__, tests="shows_nine", simulator=simulator)


def test_a_vector_bench_reports_one_too():
    with pytest.raises(RunError, match=r"in cycle 2, .* in top \(.*\): 13 is"):
        VectorBench(Limit()).run({"value": [0, 12, 13, 14]})
    with pytest.raises(RunError, match=r"in cycle 3, .* in top.checker \(.*\): it fell"):
        VectorBench(Limit()).run({"value": [0, 5, 5, 4]})


def test_an_export_without_asserts_is_that_of_a_design_with_none():
    ours = export_verilog(TwoCounters(Guarded), asserts=False)
    assert ours == export_verilog(TwoCounters(lambda: Guarded(NoLimit)))
    assert "clk" not in export_verilog(Limit(), asserts=False).ports


def test_so_is_the_tiled_engines():
    ours, plain = (
        compile_circuit(Guarded(limit), Ports(), Target(16)) for limit in (Limit, NoLimit)
    )
    assert ours.modules == plain.modules
