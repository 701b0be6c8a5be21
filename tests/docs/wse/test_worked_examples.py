"""The examples of the pages on CSL and assembly run as they stand, and print what is shown."""

import shutil

import pytest

from tests.docs.pages import ROOT, follow

COMMANDS = {
    "how-to/large-layouts.md": 1,
    "reference/assembly.md": 1,
    "reference/core-files.md": 3,
    "reference/csl.md": 1,
    "reference/cslc.md": 1,
    "reference/descriptors.md": 3,
    "reference/host.md": 2,
    "reference/libraries.md": 3,
    "reference/sdklayout.md": 1,
}


@pytest.mark.parametrize("page", COMMANDS)
def test_a_pages_commands_print_what_it_shows(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert follow(f"docs/{page}", tmp_path) == COMMANDS[page]
