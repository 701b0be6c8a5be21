"""A tile with the few parts of its trace that the engine follows in every run. See monitor.h."""

from typing import Any

from amaranth import Mux, Signal
from amaranth.hdl import Fragment
from amaranth.lib.wiring import Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import CYCLE, EVENTS, TIMESTAMP
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of

# These move on while the rest of a tile repeats itself, and a program may be waiting for that.
_COUNTERS = CYCLE, TIMESTAMP, EVENTS


class MonitoredTile(Component):
    """`tile` must have its trace port. Unless that is to be kept, what only it needs falls away."""

    def __init__(self, arch: Arch, tile: Component, *, keep_trace: bool) -> None:
        trace, self._tile = tile.trace, tile
        access = trace.access
        by_core = access.valid & ~access.host
        at_counter = any_of(
            (access.address >= each.at(0)) & (access.address < each.at(each.count(arch)))
            for each in _COUNTERS
        )
        self._seen = {
            "working": trace.working,
            "retires": trace.retire.valid,
            "pc": trace.retire.pc,
            "stores": by_core & access.write,
            "reads_counter": by_core & at_counter,
            "address": access.address,
            "size": access.size,
            "starts": trace.started.valid,
            "started": Mux(trace.started.valid, trace.started.thread, 0),  # costly, unless gated
            "beats": trace.beat.valid,
            "thread": trace.beat.thread,
            "ends": trace.ended.valid,
            "writes": trace.result.valid,
            "result_address": trace.result.address,
            "result_length": trace.result.length,
        }
        kept = {n: each for n, each in tile.signature.members.items() if n != "trace" or keep_trace}
        super().__init__(kept | {f"seen_{n}": Out(len(each)) for n, each in self._seen.items()})
        for name in kept:
            setattr(self, name, getattr(tile, name))

    def elaborate(self, platform: Any) -> Any:
        """The tile's own fragment, so that its signals keep their paths."""
        fragment: Any = Fragment.get(self._tile, platform)  # type: ignore[no-untyped-call]
        for name, value in self._seen.items():
            port: Signal = getattr(self, f"seen_{name}")
            fragment.add_statements("comb", port.eq(value))
        return fragment
