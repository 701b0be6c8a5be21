"""`waferlab extrapolate`."""

import json
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.outputs import check_outputs, save_output
from waferlab.firmware.presets import Preset
from waferlab.tools import kernel_file, options
from waferlab.tools.extrapolate import report, sizes, subjects
from waferlab.tools.extrapolate.laws import Size
from waferlab.tools.extrapolate.study import Goal, Study, Subject, spelled, study, study_or_run
from waferlab.tools.machines import (
    DEFAULT_PRESET,
    EXTRAPOLATE_TRAINING,
    SYSTEMS,
    load_arch,
    machine_of,
)
from waferlab.tools.tables import table

_POSITIVE = click.FloatRange(0, 1000, min_open=True)


def _listed(texts: tuple[str, ...]) -> list[str]:
    return [each.strip() for text in texts for each in text.split(",") if each.strip()]


def _sizes(
    _context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]
) -> list[Size]:
    return [
        options.parse_mesh(f"{each}x{each}" if each.isdecimal() else each)
        for each in _listed(texts)
    ]


class _OrTraining(click.Command):
    """`--train` has options of its own."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any
    ) -> click.Context:
        make = EXTRAPOLATE_TRAINING.make_context if "--train" in args else super().make_context
        return make(info_name, args, parent, **extra)


@click.command(cls=_OrTraining)
@click.argument("name", metavar="[KERNEL]", required=False)
@options.mesh_option(None, summary="The mesh to predict. By default the system's.")
@options.system_option(SYSTEMS, None, "Gives the mesh, the tile and the clock.")
@click.option(
    "--arch", "arch_names", metavar="NAME|FILE,...", multiple=True, help="Tiles to compare."
)
@click.option("--clock", type=_POSITIVE, metavar="GHZ", help="By default the tile's system's.")
@options.pairs_option("--set", "settings", "KEY=VALUE", "A setting, which may be like 8*{height}.")
@click.option(
    "--command",
    "commands",
    metavar="TEXT",
    multiple=True,
    help="In place of a kernel, a shell command with {width}, {height} and {arch} in it.",
)
@click.option("--figure", metavar="TEXT", help="What the commands print just before their cycles.")
@click.option(
    "--sizes",
    "given_sizes",
    metavar="WxH|N,...",
    multiple=True,
    callback=_sizes,
    help="The meshes to run. The largest third test the law.",
)
@click.option(
    "--largest-run",
    type=click.IntRange(min=sizes.SMALLEST_BUDGET),
    metavar="PES",
    help=f"By default 1/16 of the mesh, from {sizes.SMALLEST_BUDGET} to {sizes.LARGEST_RUN}.",
)
@click.option(
    "--tolerance",
    type=_POSITIVE,
    metavar="PERCENT",
    default=1.0,
    show_default=True,
    help="By how much the law may miss a size that it did not fit.",
)
@options.seed_option("Seeds the example inputs.")
@click.option(
    "--report", "page", type=click.Path(path_type=Path), metavar="FILE.html", help="Plot it all."
)
@options.json_option
def extrapolate(
    name: str | None,
    mesh: Size | None,
    system: str | None,
    arch_names: tuple[str, ...],
    clock: float | None,
    settings: dict[str, str],
    commands: tuple[str, ...],
    figure: str | None,
    given_sizes: list[Size],
    largest_run: int | None,
    tolerance: float,
    seed: int,
    page: Path | None,
    as_json: bool,
) -> None:
    """Predict KERNEL's cycles on a large mesh, from runs of the RTL on small ones.

    To predict the training of a model, see `waferlab extrapolate --train --help`.
    """
    _check_subject(name, settings, commands, figure)
    if not (target := mesh or (system and SYSTEMS[system].fabric)):
        raise InputError("say what to predict, with --mesh or --system")
    check_outputs([page])
    names = _listed(arch_names) or [SYSTEMS[system].arch.name if system else DEFAULT_PRESET]
    archs = {load_arch(each): each for each in names}
    for arch in archs:
        _check_room(arch, given_sizes or [target])
    # Tiles are compared at one clock: by default that of the first one's system.
    first = next(iter(archs))
    like = SYSTEMS[system] if system else machine_of(first).system_like(first)
    own_clock, wafers = (like.clock_ghz, like.wafers) if like else (None, 1)
    goal = Goal(target, clock or own_clock, wafers, tolerance / 100, machine_of(first).mesh_noun)
    # A name is each machine's own kernel of that name.
    files = {each: kernel_file.find(name, machine_of(each).kernels) for each in archs if name}

    def studied(arch: Preset) -> Study:
        with kernel_file.opened(files[arch]) if name else nullcontext() as kernel:
            subject: Subject = partial(subjects.run_commands, commands, figure, archs)
            least, budget = 1, sizes.SMALLEST_BUDGET
            if kernel:
                pinned, least = subjects.stand_in(kernel, settings, arch, target)
                subject = partial(subjects.run_kernel, kernel, pinned, seed)
                budget = sizes.default_budget(target, least)
            if given_sizes:
                return study(subject, arch, sizes.given(given_sizes, target, least), goal)
            plan = sizes.automatic(target, largest_run or budget, least)
            return (study if largest_run else study_or_run)(subject, arch, plan, goal)

    studies = [studied(arch) for arch in archs]
    results = [each.result for each in studies]
    failure = "\n".join(
        f"on {each['arch']}, {each['failure']}" for each in results if each["failure"]
    )
    if page:
        title = f"{name or '; '.join(commands)} on {spelled(target)}"
        save_output(page, report.page(title, studies, goal).encode(errors="replace"))
    if as_json:
        asked = {
            "kernel": name,
            "commands": commands,
            "figure": figure,
            "settings": settings,
            "seed": seed,
        }
        asked |= goal._asdict() | {"mesh": spelled(target), "system": system}
        del asked["noun"]
        whole = {"ok": not failure, "failure": failure or None, "results": results}
        click.echo(json.dumps((results[0] if len(results) == 1 else {}) | asked | whole))
    else:
        click.echo(table(report.summary(results, goal)))
    if failure:
        raise RunError(failure)


def _check_room(arch: Preset, meshes: list[Size]) -> None:
    most = machine_of(arch).largest_mesh(arch)
    for mesh in meshes:
        if most and (mesh[0] > most[0] or mesh[1] > most[1]):
            raise InputError(
                f"{arch.name} has room for {spelled(most)}, so {spelled(mesh)} cannot be run: "
                "give --sizes that fit"
            )


def _check_subject(
    name: str | None, settings: dict[str, str], commands: tuple[str, ...], figure: str | None
) -> None:
    if bool(name) == bool(commands):
        raise InputError("give either a kernel or --command")
    if name and (name.lower().endswith(".json") or Path(name, "config.json").is_file()):
        raise InputError(f"{name} is a model, not a kernel: add --train to predict its training")
    if figure if name else settings:
        raise InputError("--set goes with a kernel, and --figure with --command")
    if commands and not any("{width}" in each or "{height}" in each for each in commands):
        raise InputError("no command has {width} or {height} in it, so every run would be the same")
