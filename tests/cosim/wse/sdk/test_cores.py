"""A folder that the first release wrote, and the cores that its runs leave for debug_util."""

import json
import shutil
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

from waferlab.cosim.run.failures import Stalled
from waferlab.cosim.wse.sdk import core
from waferlab.cosim.wse.sdk.debug import debug_util
from waferlab.cosim.wse.sdk.platform import SimfabConfig, get_simulator
from waferlab.cosim.wse.sdk.runtime import SdkRuntime
from waferlab.firmware import InputError, Program
from waferlab.firmware.csl import folder

# Its `out` is never compiled again: it stands for what users have saved in version 1.
RELEASED = Path(__file__).with_name("released")
DATA = np.arange(1, 7, dtype=np.float32)


@pytest.fixture(autouse=True)
def _out(_on_the_model_in_an_empty_folder):
    shutil.copytree(RELEASED / "out", "out")


def started(**config):
    runtime = SdkRuntime("out", get_simulator(SimfabConfig(**config)))
    runtime.load()
    runtime.run()
    runtime.memcpy_h2d(runtime.get_id("data"), DATA, 0, 0, 2, 1, 3)
    return runtime


@pytest.fixture
def later(monkeypatch):
    """debug_util, as in a process that has run nothing."""

    def opened(**options):
        monkeypatch.setattr(SdkRuntime, "_loaded", weakref.WeakValueDictionary())
        return debug_util("out", **options)

    return opened


def data(debug):
    return debug.get_symbol_rect(((4, 1), (2, 1)), "data", np.float32).ravel().tolist()


# Its tile is that release's, so its engine is one that no other test needs.
@pytest.mark.parametrize(
    "backend", ["model", pytest.param("tiled", marks=pytest.mark.slow)], indirect=True
)
def test_the_released_folder_runs_and_another_process_reads_its_end(backend):
    assert json.loads(Path("out/out.json").read_text())["version"] == 1
    runtime, sums = started(), np.zeros(3, np.float32)
    assert (runtime.output.params, runtime.output.fabric_dims) == ({"count": "3"}, (9, 3))
    runtime.launch("scale", 10.0, nonblock=True)
    runtime.memcpy_d2h(sums, 1, 1, 0, 1, 1, 3, streaming=True)
    runtime.stop()
    assert sums.tolist() == [14, 25, 36]
    script = """
from waferlab.cosim.wse.sdk.debug import debug_util
debug = debug_util("out")
print(debug.get_symbol(5, 1, "data", "float32"), debug.read_trace(5, 1, "steps"))
"""
    read = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert read.stdout == "[4. 5. 6.] [8]\n", read.stderr


def test_a_dump_holds_its_moment_and_a_new_run_forgets_the_last(later):
    runtime = started()
    runtime.dump_core("first.core")
    runtime.memcpy_h2d(runtime.get_id("data"), -DATA, 0, 0, 2, 1, 3)
    runtime.stop()
    assert data(debug_util("out", corefile="first.core")) == DATA.tolist()
    assert data(later()) == (-DATA).tolist()
    with pytest.raises(InputError, match="no symbol dta; did you mean data"):
        later().get_symbol(4, 1, "dta", np.uint8)
    with pytest.raises(InputError, match="is not a variable"):
        later().get_symbol(4, 1, "export.scale", np.uint8)
    started()
    with pytest.raises(InputError, match="no run of"):
        data(later())


def test_a_run_that_fails_leaves_a_core(later):
    runtime = started()
    runtime.memcpy_d2h(np.zeros(1, np.float32), 1, 1, 0, 1, 1, 1, streaming=True, nonblock=True)
    with pytest.raises(Stalled):
        runtime.stop()
    assert data(later()) == DATA.tolist()


def test_a_large_core_is_written_only_if_it_is_asked_for(later, monkeypatch):
    monkeypatch.setattr(core, "MOST_BYTES", 10)
    started().stop()
    with pytest.raises(InputError, match="dump_core=True"):
        data(later())
    started(dump_core=True, core_path="big.core").stop()
    assert data(later()) == data(later(corefile="big.core")) == DATA.tolist()


def test_no_other_file_is_replaced():
    for name in ("out/out.core", "mine"):
        Path(name).write_text("notes")
    runtime = started()
    runtime.stop()
    for attempt in (
        lambda: runtime.dump_core("mine"),
        lambda: started(dump_core=True, core_path="mine"),
    ):
        with pytest.raises(InputError, match=r"would replace .*mine"):
            attempt()
    assert Path("out/out.core").read_text() == Path("mine").read_text() == "notes"


def test_a_wrong_core_is_refused(later):
    started().stop()
    good = Path("out/out.core").read_bytes()
    for contents, message in [
        (good[:-9], "cut off or damaged"),
        (good[:12], "cut off or damaged"),
        (good.replace(b'"version": 1', b'"version": 2'), "version 2.*upgrade waferlab"),
        (b"\x7fELF", "not a core file of waferlab's"),
    ]:
        Path("bad.core").write_bytes(contents)
        with pytest.raises(InputError, match=message):
            data(later(corefile="bad.core"))
    folder.save(folder.Output(Program(2, 1), fabric_offsets=(4, 1)), Path("out"))
    with pytest.raises(InputError, match="is not of the program now in"):
        data(later())


def test_a_users_log_and_statistics_stay(capsys, monkeypatch):
    for name in ("sim.log", "sim_stats.json"):
        Path(name).write_text("notes")
    for _ in range(2):
        started().stop()
    assert "sim.log is not waferlab's, so this run writes sim.1.log" in capsys.readouterr().err
    made = ["sim.1.log", "sim.log", "sim_stats.1.json", "sim_stats.json"]
    assert sorted(map(str, Path().glob("sim*"))) == made
    monkeypatch.setenv("WAFERLAB_STATISTICS", "sim.log")
    with pytest.raises(InputError, match="would replace"):
        started()
    assert Path("sim.log").read_text() == Path("sim_stats.json").read_text() == "notes"
