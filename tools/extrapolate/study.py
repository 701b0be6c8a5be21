"""One extrapolation: run the sizes, fit and test a law, and work out what follows from it."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import click

from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.presets import Preset
from waferlab.tools.extrapolate.laws import Law, Prediction, Size, predict
from waferlab.tools.extrapolate.sizes import LARGEST_LAST_RESORT, Plan, just
from waferlab.tools.extrapolate.subjects import Measurement
from waferlab.tools.machines import (
    machine_of,
)

Subject = Callable[[Preset, Size], Measurement]
Result = dict[str, Any]

FIGURES = ("seconds", "flops", "utilisation", "memory_bytes_per_second", "fabric_bytes_per_second")
_UNEVEN_WORK = 2  # times as much on each PE. The PEs at the edges may have a little less


class Goal(NamedTuple):
    mesh: Size
    clock_ghz: float | None
    wafers: int  # each runs the whole problem
    tolerance: float
    noun: str  # what the machine calls a wafer


class Study(NamedTuple):
    result: Result
    law: Law


def spelled(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def study_or_run(subject: Subject, arch: Preset, plan: Plan, goal: Goal) -> Study:
    """If the law fails, a target that is small enough is simulated instead."""
    found = study(subject, arch, plan, goal)
    if found.result["ok"] or not plan.fit or math.prod(goal.mesh) > LARGEST_LAST_RESORT:
        return found
    click.echo(f"no law passes its test, so {spelled(goal.mesh)} is simulated", err=True)
    return study(subject, arch, just(goal.mesh), goal)


def study(subject: Subject, arch: Preset, plan: Plan, goal: Goal) -> Study:
    runs = _measured(subject, arch, plan)

    def extrapolated(values: Mapping[Size, float]) -> Prediction:
        if not plan.fit:
            value = values[goal.mesh]
            return Prediction(Law((), (value,)), value, value, value, 0, goal.mesh)
        fit, test = ({size: values[size] for size in each} for each in plan)
        return predict(fit, test, goal.mesh)

    def total(name: str) -> float | None:
        """None, unless its own law passes the same test."""
        if not all(name in each.totals for each in runs.values()):
            return None
        found = extrapolated({size: each.totals[name] for size, each in runs.items()})
        return max(found.value, 0) if found.error <= goal.tolerance else None

    found = extrapolated({size: each.cycles for size, each in runs.items()})
    failure = _failure(found, runs[found.worst].cycles, goal)
    result: Result = {
        "ok": not failure,
        "failure": failure,
        "arch": arch.name,
        **dict.fromkeys(("cycles", "low", "high", *FIGURES)),
        "simulated": not plan.fit,
        "law": str(found.law),
        "test_error": found.error,
        "largest_run": max(map(math.prod, runs)),
        "runs": [
            {"width": size[0], "height": size[1], "role": "fit" if size in plan.fit else "test"}
            | {"cycles": each.cycles, "law": round(found.law(size), 3)}
            for size, each in runs.items()
        ],
    }
    if not failure:
        result |= _rounded(found, all(each.cycles % 1 == 0 for each in runs.values()))
        result |= _consequences(found.value, total, arch, goal)
    return Study(result, found.law)


def _rounded(found: Prediction, is_whole: bool) -> Result:
    """A script's own figure may be a fraction, such as the cycles for each element."""
    cycles, low, high = (round(each, 3) for each in (found.value, found.low, found.high))
    if is_whole:
        cycles, low, high = round(cycles), math.floor(low), math.ceil(high)
    return {"cycles": cycles, "low": low, "high": high}


def _measured(subject: Subject, arch: Preset, plan: Plan) -> dict[Size, Measurement]:
    runs: dict[Size, Measurement] = {}
    sizes = sorted(plan.fit + plan.test, key=math.prod)
    for number, size in enumerate(sizes, 1):
        try:
            runs[size] = subject(arch, size)
        except (InputError, RunError) as error:
            kind = InputError if isinstance(error, InputError) else RunError
            raise kind(f"at {spelled(size)} on {arch.name}: {error}") from None
        progress = f"run {number} of {len(sizes)}: {spelled(size)} {arch.name}"
        click.echo(f"{progress}, {runs[size].cycles:,.10g} cycles", err=True)
        work = [each.totals.get("useful_cycles", 0) / math.prod(at) for at, each in runs.items()]
        if max(work) > _UNEVEN_WORK * min(work):
            raise InputError(
                f"the work on each PE changes from {spelled(sizes[0])} to {spelled(size)}. Make a "
                "setting that is a total follow the mesh, as in --set 'rows=8*{height}'"
            )
    return runs


def _failure(found: Prediction, measured: float, goal: Goal) -> str | None:
    if found.error > goal.tolerance:
        return (
            f"the law fails its test: at {spelled(found.worst)} it gives "
            f"{found.law(found.worst):,.7g} cycles and the RTL {measured:,.7g}, "
            f"which is off by {found.error:.2%}, and {100 * goal.tolerance:g}% is allowed. "
            "Larger runs may get past what changes: see --largest-run and --sizes"
        )
    return None if found.low > 0 else f"the law gives no positive number at {spelled(goal.mesh)}"


def _consequences(
    cycles: float, total: Callable[[str], float | None], arch: Preset, goal: Goal
) -> Result:
    seconds = goal.clock_ghz and cycles / (goal.clock_ghz * 1e9)

    def rate(name: str, each: int) -> float | None:
        count = total(name)
        return goal.wafers * each * count / seconds if seconds and count is not None else None

    useful, rates = total("useful_cycles"), {"flops": rate("multiply_adds", 2)}
    if widths := machine_of(arch).widths(arch):
        if useful is None and (multiply_adds := total("multiply_adds")):
            useful = multiply_adds / widths.multiply_adds_per_cycle
        rates["memory_bytes_per_second"] = rate("sram_accesses", widths.bytes_per_access)
        rates["fabric_bytes_per_second"] = rate("hops", widths.bytes_per_hop)
    utilisation = useful and useful / (cycles * math.prod(goal.mesh))
    return {"seconds": seconds, "utilisation": utilisation, **rates}
