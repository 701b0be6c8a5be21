"""The benchmark's command line and report."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

from waferlab.firmware.wse.arch import PRESETS, Arch
from waferlab.tools.options import arch_option, mesh_option

_BASELINES = ("stock_cocotb", "flat_verilator")
_HEADLINES = {
    "vs_stock_cocotb": ".1f",
    "vs_flat_verilator": ".2f",
    "thread_speedup": ".2f",
    "large_mesh_ratio": ".2f",
    "csl_lane_speedup": ".2f",
    "busy_tile_cycles_per_second": ",.0f",
    "bytes_per_tile": ",",
}


@click.command()
@arch_option(PRESETS)
@mesh_option("4x4", "--small", "The mesh on which the engine meets the baselines.")
@mesh_option("32x32", "--medium", "The mesh on which two threads meet one.")
@mesh_option("100x100", "--large", "The mesh whose rate is compared with the medium one's.")
@mesh_option("16x16", "--mixed", "The mesh of the CSL program, whose PEs do unlike things.")
@click.option(
    "--work",
    type=click.IntRange(1, 10**9),
    metavar="N",
    default=6_000_000,
    show_default=True,
    help="About how many busy tile-cycles a launch on the engine has.",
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
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
def bench(
    arch: Arch,
    small: tuple[int, int],
    medium: tuple[int, int],
    large: tuple[int, int],
    mixed: tuple[int, int],
    work: int,
    repeats: int,
    skip: tuple[str, ...],
    as_json: bool,
) -> None:
    """Measure how fast the tiled engine runs traffic and a CSL program, beside two simulators."""
    # Imported here, since other commands must start quickly and work without the RTL's tools.
    from waferlab.tools.wse.bench import suite

    cases = suite.make_cases(arch, small, medium, large, mixed, work, skip)
    report = suite.measure(cases, repeats)
    report |= {"kernel": "traffic", "arch": arch.name, "work": work}
    report |= {
        "machine": _machine(),
        "versions": _versions(baselines=len(set(skip)) < len(_BASELINES)),
    }
    if as_json:
        click.echo(json.dumps(report))
    else:
        _print_tables(report)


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


def _print_tables(report: dict[str, Any]) -> None:
    cases = Table("case", box=box.SIMPLE, show_edge=False, pad_edge=False)
    for title in ("mesh", "cycles", "seconds", "busy tile-cycles/s"):
        cases.add_column(title, justify="right")
    for name, case in report["cases"].items():
        figures = f"{case['cycles']:,}", f"{min(case['seconds']):.2f}"
        cases.add_row(name, case["mesh"], *figures, f"{case['busy_tile_cycles_per_second']:,.0f}")
    Console().print(cases, "")
    facts = {
        name: "skipped" if report[name] is None else format(report[name], style)
        for name, style in _HEADLINES.items()
    }
    facts["kernel"] = f"{report['kernel']} on {report['arch']}"
    for name, value in (facts | report["machine"] | report["versions"]).items():
        click.echo(f"{name:<29}{value}")
