"""The tutorials' files and commands are taken from their pages, and print what the pages show."""

import shutil

from tests.docs.pages import ROOT, follow


def test_from_one_pe_to_a_mesh(tmp_path):
    assert follow("docs/tutorials/halo-exchange.md", tmp_path) == 11
    assert "pe.csl" in (tmp_path / "heat.html").read_text(encoding="utf-8")


def test_finding_a_hang(tmp_path):
    assert follow("docs/tutorials/hang.md", tmp_path) == 10
    assert (tmp_path / "hang.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "hang.gtkw").exists()


def test_adding_an_instruction(tmp_path):
    # The page edits the source, so it gets a copy, which .typing makes importable as waferlab.
    for folder in ("firmware", "hdl", "cosim", "tools", ".typing"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
    copy = str(tmp_path / ".typing")
    assert follow("docs/tutorials/new-instruction.md", tmp_path, PYTHONPATH=copy) == 7
