"""Each color's queue: how full it is, and all that it knows of a wavelet but the payload."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert, Format
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import Direction
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.planes import (
    gaps,
    holding,
    in_several,
    increment,
    lookup,
    number_at,
    pick,
    where,
)
from waferlab.hdl.wse.ports import Wavelet
from waferlab.hdl.wse.router.payloads import SOURCE_BITS, PayloadStore, source_code


class Arrival(wiring.Signature):
    """A wavelet that enters. Its color has room, and no other arrival has it in that cycle.

    If it is `doubled`, it enters as its color's partner too, of which the same holds.
    """

    def __init__(self) -> None:
        super().__init__({"valid": Out(1), "wavelet": Out(Wavelet), "doubled": Out(1)})


class HeadReader(wiring.Signature):
    """The oldest wavelet of one color, given both ways, within the cycle. No color gives zeros."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {"one_hot": Out(arch.colors), "color": Out(range(arch.colors)), "wavelet": In(Wavelet)}
        )


class Buffers(Component):
    """A ring of slots for each color. What arrives can be read from the next cycle."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "arrivals": In(Arrival()).array(len(Direction)),
                "readers": In(HeadReader(arch)).array(len(Direction)),
                "pop": In(arch.colors),
                "pushes": Out(arch.colors).array(len(Direction)),  # each arrival's colors
                "pushed": Out(arch.colors),
                "occupied": Out(arch.colors),
                "several": Out(arch.colors),
                "full": Out(arch.colors),
                "room1": Out(arch.colors),  # as on a Link
                "room2": Out(arch.colors),
            }
        )
        self.arch = arch
        self.slot_bits = (arch.router_depth - 1).bit_length()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pairs = (self.arch.colors + 1) // 2
        m.submodules.payloads = payloads = PayloadStore(pairs << self.slot_bits)
        head, tail = self._planes("head", self.slot_bits), self._planes("tail", self.slot_bits)
        increment(m, head, self.pop)
        increment(m, tail, self.pushed)
        self._count(m)

        pushes, controls = self.pushes, []
        for way, arrival, writer in zip(Direction, self.arrivals, payloads.writers, strict=True):
            wavelet = arrival.wavelet
            controls.append(Mux(wavelet.control, pushes[way], 0))
            odd, pair = wavelet.color[0], wavelet.color[1:]
            parities = Cat(~odd | arrival.doubled, odd | arrival.doubled)
            m.d.comb += [
                pushes[way].eq(Mux(arrival.valid, parities << Cat(Const(0), pair), 0)),
                writer.enable.eq(Mux(arrival.valid, parities, 0)),
                writer.payload.eq(wavelet.payload),
            ]
            for parity, address in enumerate(writer.address):
                m.d.comb += address.eq(Cat(number_at(tail, Cat(Const(parity), pair)), pair))
        m.d.comb += self.pushed.eq(any_of(pushes))
        m.d.sync += Assert(in_several(pushes) == 0, "two wavelets of one color arrive together")

        control = self._ring(m, "control", [any_of(controls)], head, tail)
        sources = [
            any_of(pushes[way] for way in Direction if source_code(way) >> bit & 1)
            for bit in range(SOURCE_BITS)
        ]
        source = self._ring(m, "source", sources, head, tail)

        for reader, stored in zip(self.readers, payloads.readers, strict=True):
            m.d.comb += [
                stored.source.eq(lookup(source, reader.one_hot)),
                stored.odd.eq(reader.color[0]),
                stored.address.eq(Cat(lookup(head, reader.one_hot), reader.color[1:])),
                reader.wavelet.payload.eq(stored.payload),
                reader.wavelet.color.eq(reader.color),
                reader.wavelet.control.eq(lookup(control, reader.one_hot)),
            ]
        return m

    def _planes(self, name: str, count: int) -> list[Signal]:
        return [Signal(self.arch.colors, name=f"{name}{index}") for index in range(count)]

    def _count(self, m: Module) -> None:
        more_than = self._planes("more_than", self.arch.router_depth)
        left = self._planes("left_more_than", self.arch.router_depth)  # after this cycle's pop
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
        over, under = self.pushed & left[-1], self.pop & ~more_than[0]
        m.d.sync += [
            Assert(over == 0, Format("the buffers of the colors 0x{:x} overflow", over)),
            Assert(under == 0, Format("the buffers of the colors 0x{:x} underflow", under)),
            Assert(gaps(more_than) == 0, "a buffer's level is not a thermometer code"),
        ]

    def _ring(
        self, m: Module, name: str, arriving: list[Value], head: list[Signal], tail: list[Signal]
    ) -> list[Signal]:
        """Keep a few bits with each wavelet, and return those of each color's oldest."""
        oldest = []
        for bit, value in enumerate(arriving):
            value = named(m, f"{name}{bit}_arriving", value)
            slots = self._planes(f"{name}{bit}_slot", 1 << self.slot_bits)
            for slot, plane in enumerate(slots):
                m.d.sync += plane.eq(where(self.pushed & holding(tail, slot), value, plane))
            oldest.append(named(m, f"{name}{bit}_oldest", pick(head, slots)))
        return oldest
