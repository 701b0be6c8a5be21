"""`waferlab extrapolate` and `waferlab systems`, on the RTL."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from click.testing import CliRunner

from waferlab.firmware import WSE2
from waferlab.firmware.wse.kernels import allreduce
from waferlab.tools.cli import main
from waferlab.tools.extrapolate.subjects import stand_in
from waferlab.tools.tables import scaled

FEW = ("--sizes", "2,3,4x2,5,6,8")
SPINNER = """\
from waferlab.firmware import Program, assemble
from waferlab.firmware.wse.kernel import Kernel

def build(job):
    program = Program(job.width, job.height, job.arch)
    turns = 10 + 100 * (job.width > 6)
    loop = f"main: li t0, {turns}; 1: addi t0, t0, -1; bnez t0, 1b"
    program.place(assemble(f"{loop}; host.done; task.end"))
    return program

def run(job, device):
    return {"": device.launch("main")}

KERNEL = Kernel(outputs=(), build=build, run=run, expect=lambda job: {})
"""
LAYOUT = """param width: u16;
layout {
  @set_rectangle(width, 1);
  for (@range(u16, width)) |x| { @set_tile_code(x, 0, "pe.csl", .{ .turns = 4 * width }); }
  @export_name("go", fn() void);
}"""
PE = """param turns: u16;
fn go() void {
  for (@range(u16, turns)) |_| { _ = @random16(); }
  @tile_instruction("host.done");
}
comptime { @export_symbol(go); }"""
HOST = """import sys
from cerebras.sdk.runtime.sdkruntimepybind import SdkRuntime
runtime = SdkRuntime("out")
runtime.load(); runtime.run(); runtime.launch("go"); runtime.stop()
print("total (cycles): 1"); print(f"total (cycles) = {1000 * int(sys.argv[1]) + 5:,}")"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == status, result.stderr
    return result


def report(*arguments, status=0):
    return json.loads(invoke(*arguments, "--json", status=status).stdout)


def test_a_prediction_against_a_run_of_sixteen_times_the_pes():
    asked = "allreduce", "--mesh", "72x60", "--set", "method=chain"
    found, real = report("extrapolate", *asked), report("run", *asked)
    assert not found["simulated"]
    assert 16 * found["largest_run"] <= 72 * 60
    assert found["low"] == found["cycles"] == found["high"] == real["cycles"]
    assert found["law"] == "7 + 8 (W + H)"
    assert found["seconds"] == pytest.approx(real["cycles"] / 1.1e9)
    assert found["fabric_bytes_per_second"] * found["seconds"] == pytest.approx(
        4 * real["events"]["hops"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "settings", "cycles"),
    [
        ("chain-reduce", (), 3582),
        ("gemv", ("rows=2*{height}", "columns=2*{width}"), 2068),
        ("gemm", ("block=2",), 696),
        ("stream-gemm", ("rows=2", "hidden=2", "tokens=4"), 2664),
        ("stencil", ("depth=4",), 528),
        ("traffic", ("words=16",), 571),
    ],
)
def test_each_kernel_against_a_run_of_65536_pes(kernel, settings, cycles):
    asked = [kernel, "--mesh=256x256", *(f"--set={each}" for each in settings)]
    found = report("extrapolate", *asked)
    real = report("run", *(re.sub(r"2\*\{\w+\}", "512", each) for each in asked))
    assert (found["cycles"], real["cycles"], found["largest_run"]) == (cycles, cycles, 4096)


@pytest.mark.slow
def test_a_system_of_three_wafers_and_one_with_no_clock():
    arguments = (
        "extrapolate",
        "stencil",
        "--arch",
        "wse2",
        "--sizes",
        "5,6x5,7x5,5x7,6,6x7,8x6,8,9",
    )
    three, unclocked = (report(*arguments, "--system", each) for each in ("cs4", "cs1"))
    multiply_adds = 16 * 6 * 762 * 1172 - 2 * 762 * 1172 - 2 * 16 * (762 + 1172)
    assert three["flops"] == pytest.approx(3 * 2 * multiply_adds / three["cycles"] * 2.8e9)
    assert (unclocked["mesh"], unclocked["seconds"], unclocked["flops"]) == ("602x595", None, None)
    assert 0 < unclocked["utilisation"] < 1


@pytest.mark.slow
def test_tiles_side_by_side_and_the_page(tmp_path):
    (tmp_path / "mine.toml").write_text('version = 1\nbase = "wse2"\nname = "<b>mine"\n')
    arguments = ("--mesh", "9x9", "--arch", "wse2,mine.toml", "--clock", "2", "--report", "r.html")
    rows = invoke("extrapolate", "broadcast", *arguments, *FEW).stdout.splitlines()
    assert rows[0].split() == ["tile", "wse2", "<b>mine"]
    assert rows[2].split() == ["cycles", "34", "34"]
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed((tmp_path / "r.html").read_text())
    assert not {"b", "script", "link"} & {tag for tag, _ in tags}
    assert [each["src"][:18] for tag, each in tags if tag == "img"] == ["data:image/svg+xml"] * 2


