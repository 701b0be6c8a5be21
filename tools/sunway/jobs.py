"""What `bsub` and `mpirun` share: a job's flags and variables, and running it to an exit status."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import click

from waferlab.cosim.run import messages
from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.run.options import STATISTICS_VARIABLE, TYPED, from_environment
from waferlab.cosim.run.statistics import StatisticsFile
from waferlab.cosim.sunway.device import Device
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.options import WRITABLE_VARIABLE
from waferlab.firmware.diagnostics import printable, suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.preset_file import load_preset
from waferlab.firmware.sunway.arch import MAX_GROUPS, PRESETS
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.tools import failures
from waferlab.tools.host_scripts import variables_help
from waferlab.tools.options import parse_mesh

_ARCH, _MESH = "WAFERLAB_ARCH", "WAFERLAB_MESH"
_NOT_HERE = "port", "warn", "races"
_PRESETS = {each.name: each for each in PRESETS}
_VARIABLES = {
    _ARCH: f"The preset: {', '.join(_PRESETS)}, or a TOML file that derives one.",
    _MESH: "The CPEs of a core group, such as 2x2. By default it has all that the preset allows.",
    WRITABLE_VARIABLE: "More folders that the program may change, with a colon between each two.",
    **{TYPED[name].variable: TYPED[name].summary for name in TYPED if name not in _NOT_HERE},
    STATISTICS_VARIABLE: "A JSON file for the job's cycles, and the event counts.",
}
VARIABLES_HELP = f"""\
These variables set the run's options. Write 1 or 0 for one that is on or off.

{variables_help(_VARIABLES)}"""


@dataclass
class Request:
    """What a command line asks for."""

    command: list[str]
    ranks: int = 1
    ranks_per_chip: int = MAX_GROUPS
    cpes: int | None = None
    stacks_in_ldm: bool = False
    mpe_stack_bytes: int = Job.mpe_stack_bytes
    cpe_stack_bytes: int = Job.cpe_stack_bytes
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    log: Path | None = None  # to which the program's output is added
    is_shown: bool = True  # even if there is a log


def take_flags(
    words: list[str], switches: Iterable[str], valued: Iterable[str]
) -> list[tuple[str, str]]:
    """Those before the program's name, in order. What is left of `words` is the command."""
    switches, valued, found = set(switches), set(valued), []
    while words and words[0].startswith("-") and (flag := words.pop(0)) != "--":
        if flag not in switches | valued:
            hint = suggestion(flag, switches | valued) or "; --help lists the flags"
            raise InputError(f"there is no flag {printable(flag)}{hint}")
        if flag in valued and not words:
            raise InputError(f"{flag} needs a value")
        found.append((flag, words.pop(0) if flag in valued else ""))
    if not words:
        raise InputError("give a program to run, after the flags")
    return found


def submit(
    name: str, usage: str, parse: Callable[[list[str]], Request], words: Sequence[str]
) -> int:
    """The exit status of the command `name`."""
    if words[:1] and words[0] in ("-h", "-help", "--help"):
        print(usage)
        return 0
    try:
        return _run(parse(list(words)))
    except failures.EXPECTED as error:
        message, status = failures.explain(error)
        if isinstance(error, Mismatch):
            message += failures.with_variables([name, *words], error)
        print(message, file=sys.stderr)
        return status


def _run(request: Request) -> int:
    job, statistics = _job(request), StatisticsFile()
    writable = [each for each in os.environ.get(WRITABLE_VARIABLE, "").split(os.pathsep) if each]
    with ExitStack() as resources:
        device = Device(job, writable=writable, **from_environment())
        if request.log:  # only now, so that bad input leaves no file behind
            if request.log.exists() and request.log.samefile(job.executable):
                raise InputError("-o names the program itself")
            log = resources.enter_context(request.log.open("ab")).fileno()
            shown, hidden = replace(job, echo=log), replace(job, streams=(0, log, log))
            device.job = shown if request.is_shown else hidden
        resources.enter_context(device)
        status = device.run()
        statistics.save(
            [device.cycles],
            tile_count=job.ranks * job.floorplan.cpes,
            arch=job.floorplan.arch.name,
            backend=device.backend,
            events={name: n for name, n in device.event_totals().items() if n is not None},
        )
    return status


def _job(request: Request) -> Job:
    plan = replace(_floorplan(), groups=min(request.ranks_per_chip, MAX_GROUPS))
    cpes = request.cpes
    if cpes is not None and cpes > plan.cpes:
        messages.warn(
            f"the job asks for {cpes} CPEs, and runs on the {plan.cpes} that the mesh has"
        )
        cpes = plan.cpes
    name = request.command[0]
    return Job(
        Path(name if os.path.lexists(name) else shutil.which(name) or name),
        plan,
        request.ranks,
        request.command,
        request.environment,
        cpes=cpes,
        stacks_in_ldm=request.stacks_in_ldm,
        mpe_stack_bytes=request.mpe_stack_bytes,
        cpe_stack_bytes=request.cpe_stack_bytes,
    )


def _floorplan() -> Floorplan:
    preset, mesh = (os.environ.get(name, "").strip() for name in (_ARCH, _MESH))
    arch = load_preset(preset, _PRESETS) if preset else PRESETS[0]
    try:
        return Floorplan(arch, *(parse_mesh(mesh) if mesh else (arch.columns, arch.rows)))
    except click.BadParameter as error:
        raise InputError(f"the mesh: {error.message}") from None
