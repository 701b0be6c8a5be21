"""A run is right only if it is right for the user's own arrays."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from waferlab.firmware import InputError
from waferlab.firmware.conversions import converted
from waferlab.firmware.wse.kernel import Expected
from waferlab.tools.cli import main
from waferlab.tools.jobs import compare

RANDOM = np.random.default_rng(0)
SHAPES = {
    "gemv": {"A": (5, 4), "x": (4,), "b": (5,)},
    "gemm": {"A": (3, 4), "B": (4, 2)},
    "stream-gemm": {"W": (3, 4), "X": (4, 2)},
    "stencil": {"u": (3, 3, 2), "weights": (7,)},
    "broadcast": {"x": (3,)},
    "chain-reduce": {"x": (1, 2, 3)},
    "allreduce": {"x": (1, 2, 3)},
    "traffic": {"values": (1, 2, 16)},
}
ECHO = """\
import numpy as np
from waferlab.firmware import Program
from waferlab.firmware.wse.kernel import Expected, Input, Kernel

def build(job):
    program = Program(job.width, job.height, job.arch)
    program.stream_in(0)
    program.stream_out(0)
    return program

def convert(v):
    return {}

def run(job, device):
    v = convert(job.inputs["v"])
    device.send(0, v)
    return dict(y=device.receive(0, v.dtype, len(v))[0, 0])

def expect(job):
    return dict(y=Expected(convert(job.inputs["v"])))

KERNEL = Kernel(inputs=dict(v=Input("")), outputs=("y",), build=build, run=run, expect=expect)
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(kernel, *flags, **arrays):
    for name, array in arrays.items():
        np.save(name, array)
        flags += ("--input", f"{name}={name}.npy")
    flags += ("--set", "words=20") * (kernel == "traffic")
    return CliRunner().invoke(main, ["run", kernel, "--mesh=2x1", "--backend=model", *flags])


def doubles(kernel):
    return {name: RANDOM.standard_normal(shape) for name, shape in SHAPES[kernel].items()}


@pytest.mark.parametrize("kernel", SHAPES)
def test_doubles_are_rounded_and_the_error_is_against_them(kernel):
    result = run(kernel, "--json", **doubles(kernel))
    assert (result.exit_code, result.stderr) == (0, "")
    (found,) = json.loads(result.stdout)["outputs"].values()
    assert 0 < found["error"] <= found["bound"] < (0.02 if kernel == "stream-gemm" else 1e-5)


@pytest.mark.parametrize(("kernel", "name"), [(k, name) for k in SHAPES for name in SHAPES[k]])
def test_every_input_must_fit(kernel, name):
    arrays = doubles(kernel)
    for lost in (arrays[name] * 1e60, arrays[name] * 1e-60, np.full(arrays[name].shape, 2**24 + 1)):
        result = run(kernel, **arrays | {name: lost})
        assert (result.exit_code, f"{name} does not fit float" in result.stderr) == (2, True)


def test_an_f32_vector_that_f16_cannot_hold_works_in_f32():
    arrays = {"A": np.full((4, 4), 0.001, np.float16), "x": np.float32([1e5, -2e5, 3e5, 1e5])}
    assert "x[0] is 100000.0, and would become inf" in run("gemv", **arrays).stderr
    assert run("gemv", "--set=dtype=f32", "--output=y=y.npy", **arrays).exit_code == 0
    np.testing.assert_allclose(np.load("y.npy"), 300, rtol=1e-3)


