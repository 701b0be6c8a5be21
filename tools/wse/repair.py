"""`waferlab repair`: make a perfect grid from a wafer with defects, and find its yield."""

import json
import math
from pathlib import Path
from typing import Any

import click
import numpy as np

from waferlab.firmware.errors import InputError
from waferlab.firmware.outputs import check_outputs, save_output
from waferlab.firmware.wse import repair as mapper
from waferlab.firmware.wse.systems import DIES, SYSTEMS, WAFER_MM2
from waferlab.tools import pictures
from waferlab.tools.options import json_option, mesh_option, seed_option, system_option
from waferlab.tools.tables import table
from waferlab.tools.wse.defect_map import read_defects

_MOST_DEFECTS = 20_000  # on average in one trial of the yield
_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("defects", metavar="[MAP.csv]", required=False, type=_PATH)
@click.option(
    "--density", type=click.FloatRange(0, 1000), help="Random defects a mm^2, in place of a map."
)
@system_option(SYSTEMS, "cs2", "Whose grid, and whose area for each tile.")
@mesh_option(None, summary="The perfect grid that is wanted. By default the system's.")
@click.option(
    "--spares",
    type=click.IntRange(0, mapper.MAX_SPARES),
    metavar="N",
    help="Spare columns. By default 1% of the width, rounded up.",
)
@click.option(
    "--reach",
    type=click.IntRange(1, mapper.MAX_REACH),
    metavar="N",
    default=1,
    show_default=True,
    help="How many tiles a link can step over, or aside.",
)
@click.option(
    "--trials",
    type=click.IntRange(1, 100_000),
    metavar="N",
    default=1000,
    show_default=True,
    help="The random wafers from which the yield is found.",
)
@seed_option("Seeds the random wafers.")
@click.option(
    "--picture", type=_PATH, metavar="FILE.svg|png", help="Draw the wafer, and its yield."
)
@click.option(
    "--fuses", type=_PATH, metavar="FILE.csv", help="Save the x and y of each skipped tile."
)
@json_option
def repair(
    defects: Path | None,
    density: float | None,
    system: str,
    mesh: tuple[int, int] | None,
    spares: int | None,
    reach: int,
    trials: int,
    seed: int,
    picture: Path | None,
    fuses: Path | None,
    as_json: bool,
) -> None:
    """Step round the dead tiles of MAP.csv, or of a random wafer, and give yield against spares."""
    if (defects is None) == (density is None):
        raise InputError("give either a map of defects or --density")
    if picture:
        pictures.check_picture(picture)
    check_outputs([picture, fuses], [defects])
    width, height = mesh or SYSTEMS[system].fabric
    spares = math.ceil(width / 100) if spares is None else spares
    tiles, tile_mm2 = (width + spares) * height, WAFER_MM2 / math.prod(SYSTEMS[system].fabric)
    dead = sorted(set(read_defects(defects))) if defects else []
    per_tile = len(dead) / tiles if density is None else density * tile_mm2
    if not per_tile * tiles <= _MOST_DEFECTS:
        raise InputError(f"that is {per_tile * tiles:,.0f} defects; the most is {_MOST_DEFECTS:,}")
    if not defects:
        found = mapper.random_defects(width + spares, height, per_tile, np.random.default_rng(seed))
        dead = sorted(set(zip(*(each.tolist() for each in found), strict=True)))
    result, failure = None, None
    try:
        result = mapper.find_repair(width, height, spares, dead, reach)
    except mapper.Unrepairable as error:
        failure = f"there is no repair: {error}"
    report = {
        "ok": bool(result),
        "failure": failure,
        "mesh": f"{width}x{height}",
        "spares": spares,
        "reach": reach,
        "defects": len(dead),
        "spares_used": result and result.spares_used,
        "density": per_tile / tile_mm2,
        "yield": mapper.yields(
            width, height, spares, per_tile, reach=reach, trials=trials, seed=seed
        ),
        "trials": trials,
        "seed": seed,
    }
    if picture:
        pictures.save_picture(_drawing(report, (width + spares, height), dead, result), picture)
    if fuses and result:
        rows = (f"{x},{y}\n" for y, x in np.argwhere(result.skipped()))
        save_output(fuses, "".join(["x,y\n", *rows]).encode())
    click.echo(json.dumps(report) if as_json else _text(report))
    if failure:
        raise mapper.Unrepairable(failure)


def _text(report: dict[str, Any]) -> str:
    outcome = f"repaired, with {report['spares_used']} of them" if report["ok"] else "not repaired"
    summary = [
        ("grid", report["mesh"]),
        ("dead tiles", f"{report['defects']:,}"),
        ("spare columns", f"{report['spares']}, and a reach of {report['reach']}"),
        ("result", outcome),
    ]
    curve = [(str(spares), f"{share:.1%}") for spares, share in enumerate(report["yield"])]
    title = (
        f"yield of {report['trials']:,} random wafers, at {report['density']:.3g} defects a mm^2"
    )
    return f"{table(summary)}\n\n{table([('spares', title), *curve])}"


def _drawing(
    report: dict[str, Any],
    size: tuple[int, int],
    dead: list[tuple[int, int]],
    result: mapper.Repair | None,
) -> Any:
    figure, (columns, rows) = pictures.new_figure(11, 6.5), size
    wafer, curve = figure.subplots(1, 2, width_ratios=(3, 2))
    if result:
        shifts = result.skipped().cumsum(axis=1) - 1.0 * result.skipped()
        shifts[:, columns - result.spares + result.spares_used :] = np.nan
        # A row that is shifted would be less than a pixel high.
        thick = [np.roll(shifts, by, axis=0) for by in range(rows // 400 + 1)]
        most = max(result.spares_used, 1)
        image = wafer.imshow(
            np.max(thick, axis=0),
            cmap="Blues",
            vmin=0,
            vmax=most + 0.5,
            aspect="auto",
            interpolation="nearest",
        )
        figure.colorbar(
            image, ticks=range(most + 1), label="columns that a row has shifted", shrink=0.6
        )
    wafer.vlines(np.linspace(0, columns, DIES[0] + 1) - 0.5, -0.5, rows - 0.5, "0.6", linewidth=0.5)
    wafer.hlines(np.linspace(0, rows, DIES[1] + 1) - 0.5, -0.5, columns - 0.5, "0.6", linewidth=0.5)
    wafer.axvspan(
        columns - report["spares"] - 0.5,
        columns - 0.5,
        color="tab:green",
        alpha=0.3,
        linewidth=0,
        label="spare",
    )
    wafer.scatter(*np.reshape(dead, (-1, 2)).T, marker="x", s=18, color="tab:red", label="dead")
    wafer.set(
        xlim=(-0.5, columns - 0.5),
        ylim=(rows - 0.5, -0.5),
        xlabel="column",
        ylabel="row",
        box_aspect=1,
    )
    outcome = "repaired" if result else "not repaired"
    wafer.set_title(f"{DIES[0]} x {DIES[1]} dies, {len(dead):,} dead tiles: {outcome}")
    wafer.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2, frameon=False)
    curve.plot(100 * np.array(report["yield"]), "o-")
    curve.set(xlabel="spare columns", ylabel="yield, %", ylim=(-3, 103), box_aspect=1)
    curve.set_title(f"at {report['density']:.3g} defects a mm²")
    curve.locator_params(axis="x", integer=True)
    return figure
