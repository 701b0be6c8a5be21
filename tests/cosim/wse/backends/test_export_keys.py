"""Which edits make the RTL back ends export the tile again, tried on a copy of the package."""

import os
import shutil
import subprocess
import sys

import pytest

import waferlab.cosim
import waferlab.firmware
import waferlab.hdl

# Opens both back ends, as far as their look into the cache.
PRINT_KEYS = """
import math
from waferlab.cosim import Device
from waferlab.cosim.rtl import cache, recipes
from waferlab.firmware import SMALL, Program

class Looked(BaseException): ...

def look(kind, key, build):
    print(kind, cache.entry_path(kind, key).name)
    raise Looked

recipes.cached, recipes._PROCESS_STARTED = look, math.inf
for backend in ("tiled", "cocotb"):
    try:
        Device(Program(1, 1, SMALL), backend=backend).__enter__()
    except Looked:
        pass
"""


@pytest.fixture(scope="module")
def changed_by(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    for floor in (waferlab.cosim, waferlab.firmware, waferlab.hdl):
        shutil.copytree(floor.__path__[0], folder.joinpath(*floor.__name__.split(".")))

    def keys():
        command, env = [sys.executable, "-c", PRINT_KEYS], os.environ | {"PYTHONPATH": str(folder)}
        printed = subprocess.check_output(command, cwd=folder, env=env, text=True)
        return dict(map(str.split, printed.splitlines()))

    before = keys()
    assert before.keys() == {"circuit", "block"}

    def edit(*names):
        texts = {path: path.read_bytes() for path in (folder / "waferlab" / name for name in names)}
        for path, text in texts.items():
            path.write_bytes(text + b"# edited\n")
        after = keys()
        for path, text in texts.items():
            path.write_bytes(text)
        return {kind for kind in before if after[kind] != before[kind]}

    return edit


def test_an_edit_to_the_compiler_the_assembler_or_the_model_keeps_the_exports(changed_by):
    compiler = "firmware/csl/parser.py", "firmware/csl/__init__.py"
    assembler = "firmware/riscv/assembler.py", "firmware/wse/assembly.py"
    assert not changed_by(*compiler, *assembler, "cosim/wse/model/tile.py")


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("hdl/lib/arbiter.py", {"circuit", "block"}),
        ("firmware/riscv/isa.py", {"circuit", "block"}),
        ("cosim/rtl/engine/compiler/vector.py", {"circuit"}),
        ("cosim/wse/backends/tiled/monitor.py", {"circuit"}),
    ],
)
def test_an_edit_to_what_the_tile_or_its_exporter_imports_outdates_them(changed_by, name, kinds):
    assert changed_by(name) == kinds
