import subprocess
import sys
from pathlib import Path

import pytest

from tests.groups import group_of


@pytest.mark.parametrize(
    ("path", "group"),
    [
        ("hdl/wse/router/test_router.py", "wse"),
        ("firmware/csl/test_cases.py", "wse"),
        ("signoff/formal/test_proof.py", "wse"),
        ("hdl/lib/test_wse.py", "shared"),
        ("toy/test_tools.py", "shared"),
    ],
)
def test_a_tests_folders_give_its_group(path, group):
    assert group_of(Path(path)) == group


def test_each_test_is_collected_with_exactly_one_group(pytestconfig):
    def collected(*options):
        command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "tests/package"]
        printed = subprocess.check_output([*command, *options], cwd=pytestconfig.rootpath)
        return [line for line in printed.splitlines() if b"::" in line]

    wse, shared = collected("--group=wse"), collected("--group=shared")
    assert all(b"/wse/" in test for test in wse)
    assert sorted(wse + shared) == sorted(collected())
