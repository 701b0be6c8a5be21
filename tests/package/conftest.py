import shutil
import subprocess
import sys

import pytest

NOT_SOURCE = shutil.ignore_patterns(".git", ".nox", ".venv", ".*_cache", "*.egg-info", "build")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory, pytestconfig):
    """Built from an sdist, of a copy of the checkout that has been run, so as to hold bytecode."""
    source = tmp_path_factory.mktemp("package") / "source"
    shutil.copytree(pytestconfig.rootpath, source, symlinks=True, ignore=NOT_SOURCE)
    subprocess.run([sys.executable, "-m", "compileall", "-q", "hdl/lib"], cwd=source, check=True)
    command = [sys.executable, "-m", "build", "--dependency-constraints-txt=constraints.txt"]
    subprocess.run(command, cwd=source, check=True)
    [built] = source.glob("dist/*.whl")
    return built
