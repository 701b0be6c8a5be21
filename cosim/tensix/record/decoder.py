"""What a worker's trace words mean, for its waves."""

from collections.abc import Callable, Iterable, Iterator

from waferlab.cosim.record.trace import Change, TraceDecoder
from waferlab.cosim.tensix.launched import Launched
from waferlab.cosim.tensix.record.activity import LANES, Activity
from waferlab.cosim.tensix.record.network import MARK, WORKER_ROWS
from waferlab.firmware.grid import PE
from waferlab.firmware.image import SourceLine
from waferlab.firmware.layout import Layout
from waferlab.firmware.tensix.cores import CORE, Core
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.program import Program
from waferlab.firmware.tensix.trace import worker_layout

_CORES = {f"{core.name.lower()}_": core for core in Core}
_LEVELS = ("running", "waiting", "blocked", "working", "asleep")


class WorkerDecoder(TraceDecoder):
    """`launched` is replaced as each launch begins."""

    cores, lanes = (*_CORES,), LANES

    def __init__(self, floorplan: Floorplan) -> None:
        self._arch = floorplan.arch
        # A worker's sleep is in no field: it has no word then.
        layout = Layout(**dict(_flattened(worker_layout(self._arch), "")), asleep=1)
        masks = dict(zip((MARK, WORKER_ROWS), floorplan.worker_masks, strict=True))
        super().__init__(layout, CORE.instructions, masks)
        self.levels = tuple(name for name in layout.fields if name.endswith(_LEVELS))
        self.blocks = {name[:-1]: (name,) for name in (*_CORES, "noc0_", "noc1_", "compute_")}
        self.launched = Launched(Program(self._arch, floorplan.width, floorplan.height))

    def follower(self, pe: PE, window: range) -> Activity:
        return Activity(self._arch, lambda core, pc: self.launched.line(pe, core, pc), window)

    def activity(self, pe: PE) -> Callable[[int, int], Iterable[Change]]:
        return self.follower(pe, range(0)).changes

    def line_on(self, pe: PE, core: str, pc: int) -> SourceLine | None:
        return self.launched.line(pe, _CORES[core], pc)


def _flattened(layout: Layout, prefix: str) -> Iterator[tuple[str, int | Layout]]:
    """The same bits, as plain fields and as events of plain fields."""
    for name, field in layout.fields.items():
        if isinstance(field, int):
            yield prefix + name, field
        elif "valid" not in field.fields:
            yield from _flattened(field, f"{prefix}{name}_")
        else:
            parts = (
                each.fields if isinstance(each, Layout) else {n: each}
                for n, each in field.fields.items()
            )
            yield prefix + name, Layout(**{n: width for each in parts for n, width in each.items()})
