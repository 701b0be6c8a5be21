"""`sw_env` and the compilers' command lines."""

import subprocess
import sys
from pathlib import Path

import pytest

from waferlab.firmware.sunway.cores import Role
from waferlab.tools.sunway.cluster_commands import main
from waferlab.tools.sunway.compiler_flags import Source, Stage, parse

SW_ENV = Path(sys.executable).with_name("sw_env")
HOST = """#include <athread.h>
extern SLAVE_FUN(fill)();
int squares[64];
main(count, words) char **words; {
  athread_init(); athread_spawn(fill, squares); athread_join();
  printf("%s %d\\n", words[1], squares[3]);
  return 0;
}
"""
SLAVE = (
    b'#include "slave.h"\r\n#include "scale.h" /* \xb4\xd3\xba\xcb */\r\n'
    b"void fill(int *out) { out[_MYID] = SCALE * _MYID * _MYID; }\r\n"
)
SCRIPT = """set -e
sw5cc -host -O3 -OPT:IEEE_arith=1 -I/usr/sw-mpp/include -c master.c
swgcc -mslave -msimd -fno-such-tuning -MMD -c slave.c
sw5ar cr libkernels.a slave.o
mpif90 -hybrid master.o -L. -L/usr/sw-mpp/lib -lkernels -lm_slave -allshare -o squares
bsub -I -b -q q_sw_expr -n 1 -cgsp 4 ./squares last
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("master.c").write_text(HOST)
    Path("slave.c").write_bytes(SLAVE)
    Path("scale.h").write_text("#define SCALE 2\n")
    return tmp_path


def sw_env(*words):
    return subprocess.run([SW_ENV, *words], capture_output=True, text=True)


def test_a_script_builds_and_runs_a_program_with_the_flags_of_a_cluster(folder):
    Path("run.sh").write_text(SCRIPT)
    Path("run.sh").chmod(0o755)
    done = sw_env("--arch", "sw26010-small", "--mesh=2x2", "./run.sh")
    assert (done.returncode, done.stdout) == (0, "last 18\n"), done.stderr
    assert "ignoring -fno-such-tuning" in done.stderr
    assert Path("slave.d").read_text().split() == ["slave.o:", "slave.c", "scale.h"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "give a command"),
        (["--arch", "sw2601", "true"], 2, "sw26010"),
        (["no-such-command"], 127, "no-such-command: No such file"),
        (["sh", "-c", "exit 7"], 7, ""),
    ],
)
def test_sw_env_gives_the_commands_status_or_says_what_is_wrong(words, status, message):
    done = sw_env(*words)
    assert done.returncode == status
    assert message in done.stderr


def test_flags_go_to_the_compiler_or_the_linker_or_nowhere(folder):
    words = "-slave -msimd -ver 5.421 -DN=4 -I inc -O -g0 -fPIC -LNO:simd=1 -S -c slave.c -lm -lx"
    request = parse([*words.split(), "-Wl,-z,muldefs", "-Wall", "-std=c99", "-oout.s"])
    assert (request.role, request.stage, request.output) == (
        Role.CPE,
        Stage.ASSEMBLY,
        Path("out.s"),
    )
    assert request.flags == ["-D", "N=4", "-I", "inc", "-O2", "-Wall", "-std=c99"]
    assert request.inputs == [Source(Path("slave.c"), "c"), "-l", "x", "-z", "muldefs"]


def test_it_can_stop_after_each_step(folder, capfd):
    assert main("sw5cc", ["-slave", "-E", "-P", "slave.c"]) == 0
    assert "= 2 * __sw_id()" in capfd.readouterr().out
    assert main("sw5cc", ["-slave", "-MM", "slave.c"]) == 0
    assert capfd.readouterr().out == "slave.o: slave.c scale.h\n"
    assert main("sw5cc", ["-slave", "-S", "slave.c"]) == 0
    assert "slave_fill:" in Path("slave.s").read_text()
    assert main("sw5cc", ["-slave", "-s", "slave.c", "-o", "same.s"]) == 0
    assert Path("same.s").read_text() == Path("slave.s").read_text()
    assert main("sw5cc", ["-hybrid", "master.c", "slave.s"]) == 0
    assert Path("a.out").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("sw5f90 -c solver.f90", 2, "solver.f90: Fortran is not supported"),
        ("sw5cc -c absent.c", 2, "absent.c: no such file"),
        ("sw5cc -c", 2, "no input files"),
        ("sw5cc --frob master.c", 2, "unknown option --frob"),
        ("sw5cc -c master.c -o master.c", 2, "is also an input"),
        ("sw5cc -c master.c slave.c -o both.o", 2, "several sources"),
        ("sw5cc -shared master.c", 2, "-shared is not supported"),
        ("sw5cc -Dsquares=, master.c", 1, "master.c:3:5: error"),
        ("sw5cc master.c -lswblas", 1, "unable to find library -lswblas"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(folder, capfd, command, status, message):
    name, *words = command.split()
    assert main(name, words) == status
    assert message in capfd.readouterr().err
    assert sorted(each.name for each in folder.iterdir()) == ["master.c", "scale.h", "slave.c"]
    assert Path("master.c").read_text() == HOST