@pytest.mark.parametrize(
    ("kernel", "arrays", "cause"),
    [
        ("gemv", {"A": np.float16([[6e4, 6e4, -6e4, 0]]), "x": np.ones(4)}, "overflowed"),
        ("gemv", {"A": np.float16([[1e4, 0], [0, 1]]), "x": [1e-8, 1]}, "underflowed"),
        ("gemv", {"A": np.float16([[1e-4, 1e-4]]), "x": [1e-4, 1e-4]}, "underflowed"),
        ("gemm", {"A": np.float16([[300]]), "B": [[300.0]]}, "overflowed"),
        ("stream-gemm", {"W": [[300.0]], "X": [[300.0]]}, "overflowed"),
        ("stream-gemm", {"W": [[1e-8, 0], [0, 1]], "X": [[1e4], [1]]}, "underflowed"),
        ("stencil", {"u": np.full((2, 2, 2), 3e38), "weights": np.ones(7)}, "overflowed"),
        ("allreduce", {"x": np.full((1, 2, 1), 3e38, np.float32)}, "overflowed"),
        ("chain-reduce", {"x": np.full((1, 2, 1), 3e38)}, "overflowed"),
        ("traffic", {"values": np.full((1, 2, 16), 3e38)}, "overflowed"),
    ],
)
def test_an_answer_that_leaves_its_type_is_wrong(kernel, arrays, cause):
    result = run(kernel, **arrays)
    assert (result.exit_code, f"If a value {cause}" in result.stderr) == (1, True)


def test_the_tails_of_a_gaussian_may_underflow():
    u = np.exp(-(np.arange(0, 14, 0.2) ** 2)).reshape(1, 2, -1)
    assert run("stencil", "--set=steps=2", u=u, weights=[-6e3, *[1e3] * 6]).exit_code == 0


def test_the_users_own_infinities_are_right():
    assert run("allreduce", x=np.array([[[np.inf, np.nan, 0.1], [1, 1, 1]]])).exit_code == 0


@pytest.mark.parametrize(
    ("conversion", "v", "status"),
    [
        ("v.astype(np.float32)", [0.1, 1e-60, np.inf], 0),
        ("v.astype(np.float32)", [1, 1e60], 2),
        ("v.ravel().astype(np.float16)", [1e-9, 2e-9], 2),
        ("np.asarray(v, np.float16)", [1, 1e5], 2),
        ("np.float32(v)", [1e-60, 0], 2),
        ("v.astype(np.int16)", [1, -300], 0),
        ("v.astype(np.int16)", [1, 70_000], 2),
        ("v.astype(np.int32)", [1.5], 2),
        ("v.astype(np.uint32)", np.int32([-1]), 0),
        ("(127 * v).astype(np.int16)", [0.5], 0),
        ("v.astype(np.float16) ** 2", [300.0], 2),
    ],
)
def test_a_kernel_file_whose_formula_converts_too(conversion, v, status):
    Path("echo.py").write_text(ECHO.format(conversion))
    result = run("echo.py", v=v)
    assert result.exit_code == status, result.output
    assert status == 0 or "choose a wider type" in result.stderr


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (np.int8([-1]), np.uint16),
        (np.uint64([2**64 - 1]), np.float32),
        (np.int64([-(2**63)]), np.float16),
        (np.int16([2049]), np.float16),
        (np.float32([np.nan]), np.int32),
        (np.float32([65520]), np.float16),
        (np.float64([1e-6, 2e-6]), np.float16),
        (np.array([1j]), np.float32),
    ],
)
def test_what_a_conversion_would_lose(array, dtype):
    with pytest.raises(InputError, match=r"^v (does not fit|holds complex128)"):
        converted("v", array, dtype)


@pytest.mark.parametrize("source", ["?", "u1", ">i8", "f2", ">f2", "f4", "g"])
def test_any_real_type_converts(source):
    assert converted("v", np.array([0, 1], source), np.float16).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("wanted", "wrong"), [(1 + 2j, 1 + 3j), (1 + 2j, 1.0), (2**60, 2**60 + 1), (1.0, np.nan)]
)
def test_a_comparison_drops_nothing(wanted, wrong):
    assert compare("y", np.array([wanted]), Expected([wanted])).problem is None
    assert "y is wrong" in compare("y", np.array([wrong]), Expected([wanted], 0.5)).problem


def test_no_bound_excuses_a_nan():
    assert compare("y", np.array([9.0, np.nan]), Expected([1, 1], np.inf)).problem.count("y[1]")
