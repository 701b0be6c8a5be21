"""Showing studies: as a table, and as a page with plots."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from waferlab.tools import pictures
from waferlab.tools.extrapolate.study import Goal, Result, Study, spelled
from waferlab.tools.tables import scaled

_UNITS = {
    "seconds": ("time", "s"),
    "flops": ("multiply-adds", "FLOPS"),
    "memory_bytes_per_second": ("memory bandwidth", "B/s"),
    "fabric_bytes_per_second": ("fabric bandwidth", "B/s"),
}


def summary(results: Sequence[Result], goal: Goal) -> list[list[str]]:
    """A row for each figure, with a column for each tile."""
    columns = [_column(each, goal) for each in results]
    rows = [[label, *(each[label] or "-" for each in columns)] for label in columns[0]]
    return [row for row in rows if set(row[1:]) != {"-"}]


def _column(result: Result, goal: Goal) -> dict[str, str | None]:
    tests = sum(each["role"] == "test" for each in result["runs"])
    fits = len(result["runs"]) - tests
    verdict = f"{'passed' if result['ok'] else 'FAILED'}: off by {result['test_error']:.2%} at most"
    return {
        "tile": result["arch"],
        "mesh": spelled(goal.mesh) + f", on each of {goal.wafers} {goal.noun}s" * (goal.wafers > 1),
        "cycles": f"{result['cycles']:,}" if result["ok"] else "unknown",
        "source": "predicted by the law" if fits else "simulated: the RTL ran on that mesh",
        "low, high": f"{result['low']:,}, {result['high']:,}" if fits and result["ok"] else None,
        "law": result["law"] if fits else None,
        "test": f"{verdict}, with {fits} sizes fitted and {tests} held out" if fits else None,
        "largest run": f"{result['largest_run']:,} PEs",
        "clock": f"{goal.clock_ghz:g} GHz" if goal.clock_ghz else "unknown: give --clock",
        **{
            label: None if result[name] is None else scaled(result[name], unit)
            for name, (label, unit) in _UNITS.items()
        },
        "FMAC utilisation": result["utilisation"] and f"{result['utilisation']:.1%}",
    }


def page(title: str, studies: Sequence[Study], goal: Goal) -> str:
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    sections = [
        (each.result, base64.b64encode(pictures.rendered(_plots(each, goal), "svg")).decode())
        for each in studies
        if not each.result["simulated"]
    ]
    results = [each.result for each in studies]
    parsed: jinja2.Template = jinja2.Template(template, autoescape=True)
    return parsed.render(title=title, summary=summary(results, goal), sections=sections)


def _plots(study: Study, goal: Goal) -> Any:
    result, law = study
    figure = pictures.new_figure(10, 4)
    cycles, errors = figure.subplots(1, 2)
    for role, style in (("fit", "o"), ("test", "s")):
        runs = [each for each in result["runs"] if each["role"] == role]
        span, measured, given = (
            np.array([sum(each[key] for key in keys) for each in runs], float)
            for keys in (("width", "height"), ("cycles",), ("law",))
        )
        label = "fitted" if role == "fit" else "held out"
        cycles.plot(span, measured, style, label=f"RTL, {label}")
        errors.plot(span, 100 * (given / measured.clip(min=1) - 1), style, label=label)
    sizes = [(each["width"], each["height"]) for each in result["runs"]]
    cycles.plot([*map(sum, sizes)], [*map(law, sizes)], "k+", label="law")
    if result["ok"]:
        path = np.geomspace(np.min(sizes, axis=0), goal.mesh, 60)
        cycles.plot(
            path.sum(axis=1),
            [*map(law, path)],
            "k-",
            linewidth=0.7,
            label="law, towards the target",
        )
        spread = [[result["cycles"] - result["low"]], [result["high"] - result["cycles"]]]
        cycles.errorbar(
            sum(goal.mesh), result["cycles"], spread, fmt="r*", markersize=11, label="prediction"
        )
    errors.axhspan(-100 * goal.tolerance, 100 * goal.tolerance, color="0.92", label="allowed")
    cycles.set(xscale="log", yscale="log", xlabel="width + height", ylabel="cycles")
    errors.set(xscale="log", xlabel="width + height", ylabel="the law's error, %")
    errors.sharex(cycles)
    errors.xaxis.set_minor_formatter("")  # they would overlap
    for axes in (cycles, errors):
        axes.legend()
    return figure
