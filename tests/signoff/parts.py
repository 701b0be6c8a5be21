"""What the parts of the sign-off share."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from waferlab.cosim.rtl.commands import child_process

ROOT = Path(__file__).parents[2]
CORES = len(os.sched_getaffinity(0))


class Row(NamedTuple):
    check: str
    preset: str
    found: str
    ok: bool


class Results(NamedTuple):
    passed: list[str]
    failed: list[str]

    def row(self, check, preset, meaning):
        """`meaning` is what it shows if they all passed."""
        ok = bool(self.passed) and not self.failed
        return Row(check, preset, meaning if ok else f"failed: {', '.join(self.failed[:3])}", ok)


def in_parallel(function, items):
    with ThreadPoolExecutor(CORES) as pool:
        yield from pool.map(function, items)


def run_tests(log, *arguments, **environment):
    """Run pytest in a process of its own, with its output in the file `log`."""
    with tempfile.TemporaryDirectory() as folder, log.open("w") as output:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", f"--junit-xml={report}"]
        with child_process(
            [*command, *map(str, arguments)],
            cwd=ROOT,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdout=output,
            stderr=subprocess.STDOUT,
        ) as child:
            child.wait()
        if child.returncode not in (0, 1):
            raise RuntimeError(f"pytest did not run to its end: see {log}")
        results = Results([], [])
        for case in ElementTree.parse(report).iter("testcase"):
            name, tags = case.get("name"), {each.tag for each in case}
            if "skipped" not in tags:
                (results.failed if tags & {"failure", "error"} else results.passed).append(name)
        return results
