import json
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.models.config import Transformer, read_config
from waferlab.firmware.graph.nodes import DType
from waferlab.firmware.wse.streaming import encoding
from waferlab.firmware.wse.streaming.traffic import Cost
from waferlab.tools.cli import main
from waferlab.tools.wse.training.calibration import Trial, calibrate, check
from waferlab.tools.wse.training.prediction import Predictor
from waferlab.tools.wse.training.timing import Sample, Timing, fitted
from waferlab.tools.wse.training.workload import Workload

GPT = Path(__file__).parents[3] / "examples" / "training" / "gpt-1.3b.json"
LLAMA = Transformer(False, 3, 64, 4, 2, 16, 128, 100, 64, tied=False)
SMALL = Workload(LLAMA, 32, DType.BF16)
UNFITTED = Timing({})


def extrapolate(*words):
    return CliRunner().invoke(main, ["extrapolate", *map(str, words)])


def test_the_fit_finds_what_the_runs_show_and_leaves_the_rest():
    costs = [Cost({"slow": 1000 * a, "right": 1000 * b, "rare": 1}, 0) for a, b in [(1, 9), (8, 2)]]
    cycles = [1.5 * each.terms["slow"] + each.terms["right"] + 101 for each in costs]
    timing = fitted([Sample(*each, sum(cycles)) for each in zip(costs, cycles, strict=True)])
    found = [timing.constants[name] for name in ("slow", "right", "rare")]
    assert found == pytest.approx([1.5, 1, 1], abs=0.02)


def test_steps_that_share_a_cost_are_alike():
    trial = Trial(6, 4, samples=2, sequence=8, heads=2, head_size=8, layers=2)
    planned = trial.planned(replace(SMALL, recompute=True), ClusterSettings())
    plan = planned.plan
    assert planned.costs == [encoding.cost(step, plan.target) for step in plan.steps]
    assert len(set(map(id, planned.costs))) < len(plan.steps) / 2


def test_even_the_unfitted_timing_is_near_a_run():
    trial = Trial(4, 4, samples=4, sequence=8, heads=2, head_size=8)
    assert abs(check(UNFITTED, SMALL, ClusterSettings(), trial).error) < 0.1


def test_a_batch_that_does_not_fit_takes_several_passes():
    predictor = Predictor(SMALL, ClusterSettings(mesh=(8, 8)))
    assert predictor.parameters == 3 * (2 * 64 * (64 + 32 + 1) + 3 * 64 * 128) + 2 * 6400 + 64
    full = predictor.predict(UNFITTED, 4, None)
    assert (full["passes"], full["batch"]) == (1, 4 * full["samples_per_pass"])
    assert full["sram_bytes"] <= 49152
    thrice = predictor.predict(UNFITTED, 4, 3 * full["batch"])
    assert thrice["passes"] == 3
    assert thrice["cycles"] == pytest.approx(3 * full["cycles"], rel=0.02)


def test_a_larger_cluster_gains_no_larger_buffers():
    """With them, 16 systems would be more than 16 times as fast as one."""
    assert len({ClusterSettings(wafers).link(757).buffer for wafers in (1, 16, 1024)}) == 1


def test_a_slow_link_becomes_the_bottleneck():
    one_layer = replace(SMALL, shape=replace(LLAMA, layers=1))
    fast, slow = (
        Predictor(one_layer, ClusterSettings(mesh=(4, 4), link_gbps=rate)).predict(UNFITTED, 1, 1)
        for rate in (1200, 0.1)
    )
    assert (fast["bottleneck"], slow["bottleneck"]) == ("the wafers", "the link to the wafers")


def test_a_sequence_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match=r"2x2 PEs: each needs [\d,]+ bytes and has 49,152"):
        Predictor(replace(SMALL, sequence=512), ClusterSettings(mesh=(2, 2)))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([GPT], "is a model, not a kernel: add --train"),
        (["absent.json", "--train"], "cannot read absent.json"),
        ([GPT, "--train", "--systems", "1,4096"], "4096 is not in the range 1<=x<=2048"),
    ],
)
def test_bad_input(words, message):
    result = extrapolate(*words)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.slow
def test_a_published_model_on_whole_wafers():
    result = extrapolate(GPT, "--train", "--system", "cs2", "--json")
    report = json.loads(result.stdout)
    assert (report["ok"], report["parameters"]) == (True, 1_315_723_264)
    assert [each["systems"] for each in report["results"]] == [1, 16, 2048]
    assert 14.5 < report["results"][1]["speed_up"] <= 16


@pytest.mark.slow
@pytest.mark.parametrize(
    "like",
    [
        Workload(read_config(GPT), 0, DType.F32),
        Workload(LLAMA, 0, DType.BF16, recompute=True),
        Workload(LLAMA, 0, DType.F32, density=0.2),
    ],
    ids=["gpt", "llama", "sparse"],
)
def test_the_timing_holds_on_a_larger_mesh_and_more_wafers(like):
    larger = Trial(16, 16, samples=2, sequence=64, heads=4, head_size=24, wafers=4)
    found = check(calibrate(like, ClusterSettings()), like, ClusterSettings(), larger)
    print(found)
    assert abs(found.error) < 0.05
