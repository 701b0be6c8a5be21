"""The tools work on a machine that they have never heard of, and that changed none of them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

PACKAGE = Path(__file__).with_name("machine")  # as if installed, by being on the path
SCAN = "scan", "--arch", "toy"


@pytest.fixture
def waferlab(tmp_path):
    def run(*words, status=0):
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(PACKAGE)]))
        ended = subprocess.run(
            [sys.executable, "-c", "from waferlab.tools.cli import main; main()", *words],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path},
            capture_output=True,
            text=True,
        )
        assert ended.returncode == status, ended.stderr
        return ended.stderr if status else ended.stdout

    return run


def test_it_is_small_and_knows_no_other_machine():
    sources = "".join(path.read_text() for path in PACKAGE.rglob("*.py"))
    assert sources.count("\n") < 300
    assert "wse" not in sources.lower()


def test_run_and_waves(waferlab, tmp_path):
    np.save(tmp_path / "v.npy", [[1, -2], [30, 40], [500, -600]])
    files = "--input", "v=v.npy", "--output", "sums=sums.npy", "--waves", "w.vcd"
    report = json.loads(waferlab("run", *SCAN, "--mesh", "3x1", *files, "--json"))
    assert np.load(tmp_path / "sums.npy").tolist() == [[1, -2], [31, 38], [531, -562]]
    # The first core has 7 instructions for each word and the others 9, besides 4 each.
    assert (report["cycles"], report["events"]) == (29, {"instructions": 2 * (7 + 9 + 9) + 12})

    listed = json.loads(waferlab("waves", "w.vcd", "--json"))["transactions"]
    assert len(listed) == report["events"]["instructions"]
    receives = [each for each in listed if each["text"].startswith("receive t3")]
    assert [(each["pe"][0], each["cycle"]) for each in receives[:2]] == [(1, 8), (2, 11)]
    assert "cannot be followed" in waferlab("waves", "w.vcd", "--follow", status=2)


def test_a_preset_file_picks_the_machine_and_sets_the_export(waferlab, tmp_path):
    (tmp_path / "roomy.toml").write_text('base = "toy"\nram_bytes = 512\n')
    waferlab("export", "--arch", "roomy.toml", "--mesh", "2x1", "-o", "rtl")
    verilog = (tmp_path / "rtl" / "mesh.v").read_text()
    assert verilog.count("reg [31:0] ram [127:0];") == 2
    assert "| `idle` | output | 2 |" in (tmp_path / "rtl" / "README.md").read_text()
    waferlab("export", "--arch", "toy", "--block", "core", "-o", "core")
    assert "module core(" in (tmp_path / "core" / "core.v").read_text()


def test_extrapolate_predicts_a_run_that_it_did_not_make(waferlab):
    sizes = "--mesh", "9x1", "--sizes", "2x1,3x1,4x1,5x1,6x1"
    found = json.loads(waferlab("extrapolate", *SCAN, *sizes, "--clock", "2", "--json"))
    actual = json.loads(waferlab("run", *SCAN, "--mesh", "9x1", "--json"))["cycles"]
    assert (found["cycles"], found["largest_run"]) == (actual, 6)
    assert found["seconds"] == pytest.approx(actual / 2e9)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run gemv --arch toy", "gemv is no kernel: give a .py file, or one of scan"),
        (f"run {PACKAGE}/toy_machine/kernels/scan.py", "the kernel is for another machine"),
        ("run scan --arch toy --mesh 2x1 --lockstep", "the toy has no lockstep option"),
        ("fuzz --arch toy", "the toy machine has no random programs"),
        ("bench --arch toy", "the toy machine has no benchmark"),
        ("disasm none.bin --arch toy", "`waferlab disasm` is not for the toy machine"),
    ],
)
def test_what_it_lacks_is_refused_by_name(waferlab, command, message):
    assert message in waferlab(*command.split(), status=2)
