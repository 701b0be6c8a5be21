"""`waferlab extrapolate MODEL --train`."""

import json
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from waferlab.cosim.wse.cluster.settings import MAX_WAFERS, ClusterSettings
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.graph.models.config import read_config
from waferlab.firmware.graph.nodes import DType
from waferlab.firmware.wse.arch_file import load_arch
from waferlab.firmware.wse.systems import SYSTEMS
from waferlab.tools import options
from waferlab.tools.tables import scaled, table

_LONGEST_DEFAULT, _LONGEST = 2048, 1 << 17  # sequences
_PUBLISHED = {"systems": 16, "low": 14.5, "high": 15.9}  # speed-ups of CS-2s


def _counts(_context: click.Context, parameter: click.Parameter, text: str) -> list[int]:
    count: Any = click.IntRange(1, MAX_WAFERS)  # click's types say that it takes no text
    return sorted({count.convert(each, parameter, None) for each in text.split(",")})


@click.command("extrapolate")
@click.argument("model", type=click.Path(path_type=Path))
@click.option("--train", is_flag=True, expose_value=False, help="Predict a training step.")
@options.system_option(("cs2", "cs3"), "cs3", "Gives the mesh, the tile and the clock.")
@click.option(
    "--systems",
    "counts",
    metavar="N,...",
    default=f"1,16,{MAX_WAFERS}",
    show_default=True,
    callback=_counts,
    help="The sizes of cluster to predict.",
)
@options.mesh_option(None, summary="Each wafer's PEs. By default the system's.")
@click.option("--arch", "arch_name", metavar="NAME|FILE", help="By default the system's tile.")
@click.option(
    "--batch",
    type=click.IntRange(1, 1 << 32),
    metavar="N",
    help="The sequences of a step. By default as many as the wafers hold at once.",
)
@click.option(
    "--sequence",
    type=click.IntRange(2, _LONGEST),
    metavar="TOKENS",
    help=f"By default the model's longest, up to {_LONGEST_DEFAULT}.",
)
@click.option(
    "--precision",
    type=click.Choice(("bf16", "f16", "f32"), case_sensitive=False),
    default="bf16",
    show_default=True,
    help="That of the matrix products.",
)
@click.option(
    "--sparsity",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    default=0.0,
    help="The share of the layers' weights that are zero.",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 1000, min_open=True),
    metavar="PERCENT",
    default=5.0,
    show_default=True,
    help="By how much the timing may miss a run that it did not fit.",
)
@options.json_option
def extrapolate_training(
    model: Path,
    system: str,
    counts: list[int],
    mesh: tuple[int, int] | None,
    arch_name: str | None,
    batch: int | None,
    sequence: int | None,
    precision: str,
    sparsity: float,
    tolerance: float,
    as_json: bool,
) -> None:
    """Predict a training step of MODEL, which is a Hugging Face config.json or its folder."""
    shape, chosen = read_config(model), SYSTEMS[system]
    given = ClusterSettings.from_environment()
    settings = replace(
        given,
        arch=load_arch(arch_name) if arch_name else chosen.arch,
        mesh=mesh or chosen.fabric,
        clock_ghz=given.clock_ghz or chosen.clock_ghz,
    )
    if not find_spec("torch"):
        raise InputError("predicting a training step needs PyTorch: pip install 'waferlab[torch]'")
    from waferlab.tools.wse.training import calibration, prediction, workload

    sequence = sequence or min(shape.positions, _LONGEST_DEFAULT)
    asked = workload.Workload(shape, sequence, DType(precision), 1 - sparsity)
    click.echo("finding the largest batch that fits", err=True)
    predictor = prediction.Predictor(asked, settings)
    timing = calibration.calibrate(predictor.largest[-1], settings)
    test = calibration.check(timing, predictor.largest[-1], settings, calibration.HELD_OUT)
    failure, results = None, []
    if abs(test.error) > tolerance / 100:
        failure = f"the fitted timing misses its test by {test.error:+.1%}, so nothing is predicted"
    else:
        rows = {count: predictor.predict(timing, count, batch) for count in {1, *counts}}
        one = rows[1]["tokens_per_second"]
        results = [rows[n] | {"speed_up": rows[n]["tokens_per_second"] / one} for n in counts]
    assert settings.mesh
    report = {
        "ok": not failure,
        "failure": failure,
        "model": str(model),
        "parameters": predictor.parameters,
        "sequence": sequence,
        "precision": precision,
        "sparsity": sparsity,
        "system": system,
        "arch": settings.arch.name,
        "mesh": "{}x{}".format(*settings.mesh),
        "clock_ghz": settings.clock_ghz,
        "test": test.trial._asdict() | {"cycles": test.cycles, "predicted": round(test.predicted)},
        "test_error": abs(test.error),
        "constants": timing.constants,
        "published_speed_up": _PUBLISHED,
        "results": results,
    }
    click.echo(json.dumps(report) if as_json else _text(report))
    if failure:
        raise RunError(failure)


def _text(report: dict[str, Any]) -> str:
    facts = [
        ["model", "{parameters:,} parameters, {precision}, sequences of {sequence:,}"],
        ["wafer", "{mesh} {arch} at {clock_ghz} GHz"],
        ["source", "predicted from runs of the RTL, with timed models of MemoryX and SwarmX"],
        ["test", "off by {test_error:.1%} on {test[wafers]} x {test[width]}x{test[height]} PEs"],
        ["published", "{0[systems]} CS-2s train {0[low]} to {0[high]} times as fast as one"],
    ]
    rows = [["systems", "batch", "step", "tokens/s", "speed-up", "utilisation", "bottleneck", ""]]
    for each in report["results"]:
        notes = ["recomputes each layer"] * each["recompute"]
        notes += [f"{each['passes']:,} passes"] * (each["passes"] > 1)
        rows.append(
            [
                *(f"{each[key]:,}" for key in ("systems", "batch")),
                scaled(each["seconds"], "s"),
                scaled(each["tokens_per_second"], ""),
                f"{each['speed_up']:,.1f}",
                f"{each['utilisation']:.1%}",
                each["bottleneck"],
                ", ".join(notes),
            ]
        )
    head = table([[name, text.format(_PUBLISHED, **report)] for name, text in facts])
    return f"{head}\n\n{table(rows)}" if report["results"] else head
