"""The commands of the README and of "Getting started" print what those pages say."""

import shutil

import pytest

from tests.docs.pages import BLOCK, ROOT, follow


@pytest.mark.parametrize(("page", "commands"), [("README.md", 2), ("docs/getting-started.md", 6)])
def test_a_first_page(page, commands, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert follow(page, tmp_path) == commands


def test_the_csl_that_is_shown_is_the_example():
    blocks = BLOCK.findall((ROOT / "docs/getting-started.md").read_text(encoding="utf-8"))
    assert ("zig", "", (ROOT / "examples/squares/pe.csl").read_text()) in blocks
