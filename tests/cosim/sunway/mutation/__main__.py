"""Plants faults in the RTL of `sw26010-small`, and counts those that random programs catch."""

from tests.support.mutants import MutatedChip
from tests.support.mutation import Digest, command
from waferlab.cosim.sunway.backends import tiled
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.cosim.sunway.fuzzing import contents, run_random
from waferlab.cosim.sunway.options import Options
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.random_programs.generator import random_program
from waferlab.hdl.sunway.cpe import Cpe

MESHES = ((2, 2), (4, 1), (1, 4), (3, 2), (1, 1), (2, 3), (2, 2), (4, 4))


def block(design, *inner):
    """The MPE and the CPEs have the same core, so each part of it counts once."""
    if inner[:1] == ("core",):
        return ".".join(inner[: 3 if "arithmetic" in inner else 2])
    return ".".join((design, *inner[:2]))


def mutated(count, seed):
    return MutatedChip(tiled, (SMALL, Cpe), ("cpe", "mpe", "hub"), block, count, seed)


def drawn(number):
    return random_program(SMALL, MESHES[number % len(MESHES)], number)


def observed(program, limit):
    plan, digest = program.floorplan, Digest()
    with open_backend(plan, Options(threads=1), [digest]) as chip:
        cycles = run_random(program, chip, limit).cycles
        digest.note(repr(chip.states(plan.cores)), repr(chip.events()))
        digest.note(*(chip.peek(where, at, len(data)) for where, at, data in contents(program)))
    return cycles, digest.value


def checked(program, limit):
    with open_backend(program.floorplan, Options(lockstep=True, threads=1)) as chip:
        return run_random(program, chip, limit).cycles


if __name__ == "__main__":
    command(__doc__, mutated, drawn, observed, checked)()
