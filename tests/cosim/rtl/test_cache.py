import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from waferlab.cosim.rtl import cached
from waferlab.firmware.errors import InputError

# Builds by a tool that has a child of its own. Both hold the pipe that is their argument.
SLOW_BUILD = """
import sys
from waferlab.cosim.rtl import cached, run_tool

def build(folder):
    (folder / "product").write_text("half")
    script = 'exec 3>"$0"; sleep 600 & echo started >&3; wait'
    run_tool(["sh", "-c", script, sys.argv[1]], folder=folder)

cached("thing", ["key"], build)
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WAFERLAB_CACHE", str(tmp_path / "my cache"))
    return tmp_path / "my cache"


def product(key, text):
    folder = cached("thing", key, lambda folder: (folder / "product").write_text(text))
    return (folder / "product").read_text()


def test_an_entry_is_built_once_for_its_key():
    assert product(["a", "b"], "first") == "first"
    assert product(["a", "b"], "second") == "first"
    assert product(["ab"], "third") == "third"


@pytest.mark.parametrize("signal", [2, 9], ids=["ctrl-c", "killed"])
def test_a_stopped_build_leaves_no_entry_and_no_process(signal, cache, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen([sys.executable, "-c", SLOW_BUILD, pipe]) as run, pipe.open() as tool:
        assert tool.readline() == "started\n"
        run.send_signal(signal)
        assert tool.read() == ""  # returns once no process holds the pipe
    assert product(["key"], "whole") == "whole"
    assert not list(cache.glob("thing/*partial*"))


def test_two_runs_at_once_share_one_build():
    building, waited, builds = threading.Event(), threading.Event(), []

    def build(folder):
        builds.append(folder)
        building.set()
        waited.wait()
        (folder / "product").write_text("whole")

    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(cached, "thing", ["key"], build)
        building.wait()
        second = threads.submit(cached, "thing", ["key"], build)
        try:
            with pytest.raises(TimeoutError):
                second.result(timeout=0.3)
        finally:
            waited.set()
        assert first.result() == second.result()
    assert len(builds) == 1


def test_a_cache_that_cannot_be_written_is_an_input_error(cache):
    cache.write_text("a file")
    with pytest.raises(InputError, match="set WAFERLAB_CACHE"):
        product(["key"], "text")


def overwrite(path, text):
    """With its size and its time of change as they were."""
    status = path.stat()
    path.write_text(text)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


DAMAGE = {
    "cut off": lambda file: os.truncate(file, 2),
    "emptied": lambda file: os.truncate(file, 0),
    "changed": lambda file: overwrite(file, "wholE"),
    "missing": lambda file: file.unlink(),
    "no longer a program": lambda file: file.chmod(0o644),
    "a stray file": lambda file: file.with_name("stray").touch(),
    "no folder": lambda file: (shutil.rmtree(file.parent), file.parent.touch()),
    "sums cut off": lambda file: os.truncate(file.parent.with_suffix(".sums"), 9),
    "no sums": lambda file: file.parent.with_suffix(".sums").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_built_again_once(damage, cache):
    builds = []

    def build(folder):
        builds.append(folder)
        (folder / "product").write_text("whole")
        (folder / "product").chmod(0o755)

    file = cached("thing", ["key"], build) / "product"
    DAMAGE[damage](file)
    for _ in range(2):
        assert list(cached("thing", ["key"], build).iterdir()) == [file]
    assert (file.read_text(), len(builds)) == ("whole", 2)
    assert not list(cache.glob("thing/*partial*"))
