"""A run that is saved and restored goes on as if nothing had happened."""

import numpy as np
import pytest

from waferlab.cosim import Device, Faulted
from waferlab.firmware import WSE2, InputError, Program, assemble
from waferlab.firmware.wse.kernels import traffic
from waferlab.tools import jobs

JOB = jobs.make_job(traffic.KERNEL, (5, 4), WSE2, {"words": "120"}, {}, seed=0)
ECHO = """
main:   li t0, data; lw t1, 0(t0); lw t1, 0(t1); host.done; task.end
        .data
data:   .word 0
"""


def started(device):
    device.write("values", JOB.converted("values", np.float32))
    device.write("sums", np.zeros(traffic.RING, np.float32))
    device.launch("traffic", wait=False)


def ending(device):
    cycles, sums = device.wait(), device.read("sums", np.float32)
    events = {name: counts.tolist() for name, counts in device.events().items()}
    return cycles, sums.tobytes(), events, device.clock


def test_a_launch_ends_alike_from_any_cycle():
    program = traffic.build(JOB)
    with Device(program) as device:
        started(device)
        wanted = ending(device)
    with Device(program) as device:
        loaded, saved = device.save(), []
        started(device)
        for cycles in (0, 1, 30, 47):
            before = device.clock
            device.run_for(cycles)
            assert device.clock == before + cycles
            saved.append((device.save(), device.clock))
        for run, clock in (saved[2], saved[0], saved[3], saved[1], saved[2]):
            device.restore(run)
            assert (device.clock, device.launching) == (clock, True)
            assert ending(device) == wanted
        device.restore(loaded)
        assert not device.read("values", np.float32, timed=False).any()


def test_a_run_can_go_back_to_before_its_fault():
    program = Program(2, 2)
    program.place(assemble(ECHO))
    with Device(program) as device:
        good = device.save()
        device.write("data", np.uint32([6]))
        with pytest.raises(Faulted):
            device.launch("main")
        device.restore(good)
        assert device.launch("main") > 0


def test_saving_copies_no_memory_until_it_is_written():
    with Device(traffic.build(JOB)) as device:
        started(device)
        grid = device._host.backend.band.grid
        assert grid.owned_bytes() > 0
        device.save()
        assert grid.owned_bytes() == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "model"}, "only the tiled back end can save"),
        ({"observer": lambda *_: None}, "recorded or observed"),
        ({"lockstep": True}, "while it is in lockstep"),
        ({"races": 2}, "while races is on"),
    ],
)
def test_what_cannot_be_saved_is_refused(options, message):
    with Device(Program(2, 2), **options) as device:
        with pytest.raises(InputError, match=message):
            device.save()


def test_only_its_own_device_restores_a_run():
    with Device(Program(2, 2)) as one, Device(Program(2, 2)) as other:
        for wrong in (one.save(), None):
            with pytest.raises(InputError, match="not a run which this device has saved"):
                other.restore(wrong)
        with pytest.raises(InputError, match="cycles must be"):
            one.run_for(-1)
