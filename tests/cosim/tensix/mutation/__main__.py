"""Plants faults in the RTL of `wormhole-small`, and counts those that random programs catch."""

from tests.support.mutants import MutatedChip
from tests.support.mutation import Digest, command
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.backends.opening import open_backend
from waferlab.cosim.tensix.backends.tiled import kinds
from waferlab.cosim.tensix.fuzzing import run_random
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.random_programs.generator import random_program
from waferlab.hdl.tensix.worker import Worker

MESHES = ((2, 2), (3, 1), (1, 3), (1, 1))
# Copies of one design count as one block.
ALIKE = {core.name.lower(): "core" for core in Core} | {"noc0": "noc", "noc1": "noc"}


def block(design, *inner):
    if design != "worker" or not inner:
        return design
    return ".".join(inner[:2]) if inner[0] == "compute" else ALIKE.get(inner[0], inner[0])


def mutated(count, seed):
    return MutatedChip(kinds, (SMALL, Worker), ("router", "dram", "worker"), block, count, seed)


def drawn(number):
    plan = Floorplan(SMALL, *MESHES[number % len(MESHES)])
    return plan, random_program(plan, number)


def observed(case, limit):
    (plan, program), digest = case, Digest()
    note = digest.note
    with open_backend(plan, RunOptions(threads=1), [digest]) as chip:
        cycles = run_random(plan, program, chip, limit).cycles
        workers, dram = list(plan.workers), program.regions.dram
        note(repr(chip.states(workers)), repr(chip.events()), repr(chip.link_flits()))
        note(*(chip.peek(Memory("l1", pe), 0, SMALL.l1_bytes) for pe in workers))
        note(*(chip.peek(Memory("ram", w, c), 0, SMALL.ram_bytes) for w in workers for c in Core))
        note(*(chip.peek(Memory("dram", n), dram.start, len(dram)) for n in range(SMALL.banks)))
    return cycles, digest.value


def checked(case, limit):
    with open_backend(case[0], RunOptions(lockstep=True, threads=1)) as chip:
        return run_random(*case, chip, limit).cycles


if __name__ == "__main__":
    command(__doc__, mutated, drawn, observed, checked)()
