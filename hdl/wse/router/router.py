"""The router's blocks, joined."""

from typing import Any

from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS, COMPASS, RAMP, Direction
from waferlab.hdl.lib.arbiter import one_hot_index
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.wse.ports import Link, Ramp, RegisterPort, link_members
from waferlab.hdl.wse.router.buffers import Buffers
from waferlab.hdl.wse.router.edges import EdgeRules
from waferlab.hdl.wse.router.output import OutputPort
from waferlab.hdl.wse.router.selection import InputSelection
from waferlab.hdl.wse.router.table import ColorTable


class Router(Component):
    """A wavelet that enters in one cycle can leave in the next, by any number of ports.

    The links depend on registers, `edges`, `stream_out` and `ramp_out.ready` alone. The last is
    there because room counts a wavelet that is leaving down the ramp, so drive it from registers.
    A sender on `ramp_in` must raise `pending` to get a turn among several receive directions.

    `lost_color` is the lowest color whose oldest wavelet goes nowhere. That wavelet stays until
    its route changes, and blocks only its color. `asleep` says that no state changes in this cycle.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            link_members(arch)
            | {
                "ramp_in": In(Ramp(arch)),
                "ramp_out": Out(Ramp(arch)),
                "routes": In(RegisterPort()),
                "edges": In(len(COMPASS)),
                "stream_out": In(arch.colors),
                "lost": Out(1),
                "lost_color": Out(COLOR_BITS),
                "asleep": Out(1),
            }
        )
        self.arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.table = table = ColorTable(self.arch)
        m.submodules.buffers = buffers = Buffers(self.arch)
        m.submodules.selection = selection = InputSelection(self.arch)
        m.submodules.rules = rules = EdgeRules(self.arch)
        wiring.connect(m, wiring.flipped(self.routes), table.routes)
        m.d.comb += [rules.edges.eq(self.edges), rules.stream_out.eq(self.stream_out)]
        for way in Direction:
            m.d.comb += [selection.rx[way].eq(table.rx[way]), rules.tx[way].eq(table.tx[way])]

        self._receive(m, selection, buffers)
        outputs = [self._transmit(m, way, rules, buffers) for way in Direction]

        sent = named(m, "sent", any_of(output.sent for output in outputs))
        gone = sent | any_of(output.sending for output in outputs)
        m.d.comb += buffers.pop.eq(
            gone & ~any_of(output.owed for output in outputs) & ~rules.barred
        )

        # A wavelet that has been somewhere is simply done when its route is emptied.
        nowhere = named(
            m, "nowhere", buffers.occupied & (rules.barred | ~(any_of(rules.ways) | sent))
        )
        m.d.comb += self.lost.eq(nowhere.any())
        with m.If(self.lost):
            lowest = named(m, "lowest", (nowhere & -nowhere)[: self.arch.colors])
            m.d.comb += self.lost_color.eq(one_hot_index(lowest))

        unsettled = ~Cat(block.settled for block in (selection, *outputs)).all()
        arriving = Cat(arrival.valid for arrival in buffers.arrivals).any()
        m.d.comb += self.asleep.eq(~(unsettled | arriving | buffers.pop.any() | self.routes.write))
        return m

    def _receive(self, m: Module, selection: InputSelection, buffers: Buffers) -> None:
        m.d.comb += selection.pushed.eq(buffers.pushed)
        for way in Direction:
            port, selected = getattr(self, f"{way.name.lower()}_in"), selection.selected[way]
            m.d.comb += [
                selection.pending[way].eq(port.pending),
                buffers.arrivals[way].valid.eq(port.valid),
                buffers.arrivals[way].wavelet.eq(port.wavelet),
            ]
            if way is RAMP:
                m.d.comb += port.ready.eq(selected & ~buffers.full)
            else:
                m.d.comb += port.room1.eq(selected & buffers.room1)
                m.d.comb += port.room2.eq(selected & buffers.room2)

    def _transmit(
        self, m: Module, way: Direction, rules: EdgeRules, buffers: Buffers
    ) -> OutputPort:
        name = f"{way.name.lower()}_out"
        output = OutputPort(self.arch, Ramp(self.arch) if way is RAMP else Link(self.arch))
        m.submodules[f"to_{way.name.lower()}"] = output
        wiring.connect(m, output.port, wiring.flipped(getattr(self, name)))
        wiring.connect(m, output.head, buffers.readers[way])
        m.d.comb += [
            output.wanted.eq(buffers.occupied & rules.ways[way]),
            output.pop.eq(buffers.pop),
        ]
        return output
