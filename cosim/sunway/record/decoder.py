"""What a core's trace words mean, for its waves."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from waferlab.cosim.record.trace import Change, TraceDecoder
from waferlab.cosim.sunway.record.code import Code
from waferlab.cosim.sunway.record.network import COLUMNS, ROWS
from waferlab.cosim.sunway.record.profile import LANES
from waferlab.firmware.grid import PE
from waferlab.firmware.image import SourceLine
from waferlab.firmware.layout import Layout
from waferlab.firmware.sunway.cores import ISA
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.trace import CORE, CPE

_RENAMED = {"first": "first_retire", "second": "second_retire"}
# An MPE's word is the low part of a CPE's. Sleep is in no field: a core has no word then.
_LAYOUT = Layout(
    **{_RENAMED.get(name, name): field for name, field in CORE.fields.items()},
    **{name: field for name, field in CPE.fields.items() if name != "core"},
    asleep=1,
)


class CoreDecoder(TraceDecoder):
    """`changes` has those of the lanes, by PE and cycle, until that word is taken."""

    cores, lanes = ("first_", "second_"), LANES
    levels = "running", "wait", "next_pc", "asleep"

    def __init__(self, floorplan: Floorplan, code: Code) -> None:
        super().__init__(_LAYOUT, ISA, {COLUMNS: floorplan.width, ROWS: floorplan.height})
        self.blocks = {"messages": ("from_", "get_"), "DMA": ("dma", "reply")}
        self.changes: dict[tuple[PE, int], list[Change]] = defaultdict(list)
        self._code = code

    def activity(self, pe: PE) -> Callable[[int, int], Iterable[Change]]:
        return lambda cycle, _: self.changes.pop((pe, cycle), ())

    def line(self, pe: PE, pc: int) -> SourceLine | None:
        return self._code.line(pc)
