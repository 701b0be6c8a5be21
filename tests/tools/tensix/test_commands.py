"""The commands that know no machine, on this one."""

import json

import pytest
from click.testing import CliRunner

from waferlab.tools.cli import main
from waferlab.tools.machines import load_arch

SMALL = "--arch", "wormhole-small"


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments)])
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def preset(tmp_path):
    path = tmp_path / "row.toml"
    path.write_text('base = "Wormhole-Small"\nworker_rows = [1]\ndram_latency = 30\n')
    return path


def test_a_preset_file_picks_the_machine(preset):
    flags = "--arch", preset, "--backend", "model", "--set", "block=32", "--json"
    report = json.loads(invoke("run", "gemm", "--mesh", "2x1", *flags).stdout)
    assert (report["ok"], report["arch"], report["arch_fields"]["dram_latency"]) == (
        True,
        "row",
        30,
    )
    refused = invoke("run", "gemm", "--mesh", "2x2", *flags, status=2)
    assert "row has room for 3 x 1 workers, not 2 x 2" in refused.stderr


def test_fuzz():
    report = json.loads(invoke("fuzz", *SMALL, "--backend", "model", "--count", 2, "--json").stdout)
    assert report["passed"] == 2
    assert sum(report["pes"].values()) == 8


def test_fuzz_saves_a_seeds_waves_and_preset(tmp_path):
    files = "--waves", tmp_path / "f.vcd", "--save", tmp_path
    invoke("fuzz", *SMALL, "--mesh", "3x2", "--seed", 1, "--cycles", "0..600", *files)
    assert "NoC 0 out" in invoke("waves", tmp_path / "f.vcd", "--only", "transfers").stdout
    assert load_arch(str(tmp_path / "seed_1/arch.toml")) == load_arch("wormhole-small")


@pytest.mark.slow
def test_extrapolate_predicts_what_the_rtl_then_gives():
    kernel = "stencil", *SMALL, "--json"
    sizes = "--sizes", "1x1,2x1,1x2,2x2,3x1,1x3,3x2,2x3", "--tolerance", 15
    found = json.loads(invoke("extrapolate", *kernel, "--mesh", "3x3", *sizes).stdout)
    cycles = json.loads(invoke("run", *kernel, "--mesh", "3x3").stdout)["cycles"]
    assert not found["simulated"]
    assert found["cycles"] == pytest.approx(cycles, rel=0.15)
    assert found["seconds"] == pytest.approx(found["cycles"] / 1e9, rel=1e-3)


@pytest.mark.slow
def test_export(tmp_path, preset):
    invoke("export", "--arch", preset, "--mesh", "2x1", "-o", tmp_path / "chip")
    assert {"mesh.v", "worker.v", "router.v"} <= {
        each.name for each in (tmp_path / "chip").iterdir()
    }
    assert "A mesh of 2 x 1" in (tmp_path / "chip/README.md").read_text("utf-8")
    invoke("export", *SMALL, "--block", "compute", "-o", tmp_path / "block")
    assert "module compute" in (tmp_path / "block/compute.v").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["area"], "a tile of the Tensix machine is too large for these FPGAs"),
        (["fpga", "-o", "out"], "the Tensix machine has no serial bridge"),
        (
            ["fpga", "-o", "out", "--board", "arty-a7-100"],
            "the Tensix machine has no serial bridge",
        ),
        (["asm", "any.s"], "`waferlab asm` is not for the Tensix machine"),
        (["run", "gemv"], "gemv is no kernel: give a .py file, or one of allreduce, gemm"),
        (["run", "gemm", "--races", "2"], "the Tensix machine has no races option"),
        (["run", "gemm", "--mesh", "9x8"], "wormhole has room for 8 x 10 workers"),
        (["extrapolate", "gemm", "--mesh", "100x100"], "has room for 8x10, so 100x100 cannot"),
        (["export", "--mesh", "9x1", "-o", "out"], "wormhole has room for 8 x 10 workers"),
    ],
)
def test_what_cannot_be_done_is_refused(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in invoke(*arguments, "--arch", "wormhole", status=2).stderr
