"""Messages: runs of wavelets that a header steers to their destination."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    COMPASS,
    COORDINATE_BITS,
    EAST,
    MESSAGE_COLORS,
    MESSAGE_HEADER,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Direction,
)
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.wse.ports import Link, RegisterPort, Wavelet
from waferlab.hdl.wse.register_bus import stored

_OURS = slice(MESSAGE_COLORS.start, MESSAGE_COLORS.stop)


class Messages(Component):
    """Overrides the routes of the message colors, and renames each as it leaves by its link.

    A color holds one message at a time, since it accepts nothing behind a control wavelet. So the
    color that the message will have next is worked out once, as its header enters.

    `listening` has the receive sets, and `rx` those without the directions that must now wait.
    """

    def __init__(self, arch: Arch) -> None:
        planes = In(arch.colors).array(len(Direction))
        super().__init__(
            {
                "register": In(RegisterPort()),
                **dict.fromkeys(("x", "y"), In(COORDINATE_BITS)),
                **dict.fromkeys(("table_rx", "table_tx", "pushes"), planes),
                **dict.fromkeys(("listening", "rx", "tx"), planes.flip()),
                "wavelets": In(Wavelet).array(len(Direction)),
                "ended": In(arch.program_colors),  # its control wavelet is dropped
                "colors": Out(arch.program_colors),  # those that carry messages
                "inner": In(Link(arch)).array(len(COMPASS)),
                "outer": Out(Link(arch)).array(len(COMPASS)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        on = stored(m, self.register, "on", 1)
        # Each of these has a bit for each message color: those that hold a message from that way.
        owners = [Signal(len(Direction), name=f"from_{way.name.lower()}") for way in Direction]
        taken = named(m, "taken", any_of(owners))
        for way in Direction:
            for side in (self.listening, self.rx):
                m.d.comb += side[way].eq(self.table_rx[way])
            m.d.comb += self.tx[way].eq(self.table_tx[way])
        for inner, outer in zip(self.inner, self.outer, strict=True):
            wiring.connect(m, wiring.flipped(inner), wiring.flipped(outer))

        m.d.comb += self.colors.eq(Mux(on, sum(1 << color for color in MESSAGE_COLORS), 0))
        with m.If(on):
            for way, owner in zip(Direction, owners, strict=True):
                m.d.sync += owner.eq((owner | self.pushes[way][_OURS]) & ~self.ended[_OURS])
                m.d.comb += [
                    self.listening[way][_OURS].eq(-1),
                    self.rx[way][_OURS].eq(~taken | owner),
                    self.tx[way][_OURS].eq(1 << way),
                ]
            for side in COMPASS:
                self._steer(m, side, taken[side])
        with m.If(self.register.write & ~self.register.write_data[0]):
            m.d.sync += [owner.eq(0) for owner in owners]
        return m

    def _steer(self, m: Module, side: Direction, taken: Value) -> None:
        color, inner, outer = MESSAGE_COLORS[side], self.inner[side], self.outer[side]
        onward = Signal(range(len(Direction)), name=f"onward_{side.name.lower()}")
        with m.If(~taken & any_of(pushes[color] for pushes in self.pushes)):
            arrivals = zip(self.pushes, self.wavelets, strict=True)
            payload = any_of(Mux(pushes[color], each.payload, 0) for pushes, each in arrivals)
            header = named(m, f"header_{side.name.lower()}", payload[: MESSAGE_HEADER.width])
            m.d.sync += onward.eq(self._way(side, struct(MESSAGE_HEADER)(header)))

        m.d.comb += outer.pending[_OURS].eq(inner.pending[color] << onward)
        with m.If(inner.wavelet.color == color):
            m.d.comb += outer.wavelet.color.eq(MESSAGE_COLORS.start + onward)
        for name in ("room1", "room2"):
            room = getattr(outer, name)[_OURS].bit_select(onward, 1)
            m.d.comb += getattr(inner, name)[color].eq(taken & room)

    def _way(self, side: Direction, header: Any) -> Value:
        """Where the neighbour on `side` must send a message."""
        x, y = (own + step for own, step in zip((self.x, self.y), side.step, strict=True))
        along_y = Mux(header.y == y, RAMP, Mux(header.y < y, NORTH, SOUTH))
        return Mux(header.x == x, along_y, Mux(header.x < x, WEST, EAST))
