"""The wheel, installed in an environment of its own and run far from the checkout."""

import json
import os
import shutil
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

FLOORS = """
import waferlab.cosim, waferlab.firmware, waferlab.hdl, waferlab.tools
print(*waferlab.__path__)
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("installed")


@pytest.fixture(scope="module")
def run(wheel, home):
    paths = sysconfig.get_paths("venv", vars={"base": home / "env", "platbase": home / "env"})
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["WAFERLAB_BACKEND"] = "tiled"

    def installed(program, *arguments):
        command = [Path(paths["scripts"], program), *arguments]
        return subprocess.check_output(command, cwd=home, env=env, text=True)

    venv.create(home / "env", with_pip=True, symlinks=True)
    installed("pip", "install", "--no-deps", "--no-index", wheel)
    # This lends it our dependencies. Python reads no .pth file there, so it lends no checkout.
    Path(paths["purelib"], "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    assert installed("python", "-c", FLOORS).strip() == str(Path(paths["purelib"], "waferlab"))
    return installed


def test_a_kernel_runs_on_the_rtl(run):
    report = json.loads(run("waferlab", "run", "gemv", "--mesh", "2x2", "--json"))
    assert (report["ok"], report["backend"], report["cycles"]) == (True, "tiled", 2428)


def test_a_csl_program_compiles_and_runs(run, home, pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "examples" / "squares", home / "squares")
    run("cslc", "squares/layout.csl", "-o", "out")
    assert run("cs_python", "squares/run.py").split() == [str(each**2) for each in range(12)]
