import importlib
import sys
import time

import pytest

from waferlab.cosim.rtl.imports import Untraceable
from waferlab.cosim.rtl.sources import Sources

LAZY = "import lazy_loader\n__getattr__, *_ = lazy_loader.attach_stub(__name__, __file__)\n"
PROJECT = {
    "chip/__init__.py": LAZY,
    "chip/__init__.pyi": "from .sizes import ROWS as ROWS\nfrom .compiler import build as build\n",
    "chip/sizes.py": "ROWS = 4\n",
    "chip/compiler.py": "def build(): ...\n",
    "chip/blocks/__init__.py": "from chip.blocks import registered\n",
    "chip/blocks/registered.py": "",
    "chip/blocks/adder.py": "from .carry import *\n",
    "chip/blocks/carry.py": "from ..blocks import adder\n",
    "chip/blocks/rom.hex": "00\n",
    "chip/blocks/tables/sine.txt": "0\n",
    "chip/loose/part.py": "",
    "helper.py": "",
    "tabnanny.py": "",
}
TILE = "chip/blocks/tile.py"


@pytest.fixture
def project(tmp_path, monkeypatch):
    def write(files):
        for name, text in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        importlib.invalidate_caches()

    write(PROJECT)
    monkeypatch.syspath_prepend(tmp_path)
    return write


def key():
    return Sources(["chip.blocks.tile"]).digests


@pytest.mark.parametrize(
    ("tile", "edited"),
    [
        ("", TILE),
        ("", "chip/__init__.py"),
        ("", "chip/blocks/registered.py"),
        ("from chip.blocks.adder import Adder", "chip/blocks/carry.py"),
        ("from . import adder", "chip/blocks/adder.py"),
        ("class A: ...\ndef f():\n    if 1: import helper\ndef g(): ...", "helper.py"),
        ('@staticmethod\ndef f():\n    """import\ndef in a string"""\nimport helper', "helper.py"),
        ('import helper\n"""import\ndef in a string"""', "helper.py"),
        ("from chip import ROWS as rows", "chip/sizes.py"),
        ("from chip import ROWS", "chip/__init__.pyi"),
        ("from chip import *", "chip/compiler.py"),
        ("import chip.sizes; chip.build()", "chip/compiler.py"),
        ("from chip.loose import part", "chip/loose/part.py"),
        ("def f():\n    importlib.import_module('helper')", "helper.py"),
        ("import tabnanny", "tabnanny.py"),
        ("try: import optional\nexcept ImportError: ...", "optional.py"),
        ("ROM = Path(__file__).with_name('rom.hex')", "chip/blocks/rom.hex"),
        ("from importlib import resources", "chip/blocks/tables/sine.txt"),
    ],
)
def test_an_edit_to_what_the_tile_uses_changes_the_key(project, tile, edited):
    project({TILE: tile})
    before = key()
    project({edited: PROJECT.get(edited, "") + "\n# edited\n"})
    assert key() != before
    assert "chip" not in sys.modules


@pytest.mark.parametrize("edited", ["chip/compiler.py", "chip/blocks/rom.hex", "helper.py"])
def test_any_other_edit_keeps_it(project, edited):
    project(
        {TILE: "import os, numpy, chip.sizes\nfrom chip import ROWS\nfrom chip.blocks import adder"}
    )
    before = key()
    project({edited: "# edited\n"})
    assert key() == before


@pytest.mark.parametrize(
    "tile",
    [
        "def f(name):\n    return import_module(name)",
        "from importlib import import_module as load",
        "def f():\n    runpy.run_path('helper.py')",
        "ROM = Path(__file__).parent.parent / 'rom.hex'",
        "import broken",
    ],
)
def test_a_dependency_that_the_text_does_not_name_leaves_no_key(project, tile):
    project({TILE: tile, "broken.py": "import ("})
    with pytest.raises(Untraceable):
        key()


def test_a_folder_too_full_to_be_a_modules_data_leaves_no_key(project):
    project({TILE: "__file__"} | {f"chip/blocks/runs/{number}": "" for number in range(2001)})
    with pytest.raises(Untraceable):
        key()


def test_a_library_counts_by_its_version_unless_the_tile_lies_in_it(project, tmp_path, monkeypatch):
    project({TILE: "import cells", "site-packages/cells.py": "import_module(name)"})
    monkeypatch.syspath_prepend(libraries := tmp_path / "site-packages")
    (installed := libraries / "cells-1.0.dist-info").mkdir()
    before = key()
    installed.rename(libraries / "cells-1.1.dist-info")
    assert key() != before
    project({"site-packages/cells.py": ""})
    assert "cells" in Sources(["cells"]).digests


def test_the_key_is_the_same_wherever_the_files_lie(project, tmp_path, monkeypatch):
    files = PROJECT | {TILE: "from . import adder\n__file__"}
    project(files)
    before = key()
    project({f"moved/{name}": text for name, text in files.items()} | {TILE: "# not this one"})
    monkeypatch.syspath_prepend(tmp_path / "moved")
    assert key() == before


@pytest.mark.parametrize("change", ["replace", "remove"])
def test_a_file_that_is_replaced_by_an_older_one_or_removed_has_changed(project, tmp_path, change):
    project({TILE: ""})
    sources, moment = Sources(["chip.blocks.tile"]), time.time()
    assert not sources.changed_since(moment)
    time.sleep(0.05)  # files' times are coarser than the clock
    if change == "replace":
        (tmp_path / "helper.py").replace(tmp_path / TILE)
    else:
        (tmp_path / TILE).unlink()
    assert sources.changed_since(moment)
