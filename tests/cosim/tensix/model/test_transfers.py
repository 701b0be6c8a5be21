import numpy as np
import pytest

from tests.cosim.tensix.model.rig import HOME, PLAN, Rig, do, handle, transfer
from waferlab.cosim.tensix.backend import Memory
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.faults import Fault

DATA = np.random.default_rng(0).integers(0, 256, 1000, np.uint8)
BARRIER = do("noc.barrier", 0xFF)
NEXT, DRAM = {"x": 19, "y": 18}, {"x": 0, "y": 3}
ALL = {"start_x": 18, "start_y": 18, "x": 19, "y": 19, "multicast": 1}


@pytest.mark.parametrize("seed", range(4))
def test_bytes_go_through_dram_to_another_worker(seed):
    rig = Rig(seed)
    rig.put(3, DATA)
    remote = SMALL.dram_bytes + 19
    writer = transfer("write", 3, remote, 1000, **DRAM) + BARRIER
    writer += transfer("add", 5, 0x1000, noc=1, **NEXT) + BARRIER
    reader = do("wait.ge", 0x1000, 4) + transfer("read", 51, remote, 1000, **DRAM) + BARRIER
    rig.run({Core.WRITER: writer}, {(1, 0): {Core.READER: reader}})
    assert not rig.progress.running
    assert rig.backend.peek(Memory("dram", 1), 19, 1000) == DATA.tobytes()
    np.testing.assert_array_equal(rig.get(51, 1000, np.uint8, (1, 0)), DATA)


def test_a_multicast_uses_each_link_once():
    rig = Rig()
    rig.run({Core.WRITER: transfer("put", 7, 64, posted=1, **ALL)})
    assert {pe: rig.get(64, 1, pe=pe)[0] for pe in PLAN.workers} == dict.fromkeys(
        PLAN.workers, 7
    ) | {HOME: 0}
    used = {link: flits for link, flits in rig.backend.link_flits().items() if flits}
    assert used == {((1, 0), 0, 0): 1, ((1, 0), 0, 1): 1, ((2, 0), 0, 1): 1}


def test_a_stalled_core_says_what_it_waits_for():
    state = Rig().run(
        {Core.READER: do("cb.push", handle(1, 2), 2) + do("cb.reserve", handle(1, 2), 1)}
    )
    assert state.cores[Core.READER][2:] == ("cb.reserve", handle(1, 2), 1)


@pytest.mark.parametrize(
    ("source", "cause", "detail"),
    [
        (transfer("read", 0, 0, 8193), Fault.BAD_LENGTH, 8193),
        (transfer("add", 0, 0, **DRAM), Fault.BAD_TARGET, 3 << 10),
        (transfer("read", SMALL.l1_bytes, 0, 1, **NEXT), Fault.OUTSIDE_L1, SMALL.l1_bytes),
        (
            transfer("read", 0, SMALL.dram_bytes - 32, 33, **DRAM),
            Fault.BAD_REMOTE_ADDRESS,
            SMALL.dram_bytes - 32,
        ),
        (transfer("read", 0, 16, 4, **DRAM), Fault.MISALIGNED_TRANSFER, 16),
        (transfer("put", 0, 0, receivers=4, **ALL), Fault.WRONG_RECEIVERS, 3),
        (transfer("read", 0, 0, 5, **NEXT) + "lw a0, 4(zero)", Fault.READ_BEFORE_BARRIER, 4),
        (transfer("write", 0, 0, 64, **NEXT) + "sb a0, 63(zero)", Fault.SOURCE_CHANGED, 63),
        (transfer("add", 1, 0, noc=1, **NEXT), Fault.IN_FLIGHT, 0x80),
        (do("cb.push", handle(5, 2), 3), Fault.NO_ROOM, 5),
        (do("cb.pop", handle(5, 2), 1), Fault.NO_DATA, 5),
        (do("cb.wait", 32, 1), Fault.BAD_BUFFER, 32),
        (do("fault", 28, 9), Fault.ILLEGAL_INSTRUCTION, 0),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_faults(source, cause, detail):
    halt = Rig().run({Core.READER: source}).halt
    assert (halt.cause, halt.core, halt.detail) == (cause, Core.READER, detail)


def test_a_kernel_may_end_with_data_and_then_a_flag():
    source = transfer("write", 0, 0, 64, **NEXT) + transfer("put", 1, 64, **NEXT)
    assert not Rig().run({Core.WRITER: source}).halt
