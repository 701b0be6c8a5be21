"""The README's CSL example is the one in examples/, and its commands print what it says."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_csl_example(tmp_path):
    readme = (ROOT / "README.md").read_text()
    source, commands = re.search(r"```zig\n(.*?)```\s*```sh\n(.*?)```", readme, re.DOTALL).groups()
    assert source == (ROOT / "examples/squares/pe.csl").read_text()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    printed = subprocess.check_output(
        ["sh", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
    )
    assert printed == commands.rpartition("# ")[2]
