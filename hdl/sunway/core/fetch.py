"""The front end, which offers the next two instructions."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.memory_map import CODE_BASE
from waferlab.firmware.sunway.trace import WORD_BITS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.sunway.core.ports import LONG_PC_BITS
from waferlab.hdl.sunway.ports import FetchPort

OFFER = data.StructLayout({"valid": 1, "pc": LONG_PC_BITS, "word": 32})


def is_code(arch: Arch, address: Value) -> Value:
    bits = arch.code_bytes.bit_length() - 1
    return address[bits:] == CODE_BASE >> bits


class FrontEnd(Component):
    """Holds one word of code, and fetches the next in the cycle in which that one is used up.

    When the pc is at a word's last instruction, that one is *carried* in a register, so that it can
    pair with the first of the next word. The last such instruction that was jumped to is kept too,
    so that a loop can start anywhere. A `surprise` fetches nothing, and so costs a cycle.

    An offer's `word` is 0 unless it is `valid`.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "fetch": Out(FetchPort()),
                "offers": Out(OFFER).array(2),
                "outside": Out(1),  # the pc has run off the code
                "used": In(2),  # how many of the offers retire
                "jump": In(1),
                "target": In(LONG_PC_BITS),
                "surprise": In(1),
                "restart": In(1),  # the code may have changed
                "asleep": Out(1),
            }
        )
        self._arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pc = Signal(LONG_PC_BITS)
        arriving, present = Signal(), Signal()
        held, tag = Signal(WORD_BITS), Signal(LONG_PC_BITS - 5)
        carried, carry = Signal(), Signal(32)
        remembered, top, top_tag = Signal(), Signal(32), Signal.like(tag)

        with m.If(arriving):
            m.d.sync += held.eq(self.fetch.word)
        word = named(m, "word", Mux(arriving, self.fetch.word, held))
        words = [word[at : at + 32] for at in range(0, WORD_BITS, 32)]
        at_end = named(m, "at_end", pc[2:5] == 7)

        # Of two neighbours, one is at an even place and one at an odd place.
        following = named(m, "following", (pc + 4)[:LONG_PC_BITS])
        even = named(m, "even", select(following[3:5], words[0::2]))
        odd = named(m, "odd", Mux(carried, carry, select(pc[3:5], words[1::2])))
        first, second = self.offers
        valid = carried | present, present & (carried | ~at_end)
        m.d.comb += [
            first.valid.eq(valid[0]),
            first.pc.eq(pc),
            first.word.eq(Mux(valid[0], Mux(pc[2], odd, even), 0)),
            second.valid.eq(valid[1]),
            second.pc.eq(following),
            second.word.eq(Mux(valid[1], Mux(pc[2], even, odd), 0)),
            self.outside.eq(~is_code(self._arch, pc)),
        ]

        onward = pc + Cat(Const(0, 2), self.used)
        next_pc = named(m, "next_pc", Mux(self.jump, self.target, onward[:LONG_PC_BITS]))
        m.d.sync += pc.eq(next_pc)

        carries = Signal()
        with m.If((next_pc[2:5] == 7) & ~self.surprise):
            with m.If(carried & ~self.used.any()):
                m.d.comb += carries.eq(1)
            with m.Elif(present & (tag == next_pc[5:])):
                m.d.comb += carries.eq(1)
                m.d.sync += carry.eq(words[7])
            with m.Elif(remembered & (top_tag == next_pc[5:])):
                m.d.comb += carries.eq(1)
                m.d.sync += carry.eq(top)
        with m.If(self.restart):
            m.d.sync += remembered.eq(0)
        with m.Elif(arriving & at_end & ~carried):
            m.d.sync += [remembered.eq(1), top.eq(words[7]), top_tag.eq(tag)]

        wanted = named(m, "wanted", (next_pc[5:] + carries)[: len(tag)])
        address = Cat(Const(0, 5), wanted)
        kept = named(m, "kept", present & (tag == wanted) & ~self.surprise)
        m.d.comb += [
            self.fetch.valid.eq(~kept & ~self.surprise & is_code(self._arch, address)),
            self.fetch.address.eq(address),
            self.asleep.eq(~arriving & ~self.fetch.valid),
        ]
        taken = named(m, "taken", self.fetch.valid & self.fetch.ready)
        m.d.sync += [carried.eq(carries), arriving.eq(taken), present.eq(kept | taken)]
        with m.If(taken):
            m.d.sync += tag.eq(wanted)
        return m
