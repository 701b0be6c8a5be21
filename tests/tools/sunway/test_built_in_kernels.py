"""gemm, stencil, allreduce and traffic, as `waferlab run` runs them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from waferlab.cosim.sunway.device import Device
from waferlab.firmware.errors import InputError
from waferlab.firmware.sunway.arch import KIB, SMALL, SW26010
from waferlab.firmware.sunway.kernels import allreduce, gemm, stencil, traffic
from waferlab.tools import jobs
from waferlab.tools.cli import main


def job_of(module, mesh, inputs=None, arch=SMALL, **settings):
    texts = {name: str(value) for name, value in settings.items()}
    if inputs:
        return replace(jobs.bare_job(module.KERNEL, mesh, arch, texts), inputs=inputs)
    return jobs.make_job(module.KERNEL, mesh, arch, texts, {}, seed=0)


def solve(module, job, **options):
    """The output, once it has been checked, and the report."""
    report, device = {"outputs": {}}, Device(module.KERNEL.build(job), **options)
    (found,) = jobs.execute(module.KERNEL, job, device, report).values()
    assert report["failure"] is None
    return found, report


@pytest.mark.parametrize(
    ("module", "settings", "cycles"),
    [
        (gemm, {"block": 4, "depth": 70}, 4522),
        (stencil, {"steps": 2, "block": 2, "depth": 5}, 1823),
        (allreduce, {"words": 50}, 543),
        (traffic, {"words": 40}, 488),
    ],
    ids=["gemm", "stencil", "allreduce", "traffic"],
)
def test_on_the_rtl(module, settings, cycles):
    report = solve(module, job_of(module, (3, 2), **settings), lockstep=True, threads=1)[1]
    assert report["cycles"] == cycles


@pytest.mark.slow
@pytest.mark.parametrize("mesh", [(1, 1), (2, 1), (1, 3), (4, 3)], ids=str)
@pytest.mark.parametrize(
    ("module", "shapes", "settings"),
    [
        (gemm, {"A": (1, 1), "B": (1, 1)}, {}),
        (gemm, {"A": (210, 3), "B": (3, 270)}, {}),
        (gemm, {"A": (97, 165), "B": (165, 70)}, {}),
        (stencil, {"u": (1, 1, 1)}, {}),
        (stencil, {"u": (7, 45, 130), "weights": (7,)}, {"steps": 3}),
        (allreduce, {}, {"words": 4100}),
        (traffic, {}, {"words": 1}),
    ],
)
def test_other_shapes(module, shapes, settings, mesh):
    inputs = {name: np.random.default_rng(1).standard_normal(each) for name, each in shapes.items()}
    solve(module, job_of(module, mesh, inputs, **settings), threads=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "settings"),
    [(gemm, {"block": 40}), (stencil, {"block": 9, "depth": 126}), (allreduce, {"words": 2048})],
)
def test_each_fits_the_smallest_ldm(module, settings):
    arch = replace(SMALL, ldm_bytes=16 * KIB)
    solve(module, job_of(module, (2, 1), arch=arch, **settings), backend="model")


@pytest.mark.slow
def test_gemms_inner_kernel_reaches_nine_tenths_of_the_peak():
    """What a greater depth adds, which leaves out the first fetches and the last stores."""
    short, long = (job_of(gemm, (2, 2), arch=SW26010, block=64, depth=each) for each in (128, 256))
    added = solve(gemm, long)[1]["cycles"] - solve(gemm, short)[1]["cycles"]
    assert added == 142_184
    assert jobs.least_cycles(gemm.KERNEL, short) / added > 0.9


def test_gemm_moves_a_long_rows_blocks_by_lines():
    random = np.random.default_rng(2)
    a, b = random.integers(-9, 10, (140, 6)), random.integers(-9, 10, (6, 70))
    job = job_of(gemm, (5, 1), {"A": a, "B": b}, replace(SMALL, columns=5))
    assert np.array_equal(solve(gemm, job, backend="model")[0], a @ b)


@pytest.mark.slow
def test_a_whole_core_group_multiplies_512_by_512():
    job = job_of(gemm, (8, 8), arch=SW26010, block=64, depth=512)
    assert solve(gemm, job)[1]["cycles"] == 709_891


@pytest.mark.slow
def test_a_gemm_gives_the_same_figures_under_cocotb_and_on_the_engine():
    def figures(*flags):
        command = ["run", "gemm", "--arch", "sw26010", "--mesh", "2x2", "--json", *flags]
        found = json.loads(CliRunner().invoke(main, command).stdout)
        return {name: found[name] for name in ("ok", "cycles", "events", "checked", "outputs")}

    found = figures("--backend", "cocotb")
    assert found["ok"]
    assert found["checked"] > 20_000
    assert found == figures("--lockstep")


def test_gemms_bound_shows_a_product_in_f32():
    job = job_of(gemm, (1, 1), depth=4096)
    a, b = (job.inputs[name] for name in "AB")
    expected = gemm.KERNEL.expect(job)["C"]
    assert jobs.compare("C", (b.T[:, ::-1] @ a.T[::-1]).T, expected).problem is None
    assert jobs.compare("C", a.astype(np.float32) @ b, expected).problem


@pytest.mark.parametrize(
    ("module", "settings"),
    [
        (gemm, {"block": 10**6}),
        (stencil, {"depth": 10**9}),
        (allreduce, {"words": 10**10}),
    ],
)
def test_too_large_an_example_is_refused_before_it_is_made(module, settings):
    with pytest.raises(InputError, match="bytes of main memory"):
        job_of(module, (2, 2), **settings)
