import json

import pytest
from click.testing import CliRunner

from waferlab.cosim.wse.machine import Wse
from waferlab.firmware import SMALL, InputError
from waferlab.hdl.boards.platforms import TARGETS, Resources
from waferlab.tools.cli import main
from waferlab.tools.fpga import place, project

ULX3S = TARGETS["ulx3s-85f"]


def waferlab(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_mesh_that_cannot_fit_is_refused_after_one_synthesis(tmp_path):
    result = waferlab("fpga", "--mesh", "8x8", "--arch", "small", "-o", tmp_path)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "of the 83,640 LUTs; the largest mesh that would is 3x1" in result.stderr


@pytest.mark.parametrize(
    ("pe", "advice"),
    [
        (Resources(13_000, 100, 0, 0), "LUTs; the largest mesh that would is 3x2"),
        (Resources(1000, 100, 50, 1), "block RAMs; the largest mesh that would is 2x2"),
        (Resources(1000, 100, 1, 157), "multipliers; not even one would"),
    ],
)
def test_the_scarcest_resource_is_named(pe, advice):
    with pytest.raises(InputError, match=advice):
        project.check_fit(pe, Wse().bridge(), ULX3S.capacity, (3, 3))


@pytest.mark.parametrize(("achieved", "shown", "ok"), [(25.0, 25.0, True), (24.999, 24.99, False)])
def test_missed_timing_is_a_failure(achieved, shown, ok):
    found = {
        "utilization": {cell: {"used": 1} for cell in place.CELLS.values()},
        "fmax": {"slow": {"achieved": achieved, "constraint": 25}},
    }
    report = place.figures(found, 25)
    assert (report["fmax_mhz"], report["ok"], "failure" not in report) == (shown, ok, ok)


def test_a_xilinx_board_gets_a_project_that_was_not_run(tmp_path):
    result = waferlab("fpga", "--board", "arty-a7-100", "--arch", "small", "-o", tmp_path, "--json")
    report = json.loads(result.stdout)
    assert "was not run" in report["note"]
    assert (report["luts"], report["fmax_mhz"], report["bitstream"]) == (None, None, None)
    script = (tmp_path / "top.tcl").read_text()
    assert "xc7a100t" in script
    for name in ("top.v", "pe.v", "tile.v", "sram.v", "top.xdc"):
        assert name in script
        assert (tmp_path / name).stat().st_size


def test_an_unknown_board_is_refused(tmp_path):
    result = waferlab("fpga", "--board", "ulx4", "-o", tmp_path / "out")
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "choose from ulx3s-85f, " in result.stderr


@pytest.mark.slow
def test_area_follows_the_preset(tmp_path):
    (tmp_path / "more.toml").write_text('base = "small"\nfilters = 4\n')
    small, more = json.loads(
        waferlab("area", "--arch", "small", tmp_path / "more.toml", "--json").stdout
    ).values()
    assert more["blocks"]["filters"]["ffs"] > 3 * small["blocks"]["filters"]["ffs"]
    assert more["blocks"]["router"]["ffs"] == small["blocks"]["router"]["ffs"]
    assert small["blocks"]["sram"]["brams"] == SMALL.sram_bytes // 2048
    assert "tensor.datapath" in waferlab("area", "small").stdout
