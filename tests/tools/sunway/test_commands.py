"""The commands that know no machine, on this one."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from waferlab.tools.cli import main
from waferlab.tools.machines import load_arch

SMALL = "--arch", "sw26010-small"
PROGRAM = Path(__file__).parents[2] / "cosim/sunway/record"


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments)])
    assert result.exit_code == status, result.output
    return result


def reported(*arguments):
    return json.loads(invoke(*arguments, "--json").stdout)


@pytest.fixture
def preset(tmp_path):
    path = tmp_path / "row.toml"
    path.write_text('base = "SW26010"\nrows = 1\ndram_latency = 30\n')
    return path


def test_a_preset_file_picks_the_machine(preset):
    flags = "--arch", preset, "--backend", "model"
    report = reported("run", "allreduce", "--mesh", "2x1", *flags)
    assert report["ok"]
    assert (report["arch"], report["arch_fields"]["dram_latency"]) == ("row", 30)
    refused = invoke("run", "allreduce", "--mesh", "2x2", *flags, status=2)
    assert "row has room for 8 x 1 CPEs, not 2 x 2" in refused.stderr


def test_fuzz_saves_a_seeds_waves_and_preset(tmp_path):
    """Its `cycle` starts far from 0, and the waves count from the program's start."""
    files = "--waves", tmp_path / "f.vcd", "--save", tmp_path, "--cycles", "0..400"
    assert reported("fuzz", *SMALL, "--mesh", "3x2", "--seed", 2, *files)["passed"] == 1
    first, *_ = reported("waves", tmp_path / "f.vcd", "--only", "instructions")["transactions"]
    text, pc = first["text"].partition("  ")[0], int(first["text"].split()[-1], 16)
    listing = (tmp_path / "seed_2/code.txt").read_text("utf-8").splitlines()
    assert first["cycle"] < 5
    assert f"{pc:#09x} {text}" in [" ".join(n.split()) for n in listing]
    assert "(3, 0) " in invoke("waves", tmp_path / "f.vcd", "--only", "tasks").stdout
    assert load_arch(str(tmp_path / "seed_2/arch.toml")) == load_arch("sw26010-small")


def test_run_saves_a_report(tmp_path):
    flags = "--mesh", "2x2", "--report", tmp_path / "r.html", "--threads", 1
    cycles = reported("run", "allreduce", *SMALL, *flags)["cycles"]
    assert f"{cycles:,} cycles of the RTL" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.slow
def test_extrapolate_predicts_what_the_rtl_then_gives():
    sizes = "--sizes", "2x2,3x2,2x3,3x3,4x2,2x4,4x3,3x4", "--tolerance", 10
    found = reported("extrapolate", "allreduce", *SMALL, "--mesh", "4x4", *sizes)
    cycles = reported("run", "allreduce", *SMALL, "--mesh", "4x4")["cycles"]
    assert not found["simulated"]
    assert found["cycles"] == pytest.approx(cycles, rel=0.1)
    assert found["seconds"] == pytest.approx(found["cycles"] / 1.45e9, rel=1e-2)


@pytest.mark.slow
def test_a_chip_has_four_times_a_groups_rates():
    group, chip = (
        reported("extrapolate", "gemm", "--system", each)
        for each in ("sw26010-group", "sw26010-chip")
    )
    assert group["simulated"]
    assert chip["cycles"] == group["cycles"]
    assert chip["flops"] == pytest.approx(4 * group["flops"])
    table = invoke("extrapolate", "gemm", "--system", "sw26010-chip").stdout
    assert "8x8, on each of 4 core groups" in table


@pytest.mark.slow
def test_extrapolate_runs_a_project_under_sw_env(tmp_path, monkeypatch):
    for name in ("host.c", "slave.c"):
        shutil.copy(PROGRAM / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    build = "sw5cc -host -c host.c && sw5cc -slave -c slave.c && sw5cc -hybrid host.o slave.o -o a"
    run = "sw_env --arch {arch} --mesh {width}x{height} bsub -I -b ./a"
    commands = "--command", f"test -f a || sw_env sh -c '{build}'", "--command", run
    sizes = "--mesh", "4x4", "--sizes", "3x2,4x2,3x3,4x3,3x4", "--tolerance", 5
    found = reported("extrapolate", *SMALL, *commands, *sizes)
    measured = reported("extrapolate", *SMALL, *commands, "--mesh", "4x4")
    assert (found["simulated"], measured["simulated"]) == (False, True)
    assert found["cycles"] == pytest.approx(measured["cycles"], rel=0.05)


@pytest.mark.slow
def test_export(tmp_path):
    invoke("export", *SMALL, "--mesh", "2x1", "-o", tmp_path / "chip")
    names = {each.name for each in (tmp_path / "chip").iterdir()}
    assert {"mesh.v", "cpe.v", "mpe.v", "controller.v"} <= names
    assert "A mesh of 2 x 1" in (tmp_path / "chip/README.md").read_text("utf-8")
    invoke("export", *SMALL, "--block", "local", "-o", tmp_path / "block")
    assert "module local_block(" in (tmp_path / "block/local_block.v").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["area"], "a tile of the Sunway machine is too large for these FPGAs"),
        (["fpga", "-o", "out"], "the Sunway machine has no serial bridge"),
        (["asm", "any.s"], "`waferlab asm` is not for the Sunway machine"),
        (["run", "gemv"], "gemv is no kernel: give a .py file, or one of allreduce, gemm"),
        (["run", "gemm", "--races", "2"], "the Sunway machine has no races option"),
        (["run", "gemm", "--mesh", "9x8"], "sw26010 has room for 8 x 8 CPEs"),
        (["run", "gemm", "--report", "r.html", "--backend", "model"], "has no report option"),
        (["extrapolate", "gemm", "--mesh", "100x100"], "has room for 8x8, so 100x100 cannot"),
        (["export", "--mesh", "9x1", "-o", "out"], "sw26010 has room for 8 x 8 CPEs"),
    ],
)
def test_what_cannot_be_done_is_refused(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in invoke(*arguments, "--arch", "sw26010", status=2).stderr
    assert not any(tmp_path.iterdir())
