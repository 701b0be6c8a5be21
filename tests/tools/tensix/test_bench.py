"""The Tensix benchmark's counts and checks. Only the slow test compiles its baseline."""

import dataclasses
import json

import pytest
from click.testing import CliRunner

from waferlab.cosim.tensix import device
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.backends.opening import open_backend
from waferlab.firmware.errors import RunError
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.kernel import Expected
from waferlab.firmware.tensix.kernels import traffic
from waferlab.tools.cli import main
from waferlab.tools.tensix.bench import suite
from waferlab.tools.tensix.bench.flat import Outcome, flat_verilator
from waferlab.tools.tensix.bench.workload import Workload

BRIEF = "--work 1 --repeats 1"
QUICK = f"{BRIEF} --medium 2x1 --skip flat_verilator"


def bench(arguments, arch="wormhole-small", status=0):
    result = CliRunner().invoke(main, ["bench", "--arch", str(arch), *arguments.split()])
    assert result.exit_code == status, result.output
    return result


def test_it_reports_each_case_and_what_follows_from_them():
    report = json.loads(bench(f"{QUICK} --json").stdout)
    assert (report["arch"], report["vs_flat_verilator"]) == ("wormhole-small", None)
    for kernel, speedup in (("traffic", "thread_speedup"), ("gemm", "gemm_thread_speedup")):
        one, two = (report["cases"][name] for name in (kernel, f"{kernel}_two_threads"))
        assert (one["mesh"], one["threads"], two["threads"]) == ("2x1", 1, 2)
        assert (one["cycles"], one["busy_tile_cycles"]) == (two["cycles"], two["busy_tile_cycles"])
        assert report[speedup] == pytest.approx(one["seconds"][0] / two["seconds"][0])
        assert two["cycles_per_second"] == two["cycles"] / two["seconds"][0]
    streams = report["cases"]["traffic_two_threads"]
    assert report["busy_tile_cycles_per_second"] == streams["busy_tile_cycles_per_second"]
    assert 1.5 < report["busy_worker_cycles_per_second"] / streams["cycles_per_second"] <= 2
    assert report["cases"]["gemm_one_worker"]["mesh"] == "1x1"


def test_the_table_has_the_same_names_and_the_default_mesh_fits_the_preset():
    lines = bench(f"{BRIEF} --skip flat_verilator").stdout.splitlines()
    rows = {words[0]: words[1:] for words in map(str.split, lines) if words}
    assert (rows["case"][-1], rows["gemm_two_threads"][0]) == ("cycles/s", "3x3")
    assert rows["vs_flat_verilator"] == ["skipped"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--large 2x2", "the Tensix machine's benchmark has no --large mesh"),
        ("--medium 4x4", "wormhole-small has room for 3 x 3 workers"),
        ("--small 4x1", "wormhole-small has room for 3 x 3 workers"),
    ],
)
def test_a_mesh_that_it_cannot_use_is_refused(arguments, message):
    assert message in bench(arguments, status=2).stderr


def test_a_preset_file_picks_the_machine(tmp_path):
    file = tmp_path / "narrow.toml"
    file.write_text('version = 1\nbase = "wormhole-small"\nworker_columns = [1, 2]\n')
    assert "has room for 2 x 3 workers" in bench("--medium 3x1", file, status=2).stderr


def test_busy_tile_cycles_are_those_that_leave_a_trace(monkeypatch):
    traces = []
    monkeypatch.setattr(
        device, "open_backend", lambda *given: open_backend(*given[:2], [traces.append])
    )
    launch = suite.streaming(SMALL, (2, 1), 1).run_tiled(1)
    workers, others = (
        sum(len(each.workers) for each in traces),
        sum(len(each.routers) + len(each.dram) for each in traces),
    )
    assert others > 0
    assert (launch.cycles, launch.busy_tile_cycles) == (len(traces), workers + others)
    assert launch.counts == {"worker_cycles": workers}


def test_a_wrong_answer_fails_the_run():
    def expect(job):
        return {"sums": Expected(traffic.expect(job)["sums"].value + 1)}

    kernel = dataclasses.replace(traffic.KERNEL, expect=expect)
    with pytest.raises(RunError, match="sums is wrong"):
        Workload(kernel, SMALL, (1, 1), {"words": 1}).run_tiled(1)


def test_a_baseline_must_take_the_same_cycles_and_leave_the_same_memories():
    workload = suite.streaming(SMALL, (1, 1), 1)
    tiled, script, after = workload.record()

    def replay(cycles, memories):
        return suite.replayed(lambda _: Outcome(cycles, 2.0, memories), workload).run()

    assert replay(tiled.cycles, after).rate == tiled.busy_tile_cycles / 2
    with pytest.raises(RunError, match=r"cycles on flat_verilator, but [\d,]+ on the tiled engine"):
        replay(tiled.cycles + 1, after)
    l1 = Memory("l1", (0, 0))
    with pytest.raises(RunError, match="different answers"):
        replay(tiled.cycles, {**after, l1: script.memories[l1]})


@pytest.mark.slow
def test_flat_verilator_agrees_with_the_engine():
    report = json.loads(bench(f"{BRIEF} --medium 2x1 --json").stdout)
    flat, tiled = (report["cases"][name] for name in ("flat_verilator", "traffic_small"))
    assert flat["cycles"] == tiled["cycles"]
    assert report["vs_flat_verilator"] == pytest.approx(flat["seconds"][0] / tiled["seconds"][0])

    _, script, _ = suite.streaming(SMALL, (1, 1), 1).record()
    with pytest.raises(RunError, match="not over after 50 cycles"):
        flat_verilator(Floorplan(SMALL, 1, 1))(script._replace(cycle_limit=50))
