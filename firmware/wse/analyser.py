"""What a board's logic analyser is told, and what it stores. See docs/reference/bridge.md."""

from typing import NamedTuple

from waferlab.firmware.grid import PE
from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.bridge import COUNT_BITS
from waferlab.firmware.wse.fabric import COMPASS, Direction, edge_sides
from waferlab.firmware.wse.trace import PROBE

ROW_BITS = 9
ROWS = 1 << ROW_BITS  # as deep as a block RAM is at its widest
MOST_ROWS = ROWS - 1  # the next row is always being written
LAUNCH_BITS = 16

# The host reads columns of words: these two, and then the rows from their low word up.
STATE_COLUMN, SETTINGS_COLUMN, FIRST_ROW_COLUMN = range(3)
READING = Layout(column=16, row=ROW_BITS, count=7)
STATE = Layout(
    used=1,  # it has been armed since the bridge's reset
    armed=1,
    triggered=1,
    filled=1,  # it holds MOST_ROWS
    wrapped=1,  # rows from before the trigger were dropped
    overflowed=1,  # and rows from after it
    next_row=ROW_BITS,
)

TASK, RETIRE, FAULT, THREAD_EVENTS = "task", "retire", "fault", ("started", "ended")
LINKS = {f"{way}_{side.name.lower()}": side for way in ("out", "in") for side in Direction}
COLLECTED = "collected"  # the payload at any edge's way out, since the bridge takes one at a time
# `launches` and `launched_at` do not yet count the launch that `begins` in this row.
STAMP = Layout(
    cycle=COUNT_BITS,
    launches=LAUNCH_BITS,
    launched_at=COUNT_BITS,
    running=1,
    begins=1,
    trigger=1,
)


class Source(NamedTuple):
    """An event of one PE, by its name in the trace."""

    pe: PE
    event: str


class Plan:
    """The layouts for one mesh. A row holds every event, and the host picks from it.

    `watched` and `triggers`, in `settings`, have a bit for each of the `sources`. A link between
    two PEs is a source once, as its sender's. `taps` has the part of an event in each field of
    `row`, and `field` finds the field for any part of any event.
    """

    def __init__(self, arch: Arch, width: int, height: int) -> None:
        self.arch, self.width, self.height = arch, width, height
        self.pes = [(x, y) for y in range(height) for x in range(width)]
        self.sources = [
            source
            for pe in self.pes
            for event in (*LINKS, TASK, RETIRE, FAULT)
            if self.origin(source := Source(pe, event)) == source
        ]
        self.settings = Layout(
            after=ROW_BITS,  # the rows kept for the trigger and what follows it
            value=PROBE.fields[TASK].widths["id"],  # type: ignore[union-attr]
            any_value=1,  # or else the trigger needs that color, or that task
            host_colors=1,  # count between launches too
            on_launch=1,
            waits=1,  # for a launch to begin, before it looks for the trigger
            skipped=LAUNCH_BITS,  # launches that do not count, for those two
            watched=len(self.sources),
            triggers=len(self.sources),
        )
        self.taps: dict[str, tuple[Source, str]] = {}
        widths = {COLLECTED: 32}
        for pe in self.pes:
            for event in PROBE.fields:
                for part, bits in parts_of(event).items():
                    if (name := self.field(Source(pe, event), part)) not in widths:
                        widths[name] = (arch.colors - 1).bit_length() if part == "color" else bits
                        self.taps[name] = Source(pe, event), part
        # Whole words go first, so that none lies in two columns.
        ordered = dict(sorted(widths.items(), key=lambda each: each[1] != 32))
        self.row = Layout(**ordered, **STAMP.fields)

    def origin(self, source: Source) -> Source:
        """What enters from a neighbour is what leaves that neighbour."""
        (x, y), side = source.pe, LINKS.get(source.event)
        if source.event.startswith("in") and side in COMPASS and not self._is_edge(source):
            return Source((x + side.step[0], y + side.step[1]), f"out_{side.opposite.name.lower()}")
        return source

    def field(self, source: Source, part: str) -> str:
        if part == "payload" and self._is_edge(source):
            return "fed" if source.event.startswith("in") else COLLECTED
        if not (part == "color" and self.arch.color_swap):  # it may then enter as another
            source = self.origin(source)
        return f"pe_{source.pe[0]}_{source.pe[1]}_{source.event}_{part}"

    def _is_edge(self, source: Source) -> bool:
        return LINKS.get(source.event) in edge_sides(*source.pe, self.width, self.height)


def parts_of(event: str) -> dict[str, int]:
    layout = PROBE.fields[event]
    assert isinstance(layout, Layout)
    return layout.widths


def words_in(layout: Layout) -> int:
    return -(-layout.width // 32)
