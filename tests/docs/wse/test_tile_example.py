"""examples/tile_test.py, run as a user would, and the debug build that it makes."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from waferlab.cosim import Device
from waferlab.firmware import SMALL, InputError, Program, assemble

EXAMPLE = Path(__file__).parents[3] / "examples" / "tile_test.py"
pytestmark = pytest.mark.slow


def run_in(folder):
    command = [sys.executable, EXAMPLE.name]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_it_passes_outside_the_checkout(tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    result = run_in(tmp_path)
    assert (result.returncode, result.stdout) == (0, "passed: squares\n"), result.stderr


def test_it_fails_if_the_program_is_wrong(tmp_path):
    (tmp_path / EXAMPLE.name).write_text(EXAMPLE.read_text().replace("mul a0", "add a0"))
    result = run_in(tmp_path)
    assert result.returncode == 1
    assert "cocotb tests failed: squares" in result.stderr


def test_a_device_shows_signals_in_the_same_build():
    program = Program(1, 1, SMALL)
    program.place(assemble(".blocked 9; main: task.block 3; host.done; task.end", arch=SMALL))
    with Device(program, debug=True) as device:
        assert device.signal("pe_0_0.tile.scheduler.blocked") == 1 << 9
        device.launch("main")
        assert device.signal("pe_0_0.tile.scheduler.blocked") == 1 << 9 | 1 << 3
        for path, message in (
            (
                "pe_0_0.tile.cor.occupied",
                "pe_0_0.tile has no signal named 'cor'; did you mean core",
            ),
            ("pe_0_0.tile", "is a scope or a memory"),
            ("cycle.low", "cycle is not a scope"),
        ):
            with pytest.raises(InputError, match=message):
                device.signal(path)
    with Device(program, backend="model") as device, pytest.raises(InputError, match="debug=True"):
        device.signal("cycle")
