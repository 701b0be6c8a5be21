"""The examples of the how-to, how-it-works and Python reference pages run as they are printed."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from waferlab.tools.cli import main

ROOT = Path(__file__).parents[3]


def scripts(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        "how-to/programs.md",
        "how-it-works/tensors.md",
        "reference/program.md",
        "reference/device.md",
    ],
)
def test_each_script_prints_what_its_last_comment_says(page, capsys):
    assert scripts(page)
    for script in scripts(page):
        exec(script, {})
        assert capsys.readouterr().out == script.rpartition("# ")[2]


def test_the_kernel(tmp_path):
    (kernel,) = scripts("how-to/writing-a-kernel.md")
    path = tmp_path / "echo.py"
    path.write_text(kernel)
    result = CliRunner().invoke(main, ["run", str(path), "--set", "words=8", "--backend", "model"])
    assert result.exit_code == 0, result.output
    assert "v 8 (random" in result.stdout


def test_the_bench_is_the_example_that_other_tests_run():
    assert scripts("how-to/benches.md") == [(ROOT / "examples/router_test.py").read_text()]
