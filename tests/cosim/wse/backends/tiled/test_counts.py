import numpy as np
import pytest

from waferlab.cosim import Device, Stalled
from waferlab.cosim.wse.backends.tiled import counts
from waferlab.cosim.wse.backends.tiled.mesh import Band
from waferlab.firmware import WSE2, Rect, assemble
from waferlab.firmware.wse.kernels import allreduce
from waferlab.tools import jobs


def test_a_large_meshs_counts_are_those_that_its_host_ports_give(monkeypatch):
    """The sum stalls, so some PEs' stopwatches are still running."""
    program = allreduce.build(jobs.make_job(allreduce.KERNEL, (32, 33), WSE2, {}, {}, seed=0))
    program.place(assemble("main: host.done; task.end"), Rect(0, 0, 32))
    asked, ask = [], Band.ask
    with Device(program) as device:
        with pytest.raises(Stalled):
            device.launch("main")
        monkeypatch.setattr(Band, "ask", lambda *all_: asked.append(len(all_[2])) or ask(*all_))
        quickly = device.events()
        assert sum(asked) < 100
        monkeypatch.setattr(counts, "_STOPWATCH", "renamed")
        device.settle()
        np.testing.assert_equal(device.events(), quickly)
        assert sum(asked) > 32 * 33
