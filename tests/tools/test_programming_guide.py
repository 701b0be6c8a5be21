"""The examples of docs/programming.md run as they are printed."""

import re
from pathlib import Path

from click.testing import CliRunner

from waferlab.tools.cli import main

GUIDE = (Path(__file__).parents[2] / "docs" / "programming.md").read_text()
FIRST_PROGRAM, KERNEL = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


def test_the_first_program(capsys):
    exec(FIRST_PROGRAM, {})
    assert capsys.readouterr().out == FIRST_PROGRAM.rpartition("# ")[2]


def test_the_kernel(tmp_path):
    path = tmp_path / "echo.py"
    path.write_text(KERNEL)
    result = CliRunner().invoke(main, ["run", str(path), "--set", "words=8", "--backend", "model"])
    assert result.exit_code == 0, result.output
    assert "v 8 (random" in result.stdout
