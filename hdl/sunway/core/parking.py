"""Notices a loop that can only do the same again."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.memory_map import PC_BITS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named

INNER_LOOPS = 3  # takings of other backward branches that a turn may have


class Parking(Component):
    """Watches the turn since one backward branch was taken, for as long as that turn is `clean`.

    The inputs are about the instructions that retire. The second of a pair never reads the first's
    result, so their masks can be given together.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "retires": In(1),
                "reads": In(32),
                "writes": In(32),
                "acts": In(1),  # one of them does more than a waiting loop may
                "loops": In(1),
                "pc": In(PC_BITS),  # of the branch that `loops`
                "disturbed": In(1),
                "parked": Out(1),
                "stirred": Out(1),  # a disturbance changes its state
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        clean, watched, others = Signal(), Signal(PC_BITS), Signal(range(INNER_LOOPS + 1))
        inputs, outputs = Signal(32), Signal(32)  # the registers read first, and those written

        still_clean = Signal()
        with m.If(clean & self.retires):
            all_inputs = named(m, "all_inputs", inputs | self.reads & ~outputs)
            all_outputs = named(m, "all_outputs", outputs | self.writes)
            m.d.comb += still_clean.eq(~self.acts & ~(all_inputs & all_outputs).any())
            m.d.sync += [clean.eq(still_clean), inputs.eq(all_inputs), outputs.eq(all_outputs)]

        with m.If(self.loops):
            with m.If(still_clean & (self.pc == watched)):
                m.d.sync += self.parked.eq(1)
            with m.Elif(still_clean & (others != INNER_LOOPS)):
                m.d.sync += others.eq(others + 1)
            with m.Else():
                m.d.sync += [clean.eq(1), watched.eq(self.pc), others.eq(0)]
                m.d.sync += [inputs.eq(0), outputs.eq(0)]

        m.d.comb += self.stirred.eq(self.disturbed & (clean | self.parked))
        with m.If(self.disturbed):
            m.d.sync += [clean.eq(0), self.parked.eq(0)]
        return m
