"""The router's blocks, joined."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import HOST_COLORS, Arch
from waferlab.firmware.wse.fabric import (
    COLOR_BITS,
    COMPASS,
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Direction,
)
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.planes import lowest_position
from waferlab.hdl.wse.ports import Link, Ramp, RegisterPort, link_members
from waferlab.hdl.wse.router.buffers import Buffers
from waferlab.hdl.wse.router.commands import Commands
from waferlab.hdl.wse.router.edges import EdgeRules
from waferlab.hdl.wse.router.output import OutputPort
from waferlab.hdl.wse.router.selection import InputSelection
from waferlab.hdl.wse.router.swap import ColorSwap
from waferlab.hdl.wse.router.table import WORD_PORTS, ColorTable


class Router(Component):
    """A wavelet that enters in one cycle can leave in the next, by any number of ports.

    The links depend on registers, `edges`, `stream_out` and `ramp_out.ready` alone. The last is
    there because room counts a wavelet that is leaving down the ramp, so drive it from registers.
    A sender on `ramp_in` must raise `pending` to get a turn among several receive directions.
    At most one of the register ports writes in a cycle.

    `lost_color` is the lowest color whose oldest wavelet goes nowhere. That wavelet stays until
    its route changes, and blocks only its color. `obeyed` marks the colors whose command takes
    effect in this cycle, and `tears_down` says that one of them is a teardown. `entering` is the
    color that each port's arrival enters as, and `held` marks those with a wavelet in the router or
    waiting on the ramp. `asleep` says that no state changes in this cycle.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            link_members(arch)
            | dict.fromkeys((*WORD_PORTS, "torn_down"), In(RegisterPort()))
            | {
                "ramp_in": In(Ramp(arch)),
                "ramp_out": Out(Ramp(arch)),
                "edges": In(len(COMPASS)),
                "stream_out": In(arch.colors),
                "lost": Out(1),
                "lost_color": Out(COLOR_BITS),
                "held": Out(arch.program_colors),
                "obeyed": Out(arch.program_colors),
                "tears_down": Out(1),
                "entering": Out(COLOR_BITS).array(len(Direction)),
                "asleep": Out(1),
            }
        )
        self.arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.table = self._table = table = ColorTable(self.arch)
        m.submodules.buffers = self._buffers = buffers = Buffers(self.arch)
        m.submodules.selection = self._selection = selection = InputSelection(self.arch)
        m.submodules.rules = self._rules = rules = EdgeRules(self.arch)
        m.submodules.commands = self._commands = commands = Commands(self.arch)
        for name in WORD_PORTS:
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(table, name))
        wiring.connect(m, wiring.flipped(self.torn_down), commands.torn_down)
        wiring.connect(m, commands.orders, table.orders)
        m.d.comb += [
            rules.edges.eq(self.edges),
            rules.stream_out.eq(self.stream_out),
            commands.behind.eq(buffers.several),
            commands.dropped.eq(buffers.pop),
            self.held.eq(buffers.occupied | self.ramp_in.pending),
            self.obeyed.eq(commands.obeyed),
            self.tears_down.eq(commands.orders.tear_down.any()),
        ]
        for way in Direction:
            m.d.comb += [selection.rx[way].eq(table.rx[way]), rules.tx[way].eq(table.tx[way])]

        swaps = self._receive(m)
        movable = named(m, "movable", buffers.occupied & ~self._widened(table.teardown))
        outputs = [self._transmit(m, way, movable) for way in Direction]
        self._drop(m, outputs, movable)

        settled = Cat(block.settled for block in (table, selection, *swaps, *outputs)).all()
        arriving = Cat(arrival.valid for arrival in buffers.arrivals).any()
        m.d.comb += self.asleep.eq(settled & ~(arriving | buffers.pop.any() | self.torn_down.write))
        return m

    def _widened(self, program_plane: Value) -> Value:
        """The plane, with zeros for the host's colors, so that it may be inverted."""
        return Cat(program_plane, Const(0, HOST_COLORS))

    def _receive(self, m: Module) -> list[ColorSwap]:
        table, buffers, selection = self._table, self._buffers, self._selection
        closed = self._widened(table.teardown | table.stale | self._commands.held)
        accepting = named(m, "accepting", ~closed)
        m.d.comb += selection.pushed.eq(buffers.pushed)

        swaps = []
        for axis, sides in (("ew", (WEST, EAST)), ("ns", (SOUTH, NORTH))):
            m.submodules[f"{axis}_swap"] = swap = ColorSwap(self.arch)
            m.d.comb += swap.asked.eq(getattr(table, f"swap_{axis}"))
            swaps.append(swap)
            for side, outer, inner in zip(sides, swap.outer, swap.inner, strict=True):
                wiring.connect(m, wiring.flipped(getattr(self, f"{side.name.lower()}_in")), outer)
                offered = self._enter(m, side, inner) & accepting
                m.d.comb += inner.room1.eq(offered & buffers.room1)
                m.d.comb += inner.room2.eq(offered & buffers.room2)

        offered = self._enter(m, RAMP, self.ramp_in) & accepting
        m.d.comb += [
            self.ramp_in.ready.eq(offered & ~buffers.full),
            self._commands.advance.eq(self.ramp_in.advance),
        ]
        return swaps

    def _enter(self, m: Module, way: Direction, port: Any) -> Signal:
        """Let a port's wavelets in, and return the colors whose turn it has."""
        arrival = self._buffers.arrivals[way]
        m.d.comb += [
            self._selection.pending[way].eq(port.pending),
            arrival.valid.eq(port.valid),
            arrival.wavelet.eq(port.wavelet),
            self._commands.wavelets[way].eq(port.wavelet),
            self._commands.pushes[way].eq(self._buffers.pushes[way]),
            self.entering[way].eq(port.wavelet.color),
        ]
        selected: Signal = self._selection.selected[way]
        return selected

    def _transmit(self, m: Module, way: Direction, movable: Signal) -> OutputPort:
        name = f"{way.name.lower()}_out"
        output = OutputPort(self.arch, Ramp(self.arch) if way is RAMP else Link(self.arch))
        m.submodules[f"to_{way.name.lower()}"] = output
        wiring.connect(m, output.port, wiring.flipped(getattr(self, name)))
        wiring.connect(m, output.head, self._buffers.readers[way])
        wanted = movable & self._rules.ways[way]
        if way is RAMP:
            wanted &= ~self._widened(self._commands.hidden)
        m.d.comb += [
            output.wanted.eq(wanted),
            output.popping.eq(self._commands.popping),
            output.pop.eq(self._buffers.pop),
        ]
        return output

    def _drop(self, m: Module, outputs: list[OutputPort], movable: Signal) -> None:
        """Drop the wavelets that have been everywhere, and find those that can go nowhere."""
        rules = self._rules
        sent = named(m, "sent", any_of(output.sent for output in outputs))
        skipped = rules.ways[RAMP] & self._commands.hidden
        gone = sent | skipped | any_of(output.sending for output in outputs)
        owed = any_of(output.owed for output in outputs)
        m.d.comb += self._buffers.pop.eq(gone & ~owed & (movable & ~rules.barred))

        # A wavelet that has been somewhere is simply done when its route is emptied.
        nowhere = named(m, "nowhere", movable & (rules.barred | ~(any_of(rules.ways) | sent)))
        m.d.comb += self.lost.eq(nowhere.any())
        with m.If(self.lost):
            m.d.comb += self.lost_color.eq(lowest_position(m, nowhere))
