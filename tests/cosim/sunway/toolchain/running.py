"""Building programs from text, and running them on the small chip."""

import numpy as np

from waferlab.cosim.sunway.device import Device
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.toolchain.compiling import compile_source
from waferlab.cosim.sunway.toolchain.linking import link
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.cores import Role
from waferlab.firmware.sunway.floorplan import Floorplan

SPAWNER = """
#include <athread.h>
extern SLAVE_FUN(kernel)();
long results[512];
main() { athread_init(); athread_spawn(kernel, results); athread_join(); return 0; }
"""


def compiled(folder, name, text, *flags):
    """A file whose name starts with `slave` is for the CPEs."""
    source = folder / name
    source.write_text(text)
    role = Role.CPE if name.startswith("slave") else Role.MPE
    compile_source(role, source, source.with_suffix(".o"), flags)
    return source.with_suffix(".o")


def linked(folder, *objects):
    link(objects, folder / "program")
    return folder / "program"


def spawning(folder, slave, *flags):
    """A program that runs the `kernel` of that text on each CPE."""
    host = compiled(folder, "host.c", SPAWNER)
    return linked(folder, host, compiled(folder, "slave.c", slave, *flags))


def results(executable, mesh=(1, 1), dtype=np.int64, **job):
    """What the global array `results` holds after a run."""
    with Device(
        Job(executable, Floorplan(SMALL, *mesh), **job),
    ) as device:
        device.launch()
        return np.frombuffer(device.read("results"), dtype).tolist()
