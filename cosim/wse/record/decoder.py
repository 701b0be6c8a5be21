"""What the tile's trace words mean, for its waves."""

from collections.abc import Callable, Iterable
from typing import Any

from waferlab.cosim.record.trace import Change, TraceDecoder
from waferlab.cosim.wse.record.activity import Activity, lanes
from waferlab.cosim.wse.record.network import PROGRAM_COLORS
from waferlab.firmware.grid import PE
from waferlab.firmware.image import SourceLine
from waferlab.firmware.wse.instructions import instruction_set
from waferlab.firmware.wse.naming import ProgramNames
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.trace import trace_layout

_BLOCKS = {
    "core": ("task", "retire", "writeback", "access", "fault"),
    "tensor": ("started", "beat", "ended", "result", "push"),
    "router": ("in_", "out_"),
}


class TileDecoder(TraceDecoder):
    levels = ("hold", "busy", "asleep", "clock")
    blocks = _BLOCKS

    def __init__(self, program: Program) -> None:
        self._arch = arch = program.arch
        super().__init__(
            trace_layout(arch), instruction_set(arch), {PROGRAM_COLORS: arch.program_colors}
        )
        self.lanes, self._names = lanes(arch), ProgramNames(program)

    def activity(self, pe: PE) -> Callable[[int, int], Iterable[Change]]:
        return Activity(self._arch, self._names[pe]).changes

    def line(self, pe: PE, pc: int) -> SourceLine | None:
        return self._names[pe].line(pc)

    def is_shown(self, event: Any) -> bool:
        """The host's wavelets are not."""
        return getattr(event, "color", 0) < self._arch.program_colors
