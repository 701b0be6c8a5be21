"""A mesh with spares, whose dead tiles drive noise, is cycle for cycle a perfect one."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.kernels import name, solve
from waferlab.cosim import Device
from waferlab.cosim.wse.link.inbox import Inbox
from waferlab.firmware import InputError, Program, RunError, find_repair
from waferlab.firmware.wse.fabric import REPLY
from waferlab.firmware.wse.kernels import stream_gemm, traffic
from waferlab.tools import jobs

MESH, SPARES = (3, 2), 2
SETTINGS = {traffic: {"words": "20"}, stream_gemm: {"rows": "3", "hidden": "2", "tokens": "4"}}


def run(module, **options):
    job = jobs.make_job(module.KERNEL, MESH, Program(1, 1).arch, SETTINGS[module], {}, seed=0)
    found, cycles, events = solve(module, job, max_cycles=2000, **options)
    return found.tobytes(), cycles, events["hops"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "dead"),
    [
        (traffic, [(1, 0), (3, 0)]),  # the second shift drags the other row along
        (traffic, [(0, 1), (1, 1), (4, 0)]),
        (stream_gemm, [(0, 0), (2, 0), (3, 1)]),
    ],
    ids=name,
)
def test_a_repaired_mesh_gives_the_same_bits_and_cycles(module, dead):
    assert run(module, repair=find_repair(*MESH, SPARES, dead)) == run(module)


@pytest.mark.slow
def test_a_dead_tile_that_is_not_skipped_spoils_the_run():
    repair = find_repair(*MESH, SPARES, [])
    with pytest.raises(RunError, match=r"(?m)^an Assert failed .* top.pe_2_0.tile.router.west_in"):
        run(traffic, repair=replace(repair, dead=np.arange(10).reshape(2, 5) == 1), lockstep=False)


def test_noise_that_reaches_the_host_is_called_garbage():
    with pytest.raises(RunError, match="row 1 has sent the host garbage"):
        Inbox(*MESH).add_replies(1, np.array([REPLY.pack(x=MESH[0])], np.uint32))


def test_a_repair_of_another_grid():
    with pytest.raises(InputError, match="the repair is of a 3 x 2 grid"):
        Device(Program(2, 2), repair=find_repair(*MESH, SPARES, [])).__enter__()
