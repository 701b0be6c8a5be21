"""Transactions as a timing diagram."""

from collections import defaultdict
from typing import Any

from waferlab.cosim.record.transactions import INSTRUCTIONS, TASKS, Transaction
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.tools import pictures

MOST_LANES, MOST_BOXES = 120, 100_000
_INCHES, _LETTERS = 12, 190  # across the cycles
_ORDER = {INSTRUCTIONS: 0, TASKS: 1}  # of a PE's rows, above those of its traffic
_SHADES = {TASKS: "#b7d4f0", INSTRUCTIONS: "#dddddd"}
_COLORS = ("#f4b6a8", "#b9e0b0", "#f7dd8f", "#d5c0ea", "#a9dfe0", "#f3c1dc", "#d9d1a6", "#c6cdf5")


def diagram(transactions: list[Transaction]) -> Any:
    lanes: dict[tuple[PE, str, str], list[Transaction]] = defaultdict(list)
    for each in transactions:
        lanes[each.pe, each.kind, each.lane].append(each)
    if not lanes:
        raise InputError("nothing is left to draw")
    if len(lanes) > MOST_LANES or len(transactions) > MOST_BOXES:
        raise InputError(
            f"a diagram has at most {MOST_LANES} rows and {MOST_BOXES:,} boxes, not {len(lanes):,} "
            f"and {len(transactions):,}: choose fewer with --pe, --cycles, --color or --only"
        )
    order = sorted(
        lanes,
        key=lambda lane: (
            lane[0][::-1],
            _ORDER.get(lane[1], len(_ORDER)),
            lane[2] != "task",
            lane[2],
        ),
    )
    first, end = transactions[0].cycle, max(each.cycle + each.cycles for each in transactions)
    figure = pictures.new_figure(_INCHES + 2, 0.8 + 0.28 * len(order))
    axes = figure.subplots()
    for row, lane in enumerate(order):
        boxes = lanes[lane]
        shades = [
            _SHADES.get(each.kind) or _COLORS[(each.color or 0) % len(_COLORS)] for each in boxes
        ]
        edge = 0.5 * (end - first < 300)
        spans = [(each.cycle, each.cycles) for each in boxes]
        axes.broken_barh(
            spans, (row - 0.4, 0.8), facecolors=shades, edgecolor="0.3", linewidth=edge
        )
        for each in boxes:
            if (room := each.cycles * _LETTERS // (end - first)) >= 2:
                place = each.cycle + each.cycles / 2, row
                axes.text(
                    *place, _label(each, room), ha="center", va="center", size=7, parse_math=False
                )
    axes.set_yticks(range(len(order)), [f"{pe} {lane}" for pe, _, lane in order], size=8)
    axes.set(xlim=(first, end), ylim=(len(order) - 0.5, -0.5), xlabel="cycle", axisbelow=True)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.grid(axis="x", color="0.9")
    return figure


def _label(box: Transaction, room: int) -> str:
    if box.color is not None and room < len(box.text):
        return f"c{box.color}"
    return box.text.partition("  ")[0][:room] if box.kind == INSTRUCTIONS else box.text[:room]
