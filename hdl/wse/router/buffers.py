"""Each color's queue of wavelets."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert, Format
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import WAVELET, Direction
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.planes import gaps, in_several, where
from waferlab.hdl.lib.relay import chosen_word
from waferlab.hdl.wse.ports import Wavelet

PAYLOAD_BITS = WAVELET.widths["payload"]


class Arrival(wiring.Signature):
    """A wavelet that enters. Its color has room, and no other arrival has it in that cycle.

    If it is `doubled`, it enters as its color's partner too, of which the same holds.
    """

    def __init__(self) -> None:
        super().__init__({"valid": Out(1), "wavelet": Out(Wavelet), "doubled": Out(1)})


class Heads(wiring.Signature):
    """Each color's oldest wavelet, from registers. An empty color's payload means nothing."""

    def __init__(self, colors: int) -> None:
        super().__init__({"payloads": Out(PAYLOAD_BITS).array(colors), "control": Out(colors)})


class Buffers(Component):
    """A shift register for each color. What arrives can be read from the next cycle.

    The slots are flip-flops. With five writers and five readers, an FPGA's LUT RAM would have to
    hold 25 copies of each, and that takes more LUTs than these multiplexers do.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "arrivals": In(Arrival()).array(len(Direction)),
                "heads": Out(Heads(arch.colors)),
                "pop": In(arch.colors),
                "pushes": Out(arch.colors).array(len(Direction)),  # each arrival's colors
                "pushed": Out(arch.colors),
                "pushed_control": Out(arch.colors),
                "occupied": Out(arch.colors),
                "several": Out(arch.colors),
                "full": Out(arch.colors),
                "room1": Out(arch.colors),  # as on a Link
                "room2": Out(arch.colors),
            }
        )
        self.arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        controls = []
        for arrival, colors in zip(self.arrivals, self.pushes, strict=True):
            color = arrival.wavelet.color[: ceil_log2(self.arch.colors)]
            parities = Cat(~color[0] | arrival.doubled, color[0] | arrival.doubled)
            m.d.comb += colors.eq(Mux(arrival.valid, parities << Cat(Const(0), color[1:]), 0))
            controls.append(Mux(arrival.wavelet.control, colors, 0))
        m.d.comb += [self.pushed.eq(any_of(self.pushes)), self.pushed_control.eq(any_of(controls))]
        m.d.sync += Assert(
            in_several(self.pushes) == 0, "two wavelets of one color arrive together"
        )

        more_than, left = self._count(m)
        self._keep_flags(m, left)
        self._keep_payloads(m, more_than, left)
        return m

    def _planes(self, name: str) -> list[Signal]:
        slots = range(self.arch.router_depth)
        return [Signal(self.arch.colors, name=f"{name}{slot}") for slot in slots]

    def _count(self, m: Module) -> tuple[list[Signal], list[Signal]]:
        """The levels in thermometer code: as they stand, and after this cycle's pop."""
        more_than, left = self._planes("more_than"), self._planes("left_more_than")
        for count, plane in enumerate(more_than):
            above = more_than[count + 1] if count + 1 < len(more_than) else Const(0)
            m.d.comb += left[count].eq(plane & ~self.pop | above)
            m.d.sync += plane.eq(
                left[count] | (self.pushed & left[count - 1] if count else self.pushed)
            )
        m.d.comb += [
            self.occupied.eq(more_than[0]),
            self.several.eq(more_than[1]),
            self.full.eq(more_than[-1]),
            self.room1.eq(~left[-1]),
            self.room2.eq(~left[-2]),
        ]
        over, under = self.pushed & self.full, self.pop & ~self.occupied
        m.d.sync += [
            Assert(over == 0, Format("the buffers of the colors 0x{:x} overflow", over)),
            Assert(under == 0, Format("the buffers of the colors 0x{:x} underflow", under)),
            Assert(gaps(more_than) == 0, "a buffer's level is not a thermometer code"),
        ]
        return more_than, left

    def _keep_flags(self, m: Module, left: list[Signal]) -> None:
        """An empty slot's control flag is 0."""
        flags = self._planes("control")
        behind: list[Any] = [*flags[1:], 0]
        for slot, flag in enumerate(flags):
            is_next = ~left[slot] & left[slot - 1] if slot else ~left[slot]
            m.d.sync += flag.eq(where(self.pop, behind[slot], flag) | self.pushed_control & is_next)
        m.d.comb += self.heads.control.eq(flags[0])

    def _keep_payloads(self, m: Module, more_than: list[Signal], left: list[Signal]) -> None:
        """A full color has no arrival, so its last slot can move up as a sixth source."""
        behind: list[Any] = [*more_than[1:], 0]
        loads = [
            named(m, f"loads{slot}", self.pop & behind[slot] | self.pushed & ~left[slot])
            for slot in range(len(left))
        ]
        arriving: list[Value] = [arrival.wavelet.payload for arrival in self.arrivals]

        for color, head in enumerate(self.heads.payloads):
            name = f"color{color}"
            slots = [
                Signal(PAYLOAD_BITS, name=f"{name}_slot{slot}", reset_less=True)
                for slot in range(len(loads))
            ]
            m.d.comb += head.eq(slots[0])
            source = Cat(plane[color] for plane in (*self.pushes, self.full))
            new = chosen_word(m, f"{name}_new", source, [*arriving, slots[-1]])
            for slot, (payload, load) in enumerate(zip(slots, loads, strict=True)):
                is_shifted = slot < len(slots) - 2
                with m.If(load[color]):
                    m.d.sync += payload.eq(
                        Mux(behind[slot][color], slots[slot + 1], new) if is_shifted else new
                    )
