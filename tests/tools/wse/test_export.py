import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from waferlab.cosim.rtl import find_simulator
from waferlab.tools.cli import main

TOOLS = Path(sys.executable).parent
MESH = "--mesh", "2x2", "--arch", "small"


def export(folder, *options):
    return CliRunner().invoke(main, ["export", "-o", str(folder), *options])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def lint(folder, core):
    """As the page that comes with it says."""
    verilator = find_simulator("verilator")
    environment = dict(verilator.build_environment or os.environ)
    environment["PATH"] = f"{Path(verilator.program).parent}:{TOOLS}:{environment['PATH']}"
    environment["XDG_CACHE_HOME"] = environment["XDG_DATA_HOME"] = str(folder.parent)
    command = ["fusesoc", "--cores-root", folder, "run", "--target", "lint", core]
    return subprocess.run(
        command, cwd=folder.parent, env=environment, text=True, capture_output=True
    )


@pytest.fixture
def mesh(tmp_path):
    assert export(tmp_path / "mesh", *MESH).exit_code == 0
    return tmp_path / "mesh"


def test_a_mesh_has_the_tile_once_and_passes_lint(mesh):
    files = contents(mesh)
    assert set(files) == {
        "mesh.v",
        "pe.v",
        "tile.v",
        "sram.v",
        "mesh.core",
        "lint.vlt",
        "README.md",
    }
    assert b"".join(files.values()).count(b"module tile(") == 1
    assert files["mesh.v"].count(b"  pe pe_") == 4
    assert b"| `west_in__N__wavelet` | input | 38 |" in files["README.md"]
    result = lint(mesh, "mesh")
    assert result.returncode == 0, result.stderr


def test_the_waivers_do_not_hide_a_mistake(tmp_path):
    folder = tmp_path / "router"
    assert export(folder, "--arch", "small", "--block", "Router").exit_code == 0
    assert set(contents(folder)) == {"router.v", "router.core", "lint.vlt", "README.md"}
    assert lint(folder, "router").returncode == 0
    verilog = (folder / "router.v").read_text()
    (folder / "router.v").write_text(verilog.replace("  assign lost =", "  wire _0_x ="))
    result = lint(folder, "router")
    assert result.returncode != 0
    assert "UNDRIVEN" in result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["wse2", "wse3"])
def test_the_other_presets_pass_lint(tmp_path, arch):
    assert export(tmp_path / "mesh", "--arch", arch).exit_code == 0
    assert lint(tmp_path / "mesh", "mesh").returncode == 0


@pytest.mark.slow
def test_it_is_reproducible(mesh, tmp_path):
    elsewhere = {"WAFERLAB_CACHE": str(tmp_path / "cache"), "PYTHONHASHSEED": "5"}
    command = [TOOLS / "waferlab", "export", *MESH, "-o", "again"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | elsewhere, check=True)
    assert contents(tmp_path / "again") == contents(mesh)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--mesh", "100x100"), "at most 4,096 PEs"),
        (("--arch", "small", "--block", "tensor.dsr"), "no block tensor.dsr; it has tensor."),
    ],
)
def test_bad_input(tmp_path, options, message):
    result = export(tmp_path / "out", *options)
    assert (result.exit_code, contents(tmp_path)) == (2, {})
    assert message in result.stderr
