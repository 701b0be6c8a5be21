"""`mpirun` and `mpiexec`: `bsub -b` with the flags that MPI's own launchers take."""

from collections.abc import Sequence

from waferlab.cosim.run.values import Count
from waferlab.firmware.sunway.arch import MAX_GROUPS
from waferlab.firmware.sunway.calls import MAX_RANKS
from waferlab.tools.sunway.jobs import VARIABLES_HELP, Request, submit, take_flags

_RANKS, _PER_CHIP = ("-n", "-np", "--n", "--np"), ("-ppn", "-npernode")
_IDLE = "--oversubscribe", "-oversubscribe", "--allow-run-as-root"

USAGE = f"""\
usage: mpirun [-n RANKS] [-ppn RANKS] [-x NAME=VALUE] PROGRAM [ARGUMENT]...

Run a program that mpicc has linked, on waferlab's RTL, as `bsub -I -b` does.

  -n, -np RANKS    How many ranks to run, one to a core group. The most is {MAX_RANKS}.
  -ppn RANKS       The ranks on each chip. The default is {MAX_GROUPS}.
  -x NAME=VALUE    Add a variable to the program's environment.

{VARIABLES_HELP}"""


def main(argv: Sequence[str]) -> int:
    return submit("mpirun", USAGE, _parse, argv)


def _parse(words: list[str]) -> Request:
    request, count = Request(words, stacks_in_ldm=True), Count(lowest=1, highest=MAX_RANKS)
    for flag, value in take_flags(words, _IDLE, (*_RANKS, *_PER_CHIP, "-x")):
        if flag in _RANKS:
            request.ranks = count.parse(flag, value)
        elif flag in _PER_CHIP:
            request.ranks_per_chip = count.parse(flag, value)
        elif "=" in value:  # a name alone is in the environment already
            name, _, text = value.partition("=")
            request.environment[name] = text
    return request
