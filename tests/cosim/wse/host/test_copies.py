"""A copy's cycles, by the fabric and by the backdoor."""

import numpy as np
import pytest

from tests.cosim.wse.host.timing import SOURCE, mesh, random_copies, took
from waferlab.cosim import Device
from waferlab.firmware import assemble
from waferlab.firmware.wse.host_io import HostIo


@pytest.mark.parametrize(
    ("size", "host_io"),
    [((1, 1), None), ((9, 2), None), ((4, 5), HostIo(2)), ((3, 4), HostIo(1, 2, 1))],
)
def test_the_backdoor_takes_the_cycles_that_the_fabric_does(size, host_io):
    program = mesh(*size)
    for shift in (1, 2, 3):
        chosen = np.random.default_rng(shift).random(size[::-1]) < 0.3
        program.place(assemble(SOURCE, defines={"SHIFT": shift}), chosen)
    runs, work = [], []
    for back_door in (True, False):
        with Device(program, host_io=host_io, back_door=back_door, threads=1) as device:
            engine = device._host.backend
            loaded = engine.evaluated
            runs.append(random_copies(device, seed=sum(size)))
            work.append(engine.evaluated - loaded)
    assert runs[0] == runs[1]
    assert work[0] < work[1] / 1.5


def test_a_link_takes_a_word_a_cycle_in_and_a_halfword_out():
    with Device(mesh(1, 1)) as device:
        sizes = 2, 2002
        writes = [took(device, lambda n=n: device.write("v", np.ones(n, "u4"))) for n in sizes]
        halves = [took(device, lambda n=n: device.write("v", np.ones(n, "u2"))) for n in sizes]
        reads = [took(device, lambda n=n: device.read("v", "u4", n)) for n in sizes]
        assert (writes, halves, reads) == ([7, 2007], [7, 2007], [22, 4022])
        assert took(device, lambda: device.write("v", np.ones(9, "u4"), timed=False)) == 0
        assert device.cycles == 0
