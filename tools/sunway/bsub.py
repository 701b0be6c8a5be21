"""`bsub`: run a program as a Sunway cluster's batch system would, but at once."""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

from waferlab.cosim.run.values import Count
from waferlab.firmware.sunway.arch import MAX_GROUPS, MAX_SIDE, MIB
from waferlab.firmware.sunway.calls import MAX_RANKS
from waferlab.tools.sunway.jobs import VARIABLES_HELP, Request, submit, take_flags

_RANKS, _MEGABYTES = Count(lowest=1, highest=MAX_RANKS), Count(lowest=1)
_COUNTS = {
    **dict.fromkeys(("-n", "-N", "-np"), _RANKS),
    **dict.fromkeys(("-host_stack", "-priv_size"), _MEGABYTES),
    **dict.fromkeys(("-share_size", "-cross_size"), Count()),
    "-cgsp": Count(highest=MAX_SIDE**2),
}
_IDLE_SWITCHES = "-p", "-shared", "-exclu", "-debug", "-perf", "-K", "-akernel"
_IDLE_VALUED = (
    *("-q", "-J", "-m", "-node", "-timelimit", "-W", "-jobtype", "-ro_size", "-cache_size"),
    *("-sw3run", "-sw3runarg", "-swrun", "-swrunarg", "-ldm_share_mode", "-ldm_share_size"),
)
_IDLE = " ".join(["-share_size", "-cross_size", *_IDLE_VALUED, *_IDLE_SWITCHES])

USAGE = f"""\
usage: bsub [FLAG]... PROGRAM [ARGUMENT]...

Run a program that sw5cc, swgcc or mpicc has linked, on waferlab's RTL, and wait for its end.

  -n RANKS         How many ranks to run, one to a core group. The most is {MAX_RANKS}.
  -N CHIPS         Run that many chips, each with the ranks of -np, or else with one.
  -np RANKS        The ranks on each chip. With -n, the default is {MAX_GROUPS}.
  -cgsp CPES       The CPEs that athread_spawn starts. By default it starts all.
  -b               Put the CPEs' stacks in their LDMs. Without it they are in main memory.
  -host_stack MB   The MPE's stack. The default is {Request.mpe_stack_bytes // MIB}.
  -priv_size MB    Each CPE's stack, without -b. The default is {Request.cpe_stack_bytes // MIB}.
  -o FILE          Add the program's output to that file, and do not show it.
  -I               Show the output even with -o.

These flags are accepted, and change nothing:
{textwrap.fill(_IDLE, 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)}

{VARIABLES_HELP}"""


def main(argv: Sequence[str]) -> int:
    return submit("bsub", USAGE, _parse, argv)


def _parse(words: list[str]) -> Request:
    flags = dict(take_flags(words, ("-I", "-b", *_IDLE_SWITCHES), ("-o", *_COUNTS, *_IDLE_VALUED)))
    counts = {
        flag: kind.parse(flag, flags[flag]) for flag, kind in _COUNTS.items() if flag in flags
    }
    chips = counts.get("-N")
    ranks = counts.get("-n") or (chips or 1) * counts.get("-np", 1)
    request = Request(words, ranks, cpes=counts.get("-cgsp"), stacks_in_ldm="-b" in flags)
    request.ranks_per_chip = counts.get("-np") or (-(-ranks // chips) if chips else MAX_GROUPS)
    if "-host_stack" in counts:
        request.mpe_stack_bytes = counts["-host_stack"] * MIB
    if "-priv_size" in counts:
        request.cpe_stack_bytes = counts["-priv_size"] * MIB
    if "-o" in flags:
        request.log = Path(flags["-o"].replace("%J", str(os.getpid())))
        request.is_shown = "-I" in flags
    return request
