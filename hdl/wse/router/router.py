"""The router's blocks, joined."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import HOST_COLORS, Arch
from waferlab.firmware.wse.fabric import (
    COLOR_BITS,
    COMPASS,
    COORDINATE_BITS,
    RAMP,
    Direction,
    has_messages,
)
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.planes import lowest_position
from waferlab.hdl.wse.ports import Link, Ramp, RegisterPort, link_members
from waferlab.hdl.wse.register_bus import stored
from waferlab.hdl.wse.router.buffers import Buffers
from waferlab.hdl.wse.router.commands import Commands
from waferlab.hdl.wse.router.edges import EdgeRules
from waferlab.hdl.wse.router.messages import Messages
from waferlab.hdl.wse.router.output import OutputPort
from waferlab.hdl.wse.router.protocols import LinkChecker, RampChecker
from waferlab.hdl.wse.router.selection import InputSelection
from waferlab.hdl.wse.router.swap import ColorSwap
from waferlab.hdl.wse.router.table import WORD_PORTS, ColorTable

REGISTER_PORTS = (*WORD_PORTS, "torn_down", "inject_high", "inject_low", "messages")


class Router(Component):
    """A wavelet that enters in one cycle can leave in the next, by any number of ports.

    The links depend on registers, `edges`, `stream_out` and `ramp_out.ready` alone. The last is
    there because room counts a wavelet that is leaving down the ramp, so drive it from registers.
    A sender on `ramp_in` must raise `pending` to get a turn among several receive directions.
    At most one of the register ports writes in a cycle. One that `arch` lacks reads as zero.

    `lost_color` is the lowest color whose oldest wavelet goes nowhere. That wavelet stays until
    its route changes, and blocks only its color. `obeyed` marks the colors whose command takes
    effect in this cycle, and `tears_down` says that one of them is a teardown. `entering` is the
    color that each port's arrival enters as, and `doubled` marks those that enter as its partner
    too. `held` marks the colors with a wavelet in the router or waiting on the ramp. `asleep` says
    that no state changes in this cycle.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            link_members(arch)
            | dict.fromkeys(REGISTER_PORTS, In(RegisterPort()))
            | dict.fromkeys(("x", "y"), In(COORDINATE_BITS))
            | {
                "ramp_in": In(Ramp(arch)),
                "ramp_out": Out(Ramp(arch)),
                "edges": In(len(COMPASS)),
                "stream_out": In(arch.colors),
                "lost": Out(1),
                "lost_color": Out(COLOR_BITS),
                "held": Out(arch.program_colors),
                "message_colors": Out(arch.program_colors),
                "obeyed": Out(arch.program_colors),
                "tears_down": Out(1),
                "entering": Out(COLOR_BITS).array(len(Direction)),
                "doubled": Out(len(Direction)),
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
        wiring.connect(m, buffers.heads, commands.heads)
        advancing = self.ramp_in.advance & self.arch.switches
        m.d.comb += [
            rules.edges.eq(self.edges),
            rules.stream_out.eq(self.stream_out),
            commands.arriving.eq(buffers.pushed_control | Mux(advancing, buffers.pushes[RAMP], 0)),
            commands.behind.eq(buffers.several),
            commands.dropped.eq(buffers.pop),
            self.held.eq(buffers.occupied | self.ramp_in.pending),
            self.obeyed.eq(commands.obeyed),
            self.tears_down.eq(commands.orders.tear_down.any()),
        ]
        if self.arch.generation == 2 and self.arch.injection:
            for name, plane in (("high", selection.ramp_first), ("low", selection.ramp_last)):
                port = getattr(self, f"inject_{name}")
                m.d.comb += plane.eq(stored(m, port, f"inject_{name}", self.arch.program_colors))

        exits = [wiring.flipped(getattr(self, f"{way.name.lower()}_out")) for way in Direction]
        routes: ColorTable | Messages = table
        if has_messages(self.arch):
            routes = self._add_messages(m, exits[:RAMP])
            exits[:RAMP] = routes.inner
        for way in Direction:
            m.d.comb += [selection.rx[way].eq(routes.rx[way]), rules.tx[way].eq(routes.tx[way])]

        m.d.comb += selection.pushed.eq(buffers.pushed)
        closed = self._widened(table.teardown | table.stale | commands.held)
        accepting = named(m, "accepting", ~closed)
        listening = routes.listening if isinstance(routes, Messages) else table.rx
        entrances = [wiring.flipped(getattr(self, f"{way.name.lower()}_in")) for way in Direction]
        swaps = []
        if self.arch.color_swap:
            swaps = [self._add_swap(m, way, entrances[way], listening[way]) for way in Direction]
            entrances = [swap.inner for swap in swaps]
        for way in Direction:
            self._receive(m, way, entrances[way], accepting)
        with m.If(advancing & self.message_colors.bit_select(self.ramp_in.wavelet.color, 1)):
            m.d.comb += buffers.arrivals[RAMP].wavelet.control.eq(1)
        movable = named(m, "movable", buffers.occupied & ~self._widened(table.teardown))
        outputs = [self._transmit(m, way, exits[way], movable) for way in Direction]
        self._drop(m, outputs, movable)
        for name in link_members(self.arch):
            m.submodules[f"{name}_checker"] = LinkChecker(getattr(self, name))
        m.submodules.ramp_in_checker = RampChecker(self.ramp_in)
        m.submodules.ramp_out_checker = RampChecker(self.ramp_out)

        settled = Cat(block.settled for block in (table, selection, *swaps, *outputs)).all()
        arriving = Cat(arrival.valid for arrival in buffers.arrivals).any()
        written = any_of(getattr(self, name).write for name in REGISTER_PORTS[len(WORD_PORTS) :])
        m.d.comb += self.asleep.eq(settled & ~(arriving | buffers.pop.any() | written))
        return m

    def _widened(self, program_plane: Value) -> Value:
        """The plane, with zeros for the host's colors, so that it may be inverted."""
        return Cat(program_plane, Const(0, HOST_COLORS))

    def _add_messages(self, m: Module, links: list[Any]) -> Messages:
        m.submodules.messages = messages = Messages(self.arch)
        wiring.connect(m, wiring.flipped(self.messages), messages.register)
        for outer, link in zip(messages.outer, links, strict=True):
            wiring.connect(m, outer, link)
        m.d.comb += [
            messages.x.eq(self.x),
            messages.y.eq(self.y),
            messages.ended.eq(self._commands.obeyed),
            self.message_colors.eq(messages.colors),
            self._commands.mute.eq(messages.colors),
        ]
        for way in Direction:
            m.d.comb += [
                messages.table_rx[way].eq(self._table.rx[way]),
                messages.table_tx[way].eq(self._table.tx[way]),
                messages.pushes[way].eq(self._buffers.pushes[way]),
                messages.wavelets[way].eq(self._buffers.arrivals[way].wavelet),
            ]
        return messages

    def _add_swap(self, m: Module, way: Direction, port: Any, rx: Value) -> ColorSwap:
        m.submodules[f"{way.name.lower()}_swap"] = swap = ColorSwap(self.arch, self._port(way))
        wiring.connect(m, port, swap.outer)
        across, down = self._table.swap_ew, self._table.swap_ns
        m.d.comb += [
            swap.asked.eq((across, across, down, down, across & down)[way]),
            swap.rx.eq(rx),
            swap.stale.eq(self._table.stale),
            swap.selected.eq(self._selection.selected[way]),
            self._buffers.arrivals[way].doubled.eq(swap.doubled),
            self.doubled[way].eq(port.valid & swap.doubled),
        ]
        return swap

    def _receive(self, m: Module, way: Direction, port: Any, accepting: Value) -> None:
        buffers = self._buffers
        m.d.comb += [
            self._selection.pending[way].eq(port.pending),
            buffers.arrivals[way].valid.eq(port.valid),
            buffers.arrivals[way].wavelet.eq(port.wavelet),
            self.entering[way].eq(port.wavelet.color),
        ]
        offered = self._selection.selected[way] & accepting
        if way is RAMP:
            m.d.comb += port.ready.eq(offered & ~buffers.full)
        else:
            m.d.comb += port.room1.eq(offered & buffers.room1)
            m.d.comb += port.room2.eq(offered & buffers.room2)

    def _port(self, way: Direction) -> Link | Ramp:
        return Ramp(self.arch) if way is RAMP else Link(self.arch)

    def _transmit(self, m: Module, way: Direction, port: Any, movable: Signal) -> OutputPort:
        output = OutputPort(self.arch, self._port(way))
        m.submodules[f"to_{way.name.lower()}"] = output
        wiring.connect(m, output.port, port)
        wiring.connect(m, self._buffers.heads, output.heads)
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
        # A wavelet that has been somewhere is simply done when its route is emptied.
        placed = any_of([*self._rules.ways, *(output.sent for output in outputs)])
        nowhere = named(m, "nowhere", movable & ~placed)
        owed = any_of(output.owed for output in outputs)
        m.d.comb += self._buffers.pop.eq(movable & ~nowhere & ~owed)
        m.d.comb += self.lost.eq(nowhere.any())
        with m.If(self.lost):
            m.d.comb += self.lost_color.eq(lowest_position(m, nowhere))
