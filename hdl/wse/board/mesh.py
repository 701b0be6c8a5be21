"""A mesh as a board needs it."""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.trace import PROBE
from waferlab.hdl.lib.component import struct
from waferlab.hdl.wse.mesh import Mesh, Place


class BoardMesh(Mesh):
    """It has `probes[y][x]`, which come from the trace ports if it has those.

    Its tiles' clock stands while all are asleep, as it does in a simulator. Otherwise they would
    count the time that the host spends on the serial line.
    """

    def __init__(self, arch: Arch, width: int, height: int, *, trace: bool = False) -> None:
        super().__init__(arch, width, height, trace=trace, probe=not trace)

    def _further_members(self) -> dict[str, wiring.Member]:
        return {"probes": Out(struct(PROBE)).array(self.manifest.height, self.manifest.width)}

    def _add_tiles(self, m: Module, time: Signal) -> dict[Place, Any]:
        # `asleep` comes too late in its cycle to enable a counter, so each tick is a cycle late.
        ticks, awake_time = Signal(), Signal.like(time)
        m.d.sync += ticks.eq(~self.asleep & ~self.hold)
        with m.If(ticks):
            m.d.sync += awake_time.eq(awake_time + 1)
        pes = super()._add_tiles(m, awake_time)
        for (x, y), pe in pes.items():
            events = pe.trace if self._traced else pe.probe
            m.d.comb += [
                Value.cast(self.probes[y][x][name]).eq(events[name]) for name in PROBE.fields
            ]
        return pes
