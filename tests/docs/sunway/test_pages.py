"""The pages' files and commands print what the pages show, and the reference is up to date."""

import shutil

import pytest

from tests.docs.pages import ROOT, follow
from waferlab.firmware.sunway import reference


@pytest.mark.slow
def test_from_the_mpe_to_vectors(tmp_path):
    assert follow("docs/sunway/tutorial.md", tmp_path) == 7


@pytest.mark.slow
def test_four_ways_to_share_work(tmp_path):
    shutil.copytree(ROOT / "examples/sunway/sharing", tmp_path, dirs_exist_ok=True)
    assert follow("docs/sunway/sharing.md", tmp_path) == 1


def test_the_page_of_instructions_follows_the_tables():
    assert (ROOT / "docs/sunway/instructions.md").read_text(encoding="utf-8") == reference.page()
