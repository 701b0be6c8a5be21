"""tt_python changes the process that it runs in, so each test starts one."""

import importlib.util
import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

COMMAND = Path(sysconfig.get_path("scripts")) / "tt_python"
PAGE = (Path(__file__).parents[3] / "docs/tensix/ttnn.md").read_text()
LAUNCH = """
import sys, ttnn

def launch(body):
    device = ttnn.open_device(device_id=0)
    cores = ttnn.num_cores_to_corerangeset(1, device.compute_with_storage_grid_size())
    kernel = ttnn.KernelDescriptor(
        "void kernel_main() {\\n" + body + "\\n}", ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        cores, config=ttnn.ReaderConfigDescriptor())
    buffer = ttnn.CBDescriptor(2048, cores, [ttnn.CBFormatDescriptor(0, ttnn.bfloat16, 2048)])
    program = ttnn.ProgramDescriptor([kernel], [], [buffer])
    ttnn.generic_op([ttnn.empty((1, 1), device=device)], program)
"""
HANG = "cb_wait_front(0, 1);"


@pytest.fixture
def run(tmp_path):
    def tt_python(*arguments, script="", **variables):
        (tmp_path / "run.py").write_text(script)
        given = {"backend": "model", "arch": "wormhole-small"} | variables
        environment = os.environ | {
            f"WAFERLAB_{name.upper()}": each for name, each in given.items()
        }
        return subprocess.run(
            [COMMAND, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return tt_python


def test_the_manuals_example_runs_with_pytorch(run, tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    result = run("run.py", script=script, statistics="figures.json")
    assert (result.returncode, result.stdout) == (0, "True\n"), result.stderr
    figures = json.loads((tmp_path / "figures.json").read_text())
    assert (figures["arch"], figures["launches"]) == ("wormhole-small", [None])


def test_ttnn_is_an_n150_in_that_process_alone_and_needs_no_pytorch(run):
    script = """
import sys, ttnn
sys.modules["torch"] = None
device = ttnn.open_device(device_id=0)
corner = device.worker_core_from_logical_core((7, 0))
print(sys.argv, device.compute_with_storage_grid_size(), corner)
ttnn.to_torch(ttnn.ones((2, 2), device=device))
"""
    result = run("run.py", "--mesh", "x", script=script, arch="")
    assert (result.returncode, result.stdout) == (2, "['run.py', '--mesh', 'x'] 8-8 25-18\n")
    assert result.stderr.startswith("error: to_torch needs PyTorch: pip install")
    assert importlib.util.find_spec("ttnn") is None


def test_flags_come_before_variables(run):
    code = "import ttnn; print(ttnn.open_device())"
    result = run("--arch=wormhole", "--mesh", "2x9", "-c", code, mesh="1x1")
    assert result.stdout == "MeshDevice(wormhole, 2 x 9 workers)\n"


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [(HANG, 1, "kernel_0.cpp:2"), ("misspelt();", 2, "kernel_0.cpp:2: error: ")],
)
def test_a_failure_is_a_report_with_no_traceback(run, body, status, message):
    result = run("run.py", body, script=LAUNCH + "launch(sys.argv[1])")
    assert result.returncode == status
    assert message in result.stderr
    assert "was at run.py:12" in result.stderr
    assert "Traceback" not in result.stderr


def test_under_pytest_a_hang_does_not_fail_the_next_test(run):
    tests = f"def test_hangs(): launch({HANG!r})\ndef test_ends(): launch('')"
    result = run("-m", "pytest", "-q", "run.py", script=LAUNCH + tests)
    assert result.returncode == 1
    assert "1 failed, 1 passed" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--mesh", "4x4", "run.py"], "room for 3 x 3 workers, not 4 x 4"),
        (["--mesh", "four", "run.py"], "the mesh: write it as WIDTHxHEIGHT"),
        (["--arch", "wse2", "run.py"], "no preset is named 'wse2'"),
        (["--arch"], "--arch needs a value"),
        (["-c", "import ttnn; ttnn.matmul"], "ttnn.matmul is not in waferlab's ttnn"),
    ],
)
def test_bad_input_is_named(run, arguments, message):
    result = run(*arguments)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert message in result.stderr


def test_to_import_an_operation_is_refused_by_name(run):
    result = run("run.py", script="\nfrom ttnn import matmul")
    assert result.returncode == 2
    assert re.fullmatch(r"error: ttnn.matmul is not in .*\n.* at run.py:2\n", result.stderr)
