import os
import signal
import struct

import pytest

from tests.cosim.sunway.host.cases import LOCKSTEP, MODEL, device, line, run
from waferlab.cosim.run import messages
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.sunway.arch import SMALL


@pytest.fixture
def work(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_arguments_environment_and_streams(tmp_path, capfd):
    (tmp_path / "in").write_text("one\ntwo")
    with (tmp_path / "in").open() as given:
        settings = {"environment": {"GREETING": "hi"}, "streams": (given.fileno(), 1, 2), "cpes": 1}
        assert run("linux", "echo", "a b", "", "é", **settings) == 0
    assert capfd.readouterr() == ("[a b][][é] hi chip0 1\n", "one\ntwo")


@pytest.mark.parametrize("options", [MODEL, LOCKSTEP], ids=["model", "rtl"])
def test_lines_of_the_mpe_and_the_cpes_keep_their_order(options, capfd):
    assert run("linux", "order", options=options) == 0
    assert capfd.readouterr().out == (
        "before\nCPE 0 in LDM:  0.50\nbetween\nCPE 1 in LDM:  1.50\nbetween\nno newline"
    )


def test_a_closed_pipe_ends_the_program_quietly(capfd):
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # as Python has it, until a test imports vcdvcd
    reading, writing = os.pipe()
    os.close(reading)
    assert run("linux", "chatter", streams=(0, writing, 2)) == 141
    os.close(writing)
    assert capfd.readouterr() == ("", "")


def test_files_and_folders(work, capfd):
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    assert run("linux", "files") == 0
    assert capfd.readouterr() == (f". .. a b.txt d {work}/made\n", "")
    assert {each.name: each.read_text() for each in work.glob("made/*")} == {
        "a": "012",
        "b.txt": "012",
    }
    assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208


def test_nothing_outside_the_working_folder_changes(work, capfd):
    def outside():
        paths = (each for each in work.parent.rglob("*") if not each.is_relative_to(work))
        return {each: (each.lstat()[:7], each.lstat().st_mtime_ns) for each in paths}

    (work / "../outside/empty").mkdir(parents=True)
    (work / "../work-twin").mkdir()
    (work / "../outside/kept").write_text("kept")
    (work / "file").symlink_to("../outside/kept")
    (work / "folder").symlink_to(work.parent / "outside")
    before = outside()
    assert run("linux", "escapes") == 0
    assert outside() == before
    assert capfd.readouterr().err == (
        f"warning: the program was not allowed to change {work.parent}/outside/new, which is "
        "outside the working folder. To allow that, name its folder in WAFERLAB_WRITABLE\n"
    )


def test_more_folders_may_be_writable(work):
    (other := work.parent / "other").mkdir()
    options = {**MODEL, "writable": [other]}
    assert run("linux", "create", other / "new", options=options) == 0
    assert run("linux", "create", work.parent / "new", options=options) == 1
    with pytest.raises(InputError, match="absent is to be writable, but it is not a folder"):
        run("linux", options={**MODEL, "writable": ["absent"]})


@pytest.mark.parametrize("options", [MODEL, LOCKSTEP], ids=["model", "rtl"])
def test_memory_that_is_used_again_holds_zeros(options):
    assert run("linux", "memory", options=options) == 0


def test_bad_pointers_and_unknown_calls_fail_as_under_linux(capfd):
    messages.warn_once.cache_clear()
    assert run("linux", "pointers") == 0
    warning = "warning: the system call 40 is not served, and failed with ENOSYS\n"
    assert capfd.readouterr() == ("", warning)


def test_clocks_show_simulated_time_and_sleeping_skips_it():
    with device("linux", "clocks", options={**LOCKSTEP, "max_cycles": None}) as chip:
        cycles = chip.launch()
        (nanoseconds,) = struct.unpack("<q", chip.read("answer"))
    slept, read_at = 2_000_000 * SMALL.clock_mhz, nanoseconds * SMALL.clock_mhz // 1000
    assert slept < read_at < cycles < slept + 20_000


def test_random_bytes_depend_on_the_seed_and_the_rank_alone():
    def drawn(seed):
        with device("linux", "random", ranks=2, options={**MODEL, "seed": seed}) as chip:
            chip.launch()
            return [chip.read("given", rank=rank) for rank in range(2)]

    first = drawn(1)
    assert first == drawn(1)
    assert len({each[at : at + 16] for each in first + drawn(2) for at in (0, 16)}) == 8


def test_a_signal_may_be_ignored():
    assert run("linux", "ignore") == 0


@pytest.mark.parametrize(
    ("case", "file", "message"),
    [
        ("abort", "linux.c", "the MPE aborted"),
        ("handler", "linux.c", "the MPE raised SIGINT, and a signal's handler cannot run here"),
        ("fork", "linux.c", "the MPE tried to start a thread or another process"),
        ("system", "linux.c", "the MPE tried to make a pipe, as system() and popen() do"),
        ("socket", "linux.c", "the MPE tried to open a socket"),
        ("doubt", "linux_slave.c", "CPE 1 failed the assertion `_MYID != 1` of "),
        ("misprint", "linux_slave.c", "CPE 0 gave printf the bad pointer 0x8"),
    ],
)
def test_a_call_that_ends_the_run_gives_the_users_line(case, file, message):
    with pytest.raises(RunError) as caught:
        run("linux", case)
    assert message in str(caught.value)
    assert line(file, case) in str(caught.value)
