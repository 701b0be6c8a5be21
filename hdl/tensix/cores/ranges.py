"""The ranges of L1 into which a data core has started reads, and passed no barrier since."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.cores import PC_BITS
from waferlab.firmware.tensix.floorplan import NOCS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.ports import ADDRESS_BITS

PLACES = 4


class Ranges(Component):
    """The `length` bytes from `first` are remembered on `add`, and looked for on `check`.

    `found` comes in the same cycle, with the pc of the read. `forget` has a bit for each NoC.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "first": In(32),
                "length": In(32),
                "noc": In(1),
                "pc": In(PC_BITS),
                "add": In(1),
                "check": In(1),
                "forget": In(NOCS),
                "found": Out(1),
                "found_pc": Out(PC_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        valid, nocs, newest = (Signal(PLACES, name=name) for name in ("valid", "nocs", "newest"))
        firsts, ends, pcs = (
            [Signal(width, name=f"{name}{place}") for place in range(PLACES)]
            for name, width in (("first", ADDRESS_BITS), ("end", ADDRESS_BITS), ("pc", PC_BITS))
        )
        end = named(m, "end", self.first + self.length)

        with m.If(self.check & valid.any() & self.length.any()):
            for place in reversed(range(PLACES)):
                with m.If(valid[place] & (self.first < ends[place]) & (firsts[place] < end)):
                    m.d.comb += [self.found.eq(1), self.found_pc.eq(pcs[place])]

        follows = Cat(
            (self.first == each) & (self.noc == noc) for each, noc in zip(ends, nocs, strict=True)
        )
        extends = named(m, "extends", (newest & valid & follows).any())
        free = named(m, "free", ~valid | 1 << PLACES - 1)
        chosen = named(m, "chosen", Mux(extends, newest, free & -free)[:PLACES])
        with m.If(self.add):
            m.d.sync += [valid.eq(valid | chosen), newest.eq(chosen)]
            m.d.sync += nocs.eq(Mux(self.noc, nocs | chosen, nocs & ~chosen))
            for place in range(PLACES):
                with m.If(chosen[place]):
                    m.d.sync += ends[place].eq(end)
                    with m.If(~extends):
                        m.d.sync += [firsts[place].eq(self.first), pcs[place].eq(self.pc)]
        with m.If(self.forget.any()):
            gone = Mux(self.forget[0], ~nocs, 0) | Mux(self.forget[1], nocs, 0)
            m.d.sync += valid.eq(valid & ~gone)
        return m
