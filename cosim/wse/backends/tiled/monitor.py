"""A tile with what the engine remembers of its program in every run.

The monitor only looks at the trace port, and so changes nothing that the tile does.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.hdl import Elaboratable, Fragment
from amaranth.lib.wiring import Out

from waferlab.cosim.wse.backend import NOWHERE
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import CYCLE, EVENTS, TIMESTAMP
from waferlab.firmware.wse.trace import DATAPATH_STAGES
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of
from waferlab.hdl.lib.ram import RegisterFile

SCOPE = "monitor"  # the name of the submodule, and the start of each of its ports'
WRITERS = ("core", "tensor")
WRITE_PINS = ("valid", "pc", "address", "length")

# These move on while the rest of a tile repeats itself, and a program may be waiting for that.
_COUNTERS = CYCLE, TIMESTAMP, EVENTS


class Monitor(Elaboratable):
    """Its registers say where a program is, and its `ports` which instruction writes what."""

    def __init__(self, arch: Arch, trace: Any) -> None:
        self._arch, self._trace = arch, trace
        widths = {"valid": 1, "pc": 16, "address": 16, "length": 6}
        self.ports = {
            f"{writer}_{pin}": Signal(widths[pin], name=f"{SCOPE}_{writer}_{pin}")
            for writer in WRITERS
            for pin in WRITE_PINS
        }
        self.ports["working"] = Signal(name=f"{SCOPE}_working")
        self.ports["memory"] = Signal(64, name=f"{SCOPE}_memory")  # keeps the registers alive

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        trace, arch = self._trace, self._arch
        retire, access, result = trace.retire, trace.access, trace.result
        by_core = retire.valid & access.valid & ~access.host
        at_counter = any_of(
            (access.address >= each.at(0)) & (access.address < each.at(each.count(arch)))
            for each in _COUNTERS
        )
        pc = Signal(16, init=NOWHERE)  # of the latest instruction
        counter_reads = Signal(32)
        with m.If(retire.valid):
            m.d.sync += pc.eq(retire.pc)
            with m.If(by_core & at_counter):
                m.d.sync += counter_reads.eq(counter_reads + 1)

        threads = 1 << len(trace.beat.thread)
        live = Signal(threads)
        thread_pcs = RegisterFile(m, "thread_pcs", shape=16, depth=threads)
        starts, ends = retire.valid & trace.started.valid, trace.beat.valid & trace.ended.valid
        thread_pcs.write(trace.started.thread, retire.pc, when=starts)
        with m.If(starts | ends):
            started = Mux(starts, 1 << trace.started.thread, 0)
            m.d.sync += live.eq((live | started) & ~Mux(ends, 1 << trace.beat.thread, 0))

        beat_pc = Mux(trace.beat.valid, thread_pcs.read(trace.beat.thread), 0)
        for stage in range(DATAPATH_STAGES):
            earlier, beat_pc = beat_pc, Signal(16, name=f"beat_pc{stage}")
            with m.If(~trace.asleep):
                m.d.sync += beat_pc.eq(earlier)

        values = (
            *(by_core & access.write, retire.pc, access.address, 1 << access.size),
            *(result.valid, beat_pc, result.address, result.length),
            *(trace.working, Cat(pc, counter_reads, live)),
        )
        m.d.comb += [
            port.eq(value) for port, value in zip(self.ports.values(), values, strict=True)
        ]
        return m


class MonitoredTile(Component):
    """`tile` must have its trace port. Unless that is to be kept, what only it needs falls away."""

    def __init__(self, arch: Arch, tile: Component, *, keep_trace: bool) -> None:
        self._tile, self._monitor = tile, Monitor(arch, tile.trace)
        ports = {f"{SCOPE}_{name}": port for name, port in self._monitor.ports.items()}
        kept = {n: each for n, each in tile.signature.members.items() if n != "trace" or keep_trace}
        super().__init__(kept | {name: Out(len(port)) for name, port in ports.items()})
        for name, port in ({name: getattr(tile, name) for name in kept} | ports).items():
            setattr(self, name, port)

    def elaborate(self, platform: Any) -> Any:
        """The tile's own fragment, so that its signals keep their paths."""
        fragment: Any = Fragment.get(self._tile, platform)  # type: ignore[no-untyped-call]
        fragment.add_subfragment(Fragment.get(self._monitor, platform), SCOPE)  # type: ignore[no-untyped-call]
        return fragment
