"""Programs give what a native build gives, which ignores their directives."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tools.sunway.openacc.random_loops import draw_program
from waferlab.cosim.toolchain import clang
from waferlab.tools.sunway import bsub, swacc

HERE = Path(__file__).parent
HEAT = HERE.parents[3] / "examples/sunway/openacc/heat.c"


def native(source):
    """It is a library that Python loads, so that no C library has to be built for this computer."""
    machine, headers = platform.machine(), clang.home() / "lib/libc/include"
    folders = HERE, headers / f"{machine}-linux-musl", headers / "generic-musl"
    flags = f"--target={machine}-linux-gnu", "-w", "-fPIC", "-fsigned-char", "-fno-stack-protector"
    clang.run("clang", *flags, *(f"-I{each}" for each in folders), "-c", str(source), "-o", "n.o")
    clang.run("ld.lld", "-shared", "n.o", "-o", "n.so")
    load = "import ctypes as c; c.CDLL('libm.so.6', c.RTLD_GLOBAL); c.CDLL('./n.so').main(1, 0)"
    output = subprocess.check_output([sys.executable, "-c", load], text=True)
    assert output
    return output


def check(source, jobs, capfd):
    expected = native(source)
    assert swacc.main([f"-I{HERE}", str(source), "-o", "program", "-lm"]) == 0
    for job in jobs:
        capfd.readouterr()
        assert bsub.main([*job.split(), "./program"]) == 0
        assert capfd.readouterr().out.splitlines() == expected.splitlines(), job


@pytest.mark.parametrize("name", ["parts.c", "variables.c"])
def test_on_the_model(name, capfd):
    check(HERE / name, ["-b -cgsp 3"], capfd)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["parts.c", "variables.c"])
def test_on_the_rtl_with_any_number_of_cpes(name, capfd, monkeypatch):
    monkeypatch.setenv("WAFERLAB_BACKEND", "tiled")
    check(HERE / name, ["-b -cgsp 1", "-b -cgsp 16", "-cgsp 2"], capfd)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(each, marks=pytest.mark.slow) for each in range(1, 9))]
)
def test_random_loops(seed, capfd):
    Path("random.c").write_text(draw_program(seed, 30 if seed else 12))
    check("random.c", [f"-b -cgsp {2 + seed % 4}"], capfd)


def test_the_example_is_faster_on_the_rtl_than_without_its_data_clauses(capfd, monkeypatch):
    monkeypatch.setenv("WAFERLAB_BACKEND", "tiled")
    monkeypatch.setenv("WAFERLAB_LOCKSTEP", "1")
    Path("direct.c").write_text(HEAT.read_text().replace("copyin(old) copyout(new) ", ""))
    times = []
    for source in (str(HEAT), "direct.c"):
        assert swacc.main(["-DN=34", source, "-o", "heat"]) == 0
        assert bsub.main(["-b", "-cgsp", "4", "./heat"]) == 0
        lines = r"MPE: total 7680.00 in \d+ us\nCPEs: total 7680.00 in (\d+) us\n0 cells differ\n"
        times.append(int(re.fullmatch(lines, capfd.readouterr().out)[1]))
    assert 3 * times[0] < times[1]
