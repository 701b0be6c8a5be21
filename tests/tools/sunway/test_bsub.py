import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.cosim.sunway.host.cases import executable, line
from waferlab.tools.sunway import bsub, mpirun


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    shutil.copy(executable("linux"), tmp_path / "prog")
    monkeypatch.chdir(tmp_path)
    settings = {"ARCH": "sw26010-small", "MESH": "2x1", "BACKEND": "model"}
    for name, value in settings.items():
        monkeypatch.setenv(f"WAFERLAB_{name}", value)
    monkeypatch.setenv("GREETING", "hi")
    return tmp_path


def submit(text):
    return bsub.main(text.split())


def test_a_real_run_line(capfd):
    flags = "-b -I -m 1 -p -q q_sw_share -host_stack 2048 -share_size 15000 -sw3run ./sw3run-all"
    words = [*flags.split(), "-sw3runarg", "-a 1", "-cross_size", "28000", "-n", "1", "-J", "job"]
    assert bsub.main([*words, "-cgsp", "64", "./prog", "echo", "-n", "2"]) == 0
    warning = "warning: the job asks for 64 CPEs, and runs on the 2 that the mesh has\n"
    assert capfd.readouterr() == ("[-n][2] hi chip0 2\n", warning)


@pytest.mark.parametrize(
    ("flags", "chips"),
    [("-n 5", "00001"), ("-N 2 -np 2", "0011"), ("-N 2", "01"), ("-n 3 -np 2", "001")],
)
def test_ranks_and_their_chips(flags, chips, capfd):
    assert submit(f"{flags} -cgsp 1 prog echo") == 0
    assert sorted(capfd.readouterr().out.splitlines()) == [f" hi chip{each} 1" for each in chips]


def test_mpirun(capfd):
    assert mpirun.main(["-np", "2", "-ppn", "1", "-x", "GREETING=yo", "./prog", "echo"]) == 0
    assert sorted(capfd.readouterr().out.splitlines()) == [" yo chip0 2", " yo chip1 2"]


def test_a_log_is_added_to(work, capfd):
    (log := work / "run.log").write_text("old\n")
    assert submit("-o run.log ./prog echo a") == submit("-I -o run.log ./prog echo b") == 0
    assert log.read_text() == "old\n[a] hi chip0 2\n[b] hi chip0 2\n"
    assert capfd.readouterr().out == "[b] hi chip0 2\n"


def test_the_programs_status_and_a_failed_run(capfd):
    assert submit("./prog status 42") == 42
    assert submit("./prog hang") == 1
    assert line("linux.c", "join") in capfd.readouterr().err


def test_the_variable_of_writable_folders(work, tmp_path_factory, monkeypatch):
    other = tmp_path_factory.mktemp("other")
    assert submit(f"./prog create {other}/new") == 1
    monkeypatch.setenv("WAFERLAB_WRITABLE", f"{work}:{other}:")
    assert submit(f"./prog create {other}/new") == 0


def test_statistics(work, monkeypatch):
    settings = {"BACKEND": "tiled", "LOCKSTEP": "1", "STATISTICS": "figures.json"}
    for name, value in settings.items():
        monkeypatch.setenv(f"WAFERLAB_{name}", value)
    assert submit("-n 2 ./prog") == 0
    figures = json.loads((work / "figures.json").read_text())
    assert (figures["arch"], figures["tile_count"]) == ("sw26010-small", 4)
    assert figures["launches"] == [figures["cycle_count"]]
    assert 0 < figures["events"]["instructions"] < 4 * figures["cycle_count"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-I", "give a program to run, after the flags"),
        ("-n", "-n needs a value"),
        ("-n 257 ./prog", "-n must be 1 to 256, as a whole number, not '257'"),
        ("-N 100 -np 4 ./prog", "a job has 1 to 256 ranks, not 400"),
        ("-cgsp many ./prog", "-cgsp must be 0 to 64, as a whole number, not 'many'"),
        ("-hoststack 8 ./prog", "there is no flag -hoststack; did you mean -host_stack?"),
        ("-o log ./absent", "cannot read absent: No such file or directory"),
        ("-o absent/log ./prog", "absent/log: No such file or directory"),
        ("-o prog ./prog", "-o names the program itself"),
    ],
)
def test_bad_input(text, message, work, capfd):
    assert submit(text) == 2
    assert capfd.readouterr() == ("", f"error: {message}\n")
    assert [each.name for each in work.iterdir()] == ["prog"]


def test_ctrl_c():
    code = "import sys; from waferlab.tools.sunway.bsub import main; sys.exit(main(sys.argv[1:]))"
    command = [sys.executable, "-c", code, "./prog", "chatter"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"more\n"
        os.kill(child.pid, signal.SIGINT)
        said = child.communicate(timeout=60)[1].decode()
    assert child.returncode == 130
    assert said.startswith("error: interrupted\nwhere each core is:\n")
    assert "linux.c:" in said
