"""The examples of docs/how-to/programs.md run as they are printed."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from waferlab.tools.cli import main

GUIDE = (Path(__file__).parents[3] / "docs" / "how-to/programs.md").read_text()
*PROGRAMS, KERNEL = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


@pytest.mark.parametrize("program", PROGRAMS, ids=["first", "switches"])
def test_a_program_prints_what_its_comment_says(program, capsys):
    exec(program, {})
    assert capsys.readouterr().out == program.rpartition("# ")[2]


def test_the_kernel(tmp_path):
    path = tmp_path / "echo.py"
    path.write_text(KERNEL)
    result = CliRunner().invoke(main, ["run", str(path), "--set", "words=8", "--backend", "model"])
    assert result.exit_code == 0, result.output
    assert "v 8 (random" in result.stdout
