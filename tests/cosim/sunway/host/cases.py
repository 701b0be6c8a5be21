"""Runs a case of a C program whose first argument chooses one."""

import io
from contextlib import redirect_stderr
from functools import cache
from pathlib import Path

from waferlab.cosim.sunway.device import Device
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.toolchain.building import build
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.program import Program

HERE = Path(__file__).parent
PLAN = Floorplan(SMALL, 2, 1, groups=4)
MODEL, LOCKSTEP = {"backend": "model"}, {"lockstep": True, "threads": 1}


@cache
def executable(name):
    slave = HERE / f"{name}_slave.c"
    with redirect_stderr(io.StringIO()):  # a first build's progress is not the program's output
        return build(Program(PLAN, [HERE / f"{name}.c"], [slave] if slave.exists() else []))


def device(name, *arguments, ranks=1, plan=PLAN, options=MODEL, **settings):
    job = Job(executable(name), plan, ranks, [name, *map(str, arguments)], **settings)
    return Device(job, **{"max_cycles": 5_000_000, **options})


def run(*arguments, **keywords):
    """The exit status."""
    with device(*arguments, **keywords) as opened:
        return opened.run()


def line(file, mark):
    """How a report names the line that has the comment `mark`."""
    lines = (HERE / file).read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if f"/* {mark} */" in text)
    return f"{file}:{number}: {lines[number - 1].strip()}"
