"""`nox -s signoff`: run some parts, or all, and print a table of the latest results of each."""

import hashlib
import json
import shutil
import time
from fnmatch import fnmatch
from functools import partial

import click

from tests.signoff import netlist, simulation
from tests.signoff.coverage import coverage
from tests.signoff.formal import formal
from tests.signoff.mutation import mutation
from tests.signoff.parts import ROOT, Row
from waferlab.cosim.rtl.commands import progress
from waferlab.firmware.files import write_atomically
from waferlab.firmware.wse.arch import PRESETS
from waferlab.tools.tables import table

RESULTS = ROOT / "build" / "signoff"
PARTS = {
    **{f"formal-{name}": partial(formal, arch) for name, arch in PRESETS.items()},
    **{f"programs-{name}": partial(simulation.programs, name) for name in PRESETS},
    "operands": simulation.operands,
    "coverage": coverage,
    "mutation": mutation,
    "arithmetic": simulation.arithmetic,
    "properties": simulation.properties,
}


def _run(name, tile):
    folder, start, rows = RESULTS / name, time.monotonic(), []
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for row in PARTS[name](folder):
        progress(f"{name}: {row.check}: {row.found}")
        rows.append(row)
    result = {"tile": tile, "minutes": (time.monotonic() - start) / 60, "rows": rows}
    write_atomically(folder / "result.json", json.dumps(result).encode())


def _lines(name, tile):
    if not (path := RESULTS / name / "result.json").exists():
        return [[name, "", "", "", "", "not run"]]
    result, lines = json.loads(path.read_text()), []
    for row in map(Row._make, result["rows"]):
        first = ["", ""] if lines else [name, f"{result['minutes']:.0f}"]
        verdict = "FAILED" if not row.ok else "ok" if result["tile"] == tile else "of an older tile"
        lines.append([*first, *row[:3], verdict])
    return lines


@click.command(epilog=f"The parts: {', '.join(PARTS)}. `formal` means all that start so.")
@click.argument("wanted", metavar="[PART]...", nargs=-1)
@click.option("--table", "only_table", is_flag=True, help="Run nothing.")
def main(wanted, only_table):
    """Sign the tile off. Each part leaves its logs in build/signoff."""
    for each in wanted:
        if not any(fnmatch(name, f"{each}*") for name in PARTS):
            raise click.UsageError(f"no part is named {each}; choose from {', '.join(PARTS)}")
    chosen = [name for name in PARTS if any(fnmatch(name, f"{each}*") for each in wanted or [""])]
    tile = hashlib.sha256("".join(map(netlist.verilog, PRESETS.values())).encode()).hexdigest()
    for name in () if only_table else chosen:
        _run(name, tile)
    lines = {name: _lines(name, tile) for name in PARTS}
    header = ["part", "minutes", "check", "preset", "found", ""]
    click.echo(table([header, *(line for each in lines.values() for line in each)]))
    raise SystemExit(any(line[-1] != "ok" for name in chosen for line in lines[name]))


if __name__ == "__main__":
    main()
