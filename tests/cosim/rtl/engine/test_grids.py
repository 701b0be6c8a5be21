"""Kinds, memories, a torus, buses, an endpoint and cables, against the same design under cocotb."""

import dataclasses
import json
import sys
from contextlib import ExitStack, closing

import numpy as np
import pytest

from tests.cosim.rtl.engine import chips, toys
from tests.cosim.rtl.engine.chips import CYCLES, cables, floorplan, registers
from tests.cosim.rtl.engine.toys import KINDS
from tests.support.ranks import mpiexec
from waferlab.cosim.rtl import run_cocotb
from waferlab.cosim.rtl.engine import native
from waferlab.cosim.rtl.engine.cluster import Cable, Cluster, End
from waferlab.cosim.rtl.engine.floorplan import Floorplan
from waferlab.cosim.rtl.engine.grid import Grid, Sleep, build_engine
from waferlab.cosim.rtl.engine.probe import Probe
from waferlab.firmware.errors import InputError

SOLITARY = [dataclasses.replace(kind, solitary=True) for kind in KINDS]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """Every tile's digest after each cycle."""
    file = tmp_path_factory.mktemp("flat") / "digests.json"
    run_cocotb(chips.Flat(), chips.__name__, simulator="icarus", env={"DIGESTS": str(file)})
    rows = json.loads(file.read_text())
    awake = (np.diff(rows, axis=0) != 0).mean()
    assert 0.1 < awake < 0.8, "tiles must both sleep and wake"
    return rows


@pytest.fixture
def opened():
    with ExitStack() as grids:

        def open_grid(plan, kinds=KINDS, lanes=16, probed=False, **options):
            grid = Grid(build_engine(kinds, lanes, probed=probed), plan, **options)
            return grids.enter_context(closing(grid))

        yield open_grid


@pytest.fixture
def cluster(opened):
    return lambda **options: Cluster({n: opened(floorplan(n), **options) for n in (0, 1)}, cables())


def digests(cluster):
    return [digest for grid in cluster.grids.values() for digest in registers(grid)]


@pytest.mark.parametrize(
    "options",
    [
        {"lanes": 1, "threads": 2},
        {"lanes": 8, "threads": 3},
        {"lanes": 16},
        {"sleep": Sleep.CHECK},
        {"lanes": 8, "resident_bytes": 0},
        {"lanes": 1, "resident_bytes": 2000},
        pytest.param({"kinds": SOLITARY, "sleep": Sleep.CHECK}, id="solitary"),
        pytest.param({"kinds": SOLITARY, "resident_bytes": 0}, id="solitary and packed"),
    ],
    ids=str,
)
def test_every_cycle_is_as_under_cocotb(cluster, expected, options):
    both = cluster(**options)
    for cycle, wanted in enumerate(expected):
        both.run(1)
        assert digests(both) == wanted, cycle


def test_a_processor_without_wide_vectors_has_code_of_its_own(cluster, expected, monkeypatch):
    usual = cluster().grids[0].engine.kinds[0].functions
    # No feature is common to all processors, so take one that this has.
    features = [each[1:] for each in native.processor().features if each[0] == "+"]
    monkeypatch.setenv(native.WITHOUT, "avx" if "avx" in features else features[-1])
    both = cluster()
    assert not set(both.grids[0].engine.kinds[0].functions.values()) & set(usual.values())
    both.run(CYCLES)
    assert digests(both) == expected[-1]
    monkeypatch.setenv(native.WITHOUT, "avx9")
    with pytest.raises(InputError, match="names avx9, which is no feature"):
        cluster()


def test_grids_that_run_apart_lose_nothing_to_a_slow_receiver(cluster, expected):
    both = cluster()
    both.run(CYCLES)
    assert digests(both) == expected[-1]
    assert [registers(grid, "taken") for grid in both.grids.values()] == [[sum(range(41))] * 2] * 2


def test_grids_on_ranks(expected):
    job = mpiexec(2, sys.executable, "-m", chips.__name__)
    assert job.returncode == 0, job.stderr
    assert json.loads(job.stdout) == expected[-1]


@pytest.mark.parametrize("resident_bytes", [None, 0])
def test_a_saved_run_goes_on_alike_however_often_it_is_restored(cluster, expected, resident_bytes):
    both, saved = cluster(resident_bytes=resident_bytes), {}
    for cycle in range(0, 200, 25):
        saved[cycle] = both.save()
        both.run(25)
    for cycle in (50, 0, 175, 50, 25):
        both.restore(saved[cycle])
        both.run(CYCLES - cycle)
        assert digests(both) == expected[-1]
    with pytest.raises(InputError, match="saved from another grid"):
        cluster().restore(saved[0])


def test_a_grid_says_when_it_fell_asleep(opened):
    grid = opened(floorplan(1))
    grid.run(1)
    assert grid.totals() == (6, 3, 0)  # every tile has taken a step, and the workers are busy
    grid = opened(floorplan(1))
    before, changed = registers(grid), 0
    for cycle in range(1, 200):
        grid.run(1)
        before, changed = registers(grid), cycle if registers(grid) != before else changed
    assert 8 < changed < 150
    assert opened(floorplan(1)).run(10**12)[0] == changed


