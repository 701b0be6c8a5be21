"""`waferlab fuzz`: run seeded random programs in lockstep, and say what they reached."""

import json
import re
import shlex
import textwrap
import time
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.run.fuzzing import ENDINGS, MAX_CYCLES, Coverage, Fuzzer
from waferlab.cosim.run.mpi import world
from waferlab.cosim.run.options import DEFAULT_BACKEND, SIMULATORS
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.outputs import save_outputs
from waferlab.firmware.preset_file import RANDOM_PREFIX
from waferlab.firmware.presets import Preset
from waferlab.tools.failures import with_waves
from waferlab.tools.machines import (
    DEFAULT_PRESET,
    MACHINES,
    PRESETS,
    load_arch,
    machine_of,
)
from waferlab.tools.options import mesh_option
from waferlab.tools.run_flags import run_flags

Report = dict[str, Any]
_MOST_NAMES = 24  # in a row of the table
_PROGRESS_SECONDS = 10


@click.command()
@click.option(
    "--arch",
    "arch_name",
    metavar="NAME|FILE",
    default=DEFAULT_PRESET,
    show_default=True,
    help=f"{', '.join(PRESETS)}, a TOML file, or {RANDOM_PREFIX}N for the Nth random tile.",
)
@mesh_option("2x2")
@click.option(
    "--backend",
    type=click.Choice(SIMULATORS, case_sensitive=False),
    help="By default tiled. It and cocotb run in lockstep. The model compares nothing.",
)
@click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", default=0, help="The first seed, or else 0."
)
@click.option(
    "--count",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many seeds to run. By default 20, or just the one that --seed gives.",
)
@click.option("--keep-going", is_flag=True, help="Do not stop at the first seed that fails.")
@click.option(
    "--back-to-back",
    is_flag=True,
    help="Do not reset the mesh after a program that has finished and left nothing behind.",
)
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write each failing program, or a lone seed's, to DIR/seed_N.",
)
@run_flags("waves", "pes", "window")
@click.option(
    "--max-cycles",
    type=click.IntRange(min=1),
    metavar="N",
    default=MAX_CYCLES,
    show_default=True,
    help="Fail a program that stays awake longer.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
@click.pass_context
def fuzz(
    context: click.Context,
    arch_name: str,
    mesh: tuple[int, int],
    backend: str | None,
    seed: int,
    count: int | None,
    keep_going: bool,
    back_to_back: bool,
    save: Path | None,
    given: dict[str, Any],
    max_cycles: int,
    as_json: bool,
) -> None:
    """Run random programs on the RTL, in lockstep with the model."""
    arch, shape = _load_arch(arch_name), f"{mesh[0]}x{mesh[1]}"
    seed_given = context.get_parameter_source("seed") is not click.core.ParameterSource.DEFAULT
    count = count or (1 if seed_given else 20)
    if given["waves"] is not None and count > 1:
        raise InputError("--waves needs a lone --seed")
    back_to_back &= count > 1
    if save:  # first, since the waves may go there too
        save.mkdir(parents=True, exist_ok=True)
    save = save if world.first else None
    backend = backend or DEFAULT_BACKEND
    given |= {"backend": backend, "max_cycles": max_cycles}
    if backend != "model":
        given |= {"lockstep": True, "sleep": "check" if backend == "tiled" else None}
    command = ["waferlab", "fuzz", "--arch", arch_name, "--mesh", shape]
    command += ["--backend", backend] * (backend != DEFAULT_BACKEND)
    command += ["--max-cycles", str(max_cycles)] * (max_cycles != MAX_CYCLES)

    outcomes, failures, without_reset = [], [], 0
    fuzzer = machine_of(arch).fuzzer(arch, mesh, back_to_back=back_to_back)
    context.with_resource(fuzzer)
    start = shown = time.monotonic()
    for number in range(seed, seed + count):
        problem = None
        try:
            outcomes.append(fuzzer.run(number, **given))
            without_reset += fuzzer.since_reset > 1
        except RunError as error:
            problem = str(error)
            if isinstance(error, Mismatch) and fuzzer.since_reset < 2:
                problem += with_waves([*command, "--seed", str(number)], error)
        except (InputError, OSError):
            raise
        except Exception:  # a crash in the model or the bench is a finding too
            problem = traceback.format_exc().rstrip()
        if problem:
            repeat = shlex.join([*command, *_seeds_up_to(number, fuzzer.since_reset)])
            failures.append({"seed": number, "failure": problem, "repeat": repeat})
            click.echo(f"seed {number} failed: {problem}\nto repeat it: {repeat}", err=True)
        if save and (problem or count == 1):
            (folder := save / f"seed_{number}").mkdir(exist_ok=True)
            save_outputs(folder, fuzzer.files(number))
        if problem and not keep_going:
            break
        if time.monotonic() > shown + _PROGRESS_SECONDS:
            shown = time.monotonic()
            click.echo(f"running: {number - seed + 1} of {count} seeds done", err=True)

    report = {"ok": not failures, "arch": arch_name, "mesh": shape, "backend": backend}
    report |= {"seed": seed, "count": count, "passed": len(outcomes), "failures": failures}
    report |= {"without_reset": without_reset}
    report |= {"seconds": round(time.monotonic() - start, 3), **_totals(fuzzer, outcomes)}
    click.echo(json.dumps(report) if as_json else _table(report, fuzzer.goals))
    if failures:
        raise RunError(f"{len(failures)} of {len(failures) + len(outcomes)} seeds failed")


def _seeds_up_to(last: int, count: int) -> list[str]:
    if count < 2:
        return ["--seed", str(last)]
    return ["--seed", str(last - count + 1), "--count", str(count), "--back-to-back"]


def _load_arch(name: str) -> Preset:
    if not name.lower().startswith(RANDOM_PREFIX):
        return load_arch(name)
    if not re.fullmatch(r"\d{1,18}", name[len(RANDOM_PREFIX) :]):
        raise InputError(
            f"write a random tile as {RANDOM_PREFIX}N, such as {RANDOM_PREFIX}1, not {name!r}"
        )
    arch: Preset = MACHINES[0].random_preset(int(name[len(RANDOM_PREFIX) :]))
    return arch


def _totals(fuzzer: Fuzzer, outcomes: list[Coverage]) -> Report:
    cycles = [each.cycles for each in outcomes if each.cycles is not None]
    return {
        "cycles": sum(cycles) if cycles else None,
        "checked": sum(each.checked for each in outcomes),
        "pes": {ending: sum(each.endings[ending] for each in outcomes) for ending in ENDINGS},
    } | {
        kind: {name: sum(each.reached[kind][name] for each in outcomes) for name in names}
        for kind, names in fuzzer.goals.items()
    }


def _table(report: Report, kinds: Iterable[str]) -> str:
    rows = [
        ("mesh", f"{report['mesh']} {report['arch']}, on {report['backend']}"),
        ("seeds", f"{report['passed']} passed, {len(report['failures'])} failed"),
        ("PEs", ", ".join(f"{number:,} {ending}" for ending, number in report["pes"].items())),
    ]
    if report["without_reset"]:
        rows.append(("back to back", f"{report['without_reset']} ran without a reset"))
    if report["cycles"] is not None:
        rows += [("cycles", f"{report['cycles']:,}"), ("values checked", f"{report['checked']:,}")]
    for kind in kinds:
        missed = [name for name, times in report[kind].items() if not times]
        text = f"{len(report[kind]) - len(missed)} of {len(report[kind])} reached"
        rows.append((kind, text + f"; not {', '.join(missed)}" * (0 < len(missed) <= _MOST_NAMES)))
    passed = "right" if report["checked"] else "ran, with nothing compared"
    rows.append(("result", f"{passed if report['ok'] else 'WRONG'}, in {report['seconds']:.1f} s"))
    return "\n".join(
        textwrap.fill(text, 100, initial_indent=f"{label:<16}", subsequent_indent=" " * 16)
        for label, text in rows
    )
