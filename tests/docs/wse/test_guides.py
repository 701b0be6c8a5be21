"""The examples of the how-to, how-it-works and Python reference pages run as they are printed."""

import re
import shutil

import pytest
from click.testing import CliRunner

from tests.docs.pages import ROOT, follow
from waferlab.tools.cli import main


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


@pytest.mark.parametrize(
    "page",
    [
        "reference/run.md",
        "how-to/defect-repair.md",
        pytest.param("how-to/verilog.md", marks=pytest.mark.slow),
        pytest.param("how-to/extrapolation.md", marks=pytest.mark.slow),
    ],
)
def test_the_opening_command_prints_what_the_page_shows(page, tmp_path):
    assert follow(f"docs/{page}", tmp_path) == 1


def test_the_hang_and_the_wrong_value(tmp_path):
    shutil.copytree(ROOT / "tests/gallery", tmp_path / "tests/gallery")
    assert follow("docs/how-to/debugging.md", tmp_path) == 3
