"""The gemv kernel, on the model."""

import re
from dataclasses import replace

import numpy as np
import pytest

from waferlab.cosim import Device
from waferlab.firmware import SMALL, WSE2, WSE3, InputError
from waferlab.firmware.wse.kernel import Job
from waferlab.firmware.wse.kernels import gemv
from waferlab.tools.jobs import compare

TINY = replace(WSE2, sram_bytes=1024)


def make(mesh, shape, dtype=np.float32, arch=WSE2):
    random = np.random.default_rng(shape)
    shapes = {"A": shape, "x": shape[1], "b": shape[0]}
    inputs = {name: random.standard_normal(size).astype(dtype) for name, size in shapes.items()}
    return Job(*mesh, arch, inputs=inputs)


def solve(job, **options):
    program = gemv.build(job)
    assert program.check() == []
    with Device(program, backend="model", **options) as device:
        return gemv.run(job, device)["y"]


def problem(job, y):
    return compare("y", y, gemv.expect(job)["y"]).problem


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("mesh", "shape"),
    [
        ((1, 1), (1, 1)),
        ((1, 3), (7, 5)),
        ((2, 1), (9, 4)),
        ((5, 2), (11, 23)),
        ((4, 4), (2, 3)),
        ((2, 2), (3, 0)),
        ((2, 2), (0, 3)),
    ],
)
def test_any_shape_on_any_mesh(mesh, shape, dtype):
    job = make(mesh, shape, dtype)
    y = solve(job)
    a, x, b = (job.inputs[name].astype(float) for name in "Axb")
    assert y.dtype == dtype
    np.testing.assert_allclose(y, a @ x + b, atol=30 * np.finfo(dtype).eps)
    assert problem(job, y) is None


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("arch", [WSE3, SMALL], ids=lambda arch: arch.name)
def test_the_other_presets_give_the_same_bits(arch, dtype):
    results = [solve(make((3, 2), (21, 10), dtype, each)).tobytes() for each in (arch, WSE2)]
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("fields", "lack"),
    [
        ({"colors": 5}, "3 program colors, and small has 2"),
        ({"input_queues": (2,)}, "2 input queues, and small has 1"),
        ({"dsrs": (4, 4, 1)}, "2 DSRs in its dest and src1 files, and small has 1"),
    ],
)
def test_too_small_a_tile_is_told_what_it_lacks(fields, lack):
    with pytest.raises(InputError, match=lack):
        gemv.build(make((3, 1), (4, 6), arch=replace(SMALL, **fields)))


def test_the_result_depends_on_neither_schedule_nor_loader():
    job = make((4, 2), (9, 14), np.float16)
    results = {solve(job, seed=seed, back_door=seed > 0).tobytes() for seed in range(4)}
    assert len(results) == 1


def test_it_can_be_launched_again():
    job = make((3, 1), (4, 9))
    with Device(gemv.build(job), backend="model") as device:
        first, second = (gemv.run(job, device)["y"] for _ in range(2))
    assert first.tolist() == second.tolist()


def test_columns_are_well_placed():
    symbols = gemv.build(make((1, 1), (19, 3))).images[0].symbols
    assert (symbols["y"].address % 32, symbols["A"].address % 32) == (0, 16)
    assert symbols["A"].size == 3 * 96


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_matrix_may_fill_memory_and_no_more(dtype):
    size = np.dtype(dtype).itemsize
    with pytest.raises(InputError, match="more than its 1,024") as caught:
        gemv.build(make((3, 1), (1, 3 * 500), dtype, TINY))
    excess = int(re.search(r"([\d,]+) more", str(caught.value))[1].replace(",", ""))
    columns = 3 * (500 - excess // size)
    job = make((3, 1), (1, columns), dtype, TINY)
    assert max(image.size for image in gemv.build(job).images) == 1024
    assert problem(job, solve(job)) is None
    with pytest.raises(InputError, match=f" {size} more than"):
        gemv.build(make((3, 1), (1, columns + 1), dtype, TINY))


def test_the_users_own_infinities_and_nans_are_not_errors():
    inf, nan, big, tiny = np.inf, np.nan, 6e4, 6e-8
    a = [[inf, 1, 1, 0], [inf, 1, -inf, 0], [nan, 1, 1, 0], [big, -big, big, 0], [0, 0, 0, tiny]]
    job = Job(2, 2, inputs={"A": np.float16(a), "x": np.float16([1, 1, 1, 0.25])})
    y = solve(job)
    np.testing.assert_equal(y, [inf, nan, nan, big, 0])
    assert problem(job, y) is None
    for row, wrong in ((0, -inf), (0, 1), (1, inf), (2, 0), (3, inf), (4, nan), (4, 1e-6)):
        assert f"y[{row}]" in problem(job, np.where(np.arange(5) == row, wrong, y))


@pytest.mark.parametrize(("dtype", "slip"), [(np.float32, 1e-4), (np.float16, 0.4)])
def test_the_bound_catches_a_small_slip_in_any_row(dtype, slip):
    job = make((3, 2), (37, 53), dtype)
    assert "wrong in 37 of 37" in problem(job, solve(job) + slip)
