"""`waferlab area`."""

import json
import re
from collections import Counter
from pathlib import Path

import click

from waferlab.firmware.presets import Preset
from waferlab.tools.machines import (
    DEFAULT_PRESET,
    load_arch,
    machine_of,
)
from waferlab.tools.options import json_option
from waferlab.tools.tables import table

Figures = dict[str, int]
_TITLES = {"luts": "LUTs", "ffs": "FFs", "brams": "RAMs", "dsps": "multipliers"}


def blocks(arch: Preset) -> dict[str, Figures]:
    """The tile's blocks, and the memories beside it, are each synthesised on their own."""
    from waferlab.tools.fpga import yosys

    files = yosys.pe_sources(arch)
    split = [f"tile.{each}" for each in machine_of(arch).split_blocks]
    inner = re.findall(r"^module \\(tile\.[\w.]+) ", files.get("tile.v", ""), re.MULTILINE)
    memories = [Path(each).stem for each in files if each not in ("pe.v", "tile.v")]
    kept = [*memories, *(each for each in inner if each.rpartition(".")[0] in ("tile", *split))]
    modules = yosys.cells_of_modules(yosys.synthesised(f"{arch.name} by blocks", files, kept))
    found: dict[str, Counter[str]] = {}
    for name, cells in modules.items():
        label = "(between them)" if name in ("pe", *split) else name.removeprefix("tile.")
        copies = modules["pe"][name] if name in memories else 1
        for _ in range(copies):
            found.setdefault(label, Counter()).update(yosys.resources(cells)._asdict())
    return {
        name: dict(found[name]) for name in sorted(found, key=lambda name: -found[name]["luts"])
    }


@click.command()
@click.option(
    "--arch", "names", metavar="NAME|FILE", multiple=True, help="A tile. It may be repeated."
)
@click.argument("further", metavar="[NAME|FILE]...", nargs=-1)
@json_option
def area(names: tuple[str, ...], further: tuple[str, ...], as_json: bool) -> None:
    """Synthesise one tile of each kind for an ECP5, and compare them block by block."""
    given = [each for text in (*names, *further) for each in text.split(",")] or [DEFAULT_PRESET]
    archs = {name: load_arch(name) for name in given}
    found = {name: blocks(arch) for name, arch in archs.items()}
    totals = {
        name: {key: sum(each[key] for each in parts.values()) for key in _TITLES}
        for name, parts in found.items()
    }
    if as_json:
        click.echo(json.dumps({name: totals[name] | {"blocks": found[name]} for name in found}))
        return
    columns = [parts | {"total": totals[name]} for name, parts in found.items()]
    rows = [["", *(each for name in found for each in (name, "", "", ""))]]
    rows.append(["block", *[*_TITLES.values()] * len(found)])
    for block in (*dict.fromkeys(block for parts in found.values() for block in parts), "total"):
        rows.append(
            [
                block,
                *(f"{each.get(block, {}).get(key, 0):,}" for each in columns for key in _TITLES),
            ]
        )
    click.echo(table(rows))
