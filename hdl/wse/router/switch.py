"""What one color's switch makes of its route word."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    NO_DIRECTION,
    POSITIONS,
    ROUTE,
    SWITCH,
    SWITCH_SETS,
    Direction,
)
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import one_hot


def entry_layout(arch: Arch) -> data.StructLayout:
    """A color's words, named after their registers."""
    words = {"routes": struct(ROUTE)}
    if arch.switches:
        words["switches"] = struct(SWITCH)
    if arch.switches and arch.generation == 3:
        words["switch_tx"] = struct(SWITCH_SETS)
    return data.StructLayout(words)


class Switch(Component):
    """The route in force, and the position that an advance would lead to, within the cycle.

    All are zero unless `valid`, which spares a simulator the work.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "valid": In(1),
                "entry": In(entry_layout(arch)),
                "for_host": In(1),
                "rx": Out(len(Direction)),
                "tx": Out(len(Direction)),
                "following": Out(SWITCH.widths["position"]),
            }
        )
        self.generation = arch.generation
        self.has_positions = arch.switches

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        route = self.entry.routes
        with m.If(self.valid):
            m.d.comb += [self.rx.eq(route.rx), self.tx.eq(route.tx)]
            if self.generation == 3:
                with m.If(~self.for_host):
                    for way in Direction:
                        m.d.comb += self.rx[way].eq(route.rx[way] & ~route.rx[:way].any())
            if self.has_positions:
                switch = self.entry.switches
                m.d.comb += self.following.eq(Mux(switch.ring, 0, switch.position))
                for number in POSITIONS:
                    self._add_position(m, number)
        return m

    def _add_position(self, m: Module, number: int) -> None:
        switch = self.entry.switches
        position = switch[f"pos{number}"]
        named_direction = position.direction < NO_DIRECTION
        tx_set = Signal(len(Direction), name=f"tx_set{number}")
        if self.generation == 3:
            m.d.comb += tx_set.eq(self.entry.switch_tx[f"pos{number}"])

        with m.If(switch.position >= number):
            direction = one_hot(position.direction, len(Direction))
            with m.If(named_direction & position.input):
                m.d.comb += self.rx.eq(direction)
            with m.If(tx_set.any()):
                m.d.comb += self.tx.eq(tx_set)
            with m.Elif(named_direction & ~position.input):
                m.d.comb += self.tx.eq(direction)
        with m.If((switch.position == number - 1) & (named_direction | tx_set.any())):
            m.d.comb += self.following.eq(number)
