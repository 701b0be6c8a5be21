"""What the hosts of the built-in kernels share."""

from pathlib import Path

from waferlab.firmware.errors import InputError
from waferlab.firmware.sunway.kernel import Job, Program
from waferlab.firmware.sunway.memory_map import MAIN_BASE

_SOURCES = Path(__file__).with_name("device")
_REACH = 1 << 31  # of an address in the code
_SPARE = 64 << 20  # for the stacks
_STACK = 4096  # of a CPE, with the runtime's variables


def program(job: Job, *sources: str, **defines: int) -> Program:
    """Its MPE only spawns the function `work` of those sources, and joins."""
    slave = [_SOURCES / each for each in sources]
    mesh = {"WIDTH": job.width, "HEIGHT": job.height}
    return Program(job.floorplan, [_SOURCES / "master.c"], slave, mesh | defines)


def check_room(job: Job, size: int) -> None:
    room = min(job.arch.memory_bytes, _REACH) - MAIN_BASE - _SPARE
    if size > room:
        raise InputError(f"the arrays need {size:,} bytes of main memory, and can have {room:,}")


def free_ldm(job: Job) -> int:
    return job.arch.ldm_bytes - _STACK
