"""The Sunway benchmark's counts and checks. Only the slow test compiles tiles of its own."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from waferlab.cosim.sunway import device
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.firmware.errors import RunError
from waferlab.firmware.kernel import Expected
from waferlab.firmware.sunway.arch import SMALL
from waferlab.tools.cli import main
from waferlab.tools.sunway.bench import suite
from waferlab.tools.sunway.bench.flat import Outcome


@pytest.fixture
def traces(monkeypatch):
    found = []
    monkeypatch.setattr(
        device, "open_backend", lambda *given: open_backend(*given[:2], [found.append])
    )
    return found


def test_core_cycles_are_those_that_leave_a_trace(traces):
    launch, _ = suite.alone(SMALL, (1, 1), 1).record(1)
    cores, controllers = (
        sum(len(getattr(each, name)) for each in traces) for name in ("cores", "controllers")
    )
    assert controllers > 0
    assert (launch.cycles, launch.busy_tile_cycles) == (len(traces), cores + controllers)
    assert launch.counts == {"core_cycles": cores}


def test_a_wrong_answer_fails_the_run(traces):
    workload = suite.alone(SMALL, (1, 1), 1)
    with pytest.raises(RunError, match="sum is wrong"):
        workload._replace(expected={"sum": Expected(np.array([1.0]))}).record(1)


def test_a_baseline_must_take_the_same_cycles_and_give_the_same_answers(traces):
    workload = suite.alone(SMALL, (1, 1), 1)
    tiled, _ = workload.record(1)
    outcomes = [(tiled.cycles, b""), (tiled.cycles + 1, b""), (tiled.cycles, b"?")]

    def baseline(steps):
        cycles, more = outcomes.pop(0)
        answers = b"".join(step.data for step in steps if step.action == "peek")
        return Outcome(cycles, 2.0, answers + more)

    case = suite.replayed(baseline, workload)
    assert case.run().rate == tiled.busy_tile_cycles / 2
    with pytest.raises(RunError, match=r"cycles on flat_verilator, but [\d,]+ on the tiled engine"):
        case.run()
    with pytest.raises(RunError, match="different answers"):
        case.run()


@pytest.mark.slow
def test_flat_verilator_agrees_with_the_engine():
    arguments = "--arch sw26010-small --work 1 --repeats 1 --small 1x1 --medium 2x1 --json"
    result = CliRunner().invoke(main, ["bench", *arguments.split()])
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    cases = report["cases"]
    pairs = {
        "vs_flat_verilator": ("gemm_small", "flat_verilator"),
        "mpe_vs_flat_verilator": ("mpe_small", "flat_verilator_mpe"),
        "thread_speedup": ("gemm_two_threads", "gemm"),
        "mpe_thread_speedup": ("mpe_two_threads", "mpe"),
    }
    for figure, names in pairs.items():
        ours, other = (cases[name] for name in names)
        assert ours["cycles"] == other["cycles"]
        assert report[figure] == pytest.approx(other["seconds"][0] / ours["seconds"][0])
    assert report["core_cycles_per_second"] == cases["gemm_two_threads"]["core_cycles_per_second"]
