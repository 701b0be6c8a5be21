"""cs_python changes the process that it runs in, so each test starts one."""

import importlib.util
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

COMMAND = Path(sysconfig.get_path("scripts")) / "cs_python"
LAYOUT = """
layout { @set_rectangle(1, 1); @set_tile_code(0, 0, "pe.csl"); @export_name("go", fn() void); }
"""
PE = "fn go() void {}\ncomptime { @export_symbol(go); }"


@pytest.fixture
def run(tmp_path):
    def cs_python(*arguments, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_bytes(text.encode())
        environment = os.environ | {"WAFERLAB_BACKEND": "model", "PATH": os.defpath}
        return subprocess.run(
            [COMMAND, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return cs_python


def test_a_script_runs_as_under_python_with_the_sdk_to_itself(run):
    script = """\ufeff
import importlib.util, subprocess, sys
from cerebras.sdk import sdk_utils
from cerebras.sdk.debug.debug_util import debug_util
from cerebras.sdk.runtime.sdkruntimepybind import MemcpyDataType, MemcpyOrder, SdkLayout, SdkRuntime
import cerebras.sdk.sdk_utils
child = subprocess.run([sys.executable, "-c", "import cerebras.sdk"], capture_output=True)
print(__name__, __file__.endswith("/run.py"), sys.argv, b"No module" in child.stderr)
sys.exit(7)
""".replace("\n", "\r\n")
    result = run("run.py", "--name", "out", "-h", run_py=script)
    assert result.stdout == "__main__ True ['run.py', '--name', 'out', '-h'] True\n"
    assert (result.returncode, result.stderr) == (7, "")
    assert importlib.util.find_spec("cerebras") is None


def test_scalars_shift_as_in_numpy_1_in_the_script_and_its_modules(run, tmp_path):
    helper = "def join(words):\n  return words[0] + (words[1] << 16) + (words[2] << 32)"
    script = """
import numpy as np
from helper import join
words = np.uint16([5, 1, 1])
high, both = words[1], words[1:].copy()
alias = both
high <<= 16
both <<= 15
print(join(words), high, 1 << np.uint8(9), 1 << 70 << 1, words[1] << 8 << 8, alias, words << 16)
"""
    result = run("-u", "run.py", run_py=script, helper_py=helper)
    assert result.stdout == f"{2**32 + 65541} 65536 512 {2**71} 65536 [32768 32768] [0 0 0]\n"
    assert not (tmp_path / "__pycache__").exists()


def test_a_script_finds_cslc_and_its_stall_has_status_1(run, tmp_path):
    script = """import subprocess
from cerebras.sdk.runtime.sdkruntimepybind import SdkRuntime
subprocess.check_call(["cslc", "layout.csl"])
runner = SdkRuntime("out")
runner.load()
runner.run()
runner.launch("go")
"""
    result = run("run.py", run_py=script, layout_csl=LAYOUT, pe_csl=PE)
    assert result.returncode == 1
    assert result.stderr.startswith("error: the program stalled")
    assert result.stderr.endswith(f"the host script was at {tmp_path}/run.py:7\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py"], "absent.py: No such file"),
        (["-c", "import waferlab.firmware as w; w.Program.load('gone')"], "gone: No such file"),
        (["-X"], "-X is not understood"),
        (["-m", "layouts"], "the layout has no code region"),
        (["-c", "from cerebras.sdk.client import SdkCompiler; SdkCompiler()"], "appliance"),
    ],
)
def test_bad_input_has_status_2(run, arguments, message):
    layouts = "from cerebras.sdk.runtime.sdkruntimepybind import *\n"
    layouts += "SdkLayout(get_platform(None)).compile('out')"
    result = run(*arguments, layouts_py=layouts)
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_scripts_own_failure_has_its_own_traceback(run, tmp_path):
    result = run("run.py", run_py="open('absent')")
    assert result.returncode == 1
    assert [line for line in result.stderr.splitlines() if "File " in line] == [
        f'  File "{tmp_path}/run.py", line 1, in <module>'
    ]
