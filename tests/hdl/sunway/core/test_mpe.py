"""Where the MPE's core differs, on a preset with the shortest latencies."""

import pytest

from tests.hdl.sunway.core.bench import DIRECT_CYCLES, Bench
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.cores import Role
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE
from waferlab.firmware.sunway.trace import Wait

pytestmark = pytest.mark.slow


def mpe(source):
    return Bench(source, arch=SMALL, role=Role.MPE)


def test_a_change_of_running_ends_a_park():
    bench = mpe("1: csrrs t0, 0xCC6, zero; bnez t0, 1b; stop")
    bench.sim[bench.core.running_cpes] = 1 << 63
    assert bench.run().wait is Wait.PARKED
    bench.sim[bench.core.running_cpes] = 0
    assert bench.run().retired[-1].name == "stop"


def test_only_a_fence_or_a_request_waits_for_a_store():
    for waiter in ("fence", "join a0"):
        bench = mpe(f"sd a0, 0(a1); ld t0, 0(a0); mul t0, t0, t0; mv t1, t0; {waiter}; stop").run()
        assert bench.cycles()[:5] == [0, 1, 3, 5, DIRECT_CYCLES]


@pytest.mark.parametrize("source", ["getr v1", "vldr v1, 1(a0)", "dma.get a0, a1"])
def test_it_refuses_the_instructions_of_a_cpe(source):
    assert mpe(source).run().fault == (Fault.WRONG_CORE, CODE_BASE, 0)
