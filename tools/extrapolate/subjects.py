"""What is run at each size: a kernel, or a project's own commands."""

import json
import math
import os
import re
import shlex
import subprocess
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from waferlab.cosim.rtl.commands import last_lines
from waferlab.cosim.run.options import STATISTICS_VARIABLE
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.kernel import AnyKernel, StandIn
from waferlab.firmware.presets import Preset
from waferlab.tools import jobs
from waferlab.tools.extrapolate.laws import Size
from waferlab.tools.machines import (
    machine_of,
)

_NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?"


class Measurement(NamedTuple):
    """`totals` are summed over the PEs: event counts, and `useful_cycles` of their datapaths."""

    cycles: float
    totals: Mapping[str, float]


def _with_size(text: str, size: Size) -> str:
    return text.replace("{width}", str(size[0])).replace("{height}", str(size[1]))


def _setting(text: str, size: Size) -> str:
    """A setting that is a total can follow the mesh, as in rows=8*{height}."""
    filled = _with_size(text, size)
    is_product = filled != text and re.fullmatch(r"\d{1,9}(\*\d{1,9}){0,9}", filled)
    return str(math.prod(map(int, filled.split("*")))) if is_product else filled


def stand_in(kernel: AnyKernel, settings: Mapping[str, str], arch: Preset, target: Size) -> StandIn:
    """The user's settings, with those that make small meshes behave as the target does."""
    if not kernel.stand_in:
        return StandIn(settings)
    texts = {name: _setting(each, target) for name, each in settings.items()}
    found = jobs.call(kernel, "stand_in", StandIn, jobs.bare_job(kernel, target, arch, texts))
    return StandIn({**found.settings, **settings}, found.side)


def run_kernel(
    kernel: AnyKernel, settings: Mapping[str, str], seed: int, arch: Preset, size: Size
) -> Measurement:
    """On the kernel's example, which must come out right."""
    texts = {name: _setting(each, size) for name, each in settings.items()}
    job = jobs.make_job(kernel, size, arch, texts, {}, seed)
    report: dict[str, Any] = {"outputs": {}, "utilisation": None}
    device = machine_of(arch).device(jobs.build(kernel, job), max_cycles=None)
    jobs.execute(kernel, job, device, report)
    if not report["ok"]:
        raise RunError(report["failure"])
    if not report["cycles"]:
        raise InputError("the kernel launches nothing, so it has no cycles to extrapolate")
    totals = {name: each for name, each in report["events"].items() if each is not None}
    if report["utilisation"] is not None:
        totals["useful_cycles"] = report["utilisation"] * report["cycles"] * math.prod(size)
    return Measurement(report["cycles"], totals)


def run_commands(
    commands: Sequence[str],
    figure: str | None,
    arch_names: Mapping[Preset, str],
    arch: Preset,
    size: Size,
) -> Measurement:
    """Each in a shell, in the current folder."""
    printed = ""
    with tempfile.TemporaryDirectory(prefix="waferlab-") as folder:
        statistics = Path(folder, "statistics.json")
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
        environment = os.environ | {STATISTICS_VARIABLE: str(statistics), "PATH": path}
        for template in commands:
            command = _with_size(template, size).replace("{arch}", shlex.quote(arch_names[arch]))
            ended = subprocess.run(
                command,
                shell=True,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
            if ended.returncode:
                raise RunError(
                    f"`{command}` ended with {ended.returncode}:\n{last_lines(ended.stdout)}"
                )
            printed += ended.stdout
        found = json.loads(statistics.read_bytes()) if statistics.exists() else {}
    if not found.get("cycle_count"):
        raise InputError(
            "the commands ran no cycles of the RTL: a host script must stop its runtime"
        )
    if found["arch"] != arch.name:
        raise InputError(
            f"the commands ran {found['arch']}, not {arch.name}: give cslc --arch={{arch}}"
            ", or likewise tt_python or sw_env"
        )
    return Measurement(
        _figure(printed, figure) if figure else found["cycle_count"], found["events"]
    )


def _figure(printed: str, label: str) -> float:
    """The number that follows the label, the last time that it is printed."""
    numbers = re.findall(rf"{re.escape(label)}[\s:=]*({_NUMBER})", printed)
    if not numbers:
        raise InputError(f"no number follows {label!r} in what was printed:\n{last_lines(printed)}")
    return float(numbers[-1].replace(",", ""))
