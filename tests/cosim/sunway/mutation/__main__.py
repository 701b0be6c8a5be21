"""Plants faults in the RTL of `sw26010-small`, and counts those that random programs catch."""

from dataclasses import replace

from tests.support.mutants import MutatedChip
from tests.support.mutation import Digest, command
from waferlab.cosim.sunway.backends import tiled
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.cosim.sunway.fuzzing import contents, run_random
from waferlab.cosim.sunway.options import Options
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.random_programs.generator import random_program
from waferlab.hdl.sunway.cpe import Cpe

ARCH = replace(SMALL, columns=8, rows=8)  # or no program could reach a bus's upper bits
MESHES = (*[(2, 2), (8, 1), (1, 8), (3, 2), (1, 1), (2, 3), (2, 2)] * 2, (4, 4), (8, 8))
# Copies of one design count as one block.
ALIKE = {"second": "first", "second_alu": "first_alu", "column_messages": "row_messages"}


def block(design, *inner):
    """The MPE and the CPEs have the same core, so each part of it counts once."""
    path = [ALIKE.get(name, name) for name in inner]
    if path[:1] == ["core"]:
        return ".".join(path[: 3 if "arithmetic" in path else 2])
    return ".".join((design, *path[: 2 if design == "hub" else 1]))


def mutated(count, seed):
    return MutatedChip(tiled, (ARCH, Cpe), ("cpe", "mpe", "hub"), block, count, seed)


def drawn(number):
    return random_program(ARCH, MESHES[number % len(MESHES)], number)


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
