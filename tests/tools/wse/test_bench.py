"""The benchmark's arithmetic and checks. Its baselines take too long to compile for CI."""

import dataclasses
import json

import pytest
from click.testing import CliRunner

from waferlab.cosim.rtl import build_simulation, export_verilog
from waferlab.firmware import WSE2, RunError
from waferlab.firmware.wse.kernel import Expected
from waferlab.firmware.wse.kernels.traffic import KERNEL
from waferlab.hdl.wse.mesh import Mesh
from waferlab.tools.cli import main
from waferlab.tools.speed.suite import Case, Launch, Suite
from waferlab.tools.wse.bench import baselines, pipeline, suite, workload
from waferlab.tools.wse.bench.workload import Workload

QUICK = "--small 3x2 --medium 6x6 --large 8x8 --mixed 5x2 --work 3600"
QUICK += " --skip stock_cocotb --skip flat_verilator"


def bench(arguments):
    return CliRunner().invoke(main, ["bench", *arguments.split()])


def test_it_reports_each_case_and_what_follows_from_them():
    result = bench(f"{QUICK} --repeats 2 --json")
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    assert (report["vs_stock_cocotb"], report["vs_flat_verilator"]) == (None, None)
    one, two = (report["cases"][name] for name in ("tiled_medium", "tiled_medium_two_threads"))
    assert (one["mesh"], one["words"], one["threads"], two["threads"]) == ("6x6", 100, 1, 2)
    assert (one["cycles"], one["busy_tile_cycles"]) == (two["cycles"], two["busy_tile_cycles"])
    # Every PE works on every word, but waits for its stream to arrive.
    assert 36 * 100 < two["busy_tile_cycles"] < 36 * two["cycles"]
    assert len(two["seconds"]) == 2
    assert report["busy_tile_cycles_per_second"] == two["busy_tile_cycles"] / min(two["seconds"])
    assert report["thread_speedup"] == pytest.approx(min(one["seconds"]) / min(two["seconds"]))
    assert 512 < report["bytes_per_tile"] < WSE2.sram_bytes
    assert {"llvmlite", "cocotb"} <= report["versions"].keys()
    lanes, lane = (report["cases"][name] for name in ("tiled_csl", "tiled_csl_one_lane"))
    assert (lanes["cycles"], lanes["busy_tile_cycles"]) == (
        lane["cycles"],
        lane["busy_tile_cycles"],
    )
    assert 0 < lane["busy_tile_cycles"] < 10 * lane["cycles"] / 2  # PEs wait for each other


def test_the_table_has_the_same_names():
    result = bench(f"{QUICK} --repeats 1")
    assert result.exit_code == 0, result.output
    rows = {words[0]: words[1:] for words in map(str.split, result.stdout.splitlines()) if words}
    assert rows["vs_stock_cocotb"] == ["skipped"]
    assert rows["tiled_large_two_threads"][0] == "8x8"
    assert {"thread_speedup", "busy_tile_cycles_per_second", "bytes_per_tile"} <= rows.keys()


def test_cases_take_turns_and_ratios_are_of_their_best_rates():
    seconds = {
        "tiled_small": [2, 1],
        "tiled_medium": [3, 4],
        "tiled_medium_two_threads": [2, 5],
        "tiled_large_two_threads": [8, 4],
        "tiled_csl": [2, 3],
        "tiled_csl_one_lane": [7, 6],
        "stock_cocotb": [20, 30],
        "flat_verilator": [5, 4],
    }
    order = []

    def case(name):
        def run():
            order.append(name)
            return Launch(10, 100, seconds[name].pop(0), {"bytes_per_tile": len(name)})

        return Case((1, 1), 1, {}, run)

    report = Suite("traffic", {name: case(name) for name in seconds}, suite.HEADLINES).measure(2)
    assert order == 2 * list(seconds)
    del report["cases"]
    assert report == pytest.approx(
        {
            "vs_stock_cocotb": 20,
            "vs_flat_verilator": 4,
            "thread_speedup": 1.5,
            "large_mesh_ratio": 0.5,
            "csl_lane_speedup": 3,
            "busy_tile_cycles_per_second": 50,
            "bytes_per_tile": len("tiled_large_two_threads"),
        }
    )


def test_a_wrong_answer_fails_the_run(monkeypatch):
    def expect(job):
        return {"sums": Expected(KERNEL.expect(job)["sums"].value + 1)}

    monkeypatch.setattr(workload, "KERNEL", dataclasses.replace(KERNEL, expect=expect))
    result = bench(QUICK)
    assert result.exit_code == 1
    assert "sums is wrong" in result.stderr


def test_a_wrong_answer_of_the_csl_program_fails_it_too(monkeypatch):
    monkeypatch.setattr(pipeline, "_halved", int)
    result = bench(QUICK)
    assert result.exit_code == 1
    assert "digests are wrong" in result.stderr


def test_a_bad_size_names_its_option():
    result = bench("--large 100")
    assert result.exit_code == 2
    assert "--large" in result.stderr


@pytest.fixture(scope="module")
def replay():
    """The cocotb baseline's driver, on a build that the back end's tests share."""
    simulation = build_simulation(export_verilog(Mesh(WSE2, 3, 2)))
    return baselines.under_cocotb(simulation)


@pytest.fixture(scope="module")
def outcome(replay):
    return replay(Workload(WSE2, (3, 2), 600).record().script)


def replayed(baseline, work=600):
    return suite.replayed("baseline", baseline, Workload(WSE2, (3, 2), work)).run()


def test_a_replay_agrees_with_the_engine(outcome):
    assert replayed(lambda _script: outcome)[:2] == Workload(WSE2, (3, 2), 600).run_tiled(1)[:2]


def test_a_replay_of_a_shorter_launch_fails(outcome):
    with pytest.raises(RunError, match=r"took \d+ cycles on baseline, but \d+ on the tiled engine"):
        replayed(lambda _script: outcome, work=660)


def test_a_replay_with_another_answer_fails(outcome):
    first, (*others, last) = outcome.replies
    with pytest.raises(RunError, match="different answers"):
        replayed(lambda _script: outcome._replace(replies=[first, [*others, last ^ 1]]))


def test_a_replay_that_outlasts_its_limit_fails(replay):
    with pytest.raises(RunError, match="SimTimeoutError"):
        replayed(lambda script: replay(dataclasses.replace(script, cycle_limit=50)))
