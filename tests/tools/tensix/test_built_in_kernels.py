"""gemm, stencil, allreduce and traffic, as `waferlab run` runs them."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from waferlab.cosim.tensix.device import Device
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.arch import SMALL, WORMHOLE
from waferlab.firmware.tensix.kernels import allreduce, gemm, stencil, traffic
from waferlab.tools import jobs
from waferlab.tools.cli import main

LOCKSTEP = {"lockstep": True, "threads": 1}


def job_of(module, mesh, inputs=None, arch=SMALL, **settings):
    texts = {name: str(value) for name, value in settings.items()}
    job = jobs.bare_job(module.KERNEL, mesh, arch, texts)
    inputs = inputs or module.KERNEL.example(job, np.random.default_rng(0))
    return type(job)(*mesh, arch, job.settings, inputs)


def solve(module, job, **options):
    """The output, once it has been checked, and the cycles."""
    ((name, expected),) = module.KERNEL.expect(job).items()
    with Device(job.floorplan, **options) as device:
        found = module.KERNEL.run(job, device)[name]
    assert jobs.compare(name, found, expected).problem is None
    return found, device.cycles


def whole_numbers(*shape):
    return np.random.default_rng(sum(shape)).integers(-9, 10, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("module", "settings", "cycles"),
    [
        (gemm, {"block": 32, "fidelity": "hifi2"}, 1872),
        (stencil, {"steps": 2, "block": 2, "depth": 5}, 12493),
        (allreduce, {"words": 1030}, 2982),
        (traffic, {"words": 1100}, 4358),
    ],
    ids=["gemm", "stencil", "allreduce", "traffic"],
)
def test_on_the_rtl(module, settings, cycles):
    assert solve(module, job_of(module, (2, 2), **settings), **LOCKSTEP)[1] == cycles


def test_gemm_is_exact_on_whole_numbers_of_any_shape_in_several_passes():
    a, b = whole_numbers(270, 170), whole_numbers(170, 290)
    found, _ = solve(gemm, job_of(gemm, (2, 2), {"A": a, "B": b}), backend="model")
    assert np.array_equal(found, a @ b)


@pytest.mark.slow
@pytest.mark.parametrize("mesh", [(1, 1), (3, 1), (1, 3), (3, 3)], ids=str)
@pytest.mark.parametrize(
    ("module", "shapes", "settings"),
    [
        (gemm, {"A": (1, 1), "B": (1, 1)}, {}),
        (gemm, {"A": (97, 200), "B": (200, 33)}, {"fidelity": "lofi"}),
        (stencil, {"u": (1, 1, 1)}, {}),
        (stencil, {"u": (7, 4, 130), "weights": (7,)}, {"steps": 3}),
        (allreduce, {}, {"words": 2049}),
        (traffic, {}, {"words": 1}),
    ],
)
def test_other_shapes(module, shapes, settings, mesh):
    inputs = {name: np.random.default_rng(1).standard_normal(each) for name, each in shapes.items()}
    solve(module, job_of(module, mesh, inputs, **settings), threads=1)


@pytest.mark.slow
def test_gemm_keeps_wormholes_matrix_units_busy():
    job = job_of(gemm, (8, 8), arch=WORMHOLE, block=128, depth=4096)
    cycles = solve(gemm, job)[1]
    assert cycles == 185_517
    assert jobs.least_cycles(gemm.KERNEL, job) / cycles > 0.65


def test_gemms_bound_shows_a_missing_tile():
    job = job_of(gemm, (1, 1), block=32, depth=1024)
    a, b = (job.inputs[name] for name in "AB")
    expected = gemm.KERNEL.expect(job)["C"]
    assert jobs.compare("C", a @ b, expected).problem is None
    assert jobs.compare("C", a[:, 32:] @ b[32:], expected).problem


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "only finite BF16"), (3.4e38, "only finite BF16"), (1e-40, "no subnormal")],
)
def test_gemm_refuses_what_the_matrix_unit_would_lose(value, message):
    inputs = {"A": np.full((2, 2), value, np.float32), "B": np.ones((2, 2))}
    with pytest.raises(InputError, match=message):
        gemm.KERNEL.build(job_of(gemm, (1, 1), inputs))


def test_a_run_says_how_it_rounds():
    arguments = "run gemm --arch wormhole-small --mesh 2x2 --set block=32 --backend model"
    assert "A and B to BF16" in CliRunner().invoke(main, arguments).stdout
    assert "BF16" in json.loads(CliRunner().invoke(main, f"{arguments} --json").stdout)["rounding"]


@pytest.mark.slow
def test_gemm_is_right_where_silicon_would_make_its_mistake():
    job = job_of(gemm, (8, 8), arch=WORMHOLE, block=128, depth=704)
    assert solve(gemm, job)[0][899, 256] == pytest.approx(19.444, abs=0.3)
