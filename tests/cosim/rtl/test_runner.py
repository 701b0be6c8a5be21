# amaranth: UnusedElaboratable=no
import pytest
from vcdvcd import VCDVCD

from tests.cosim.rtl import counters
from tests.cosim.rtl.counters import Counter, NestedCounter, TwoCounters
from tests.support.marks import slow
from waferlab.cosim.rtl import Design, build_simulation, run_cocotb
from waferlab.firmware.errors import InputError, RunError

on_both = pytest.mark.parametrize("simulator", ["verilator", "icarus"])


def run(tests, design=None, **options):
    return run_cocotb(design or TwoCounters(), counters.__name__, tests=tests, **options)


@on_both
def test_passing_tests_are_returned_and_stdout_stays_clean(simulator, capfd):
    assert run("counts", simulator=simulator) == ["counts"]
    assert capfd.readouterr().out == ""


@on_both
def test_a_failed_test_raises_with_its_assertion(simulator):
    with pytest.raises(RunError, match=r"(?s)tests failed: counts.*== 25"):
        run("counts", simulator=simulator, env={"EXPECTED": "25"})


def test_a_run_without_tests_raises():
    with pytest.raises(RunError, match="no cocotb test"):
        run("no_such_test")


def test_a_module_that_does_not_exist_raises_with_the_log():
    with pytest.raises(RunError, match="No module named 'absent'"):
        run_cocotb(TwoCounters(), "absent")


def test_a_crash_after_a_pass_raises():
    with pytest.raises(RunError, match="status 3"):
        run("counts|crashes")


@pytest.mark.slow
def test_only_a_debug_build_shows_internal_signals():
    with pytest.raises(RunError, match="tests failed: looks_inside"):
        run("looks_inside")
    assert run("looks_inside", debug=True) == ["looks_inside"]


@pytest.mark.slow
def test_a_changed_block_is_rebuilt():
    run("counts", TwoCounters(lambda: Counter(scale=3)), env={"EXPECTED": "72"})


@pytest.mark.slow
def test_a_precompiled_block_may_hold_another():
    run("counts", TwoCounters(NestedCounter), env={"EXPECTED": "48"})


def test_a_second_run_builds_nothing(capfd):
    run("counts")
    capfd.readouterr()
    run("counts")
    assert "compiling" not in capfd.readouterr().err


@on_both
def test_a_compiler_error_is_shown(simulator):
    with pytest.raises(RunError, match="syntax error"):
        build_simulation(Design("top", "module top; = endmodule\n", {}), simulator=simulator)


@pytest.mark.parametrize("simulator", [slow("verilator"), "icarus"])
def test_waves_of_a_failed_run_reach_inside_blocks(simulator, tmp_path):
    waves = tmp_path / "my run.vcd"
    with pytest.raises(RunError, match="tests failed"):
        run("counts", simulator=simulator, waves=waves, env={"EXPECTED": "0"})
    assert list(tmp_path.iterdir()) == [waves]
    dump = VCDVCD(str(waves))
    inside = {name for name in dump.signals if name.startswith("top.twice.")}
    names = "clk", "rst", "step[3:0]", "total[7:0]", "total~2[7:0]", "trace_port[7:0]"
    assert inside >= {f"top.twice.{name}" for name in names}
    assert not [name for name in dump.signals if "$" in name or "._" in name]
    assert [int(value, 2) for _, value in dump["top.twice.total[7:0]"].tv] == [0, 4, 8, 12, 16, 20]


@pytest.mark.parametrize(
    ("name", "message"), [("run.fst", r"ends in \.vcd"), ("absent/run.vcd", "cannot write waves")]
)
def test_a_bad_place_for_waves_is_refused(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run("counts", waves=tmp_path / name)
