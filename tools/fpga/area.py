"""`waferlab area`."""

import json
import re
from collections import Counter

import click

from waferlab.firmware.wse.arch import WSE2, Arch
from waferlab.firmware.wse.arch_file import load_arch
from waferlab.tools.options import json_option
from waferlab.tools.tables import table

Figures = dict[str, int]
_TITLES = {"luts": "LUTs", "ffs": "FFs", "brams": "RAMs", "dsps": "multipliers"}


def blocks(arch: Arch) -> dict[str, Figures]:
    """The tile's blocks, and the tensor engine's, are each synthesised on their own."""
    from waferlab.tools.fpga import yosys

    files = yosys.pe_sources(arch)
    kept = [
        "sram",
        *re.findall(r"^module \\(tile\.(?:tensor\.)?\w+) ", files["tile.v"], re.MULTILINE),
    ]
    modules = yosys.cells_of_modules(yosys.synthesised(f"{arch.name} by blocks", files, kept))
    found: dict[str, Counter[str]] = {}
    for name, cells in modules.items():
        label = "(between them)" if name in ("pe", "tile.tensor") else name.removeprefix("tile.")
        copies = arch.banks if name == "sram" else 1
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
    given = [each for text in (*names, *further) for each in text.split(",")] or [WSE2.name]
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
