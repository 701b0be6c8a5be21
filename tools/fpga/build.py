"""`waferlab fpga`."""

import json
import shlex
import time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from waferlab.cosim.machine import Bridge, Size
from waferlab.cosim.rtl.commands import announced, progress
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.outputs import save_outputs
from waferlab.firmware.presets import Preset
from waferlab.tools import options
from waferlab.tools.fpga import outputs
from waferlab.tools.machines import (
    PRESETS,
    machine_of,
)
from waferlab.tools.tables import table

if TYPE_CHECKING:  # Amaranth is slow to import
    from waferlab.hdl.boards.platforms import Target
    from waferlab.tools.fpga.fit import Fit


@click.command()
@click.option(
    "--board",
    "name",
    metavar="NAME",
    default="ulx3s-85f",
    help="ulx3s-85f (the default), ulx3s-45f, ecpix5-85f, or arty-a7-100 for Vivado.",
)
@options.mesh_option("1x1")
@options.arch_option(PRESETS)
@click.option(
    "--analyser/--no-analyser",
    default=True,
    help="Put in the logic analyser, which gives a board its waves. By default it is in.",
)
@click.option(
    "--estimate", "only_estimate", is_flag=True, help="Just say, in seconds, whether the mesh fits."
)
@outputs.folder_option(default="build/fpga")
@options.seed_option("Seeds the placer. Another may meet timing where one just misses.")
@options.json_option
def fpga(
    name: str,
    mesh: tuple[int, int],
    arch: Preset,
    analyser: bool,
    only_estimate: bool,
    folder: Path,
    seed: int,
    as_json: bool,
) -> None:
    """Build a bitstream of a mesh and its serial bridge."""
    from waferlab.hdl.boards.platforms import TARGETS
    from waferlab.tools.fpga import place
    from waferlab.tools.fpga.project import project

    if not (target := TARGETS.get(name.lower())):
        raise InputError(f"no board is named {name}; choose from {', '.join(TARGETS)}")
    bridge = machine_of(arch).bridge(analyser=analyser)
    if only_estimate:
        _show_estimate(_estimated(target, arch, mesh, bridge), as_json)
        return
    if not find_spec("amaranth_boards"):
        raise InputError("this needs the FPGA tools: pip install 'waferlab[fpga]'")
    outputs.prepare(folder, place.WRITTEN if target.capacity else ["top.v"])
    if target.capacity:
        (fit := _estimated(target, arch, mesh, bridge)).check()
        progress(f"it will take about {fit.used.luts / fit.capacity.luts:.0%} of the chip's LUTs")
    start = time.monotonic()
    report: dict[str, Any] = {
        "ok": True,
        "failure": None,
        "board": name,
        "arch": arch.name,
        "seed": seed,
    }
    report |= {
        "mesh": f"{mesh[0]}x{mesh[1]}",
        **dict.fromkeys((*place.CELLS, "fmax_mhz", "bitstream")),
    }
    if target.capacity:
        report |= place.build(target, arch, mesh, folder, seed, analyser=analyser)
    else:
        save_outputs(folder, project(target, arch, mesh, analyser=analyser))
        report["note"] = f"a project for Vivado, which was not run: `sh build_top.sh` in {folder}"
    flash = ["openFPGALoader", "-b", target.loader, str(folder / "top.bit")]
    report |= {"flash": shlex.join(flash) if report["ok"] else None}
    report["seconds"] = round(time.monotonic() - start, 1)
    shown = {key: value for key, value in report.items() if key not in ("ok", "failure")}
    rows = [(key, str(value)) for key, value in shown.items() if value is not None]
    click.echo(json.dumps(report) if as_json else table(rows))
    if report["failure"]:
        raise RunError(report["failure"])


def _estimated(target: "Target", arch: Preset, mesh: Size, bridge: Bridge) -> "Fit":
    from waferlab.tools.fpga.estimate import ERROR, estimate
    from waferlab.tools.fpga.fit import Fit

    if not target.capacity:
        raise InputError("only the boards with an ECP5 have an estimate")
    with announced("estimating the area"):
        pe = estimate(machine_of(arch).mesh(arch, (1, 1)))
    return Fit(pe, bridge, target.capacity, mesh, ERROR)


def _show_estimate(fit: "Fit", as_json: bool) -> None:
    from waferlab.tools.fpga.fit import KINDS

    if as_json:
        figures = {"pe": fit.pe._asdict(), "capacity": fit.capacity._asdict()}
        verdict = {"estimated": True, "fits": fit.verdict, "largest_mesh": fit.largest}
        click.echo(json.dumps(verdict | fit.used._asdict() | figures))
        return
    rows = [("estimated", "a PE", "the design", "the chip", "used")]
    for kind, own, used, there in zip(KINDS, fit.pe, fit.used, fit.capacity, strict=True):
        rows.append((kind, f"{own:,}", f"{used:,}", f"{there:,}", f"{used / there:.0%}"))
    rest = f"There is room for {fit.largest}." if fit.largest else "Not even one PE does."
    click.echo(table(rows))
    click.echo(f"\nDoes {fit.mesh[0]}x{fit.mesh[1]} fit? {fit.verdict.title()}. {rest}")
