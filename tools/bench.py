"""`waferlab bench`: its command line and its report. Each machine supplies the cases."""

import json
import os
import platform
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

from waferlab.cosim.machine import Size
from waferlab.firmware.errors import InputError
from waferlab.firmware.presets import Preset
from waferlab.tools.machines import BENCHMARKS, PRESETS, machine_of
from waferlab.tools.options import Command, arch_option, json_option, mesh_option
from waferlab.tools.speed.benchmark import Benchmark

if TYPE_CHECKING:
    from waferlab.tools.speed.suite import Suite

_BASELINES = tuple({name: None for each in BENCHMARKS.values() for name in each.baselines})


def _defaults(text: Callable[[Benchmark], object]) -> str:
    """For the help, since they are known only with the preset."""
    shown = (f"{text(each)} on {name}" for name, each in BENCHMARKS.items() if text(each))
    return f"  [default: {', '.join(shown)}]"


def _mesh_option(name: str, summary: str) -> Callable[[Command], Command]:
    defaults = _defaults(lambda each: "x".join(map(str, each.meshes.get(name, ()))))
    return mesh_option(None, f"--{name}", summary + defaults)


@click.command()
@arch_option(PRESETS)
@_mesh_option("small", "The mesh on which the engine meets the baselines.")
@_mesh_option("medium", "The mesh on which two threads meet one.")
@_mesh_option("large", "The mesh whose rate is compared with the medium one's.")
@_mesh_option("mixed", "The mesh of the CSL program, whose PEs do unlike things.")
@click.option(
    "--work",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="About how many busy tile-cycles a launch on the engine has."
    + _defaults(lambda each: each.work),
)
@click.option(
    "--repeats",
    type=click.IntRange(min=1),
    metavar="N",
    default=3,
    show_default=True,
    help="Each case keeps the best of so many launches.",
)
@click.option(
    "--skip",
    type=click.Choice(_BASELINES, case_sensitive=False),
    multiple=True,
    help="Leave out a baseline, which takes many minutes to compile for each new tile.",
)
@json_option
def bench(
    arch: Preset,
    work: int | None,
    repeats: int,
    skip: tuple[str, ...],
    as_json: bool,
    **meshes: Size | None,
) -> None:
    """Measure how fast the tiled engine runs a machine's programs, beside other simulators."""
    machine = machine_of(arch)
    if not (benchmark := BENCHMARKS.get(machine.name)):
        raise InputError(f"the {machine.name} machine has no benchmark")
    for name, mesh in meshes.items():
        if mesh and name not in benchmark.meshes:
            raise InputError(f"the {machine.name} machine's benchmark has no --{name} mesh")
    work, largest = work or benchmark.work, machine.largest_mesh(arch)
    chosen = {
        name: meshes[name] or tuple(map(min, default, largest or default))
        for name, default in benchmark.meshes.items()
    }
    suite: Suite = resolve_name(benchmark.suite)(arch, work=work, skipped=skip, **chosen)
    report = suite.measure(repeats) | {
        "kernel": suite.kernel,
        "arch": arch.name,
        "work": work,
        "machine": _machine(),
        "versions": _versions(baselines=bool({*benchmark.baselines} - {*skip})),
    }
    if as_json:
        click.echo(json.dumps(report))
    else:
        _print_tables(suite, report)


def _machine() -> dict[str, Any]:
    from waferlab.cosim.rtl.engine.native import processor

    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", info.read_text() if info.exists() else "", re.M)
    return {
        "processor": model[1] if model else platform.machine(),
        "vectors": processor().vectors,
        "cores": len(os.sched_getaffinity(0)),
        "system": platform.platform(),
    }


def _versions(*, baselines: bool) -> dict[str, str]:
    from waferlab.cosim.rtl import find_simulator

    packages = "waferlab", "amaranth", "llvmlite", "cocotb"
    found = {"python": platform.python_version(), **{name: version(name) for name in packages}}
    if baselines:
        verilator = find_simulator("verilator")
        found |= {"verilator": verilator.version, "compiler": verilator.helpers}
    return found


def _print_tables(suite: "Suite", report: dict[str, Any]) -> None:
    cases = Table("case", box=box.SIMPLE, show_edge=False, pad_edge=False)
    more = (column.replace("_per_second", "/s") for column in suite.columns)
    for title in ("mesh", "cycles", "seconds", "busy tile-cycles/s", *more):
        cases.add_column(title, justify="right")
    for name, case in report["cases"].items():
        figures = f"{case['cycles']:,}", f"{min(case['seconds']):.2f}"
        rates = (f"{case[key]:,.0f}" for key in ("busy_tile_cycles_per_second", *suite.columns))
        cases.add_row(name, case["mesh"], *figures, *rates)
    Console(width=120).print(cases, "")  # a narrower one would cut names short
    facts = {
        name: "skipped" if report[name] is None else format(report[name], headline.style)
        for name, headline in suite.headlines.items()
    }
    facts["kernel"] = f"{report['kernel']} on {report['arch']}"
    width = max(map(len, facts)) + 2
    for name, value in (facts | report["machine"] | report["versions"]).items():
        click.echo(f"{name:<{width}}{value}")
