"""traffic and the collectives: their answers on every PE, and their cycles."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.kernels import name, solve
from waferlab.firmware import SMALL, WSE2, WSE3, InputError
from waferlab.firmware.wse.kernel import Job
from waferlab.firmware.wse.kernels import allreduce, broadcast, chain_reduce, traffic
from waferlab.tools import jobs

MESHES = [(1, 1), (1, 4), (3, 1), (2, 2), (2, 3), (5, 4)]


def make(module, mesh, words, arch=WSE2, **settings):
    return jobs.make_job(module.KERNEL, mesh, arch, {"words": str(words), **settings}, {}, seed=0)


@pytest.mark.parametrize("mesh", MESHES, ids=str)
@pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=name)
@pytest.mark.parametrize("module", [broadcast, chain_reduce, allreduce, traffic], ids=name)
def test_any_mesh_and_preset_and_a_second_launch(module, arch, mesh):
    solve(module, make(module, mesh, 19, arch), launches=2, backend="model", seed=sum(mesh))


@pytest.mark.parametrize("mesh", MESHES, ids=str)
def test_the_collectives_against_plain_formulas(mesh):
    x = np.random.default_rng(0).integers(-999, 999, (*mesh[::-1], 3))
    job = Job(*mesh, inputs={"x": x})
    assert (solve(allreduce, job)[0] == x.sum(axis=(0, 1))).all()
    assert (solve(chain_reduce, job)[0][0, 0] == x.sum(axis=(0, 1))).all()
    assert (solve(broadcast, replace(job, inputs={"x": x[0, 0]}))[0] == x[0, 0]).all()


@pytest.mark.parametrize(
    ("module", "mesh", "words", "cycles"),
    [
        (broadcast, (4, 4), 1, 24),
        (broadcast, (8, 6), 1, 30),
        (broadcast, (4, 4), 101, 124),
        (chain_reduce, (4, 1), 1, 33),
        (chain_reduce, (8, 1), 1, 61),
        (chain_reduce, (8, 1), 101, 161),
        (chain_reduce, (4, 4), 1, 54),
        (allreduce, (4, 4), 1, 64),
        (allreduce, (8, 6), 1, 88),
        (allreduce, (4, 4), 101, 376),
        (traffic, (4, 4), 1000, 1059),
        (traffic, (8, 6), 1000, 1064),
    ],
    ids=name,
)
def test_cycles(module, mesh, words, cycles):
    assert solve(module, make(module, mesh, words), threads=1)[1] == cycles


@pytest.mark.slow
@pytest.mark.parametrize(("module", "cycles"), [(allreduce, 3102), (traffic, 1058)], ids=name)
def test_cycles_on_the_small_preset(module, cycles):
    assert solve(module, make(module, (5, 4), 1000, SMALL), threads=1)[1] == cycles


@pytest.mark.parametrize("mesh", [(1, 1), (2, 3), (17, 1), (3, 16)], ids=str)
@pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=name)
def test_sums_to_the_centre_keep_their_order_in_a_second_launch(arch, mesh):
    job = make(allreduce, mesh, 2, arch, method="centre")
    solve(allreduce, job, launches=2, backend="model", seed=sum(mesh))


@pytest.mark.parametrize("mesh", [(14, 14), (15, 26), (33, 17), (150, 14), (14, 151)], ids=str)
def test_an_allreduce_takes_a_cycle_for_each_hop_of_the_diameter(mesh):
    x = np.random.default_rng(0).integers(-999, 999, (*mesh[::-1], 1))
    y, cycles, _ = solve(allreduce, Job(*mesh, inputs={"x": x}), threads=1)
    assert (y == x.sum()).all()
    assert cycles == 93 + sum(mesh)


@pytest.mark.parametrize("mesh", [(3, 3), (6, 1), (6, 5), (14, 14)], ids=str)
def test_the_longest_vector_that_goes_to_the_centre_gains_by_it(mesh):
    lengths = [make(allreduce, mesh, words) for words in range(1, 40)]
    job = [each for each in lengths if allreduce.method(each) == "centre"][-1]
    chain = replace(job, settings={"method": "chain"})
    assert solve(allreduce, job, threads=1)[1] < solve(allreduce, chain, threads=1)[1]


@pytest.mark.parametrize(
    ("arch", "words", "method"),
    [
        (replace(WSE2, sram_bytes=1024), 192, "centre"),
        (replace(WSE2, sram_bytes=1024), 193, "chain"),
        (replace(WSE3, input_queues=(4, 4, 4)), 1, "chain"),
        (replace(WSE2, dsrs=(1, 1, 1)), 1, "chain"),
    ],
)
def test_a_tile_too_small_for_the_centre_uses_chains(arch, words, method):
    job = Job(420, 420, arch, inputs={"x": np.broadcast_to(0.0, (420, 420, words))})
    assert allreduce.method(job) == method
    assert allreduce.build(job).check() == []


def test_pes_sleep_while_they_wait_for_an_allreduce():
    _, cycles, events = solve(allreduce, make(allreduce, (30, 20), 1))
    assert cycles == 143
    assert np.median(events["awake_cycles"]) == 22


@pytest.mark.parametrize(("width", "height"), MESHES)
def test_traffic_loads_every_link_and_every_datapath(width, height):
    words = 2000
    job = make(traffic, (width, height), words)
    _, cycles, events = solve(traffic, job, threads=1)
    y, x = np.indices((height, width))
    links = np.sum([x > 0, y > 0, x < width - 1, y < height - 1], axis=0)
    assert (events["hops"] == links * words).all()
    assert events["multiply_adds"].min() >= words > 0.96 * cycles
    assert events["multiply_adds"].sum() == traffic.work(job).elements


def test_traffic_adds_up_the_stream_that_passes():
    values = np.arange(3)[None, :, None] + np.ones(traffic.RING)
    job = Job(3, 1, settings={"words": 2 * traffic.RING + 1}, inputs={"values": values})
    # The middle PE reads the east end's stream, which is 3 + 3 / 2, and adds half of each wavelet.
    assert solve(traffic, job)[0][0, 1].tolist() == [6.75] + [4.5] * (traffic.RING - 1)


def test_the_longest_vector_fits():
    tiny = replace(WSE2, sram_bytes=1024)
    solve(allreduce, make(allreduce, (3, 3), 224, tiny), backend="model")
    with pytest.raises(InputError, match="at most 224 words, not 225"):
        make(allreduce, (3, 3), 225, tiny)


@pytest.mark.parametrize(
    ("module", "change", "message"),
    [
        (allreduce, {"arch": replace(SMALL, colors=7)}, "5 program colors, and small has 4"),
        (allreduce, {"arch": replace(WSE3, input_queues=(4, 4))}, "3 input queues"),
        (allreduce, {"inputs": {"x": np.zeros((3, 2, 4))}}, r"x must have shape \(2, 3, 4\)"),
        (broadcast, {"inputs": {"x": np.zeros(())}}, r"x must have shape \(4,\), not \(\)"),
        (traffic, {"arch": replace(SMALL, colors=6)}, "4 program colors"),
        (traffic, {"arch": replace(SMALL, filters=0)}, "filters"),
        (traffic, {"settings": {"words": 1 << 24}}, "at most 16,777,215"),
    ],
    ids=name,
)
def test_refusals(module, change, message):
    with pytest.raises(InputError, match=message):
        module.build(replace(make(module, (3, 2), 4), **change))
