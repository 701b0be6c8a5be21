"""The program in corner/, on 2 x 2 of `tiny`. Its host script checks the result against numpy."""

import subprocess
import sys
from pathlib import Path

from waferlab.firmware.csl import Options, compile_layout, folder
from waferlab.firmware.wse.arch import TINY

CORNER = Path(__file__).with_name("corner")
CS_PYTHON = "from waferlab.tools.wse.cs_python import main; main()"


def test_routes_that_turn_corners(backend, monkeypatch, tmp_path):
    compiled = compile_layout(CORNER / "layout.csl", Options(arch=TINY))
    assert compiled.warnings == []
    folder.save(folder.Output(compiled.program, compiled.exports), tmp_path / "out")
    monkeypatch.setenv("WAFERLAB_LOCKSTEP", str(int(backend != "model")))
    command = [sys.executable, "-c", CS_PYTHON, CORNER / "run.py"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    assert len(ran.stdout.split()) == 3
