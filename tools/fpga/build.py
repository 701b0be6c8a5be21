"""`waferlab fpga`."""

import json
import shlex
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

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
@outputs.folder_option
@options.seed_option("Seeds the placer. Another may meet timing where one just misses.")
@options.json_option
def fpga(
    name: str,
    mesh: tuple[int, int],
    arch: Preset,
    analyser: bool,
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
    if not find_spec("amaranth_boards"):
        raise InputError("this needs the FPGA tools: pip install 'waferlab[fpga]'")
    machine_of(arch).bridge()  # a machine that has none is refused before a folder is made
    outputs.prepare(folder, place.WRITTEN if target.capacity else ["top.v"])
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
