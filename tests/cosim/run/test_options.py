from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

from waferlab.cosim.run.options import TYPED, RunOptions, from_environment
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Rect
from waferlab.tools.run_flags import run_flags

# For each option: its flag, its variable's text, and the value that both must give.
SPELLINGS = {
    "backend": ("--backend=Model", "Model", "model"),
    "port": ("--port=/dev/x", "/dev/x", "/dev/x"),
    "lockstep": ("--no-lockstep", "0", False),
    "threads": ("--threads=3", "3", 3),
    "lanes": ("--lanes=8", "8", 8),
    "sleep": ("--check-sleep --no-sleep", "check", "check"),
    "seed": ("--seed=7", "7", 7),
    "max_cycles": ("--max-cycles=2000", "2,000", 2000),
    "waves": ("--waves=w.vcd", "w.vcd", "w.vcd"),
    "report": ("--report=r.html", "r.html", "r.html"),
    "trace": ("--trace=t.json", "t.json", "t.json"),
    "pes": ("--pe=1,2 --pe=0..3,0", "1,2 0..3,0", [Rect(1, 2), Rect(0, 0, 4)]),
    "window": ("--cycles=5..9", "5..9", range(5, 10)),
    "warn": ("--warn", "yes", True),
    "races": ("--races=4", "4", 4),
}


@pytest.mark.parametrize("name", TYPED)
def test_the_flag_and_the_variable_agree(name, monkeypatch):
    flags, text, value = SPELLINGS[name]
    command = click.command()(run_flags()(lambda given: given))
    result = CliRunner().invoke(command, flags.split(), standalone_mode=False)
    assert result.return_value[name] == value
    monkeypatch.setenv(TYPED[name].variable, text)
    assert from_environment()[name] == value


@pytest.mark.parametrize(
    ("given", "backend"),
    [
        ({}, "tiled"),
        ({"threads": 2}, "tiled"),
        ({"debug": True}, "cocotb"),
        ({"port": "/dev/x"}, "serial"),
    ],
)
def test_an_option_may_select_the_back_end(given, backend):
    assert RunOptions(**given).backend_name == backend


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"threads": 1.5}, "threads must be 1 to 1024, as a whole number, not 1.5"),
        ({"lanes": 4}, "lanes cannot be 4: choose from 1, 8, 16, 32"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"races": 1}, "races must be 2 to 10000"),
        ({"max_cycles": "9"}, "max_cycles must be at least 1"),
        ({"sleep": "doze"}, "choose from skip, simulate, check"),
        ({"debug": True, "threads": 2}, "the cocotb back end has no threads option: use tiled"),
        ({"warn": True, "lockstep": False}, "they need lockstep"),
        ({"window": range(4)}, "only for waves"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(InputError, match=message):
        RunOptions(**given)


def test_values_take_their_usual_form(tmp_path):
    options = RunOptions(max_cycles=1e7, seed=np.int64(3), trace=str(tmp_path / "t.json"))
    assert (type(options.max_cycles), type(options.seed)) == (int, int)
    assert options.recordings == {"trace": Path(tmp_path, "t.json")}


def test_a_machine_may_refuse_all_but_some():
    RunOptions(seed=1, max_cycles=int("1000000")).refuse_all_but("it", "seed")
    with pytest.raises(InputError, match="it has no max_cycles option"):
        RunOptions(max_cycles=None).refuse_all_but("it", "seed")
