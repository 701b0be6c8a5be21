"""The files that lay a dump out in GTKWave and in Surfer."""

import io
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from vcd.gtkw import GTKWSave

from waferlab.cosim.record import scopes
from waferlab.cosim.record.recording import Name, Signal
from waferlab.firmware.grid import PE
from waferlab.firmware.outputs import may_replace, save_output

_MARK = "Written by waferlab, which replaces this file unless you have changed it."
_PES_SHOWN = 4
_DECIMAL = ("color", "id", "thread", "count", "queue", "register", "cycle")
_PIXELS, _CYCLES_SHOWN = 1000, 60


class _Group(NamedTuple):
    title: str
    signals: list[tuple[Name, int]]
    is_open: bool


def save_views(
    dump: Path,
    signals: list[Signal],
    used: Mapping[PE, set[str]],
    times: range,
    blocks: Mapping[str, tuple[str, ...]],
) -> None:
    """`used` has each PE's lanes and events that show anything. A user's own view is kept."""
    widths = {name: signal.width for signal in signals for name in signal.names}
    cycle = scopes.TOP, scopes.CYCLE
    groups = [_Group("mesh", [(cycle, widths[cycle])], True)]
    for pe in list(used)[:_PES_SHOWN]:
        groups += _groups(pe, widths, used[pe], blocks)
    groups.sort(key=lambda group: group.title.endswith("RTL"))
    for suffix, text in ((".gtkw", _gtkwave(dump, groups, times)), (".sucl", _surfer(groups))):
        path = dump.with_suffix(suffix)
        if may_replace(path):
            save_output(path, text.encode(errors="surrogateescape"))


def _groups(
    pe: PE, widths: Mapping[Name, int], used: set[str], starts_of: Mapping[str, tuple[str, ...]]
) -> Iterator[_Group]:
    blocks: dict[str, list[tuple[Name, int]]] = defaultdict(list)
    for name, width in widths.items():
        match name[2:] if name[:2] == scopes.pe_scope(pe) else ():
            case (scopes.DECODED, lane) if lane in used or scopes.is_of_core(lane):
                blocks["program"].append((name, width))
            case (scopes.TRACE, event, _) if event in used:
                block = next(
                    (each for each, starts in starts_of.items() if event.startswith(starts)),
                    scopes.TRACE,
                )
                blocks[block].append((name, width))
            case ("tile", block, _):
                blocks[f"{block} RTL"].append((name, width))
    for block, members in blocks.items():
        yield _Group(f"PE {pe[0]},{pe[1]} {block}", members, block in ("program", "router"))


def _gtkwave(dump: Path, groups: list[_Group], times: range) -> str:
    file = io.StringIO()
    save = GTKWSave(file)
    save.comment(_MARK)
    save.dumpfile(dump.name.replace("\n", "?"), abspath=False)
    save.timestart(times.start)
    save.zoom_markers(
        -math.log2(200 * min(len(times), scopes.NS_PER_CYCLE * _CYCLES_SHOWN) / _PIXELS)
    )
    save.signals_width(260)
    save.sst_expanded(False)
    for title, signals, is_open in groups:
        with save.group(title, closed=not is_open):
            for name, width in signals:
                style = "dec" if name[-1] in _DECIMAL else "hex"
                alias = " ".join(name[3:]) if scopes.TRACE in name else None
                bits = f"[{width - 1}:0]" * (width > 1)
                save.trace(".".join(name) + bits, alias, datafmt=style)
    return file.getvalue()


def _surfer(groups: list[_Group]) -> str:
    lines = [f"# {_MARK}"]
    for title, signals, _ in groups:
        if not title.endswith("RTL"):
            lines.append(f"divider_add {title.replace(' ', '_').replace(',', '_')}")
            lines += [f"variable_add {'.'.join(name)}" for name, _ in signals]
    return "\n".join([*lines, "zoom_fit", ""])
