"""The color table: each color's route and switch words, and the route that they put in force."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    ROUTE,
    ROUTE_NEEDS,
    SWITCH,
    SWITCH_AT_RESET,
    Direction,
    reset_route,
)
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.lib.planes import lowest_position, number_at, overwrite, store, where
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.router.switch import Switch, entry_layout

WORD_PORTS = ("routes", "switches", "switch_tx")


def route_fields(arch: Arch) -> list[str]:
    """The fields of the route word that a tile has."""
    return [name for name in ROUTE.fields if name not in ROUTE_NEEDS or arch.has(ROUTE_NEEDS[name])]


class Orders(wiring.Signature):
    """Commands to the table, and what they need to know of it, as planes of the program colors.

    A color that gets one is left with no wavelet, held or on its way.
    """

    def __init__(self, arch: Arch) -> None:
        plane = Out(arch.program_colors)
        super().__init__(
            {
                "advance": plane,
                "reset": plane,
                "tear_down": plane,
                "would_advance": plane.flip(),
                "pop": plane.flip().array(ROUTE.widths["pop"]),
            }
        )


class ColorTable(Component):
    """The words lie in a memory, and one `Switch` turns them into planes, a color at a time.

    A write, of which there is at most one a cycle, shows in the planes from the next cycle. A color
    whose switch has moved is `stale` until a cycle without a write comes round to it. That costs
    only time, because it is empty, and the router keeps it so.

    An index without a register reads as zero and ignores writes, and so does a word or a field
    that the tile lacks.
    """

    def __init__(self, arch: Arch) -> None:
        program = Out(arch.program_colors)
        super().__init__(
            dict.fromkeys(WORD_PORTS, In(RegisterPort()))
            | {
                "orders": In(Orders(arch)),
                "rx": Out(arch.colors).array(len(Direction)),
                "tx": Out(arch.colors).array(len(Direction)),
                "swap_ew": program,
                "swap_ns": program,
                "teardown": program,
                "stale": program,
                "settled": Out(1),  # nothing changes, unless there is an order
            }
        )
        self.arch = arch
        self._layout = entry_layout(arch)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch = self.arch
        self._words = RegisterFile(m, "words", shape=self._layout.size, depth=arch.colors)
        self._written = Signal(arch.colors, name="written")  # reset does not clear a memory
        self._position = self._program_planes("position", SWITCH.widths["position"])
        m.submodules.switch = switch = Switch(arch)

        color = Signal(range(arch.colors))  # the one that `switch` works on
        if arch.switches:
            stalest = Signal.like(color)
            with m.If(self.stale.any()):
                m.d.comb += stalest.eq(lowest_position(m, self.stale))
            m.d.comb += [color.eq(stalest), switch.entry.eq(self._read(m, "stalest", stalest))]
        writes = {name: self._serve(m, name, color, switch.entry) for name in self._layout.members}
        writing = named(m, "writing", any_of(writes.values()))
        self._words.write(color, switch.entry, when=writing)
        m.d.comb += [
            switch.valid.eq(writing | self.stale.any()),
            switch.for_host.eq(self._is_for_host(color)),
            self.settled.eq(~switch.valid),
        ]

        chosen = named(m, "chosen", one_hot(color, arch.colors, switch.valid))
        in_force = [*self._route_planes(m, "rx"), *self._route_planes(m, "tx")]
        with m.If(switch.valid):
            store(m, in_force, chosen, Cat(switch.rx, switch.tx))
        with m.If(writing):
            m.d.sync += self._written.eq(self._written | chosen)
        self._keep_flags(m, switch.entry.routes, chosen, writes["routes"])
        if arch.switches:
            self._move_switches(m, switch, chosen, writes["switches"])
        return m

    def _is_for_host(self, color: Value) -> Value:
        return any_of(color == host for host in range(self.arch.program_colors, self.arch.colors))

    def _keep_flags(self, m: Module, route: Any, chosen: Signal, write: Signal) -> None:
        flags = {"swap_ew": [self.swap_ew], "swap_ns": [self.swap_ns], "pop": self.orders.pop}
        with m.If(write):
            for name in route_fields(self.arch):
                store(m, flags.get(name, []), chosen, route[name])
        if self.arch.teardown:
            # Orders and writes both change it. A write comes second, and so wins.
            teardown = self.teardown | self.orders.tear_down
            m.d.sync += self.teardown.eq(overwrite(teardown, Mux(write, chosen, 0), route.teardown))

    def _program_planes(self, name: str, count: int) -> list[Signal]:
        return [Signal(self.arch.program_colors, name=f"{name}{bit}") for bit in range(count)]

    def _route_planes(self, m: Module, side: str) -> list[Signal]:
        colors, planes = range(self.arch.colors), []
        for way in Direction:
            bit = ROUTE.offsets[side] + way
            init = sum((reset_route(self.arch, color) >> bit & 1) << color for color in colors)
            planes.append(Signal(len(colors), name=f"{side}_{way.name.lower()}", init=init))
            m.d.comb += getattr(self, side)[way].eq(planes[way])
        return planes

    def _read(self, m: Module, name: str, color: Value) -> Any:
        """A color's words, with the fields that orders change."""
        entry: Any = Signal(self._layout, name=f"{name}_entry")
        stored = self._words.read(color)
        is_written = named(m, f"{name}_is_written", self._written.bit_select(color, 1))
        with m.If(is_written):
            m.d.comb += entry.eq(stored)
        with m.Else():
            for host in range(self.arch.program_colors, self.arch.colors):
                with m.If(color == host):
                    m.d.comb += entry.routes.eq(reset_route(self.arch, host))
        m.d.comb += entry.routes.teardown.eq(self.teardown.bit_select(color, 1))
        if self.arch.switches:
            with m.If(~is_written):
                m.d.comb += entry.switches.eq(SWITCH_AT_RESET)
            m.d.comb += entry.switches.position.eq(number_at(self._position, color))
        return entry

    def _serve(self, m: Module, name: str, color: Signal, entry: Any) -> Signal:
        """Answer a port's reads, and put its write in `color` and `entry`. Says if there is one.

        Each port looks its index up for itself, because `write` comes late in the cycle.
        """
        port = getattr(self, name)
        index = port.index[: len(color)]
        exists = port.index < (self.arch.colors if name == "routes" else self.arch.program_colors)
        old = self._read(m, name, index)
        m.d.comb += port.read_data.eq(Mux(exists, old[name], 0))

        word = port.write_data
        if name == "routes":
            sets = ROUTE.mask("rx") | ROUTE.mask("tx")
            fitted = sum(map(ROUTE.mask, route_fields(self.arch)))
            word = Mux(self._is_for_host(index), word & sets, word & fitted)
        write = named(m, f"writing_{name}", port.write & exists)
        with m.If(write):
            m.d.comb += [color.eq(index), entry.eq(old), entry[name].eq(word)]
        return write

    def _move_switches(self, m: Module, switch: Switch, chosen: Signal, write: Signal) -> None:
        orders, position = self.orders, self._position
        following = self._program_planes("following", len(position))
        with m.If(switch.valid):
            store(m, following, chosen, switch.following)
        m.d.comb += orders.would_advance.eq(
            any_of(now ^ then for now, then in zip(position, following, strict=True))
        )
        moved = orders.advance & orders.would_advance | orders.reset & any_of(position)
        m.d.sync += self.stale.eq(self.stale & ~chosen | moved)

        written = self.switches.write_data[SWITCH.offsets["position"] :]
        with m.If(write | (orders.advance | orders.reset).any()):
            for now, then, bit in zip(position, following, written, strict=False):
                ordered = where(orders.advance, then, now & ~orders.reset)
                m.d.sync += now.eq(overwrite(ordered, Mux(write, chosen, 0), bit))
