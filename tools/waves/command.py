"""`waferlab waves`."""

import json
from collections.abc import Callable
from pathlib import Path

import click

from waferlab.cosim.record import scopes, transactions
from waferlab.cosim.record.dump import Dump, pe_of
from waferlab.cosim.record.transactions import INSTRUCTIONS, TASKS, Network, Transaction
from waferlab.cosim.run.messages import warn
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE, Rect
from waferlab.firmware.outputs import check_outputs
from waferlab.tools import options, pictures
from waferlab.tools.failures import RUN_FAILED
from waferlab.tools.machines import (
    MACHINES,
)
from waferlab.tools.run_flags import flag
from waferlab.tools.tables import table
from waferlab.tools.waves.diagram import diagram
from waferlab.tools.waves.difference import first_difference, in_words

_NETWORKS = [machine.network for machine in MACHINES]
_KINDS = (*dict.fromkeys(each.kind for each in _NETWORKS), TASKS, INSTRUCTIONS)
_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("file", type=_FILE)
@flag("pes", "Only these PEs, such as 3,4 or 0..3,2.")
@flag("window", "Only these cycles.")
@click.option(
    "--color",
    "colors",
    type=click.IntRange(min=0),
    multiple=True,
    metavar="N",
    help="Only wavelets of this color. By default those of the host's colors are left out.",
)
@click.option(
    "--only", type=click.Choice(_KINDS, case_sensitive=False), multiple=True, help="Only this kind."
)
@click.option(
    "--follow", "follows", is_flag=True, help="Follow the first such wavelet across the mesh."
)
@click.option(
    "--diff", "other", type=_FILE, metavar="FILE", help="Find where that dump first differs."
)
@click.option(
    "--draw", type=_FILE, metavar="FILE.svg|png", help="Draw a timing diagram, not a list."
)
@options.json_option
@click.pass_context
def waves(
    context: click.Context,
    file: Path,
    pes: list[Rect] | None,
    window: range | None,
    colors: tuple[int, ...],
    only: tuple[str, ...],
    follows: bool,
    other: Path | None,
    draw: Path | None,
    as_json: bool,
) -> None:
    """List the network's traffic, the tasks and the instructions in FILE, a dump from --waves."""
    if other:
        if colors or only or follows or draw:
            raise InputError("--diff goes only with --pe, --cycles and --json")
        context.exit(_compare(file, other, pes, window, as_json))
    if draw:
        pictures.check_picture(draw)
        check_outputs([draw], [file])
    dump = _opened(file, None if follows else pes, _is_needed)
    chosen = [pe for pe in dump.pes if _is_among(pe, pes)]
    if not chosen:
        raise InputError(f"{file} has none of those PEs; its first is {dump.pes[0]}")
    network, cycles = _network_of(dump), _within(window, dump)
    kinds = only or ((network.kind,) if colors or follows else _KINDS)
    listed: list[Transaction] = []
    notes: list[str] = []
    if follows:
        listed, notes = network.follow(dump, chosen * (network.kind in kinds), cycles, colors)
    elif network.kind in kinds:
        listed = network.traffic(dump, chosen, cycles, colors)
    for kind, find in ((TASKS, transactions.tasks), (INSTRUCTIONS, transactions.instructions)):
        listed += [each for pe in chosen if kind in kinds for each in find(dump, pe, cycles)]
    if not follows:
        listed.sort(key=lambda each: (each.cycle, each.pe[::-1], each.kind != TASKS))
    names = {pe: network.name(dump, pe) for pe in {each.pe for each in listed}}
    if draw:
        pictures.save_picture(diagram(listed), draw)
    if as_json:
        rows = [each._asdict() for each in listed]
        click.echo(json.dumps({"transactions": rows, "notes": notes, **_extent(dump)}))
    elif not draw:
        click.echo("\n".join([_table(listed, names), *notes]))


def _opened(file: Path, pes: list[Rect] | None, wanted: Callable[[str], object]) -> Dump:
    dump = Dump(file, lambda name: wanted(name) and (not (pe := pe_of(name)) or _is_among(pe, pes)))
    if dump.is_cut_off:
        end = f"after cycle {dump.cycles[-1]}" if dump.cycles else "in its first cycle"
        warn(f"{file} was cut off {end}")
    return dump


def _is_needed(signal: str) -> bool:
    return bool(transactions.is_needed(signal)) or any(each.needs(signal) for each in _NETWORKS)


def _network_of(dump: Dump) -> Network:
    for network in _NETWORKS:
        if f"{scopes.TOP}.{network.mark}" in dump.names:
            return network
    raise InputError(f"{dump.path} is of a machine that is not installed")


def _is_among(pe: PE, pes: list[Rect] | None) -> bool:
    return not pes or any(
        0 <= pe[0] - x < width and 0 <= pe[1] - y < height for x, y, width, height in pes
    )


def _common(*windows: range | None) -> range:
    ranges = [each for each in windows if each is not None]
    return range(max(each.start for each in ranges), min(each.stop for each in ranges))


def _within(window: range | None, *dumps: Dump) -> range:
    common = _common(window, *(each.cycles for each in dumps))
    if not common and window and (held := dumps[0].cycles):
        raise InputError(f"{dumps[0].path} has cycles {held[0]}..{held[-1]}, and none of those")
    return common


def _extent(dump: Dump) -> dict[str, object]:
    return {
        "first_cycle": dump.cycles.start,
        "last_cycle": dump.cycles.stop - 1,
        "cut_off": dump.is_cut_off,
    }


def _table(listed: list[Transaction], names: dict[PE, str]) -> str:
    rows = [
        (f"{cycle}..{cycle + cycles - 1}" if cycles > 1 else str(cycle), names[pe], lane, text)
        for cycle, cycles, pe, _, lane, text, _ in listed
    ]
    return table([("cycle", "PE", "what", ""), *rows])


def _compare(
    file: Path, other: Path, pes: list[Rect] | None, window: range | None, as_json: bool
) -> int:
    ours, theirs = (_opened(each, pes, lambda _: True) for each in (file, other))
    whole = _network_of(ours).lined_up(ours, theirs)
    parts = [each._replace(cycles=_common(each.cycles, window)) for each in whole]
    if not (parts := [each for each in parts if each.cycles]):
        _within(window, ours, theirs)  # which says which cycles there are
        raise InputError(f"{ours.path} and {theirs.path} have no cycle in common")
    lines, found = [], None
    for part in parts:
        found, cycles = first_difference(part.ours, part.theirs, part.cycles), part.cycles
        agree = f"the dumps agree in cycles {cycles[0]}..{cycles[-1]}"
        lines += [f"{part.title}:"] * bool(part.title)
        lines.append(in_words(found, part.ours) if found else agree)
        if found:
            break
    if not (found or window or part.title) and ours.cycles != theirs.cycles:
        longer = ours if len(ours.cycles) > len(theirs.cycles) else theirs
        lines[-1] += f", but {longer.path} has more"
    compared = [parts[0].cycles[0], parts[-1].cycles[-1]]
    report = {"difference": found and found._asdict(), "compared": compared}
    click.echo(json.dumps(report) if as_json else "\n".join(lines))
    return RUN_FAILED if found else 0
