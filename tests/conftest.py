import os
import signal
import tempfile
from pathlib import Path

from tests.groups import GROUPS, group_of

# A shell's background jobs ignore Ctrl-C, and so would the children that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# What the tests' commands write is not noted among the user's own outputs.
_STATE = tempfile.TemporaryDirectory(prefix="waferlab-state-")
os.environ["XDG_STATE_HOME"] = _STATE.name


def pytest_addoption(parser):
    parser.addoption(
        "--group",
        action="append",
        choices=GROUPS,
        help="run only one machine's tests, or the shared ones; it may be given more than once",
    )


def pytest_ignore_collect(collection_path, config):
    if (wanted := config.getoption("group")) and collection_path.is_file():
        return group_of(collection_path.relative_to(Path(__file__).parent)) not in wanted or None
    return None
