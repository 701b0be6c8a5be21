import json
import shlex

import pytest
from click.testing import CliRunner

from waferlab.cosim.wse.backends.model import ModelBackend
from waferlab.firmware import Program, RunError, assemble_file, load_arch
from waferlab.firmware.wse.arch import PRESETS
from waferlab.tools.cli import main


def fuzz(*arguments):
    return CliRunner().invoke(main, ["fuzz", *map(str, arguments)])


def on_model(*arguments):
    return fuzz("--backend", "model", "--mesh", "2x1", *arguments)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_few_seeds_pass_in_lockstep(preset):
    result = fuzz("--arch", preset, "--count", 4, "--json")
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    assert (report["backend"], report["passed"]) == ("tiled", 4)
    assert report["pes"]["finished"] >= 4
    assert report["checked"] > 10 * report["cycles"] > 10_000


def test_the_model_alone_is_not_called_right():
    assert "result          ran, with nothing compared" in on_model("--count", 1).stdout


def test_some_seeds_run_back_to_back():
    report = json.loads(fuzz("--arch", "small", "--count", 4, "--back-to-back", "--json").stdout)
    assert (report["passed"], report["without_reset"]) == (4, 1)


def test_a_failure_without_a_reset_is_repeated_from_the_last_reset(monkeypatch):
    peek, meshes = ModelBackend.peek, []

    def fails_the_second_time(self, *arguments):
        meshes.append(self)
        if meshes.count(self) > 1:
            raise RunError("stale")
        return peek(self, *arguments)

    monkeypatch.setattr(ModelBackend, "peek", fails_the_second_time)
    result = on_model("--count", 20, "--back-to-back")
    failure, command = result.stderr.splitlines()[:2]
    assert failure.endswith("failed: stale")
    assert command.endswith("--count 2 --back-to-back")
    words = shlex.split(command.removeprefix("to repeat it: waferlab fuzz"))
    assert fuzz(*words).stderr.startswith(failure)


def test_the_default_checks_sleep_as_well(monkeypatch):
    def refuse(_case, choice, _max_cycles):
        raise RunError(f"{choice.backend_name}, lockstep={choice.lockstep}, sleep={choice.sleep}")

    monkeypatch.setattr("waferlab.cosim.wse.fuzzing.run_random", refuse)
    assert "tiled, lockstep=True, sleep=check" in fuzz("--seed", 0).stderr


def test_waves_keep_lockstep(tmp_path, monkeypatch):
    def refuse(_case, choice, _max_cycles):
        raise RunError(
            f"{choice.backend_name}, lockstep={choice.lockstep}, waves={choice.waves.name}"
        )

    monkeypatch.setattr("waferlab.cosim.wse.fuzzing.run_random", refuse)
    result = fuzz("--seed", 0, "--waves", tmp_path / "w.vcd")
    assert "tiled, lockstep=True, waves=w.vcd" in result.stderr
    assert "--backend cocotb" in fuzz("--seed", 0, "--backend", "cocotb").stderr


def test_waves_may_go_in_the_folder_that_save_makes(tmp_path):
    found = tmp_path / "found"
    result = fuzz("--mesh", "1x1", "--seed", 17, "--save", found, "--waves", found / "17.vcd")
    assert result.exit_code == 0, result.output
    assert {"17.vcd", "seed_17"} <= {each.name for each in found.iterdir()}


def test_the_table_says_what_was_not_reached():
    result = on_model("--arch", "tiny", "--count", 4)
    assert result.exit_code == 0, result.output
    assert "4 passed, 0 failed" in result.stdout
    assert "multi_hop" in result.stdout  # two PEs are too few for it
    assert "range_filter" not in result.stdout  # tiny has no filters


def test_a_failure_prints_the_command_that_repeats_it():
    result = on_model("--arch", "random:2", "--seed", 7, "--count", 3, "--max-cycles", 5)
    assert result.exit_code == 1
    assert "1 of 1 seeds failed" in result.stderr
    failure, command = result.stderr.splitlines()[:2]
    assert failure == "seed 7 failed: the mesh was still awake after 5 cycles"
    words = shlex.split(command.removeprefix("to repeat it: waferlab fuzz"))
    assert fuzz(*words).stderr == result.stderr


def test_a_crash_is_a_failure_and_is_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(ModelBackend, "peek", lambda *_: 1 // 0)
    result = on_model("--count", 2, "--keep-going", "--json", "--save", tmp_path / "found")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"], report["passed"]) == (1, False, 0)
    assert [each["seed"] for each in report["failures"]] == [0, 1]
    assert "ZeroDivisionError" in report["failures"][0]["failure"]
    assert sorted(each.name for each in (tmp_path / "found").iterdir()) == ["seed_0", "seed_1"]


def test_saved_sources_assemble_to_the_saved_program(tmp_path):
    assert on_model("--arch", "random:1", "--seed", 3, "--save", tmp_path).exit_code == 0
    folder = tmp_path / "seed_3"
    program, arch = Program.load(folder / "random.program"), load_arch(folder / "arch.toml")
    assert program.arch == arch
    assert assemble_file(folder / "pe_1_0.s", arch=arch).data == program.images[1].data


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--arch", "random:x"), "write a random tile as random:N"),
        (("--arch", "wse9"), "no preset is named 'wse9'"),
        (("--mesh", "2048x2048"), "at most 256 PEs"),
        (("--count", 0), "--count"),
        (("--waves", "w.vcd"), "--waves needs a lone --seed"),
        (("--save", __file__), "is a file"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    result = fuzz(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
