"""Whole training runs on the RTL."""

import json
import re
import signal
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from tests.cosim.wse.cstorch.training import in_plain_pytorch, on_wafers
from tests.support.ranks import ROOT, SCRIPTS, mpiexec
from waferlab.cosim.wse.cstorch.backend import close_backend
from waferlab.cosim.wse.cstorch.checkpoints import load

CS_PYTHON = SCRIPTS / "cs_python"
SCRIPT = CS_PYTHON, "-m", "tests.cosim.wse.cstorch.training"
MODELS = "gpt", "cnn"


def run(*command, status=0):
    result = subprocess.run([*map(str, command)], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stdout


@pytest.mark.parametrize("name", MODELS)
def test_two_steps_on_two_wafers_follow_pytorch(name):
    assert on_wafers(name, 2, wafers=2) == pytest.approx(in_plain_pytorch(name, 2), rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("half", "tolerance"),
    [(None, 0.001), (torch.float16, 0.02), (torch.bfloat16, 0.02)],
    ids=["f32", "f16", "bf16"],
)
def test_twenty_steps_follow_pytorch(name, half, tolerance):
    expected = in_plain_pytorch(name, 20, half)
    assert expected[-1] < 0.7 * expected[0]
    found = on_wafers(name, 20, half)
    assert found == pytest.approx(expected, rel=tolerance)
    assert found == pytest.approx(in_plain_pytorch(name, 20), rel=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_step_passes_in_lockstep(name, monkeypatch, tmp_path):
    monkeypatch.setenv("WAFERLAB_LOCKSTEP", "1")
    monkeypatch.setenv("WAFERLAB_STATISTICS", str(tmp_path / "statistics.json"))
    assert on_wafers(name, 1) == pytest.approx(in_plain_pytorch(name, 1), rel=1e-5)
    close_backend()
    assert json.loads((tmp_path / "statistics.json").read_text())["checked"]


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_one_two_and_four_wafers_agree(name):
    one, *more = (on_wafers(name, 4, wafers=wafers) for wafers in (1, 2, 4))
    assert more == [pytest.approx(one, rel=1e-5)] * 2


@pytest.mark.slow
def test_a_killed_run_resumes_bit_for_bit_and_mpi_changes_nothing(tmp_path):
    whole, broken, shared = (tmp_path / name for name in ("whole", "broken", "shared"))
    for folder in (whole, broken, shared):
        folder.mkdir()
    losses = run(*SCRIPT, 2, 5, whole).split()
    assert run(*SCRIPT, 2, 5, broken, 3, status=-signal.SIGKILL).split() == losses[:3]
    assert run(*SCRIPT, 2, 5, broken).split() == losses[2:]
    job = mpiexec(2, *SCRIPT, 2, 5, shared)
    assert (job.returncode, job.stdout.split()) == (0, losses), job.stderr
    expected = load(whole / "latest.mdl")["model"]
    for folder in (broken, shared):
        assert_close(load(folder / "latest.mdl")["model"], expected, rtol=0, atol=0)


@pytest.mark.slow
def test_under_mpi_one_rank_runs_the_script_and_its_refusal_ends_them_all(tmp_path):
    script = """\
import sys, cerebras.pytorch as cstorch, torch
open(sys.argv[1], "a").write("once")
cstorch.backend("CSX", cluster_config=cstorch.distributed.ClusterConfig(num_csx=2))
unseeded, x = torch.nn.Linear(3, 2).eval(), torch.randn(4, 3)
print(torch.allclose(cstorch.compile(unseeded)(x), unseeded(x), atol=1e-6))
cstorch.trace(lambda x: x.sum().item())(x)
"""
    job = mpiexec(2, CS_PYTHON, "-c", script, tmp_path / "log")
    assert (job.returncode, job.stdout, (tmp_path / "log").read_text()) == (2, "True\n", "once")
    assert job.stderr.count("<string>:6: cannot trace item()") == 1
    assert "Traceback" not in job.stderr


@pytest.mark.slow
def test_the_example_learns_digits_as_plain_pytorch_does(tmp_path):
    def percent(output):
        return float(re.search(r"([\d.]+)%", output)[1])

    example = CS_PYTHON, "examples/training/digits.py"
    output = run(*example, "--save", tmp_path / "step")
    assert percent(output) >= 93
    plain = run(sys.executable, "examples/training/digits_plain.py")
    assert percent(output) == pytest.approx(percent(plain), abs=1)
    resumed = run(*example, "--resume", tmp_path / "step-160.mdl")
    assert resumed.splitlines() == output.splitlines()[-2:]
