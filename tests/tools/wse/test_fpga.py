import json
import re

import pytest
from click.testing import CliRunner

from waferlab.cosim.machine import Bridge
from waferlab.cosim.rtl import commands
from waferlab.cosim.wse.machine import Wse
from waferlab.firmware import SMALL, TINY, WSE2, InputError
from waferlab.hdl.boards.platforms import TARGETS, Resources
from waferlab.tools.cli import main
from waferlab.tools.fpga import estimate, place, progress, yosys
from waferlab.tools.fpga.fit import Fit

ULX3S = TARGETS["ulx3s-85f"]
BRIDGE = Bridge(Resources(1000, 900, 2, 0), per_pe=Resources(100, 0, 0, 0), most_pes=63)
NEXTPNR = """\
Info: Packing IOs..
Info: overlap: COMB=97.2%, FF=90.1%, RAM=80.0%, MUL=70.5%
Info: overlap: COMB=10.1%, FF=2.2%, RAM=18.0%, MUL=20.5%
Info: Running simulated annealing placer for refinement.
Info:   at iteration #5: temp = 0.000000, timing cost = 200, wirelen = 8000
Info: Routing 8000 arcs.
Info:    IterCnt |  w/ripup   wo/ripup |  w/r  wo/r |      arcs| batch(sec) total(sec)|
Info:       3000 |      400       2599 |  300   700 |      6000|       0.50       1.50|
"""


def waferlab(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def synthesised_pe(arch):
    folder = yosys.synthesised(arch.name, yosys.pe_sources(arch))
    return yosys.resources(yosys.cells_of_modules(folder)["pe"])


def test_a_mesh_that_cannot_fit_is_refused_before_any_synthesis(tmp_path, monkeypatch):
    monkeypatch.delattr(yosys, "run_yosys")
    result = waferlab("fpga", "--mesh", "8x8", "--arch", "tiny", "-o", tmp_path)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert re.search(r"each takes about [\d,]+ of the 83,640 LUTs; the largest mesh", result.stderr)


def test_tiny_is_small_enough_and_its_estimate_is_near(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = waferlab("fpga", "--mesh", "2x2", "--arch", "tiny", "--estimate", "--json")
    guess, pe = json.loads(result.stdout), synthesised_pe(TINY)
    assert (guess["fits"], list(tmp_path.iterdir())) == ("yes", [])
    assert pe.luts <= 12_000
    assert guess["pe"]["luts"] == pytest.approx(pe.luts, rel=estimate.ERROR / 2)
    assert (guess["pe"]["brams"], guess["pe"]["dsps"]) == (pe.brams, pe.dsps)
    assert guess["luts"] > 4 * guess["pe"]["luts"]


@pytest.mark.slow
@pytest.mark.parametrize("arch", [SMALL, WSE2], ids=lambda arch: arch.name)
def test_the_estimate_is_near_for_larger_tiles(arch):
    guess = estimate.estimate(Wse().mesh(arch, (1, 1)))
    assert guess.luts == pytest.approx(synthesised_pe(arch).luts, rel=estimate.ERROR / 2)


@pytest.mark.parametrize(
    ("pes", "verdict"), [(6, "yes"), (7, "perhaps"), (10, "perhaps"), (11, "no")]
)
def test_an_estimate_refuses_only_what_is_sure_not_to_fit(pes, verdict):
    fit = Fit(Resources(10_000, 0, 0, 0), BRIDGE, ULX3S.capacity, (pes, 1), error=0.2)
    assert (fit.verdict, fit.largest, fit.used.luts) == (verdict, "3x2", 1000 + 10_100 * pes)
    if verdict != "no":
        fit.check()


@pytest.mark.parametrize(("steps", "placer"), [(563, "static"), (1201, "30")])
def test_a_placer_that_is_stuck_gives_way_to_another(steps, placer, tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "WATCH_SECONDS", 0.02)
    script = f"""
        seq -f "Info: iter=%g steplen=1.8" {steps} > nextpnr.log
        if [ "$2" = static ]; then sleep {60 if steps > 1000 else 0.2}; fi
        echo "$2" > routed
    """
    place.place_and_route(["sh", "-c", script, "nextpnr"], tmp_path)
    assert (tmp_path / "routed").read_text().strip() == placer


def test_progress_follows_nextpnr():
    log, seen = "", []
    for row in NEXTPNR.splitlines(keepends=True):
        log += row
        seen.append(progress.of_nextpnr(log))
    assert list(dict.fromkeys(seen)) == [
        "packing the cells",
        "placing: 97% of the LUTs still overlap",
        "placing: 10% of the LUTs still overlap",
        "refining the placement: round 5",
        "routing: 0% done, 8,000 of 8,000 connections left",
        "routing: 25% done, 6,000 of 8,000 connections left",
    ]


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
        Fit(pe, BRIDGE, ULX3S.capacity, (3, 3)).check()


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
