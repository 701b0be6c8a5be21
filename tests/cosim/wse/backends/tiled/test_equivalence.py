"""However it is run, the tiled engine gives what the whole mesh gives under cocotb."""

import asyncio
import functools
import pickle
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.cosim.wse.backends.tiled import workloads
from tests.cosim.wse.backends.tiled.workloads import (
    KERNELS,
    LOCKSTEP_SEEDS,
    SEEDS,
    run_kernel,
    run_seed,
)
from tests.support.marks import slow
from tests.support.ranks import PATIENCE, mpiexec
from waferlab.cosim.rtl.engine import grid
from waferlab.cosim.wse.backend import Edge, Until
from waferlab.cosim.wse.backends.opening import open_backend
from waferlab.cosim.wse.link.packets import read_packet
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware import WEST, WSE2, Program
from waferlab.firmware.wse.registers import PE_X

WAYS = [
    pytest.param({"sleep": sleep, **way}, id=f"{sleep}-{name}")
    for sleep in ("skip", "simulate", "check")
    # A 4 x 4 mesh has work for two threads only if each tile is a group.
    for name, way in {"16 lanes": {}, "2 threads": {"lanes": 1, "threads": 2}}.items()
]
WAYS += [pytest.param({"lanes": 8}, id="8 lanes")]
WAYS += [pytest.param({"lanes": 32}, id="32 lanes", marks=pytest.mark.slow)]
each_kernel = pytest.mark.parametrize(
    "name", [name if name in ("allreduce", "gemv", "traffic") else slow(name) for name in KERNELS]
)


@functools.cache
def kernel_on_cocotb(name):
    found = run_kernel(name, backend="cocotb", lockstep=False)
    assert found["cycles"] > 0
    return found


@functools.cache
def seed_on_cocotb(seed):
    found = run_seed(seed, backend="cocotb")
    assert found.checked > found.cycles > 0
    return found


def unchecked(outcome):
    return replace(outcome, checked=0)


@pytest.fixture(scope="module", params=[slow(1), 2, slow(3)], ids="{} ranks".format)
def on_ranks(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("ranks") / "found"
    command = sys.executable, "-m", workloads.__name__, file
    job = mpiexec(request.param, *command, timeout=PATIENCE + 60 * len(SEEDS))
    assert job.returncode == 0, job.stderr
    ranks, found = pickle.loads(file.read_bytes())
    assert ranks == request.param
    return found


@pytest.mark.parametrize("way", WAYS)
@each_kernel
def test_a_kernel(name, way):
    assert run_kernel(name, **way) == kernel_on_cocotb(name)


@pytest.mark.parametrize("options", [{"lockstep": True}, {"back_door": False}], ids=str)
@each_kernel
def test_a_kernel_loaded_through_the_fabric(name, options):
    found, wanted = run_kernel(name, **options), kernel_on_cocotb(name)
    if "back_door" in options:  # the host port's accesses to the SRAM count too
        found["events"]["sram_accesses"] = wanted["events"]["sram_accesses"]
    assert found == wanted


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(seed, way):
    assert run_seed(seed, **way) == unchecked(seed_on_cocotb(seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_whose_tiles_are_packed_after_every_step(seed, monkeypatch):
    monkeypatch.setattr(grid, "RESIDENT_BYTES", 0)
    assert run_seed(seed) == unchecked(seed_on_cocotb(seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_in_lockstep(seed):
    assert run_seed(seed, lockstep=True, threads=2) == seed_on_cocotb(seed)


@pytest.mark.parametrize("backend", ["tiled", "cocotb"])
def test_words_that_follow_in_the_cycle_after_others_wait_a_cycle_for_room(backend):
    async def cycles_to_send(mesh):
        await mesh.run(100, Until())
        ends = []
        for _ in range(3):
            await mesh.send(Edge(0, 0, WEST), WSE2.command_color, read_packet(PE_X.address, 1))
            ends.append((await mesh.run(100, Until(sent=True))).cycle)
        return np.diff(ends).tolist()

    with open_backend(Program(3, 2), DeviceOptions(backend=backend)) as mesh:
        assert asyncio.run(cycles_to_send(mesh)) == [len(read_packet(PE_X.address, 1)) + 1] * 2


@each_kernel
def test_a_kernel_on_ranks(on_ranks, name):
    assert on_ranks[name] == kernel_on_cocotb(name)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_on_ranks(on_ranks, seed):
    assert on_ranks[seed, False] == unchecked(seed_on_cocotb(seed))


@pytest.mark.parametrize("seed", LOCKSTEP_SEEDS)
def test_a_random_program_on_ranks_in_lockstep(on_ranks, seed):
    assert on_ranks[seed, True] == seed_on_cocotb(seed)