def test_a_law_that_fails_gives_no_number(tmp_path):
    (tmp_path / "spin.py").write_text(SPINNER)
    found = report(
        "extrapolate", "spin.py", "--system", "cs2", *FEW, "--report", "r.html", status=1
    )
    assert [found[key] for key in ("ok", "cycles", "low", "high", "seconds")] == [
        False,
        *[None] * 4,
    ]
    assert "the law fails its test: at 8x8" in found["failure"]
    assert "No number is given" in (tmp_path / "r.html").read_text()


def test_a_small_mesh_is_simulated_and_labelled_so():
    found = report("extrapolate", "broadcast", "--mesh", "64x64")
    assert (found["cycles"], found["simulated"], len(found["runs"])) == (144, True, 1)
    assert "simulated" in invoke("extrapolate", "broadcast", "--mesh", "4x4").stdout


def test_a_mesh_is_simulated_if_its_law_fails_and_it_may_be(tmp_path):
    (tmp_path / "spin.py").write_text(
        SPINNER.replace("10 + 100 * (job.width > 6)", "job.width % 7 + 1")
    )
    asked = "extrapolate", "spin.py", "--mesh", "70x60"
    found, real = report(*asked), report("run", *asked[1:])
    assert (found["simulated"], found["cycles"]) == (True, real["cycles"])
    assert report(*asked, "--largest-run", "256", status=1)["cycles"] is None


def test_the_work_on_each_pe_must_stay_the_same():
    arguments = ("extrapolate", "gemv", "--mesh", "99x99", *FEW, "--set", "columns=2*{width}")
    assert "rows=8*{height}" in invoke(*arguments, "--set", "rows=16", status=2).stderr
    assert report(*arguments, "--set", "rows=4*{height}", "--tolerance", "5")["ok"]


@pytest.mark.slow
def test_a_csl_project(tmp_path):
    for name, text in {"layout.csl": LAYOUT, "pe.csl": PE, "run.py": HOST}.items():
        (tmp_path / name).write_text(text)
    found = report(
        *("extrapolate", "--mesh", "700x1", "--sizes", "1x1,2x1,3x1,5x1", "--figure", "(cycles)"),
        *("--command", "cslc layout.csl --arch={arch} --params=width:{width}"),
        *("--command", "cs_python run.py {width}"),
    )
    assert (found["cycles"], found["largest_run"]) == (700_005, 5)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("gemm",), 2, "--mesh or --system"),
        (("--system", "cs2"), 2, "either a kernel or --command"),
        (("gemm", "--system", "cs2", "--sizes", "2,3,3"), 2, "at least 4 different sizes"),
        (("gemm", "--system", "cs2", "--set", "block=900"), 2, "at 8x8 on wse2: a float32 product"),
        (("allreduce", "--system", "cs2", *FEW), 2, "a side under 14 PEs"),
        (("--system", "cs2", "--command", "true"), 2, "no command has {width}"),
        (("--system", "cs2", "--command", "echo {width}"), 2, "ran no cycles"),
        (("--system", "cs2", "--command", "echo no {width}; exit 3"), 1, "ended with 3"),
    ],
)
def test_what_goes_wrong(arguments, status, message):
    assert message in invoke("extrapolate", *arguments, status=status).stderr


@pytest.mark.slow
def test_systems():
    found = {each["name"]: each for each in report("systems")["systems"]}
    assert list(found) == ["WSE-1", "WSE-2", "WSE-3", "WSE-3 Turbo", "CS-4"]
    for name, flops, memory in (("WSE-2", 8, 24), ("WSE-3", 16, 48)):
        figures = found[name]["figures"]
        assert figures["dense_f16_flops"]["per_tile_cycle"] == pytest.approx(flops, 0.01)
        assert figures["memory_bytes_per_second"]["per_tile_cycle"] == pytest.approx(memory, 0.01)
        assert figures["fabric_bits_per_second"]["per_tile_cycle"] == pytest.approx(256, 0.02)
    assert found["WSE-3"]["figures"]["dense_f16_flops"]["gap"] == pytest.approx(0.6, 0.02)
    assert "WSE-1: the wse2 tile, since it has no preset" in invoke("systems").stdout


def test_the_published_allreduce_takes_a_cycle_for_each_hop_of_the_diameter():
    kernel = str(Path(__file__).parents[3] / "examples" / "centre_allreduce.py")
    sizes = "16x16,24x16,16x24,32x16,16x32,24x24,48x16,16x48"
    assert report("extrapolate", kernel, "--system", "cs1", "--sizes", sizes)["law"].endswith(
        "+ (W + H)"
    )


def test_a_wafers_allreduce_is_predicted_from_meshes_that_behave_as_it_does():
    found = report("extrapolate", "allreduce", "--system", "cs2", "--largest-run", "400")
    assert (found["law"], found["cycles"]) == ("93 + (W + H)", 1846)
    assert min(min(each["width"], each["height"]) for each in found["runs"]) == 14


def test_the_small_runs_use_the_method_that_the_target_would():
    job = {"words": "1000"}, WSE2
    assert stand_in(allreduce.KERNEL, *job, (757, 996)) == ({"method": "centre", **job[0]}, 1)
    assert stand_in(allreduce.KERNEL, *job, (99, 99)).settings["method"] == "chain"


def test_si_prefixes():
    shown = [scaled(each, "s") for each in (0, 1.2755e-5, 0.9996, 999.6, 7.48e15)]
    assert shown == ["0 s", "12.8 µs", "1 s", "1 ks", "7.48 Ps"]
