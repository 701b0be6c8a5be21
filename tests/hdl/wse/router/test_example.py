"""examples/router_test.py, run as a user would."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[4] / "examples" / "router_test.py"


@pytest.mark.slow
def test_it_passes_outside_the_checkout(tmp_path):
    command = [sys.executable, shutil.copy(EXAMPLE, tmp_path)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "passed: a_jam_loses_nothing\n"), result.stderr