def test_an_endpoints_gigabytes_take_room_only_where_they_are_written(opened):
    plan = Floorplan([[0]])
    plan.fix("seed", 0)
    rows = 1 << 30
    grid = opened(plan, [toys.dram_kind(rows)])
    grid.poke([0], 8 * (3 * rows // 4), np.uint8([[1, 2, 3, 4, 5, 6, 7, 8]]))
    requests = np.zeros((10, 32), np.uint8)
    requests[0, 1], requests[0, 150 // 8] = 3, 1 << 150 % 8  # a read of the last quarter, and valid
    _, shown = grid.run(
        10, feeds=grid.feeds([0], "west"), fed=requests, taps=grid.taps([0], "west")
    )
    assert np.flatnonzero(shown.any(axis=1)).tolist() == [toys.DRAM_LATENCY + 1]
    assert shown[toys.DRAM_LATENCY + 1, :9].tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 0]
    assert grid.owned_bytes() <= 1 << 20


def test_the_host_reaches_each_memory_across_its_pages(opened):
    grid, draw = opened(floorplan(1)), np.random.default_rng(0)
    data = [draw.integers(0, 256, (2, each.size), np.uint8) for each in KINDS[0].memories]
    for memory, each in enumerate(data):
        grid.poke([0, 3], 0, each, memory)
    for memory, each in enumerate(data):
        np.testing.assert_array_equal(grid.peek([3], 5, each.shape[1] - 5, memory), each[1:, 5:])
        assert not grid.peek([1], 0, each.shape[1], memory).any()
    with pytest.raises(InputError, match="901 bytes from 0x0 do not lie within"):
        grid.peek([0], 0, 901, 1)
    with pytest.raises(InputError, match="not all of one kind"):
        grid.peek([0, 4], 0, 1)


def test_a_probe_gives_wires_as_well_as_registers(opened):
    grid = opened(floorplan(0), probed=True)
    probe, seen = Probe(grid.engine.kinds[0]), set()
    for _ in range(40):
        bits = int.from_bytes(probe.values(grid.sample(13)[None]).tobytes(), "little")
        found = {path[-1]: bits >> 8 * at & (1 << size) - 1 for path, at, size in probe.signals()}
        assert (found["digest"], found["cycle"]) == (registers(grid)[13], grid.cycle)
        grid.run(1)
        assert found["asleep"] == (registers(grid)[13] == found["digest"])
        seen.add(found["asleep"])
    assert seen == {0, 1}


def test_a_closed_grid_says_so(opened):
    grid = opened(floorplan(1))
    grid.close()
    with pytest.raises(InputError, match="has been closed"):
        grid.run(1)


def test_an_input_that_nothing_drives_is_zero(opened):
    loose = dataclasses.replace(KINDS[0], faces=toys.faces(*toys.SIDES))
    grids = opened(floorplan(1)), opened(floorplan(1), [loose, *KINDS[1:]])
    for grid in grids:
        grid.run(60)
    assert registers(grids[0]) == registers(grids[1])


def _joined_twice(plan):
    plan.link([0], "north", [1], "west")


def _unlike_faces(plan):
    plan.link([0], "row", [1], "north")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (_joined_twice, "face west is joined to more than one thing"),
        (_unlike_faces, "the face row of kind 0 shows {'data': 9, 'valid': 1}, but the face north"),
        (lambda plan: plan.fixed.clear(), "does not fix the input seed"),
        (lambda plan: plan.kinds.fill(3), "kinds from 0 to 2"),
    ],
)
def test_a_floorplan_that_cannot_be_built_is_refused(opened, change, message):
    plan = Floorplan(chips.CHIPS[1].copy())
    plan.mesh()
    plan.fix("seed", 0)
    change(plan)
    with pytest.raises(InputError, match=message):
        opened(plan)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"faces": toys.faces("up")}, "no port for its face up"),
        ({"fixed": ["x"]}, "no port x"),
    ],
)
def test_a_kind_that_its_tile_does_not_match_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        build_engine([dataclasses.replace(KINDS[0], **change)])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (cables(0), "latency must be at least 1"),
        ([Cable(End(0, [5, 11], "cable"), End(1, [2], "cable"), 3)], "do not fit each other"),
        ([Cable(End(0, [1], "west"), End(1, [0], "west"), 3)], "does not meet the outside"),
        (
            [Cable(End(0, [5], "cable"), End(2, [2], "cable"), 3)],
            r"must have the grids \[0, 1, 2\]",
        ),
    ],
)
def test_a_cable_that_cannot_be_laid_is_refused(opened, given, message):
    with pytest.raises(InputError, match=message):
        Cluster({n: opened(floorplan(n)) for n in (0, 1)}, given)
