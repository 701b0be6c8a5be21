"""Gives random programs to each mutant of a chip, and counts the mutants that they catch."""

import hashlib
import re
import warnings
from collections import Counter
from unittest.mock import patch

import click
from amaranth.hdl import UnusedElaboratable

GOAL = 0.9
MAX_CYCLES = 200_000
CHECKED, TIMED, SURVIVED = "lockstep", "cycle count", "SURVIVED"


class Digest:
    """An observer that sums up all that lockstep would look at. It is far quicker."""

    def __init__(self):
        self._hash = hashlib.blake2b()

    def __call__(self, traces):
        for words in traces[1:]:
            for word in words.values():
                self._hash.update(word.to_bytes(-(-word.bit_length() // 8), "little"))
        self.note(traces.cycle)

    def note(self, *things):
        self._hash.update(hash(things).to_bytes(8, "little", signed=True))

    @property
    def value(self):
        return self._hash.digest()


def _fate(cases, observed, checked):
    for number, (case, cycles, digest) in enumerate(cases):
        try:
            if observed(case, 2 * cycles)[1] == digest:
                continue
        except Exception:  # lockstep will tell why
            pass
        try:
            if checked(case, 2 * cycles) != cycles:
                return TIMED, f"program {number}"
        except Exception as error:  # a broken status word may not even decode
            return CHECKED, f"program {number}, {type(error).__name__}"
    return SURVIVED, f"{len(cases)} programs"


def command(description, mutated, drawn, observed, checked):
    """`mutated(count, seed)` gives a `MutatedChip`, and `drawn(number)` a case.

    The other two run a case up to a limit of cycles. `observed` gives its cycles and the value of
    a `Digest`. `checked` runs it in lockstep, and gives its cycles.
    """

    @click.command(help=description)
    @click.option("--count", default=100, help="About how many mutants to draw.")
    @click.option("--programs", default=200, help="The most random programs that each is given.")
    @click.option("--seed", default=1, help="Of the draw.")
    @click.option("--only", default="", help="Try just those whose place matches this pattern.")
    def main(count, programs, seed, only):
        warnings.simplefilter("ignore", UnusedElaboratable)  # each design's netlist is reused
        chip, cases, fates = mutated(count, seed), [], Counter()
        with patch.object(chip.backend, "chip_engine", chip):
            for number in range(programs):
                cycles, digest = observed(case := drawn(number), MAX_CYCLES)
                cases.append((case, cycles, digest))
                if checked(case, MAX_CYCLES) != cycles:  # or every mutant would seem caught
                    raise click.ClickException(f"program {number} does not repeat itself")
            for number, mutant in enumerate(chip.mutants, 1):
                if not re.search(only, mutant.place):
                    continue
                chip.chosen = number
                how, when = _fate(cases, observed, checked)
                fates[how] += 1
                click.echo(f"{mutant}: {how} ({when})")
        caught = fates.total() - fates[SURVIVED]
        click.echo(
            f"{caught} of {fates.total()} caught, in {chip.blocks} blocks: "
            f"{fates[CHECKED]} by lockstep, and {fates[TIMED]} by a cycle count"
        )
        raise SystemExit(caught < GOAL * fates.total())

    return main
