"""`waferlab run`: run a kernel, check it against numpy, and say how it went."""

import dataclasses
import json
import math
import platform
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from waferlab.cosim.run.mpi import world
from waferlab.cosim.run.options import RECORDINGS
from waferlab.firmware.errors import RunError
from waferlab.firmware.kernel import AnyJob
from waferlab.firmware.outputs import check_outputs
from waferlab.firmware.presets import Preset
from waferlab.tools import jobs, kernel_file
from waferlab.tools.arrays import save_array
from waferlab.tools.machines import (
    PRESETS,
    machine_of,
)
from waferlab.tools.options import (
    arch_option,
    json_option,
    mesh_option,
    pairs_option,
)
from waferlab.tools.run_flags import run_flags
from waferlab.tools.tables import table

Report = dict[str, Any]

_REPORTED = ("backend", "lockstep", "sleep", "threads", "seed", "max_cycles", "races")
_EVENT_LABELS = {
    "bank_conflict_cycles": "bank-conflict cycles",
    "multiply_adds": "multiply-adds",
    "sram_accesses": "SRAM accesses",
}


@click.command()
@click.argument("name", metavar="KERNEL")
@mesh_option("4x4")
@arch_option(PRESETS)
@pairs_option("--set", "settings", "KEY=VALUE", "One of the kernel's settings.")
@pairs_option("--input", "inputs", "NAME=FILE.npy", "Your own array. With none, all are random.")
@pairs_option("--output", "outputs", "NAME=FILE.npy", "Where to save a result.")
@run_flags()
@json_option
def run(
    name: str,
    mesh: tuple[int, int],
    arch: Preset,
    settings: dict[str, str],
    inputs: dict[str, str],
    outputs: dict[str, str],
    given: dict[str, Any],
    as_json: bool,
) -> None:
    """Run KERNEL, a built-in name such as gemv or a Python file, and check it against numpy."""
    machine = machine_of(arch)
    if click.get_current_context().get_parameter_source("max_cycles") is ParameterSource.DEFAULT:
        given["max_cycles"] = machine.max_cycles
    report: Report = {
        "ok": False,
        **dict.fromkeys(("cycles", "utilisation", "events", "checked", "seconds", "failure")),
        "outputs": {},
        "kernel": name,
        "mesh": f"{mesh[0]}x{mesh[1]}",
        "arch": arch.name,
        "arch_fields": dataclasses.asdict(arch),
        **{name: given[name] for name in _REPORTED},
        "ranks": world.size,
        "settings": settings,
        "inputs": inputs,
        "versions": _versions(),
    }
    with _plain_warnings(), kernel_file.opened(kernel_file.find(name, machine.kernels)) as kernel:
        jobs.check_names("output", outputs, kernel.outputs)
        outputs = outputs if world.first else {}
        recordings = [given[each] for each in RECORDINGS]
        written = (Path(each).expanduser() for each in (*outputs.values(), *recordings) if each)
        check_outputs(written, _paths(inputs).values())
        job = jobs.make_job(kernel, mesh, arch, settings, _paths(inputs), given["seed"])
        program = jobs.build(kernel, job)
        report["rounding"] = kernel.rounding and jobs.call(kernel, "rounding", str, job)
        for warning in program.check():
            warnings.warn(warning, stacklevel=1)
        device = machine.device(
            program, **{name: each for name, each in given.items() if each is not None}
        )
        report.update(backend=device.backend, lockstep=device.lockstep, warnings=device.warnings)
        try:
            results = jobs.execute(kernel, job, device, report)
        except RunError as error:
            if as_json:
                click.echo(json.dumps(report | {"failure": str(error)}))
            raise
    if report["ok"]:
        for output, path in _paths(outputs).items():
            save_array(path, np.asarray(results[output]))
    click.echo(json.dumps(report) if as_json else _table(report, job))
    if not report["ok"]:
        raise RunError(report["failure"])


def _table(report: Report, job: AnyJob) -> str:
    origin = "given" if report["inputs"] else f"random, seed {report['seed']}"
    shapes = [f"{name} {'x'.join(map(str, np.shape(each)))}" for name, each in job.inputs.items()]
    timed = report["cycles"] is not None
    rows = [
        ("kernel", report["kernel"]),
        ("mesh", f"{report['mesh']} {report['arch']}, on {report['backend']}"),
        ("inputs", f"{', '.join(shapes)} ({origin})" if shapes else "none"),
        *([("rounding", report["rounding"])] if report["rounding"] else []),
        ("cycles", f"{report['cycles']:,}" if timed else "none: the model is untimed"),
    ]
    if report["utilisation"] is not None:
        rows.append(("FMAC utilisation", f"{report['utilisation']:.1%}"))
    pes = job.width * job.height
    rows += [
        (_EVENT_LABELS.get(name, name.replace("_", " ")), f"{total:,} ({total / pes:,.1f} a PE)")
        for name, total in report["events"].items()
        if total is not None
    ]
    if report["lockstep"]:
        rows.append(("values checked in lockstep", f"{report['checked']:,}"))
    if report["races"]:
        rows.append(("races", f"none, in {report['races']:,} schedules"))
    for name, found in report["outputs"].items():
        error, bound = (
            math.inf if found[key] is None else found[key] for key in ("error", "bound")
        )
        rows.append(("error against numpy", f"{error:.3g} in {name} (bound {bound:.3g})"))
    rows.append(("result", f"{'right' if report['ok'] else 'WRONG'}, in {report['seconds']:.1f} s"))
    return table(rows)


def _paths(pairs: Mapping[str, str]) -> dict[str, Path]:
    """Not every shell expands the ~ in NAME=~/file."""
    return {name: Path(text).expanduser() for name, text in pairs.items()}


def _versions() -> dict[str, str]:
    packages = ("waferlab", "amaranth", "cocotb", "numpy")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show each warning as one line."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
        yield
