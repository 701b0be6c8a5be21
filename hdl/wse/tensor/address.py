"""The address generator of one operand."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.wse.memory import banking
from waferlab.hdl.wse.tensor.context import OPERAND, Place


class AddressGenerator(Component):
    """Says what a beat at `address` may cover, and where the operand is after `length` bytes.

    `window` depends on the plan and not on the beat's length, which is known only later.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        length = range(2 * arch.lanes + 1)
        super().__init__(
            {
                "operand": In(OPERAND),
                "single": In(1),
                "address": In(16),
                "active": In(1),
                "window": Out(banking(arch).window),
                "reach": Out(length),  # the most bytes that this beat can have
                "outside": Out(1),  # the first element is not wholly in SRAM
                "near_end": Out(1),  # a later one might not be
                "length": In(length),
                "next_address": Out(16),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch, banks, operand, address = self._arch, banking(self._arch), self.operand, self.address
        in_memory = named(m, "in_memory", operand.place == Place.MEMORY)
        packed = named(m, "packed", in_memory & operand.packed)
        offset = address[: banks.offset_bits]
        full, element = 2 * arch.lanes, Mux(self.single, 4, 2)
        both = named(m, "both", offset + Mux(packed, full, element) > banks.word_bytes)
        to_window_end = banks.window_bytes - offset
        m.d.comb += [
            *banks.cover(self.window, address, used=self.active & in_memory, both=both),
            self.reach.eq(Mux(packed & (to_window_end < full), to_window_end, full)),
            self.outside.eq(in_memory & (address > arch.sram_bytes - element)),
            self.near_end.eq(packed & (address > arch.sram_bytes - full)),
            self.next_address.eq(address + Mux(packed, self.length, operand.step)),
        ]
        return m
