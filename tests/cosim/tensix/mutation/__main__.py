"""Plants faults in the RTL of `wormhole-small`, and counts those that random programs catch."""

import hashlib
from collections import Counter
from typing import NamedTuple
from unittest.mock import patch

import click

from tests.cosim.tensix.mutation.mutants import MutatedChip
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.backends.opening import open_backend
from waferlab.cosim.tensix.backends.tiled import kinds
from waferlab.cosim.tensix.fuzzing import run_random
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.random_programs.generator import random_program

GOAL = 0.9
MESHES = ((2, 2), (3, 1), (1, 3), (1, 1))
CHECKED, TIMED, SURVIVED = "lockstep", "cycle count", "SURVIVED"


class Case(NamedTuple):
    floorplan: Floorplan
    program: object
    cycles: int = 100_000
    digest: bytes = b""


def observed(case):
    """The cycles, and a digest of all that lockstep would look at. It is far quicker."""
    digest, plan = hashlib.blake2b(), case.floorplan

    def note(*things):
        digest.update(hash(things).to_bytes(8, "little", signed=True))

    def observer(traces):
        for words in traces[1:]:
            for word in words.values():
                digest.update(word.to_bytes(-(-word.bit_length() // 8), "little"))
        note(traces.cycle)

    with open_backend(plan, RunOptions(threads=1), [observer]) as chip:
        cycles = run_random(plan, case.program, chip, 2 * case.cycles).cycles
        workers, dram = list(plan.workers), case.program.regions.dram
        note(repr(chip.states(workers)), repr(chip.events()), repr(chip.link_flits()))
        note(*(chip.peek(Memory("l1", pe), 0, SMALL.l1_bytes) for pe in workers))
        note(*(chip.peek(Memory("ram", w, c), 0, SMALL.ram_bytes) for w in workers for c in Core))
        note(*(chip.peek(Memory("dram", n), dram.start, len(dram)) for n in range(SMALL.banks)))
    return cycles, digest.digest()


def checked(case):
    with open_backend(case.floorplan, RunOptions(lockstep=True, threads=1)) as chip:
        return run_random(case.floorplan, case.program, chip, 2 * case.cycles).cycles


def fate(cases):
    for number, case in enumerate(cases):
        try:
            if observed(case)[1] == case.digest:
                continue
        except Exception:  # lockstep will tell why
            pass
        try:
            if checked(case) != case.cycles:
                return TIMED, f"program {number}"
        except Exception as error:  # a broken status word may not even decode
            return CHECKED, f"program {number}, {type(error).__name__}"
    return SURVIVED, f"{len(cases)} programs"


@click.command(help=__doc__)
@click.option("--count", default=100, help="About how many mutants to draw.")
@click.option("--programs", default=200, help="The most random programs that each is given.")
@click.option("--seed", default=1, help="Of the draw.")
def main(count, programs, seed):
    chip, cases, fates = MutatedChip(SMALL, count, seed), [], Counter()
    with patch.object(kinds, "chip_engine", chip):
        for number in range(programs):
            plan = Floorplan(SMALL, *MESHES[number % len(MESHES)])
            case = Case(plan, random_program(plan, number))
            cases.append(Case(*case[:2], *observed(case)))
            if checked(case) != cases[-1].cycles:  # or every mutant would seem caught
                raise click.ClickException(f"program {number} does not repeat itself")
        for number, mutant in enumerate(chip.mutants, 1):
            chip.chosen = number
            how, when = fate(cases)
            fates[how] += 1
            click.echo(f"{mutant}: {how} ({when})")
    caught = fates.total() - fates[SURVIVED]
    click.echo(
        f"{caught} of {fates.total()} caught, in {chip.blocks} blocks: "
        f"{fates[CHECKED]} by lockstep, and {fates[TIMED]} by a cycle count"
    )
    raise SystemExit(caught < GOAL * fates.total())


if __name__ == "__main__":
    main()
