"""stream-gemm, gemm and stencil: their answers on any mesh, and their cycles."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.kernels import name, solve
from waferlab.firmware import SMALL, WSE2, WSE3, InputError
from waferlab.firmware.wse.kernels import gemm, stencil, stream_gemm
from waferlab.tools import jobs

MESHES = [(1, 1), (1, 3), (2, 1), (3, 2), (5, 4)]
RANDOM = np.random.default_rng(0)


def make(module, mesh, arch=WSE2, **settings):
    texts = {key: str(value) for key, value in settings.items()}
    return jobs.make_job(module.KERNEL, mesh, arch, texts, {}, seed=0)


def given(module, mesh, arch=WSE2, **inputs):
    return replace(make(module, mesh, arch), inputs=inputs)


def whole_numbers(*shape):
    """Small enough for every sum to be exact, even in f16."""
    return np.random.default_rng(shape).integers(-4, 5, shape)


@pytest.mark.parametrize("mesh", MESHES, ids=str)
@pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=name)
def test_ragged_arrays_against_plain_formulas(arch, mesh):
    options = {"backend": "model", "seed": sum(mesh)}
    left, right = whole_numbers(7, 11), whole_numbers(11, 9)
    found = solve(stream_gemm, given(stream_gemm, mesh, arch, W=left, X=right), **options)[0]
    assert (found == left @ right).all()
    assert (
        solve(gemm, given(gemm, mesh, arch, A=left, B=right), **options)[0] == left @ right
    ).all()

    grid, weights = whole_numbers(5, 7, 3), np.arange(1, 8)
    job = given(stencil, mesh, arch, u=grid, weights=weights)
    for _ in range(2):
        around = np.pad(grid, 1)
        moved = [np.roll(around, by, axis)[1:-1, 1:-1, 1:-1] for axis in range(3) for by in (1, -1)]
        grid = np.tensordot(weights, [grid, *moved], 1)
    assert (solve(stencil, replace(job, settings={"steps": 2}), **options)[0] == grid).all()


@pytest.mark.parametrize("module", [stream_gemm, gemm, stencil], ids=name)
def test_arrays_smaller_than_the_mesh(module):
    shapes = {"W": (1, 2), "X": (2, 1), "A": (1, 2), "B": (2, 1), "u": (2, 1, 1)}
    inputs = {key: RANDOM.normal(size=shapes[key]) for key in module.KERNEL.inputs if key in shapes}
    solve(module, given(module, (4, 3), **inputs), backend="model")


def test_more_rows_than_the_mesh_has_room_for():
    job = make(stream_gemm, (2, 1), replace(WSE2, sram_bytes=1024), rows=21, hidden=2, sparsity=0.5)
    assert stream_gemm._plan(job).slots * 2 < 21
    solve(stream_gemm, job, backend="model")


def test_only_non_zero_weights_are_sent():
    job = make(stream_gemm, (3, 2), sparsity=0.6, pattern="random")
    job.inputs["W"][:, 0], job.inputs["X"][0] = 0, np.inf
    found, _, events = solve(stream_gemm, job, backend="model")
    assert events["multiply_adds"].sum() == np.count_nonzero(job.inputs["W"]) * 64
    assert np.isfinite(found).all()


@pytest.mark.parametrize("module", [stream_gemm, gemm, stencil], ids=name)
def test_the_bound_would_catch_a_missing_term(module):
    job = make(module, (4, 4))
    ((output, expected),) = module.KERNEL.expect(job).items()
    first = next(iter(job.inputs.values()))
    first.flat[abs(first).argmax()] = 0
    assert jobs.compare(output, module.KERNEL.expect(job)[output].value, expected).problem


@pytest.mark.parametrize(
    ("module", "settings", "cycles"),
    [
        (stream_gemm, {}, 1626),
        (gemm, {}, 693),
        (gemm, {"dtype": "f16"}, 506),
        (stencil, {"steps": 3, "block": 2}, 3178),
    ],
    ids=name,
)
def test_cycles_in_lockstep(module, settings, cycles):
    assert solve(module, make(module, (3, 2), **settings), lockstep=True)[1] == cycles


def test_streaming_keeps_the_fmacs_busy_and_gains_from_sparsity():
    block = {"hidden": 80, "tokens": 256, "rows": 8}
    dense, sparse = (
        solve(stream_gemm, make(stream_gemm, (8, 2), **block, sparsity=each))[1]
        for each in (0, 0.9)
    )
    assert (dense, sparse) == (48_668, 6620)
    assert 8 * 80 * 256 / WSE2.lanes / dense >= 0.8
    assert dense / sparse >= 6


@pytest.mark.parametrize(
    ("module", "inputs", "message"),
    [
        (gemm, {"A": (2, 3), "B": (2, 3)}, "can be multiplied"),
        (gemm, {"A": (300, 2), "B": (2, 300)}, "does not fit a 2 x 2 mesh"),
        (stream_gemm, {"W": (3,), "X": (3, 1)}, "can be multiplied"),
        (stream_gemm, {"W": (1, 400), "X": (400, 400)}, "does not fit a 2 x 2 mesh"),
        (stencil, {"u": (4, 4)}, "must be a grid"),
        (stencil, {"u": (4, 4, 4), "weights": (6,)}, r"must have shape \(7,\)"),
        (stencil, {"u": (2, 2, 7000)}, "does not fit a 2 x 2 mesh"),
    ],
)
def test_refusals(module, inputs, message):
    arrays = {key: np.zeros(shape) for key, shape in inputs.items()}
    with pytest.raises(InputError, match=message):
        module.build(given(module, (2, 2), **arrays))


@pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=name)
@pytest.mark.parametrize(
    ("module", "setting"), [(stream_gemm, "hidden"), (gemm, "depth"), (stencil, "depth")]
)
def test_the_largest_problem_that_is_accepted_assembles(module, setting, arch):
    low, high = 1, 10_000
    while low < high:
        try:
            make(module, (2, 2), arch, **{setting: (middle := (low + high + 1) // 2)})
            low = middle
        except InputError:
            high = middle - 1
    images = module.build(make(module, (2, 2), arch, **{setting: low})).images
    assert max(each.size for each in images) > 0.98 * arch.sram_bytes
