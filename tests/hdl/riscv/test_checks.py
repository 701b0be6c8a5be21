"""The Asserts that catch a machine which breaks the core's rules."""

import pytest
from amaranth.sim import Simulator

from tests.hdl.riscv.bench import EXTENSION, REFUSED
from tests.support.scalar_programs import encode
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.hdl.riscv.core import Core


def run(word, *, starts, stalls_from):
    """Every word of the program is `word`. The first executes in cycle 2."""
    core = Core(CoreConfig(extension=EXTENSION))

    async def bench(context):
        context.set(core.fetch.ready, 1)
        context.set(core.fetch.data, word)
        context.set(core.extension.refuse, 1)
        for cycle in range(8):
            context.set(core.start_valid, cycle in starts)
            context.set(core.stall, cycle >= stalls_from)
            await context.tick()

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("word", [encode("ebreak"), REFUSED], ids=["fault", "refusal"])
def test_the_stall_must_follow_at_once(word):
    run(word, starts=[0], stalls_from=3)
    with pytest.raises(AssertionError, match="stall is low after the fault or refusal at 0x0"):
        run(word, starts=[0], stalls_from=4)


def test_a_task_may_start_only_while_the_core_is_idle():
    with pytest.raises(AssertionError, match="a task starts while another runs"):
        run(encode("fence"), starts=[0, 4], stalls_from=8)
