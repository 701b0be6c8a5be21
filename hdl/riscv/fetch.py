"""The fetch stage."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.hdl import Assert
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import is_below
from waferlab.hdl.riscv.ports import FetchPort


class Fetcher(Component):
    """Offers each word in the cycle in which it arrives, and keeps it until `take`.

    It runs at most two words ahead, and has room for both, so that a request never depends on
    `take` or on a grant. It requests nothing at or past `code_end`: there it offers `past_end`
    instead of a word. `start` and `jump` fetch their address in the same cycle; `stop` idles it.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {
                "port": Out(FetchPort(address_bits)),
                "code_end": In(address_bits),
                "start": In(1),
                "entry": In(address_bits),
                "jump": In(1),
                "target": In(address_bits),
                "target_allowed": In(1),
                "stop": In(1),
                "take": In(1),
                "valid": Out(1),
                "past_end": Out(1),
                "pc": Out(address_bits),
                "word": Out(32),
                "idle": Out(1, init=1),
                "asleep": Out(1),  # unless `take`, `jump` or `stop`
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        port = self.port
        index = Signal(len(self.pc) - 2)  # the pc, in words
        arriving = Signal()
        kept = Signal(range(3))
        newer = Signal(32)
        older = Signal(32)

        ahead = Signal(range(3))
        following = Signal(len(self.pc))
        in_code = Signal()
        wanted = Mux(self.idle, self.start, ~ahead[1])
        m.d.comb += [
            ahead.eq(kept + arriving),
            following.eq(Cat(Const(0, 2), Mux(self.idle, self.entry[2:], index + ahead))),
            in_code.eq(is_below(following, self.code_end)),
            port.valid.eq(Mux(self.jump, self.target_allowed, wanted & in_code)),
            port.address.eq(Mux(self.jump, self.target, following)),
            self.pc.eq(Cat(Const(0, 2), index)),
            self.word.eq(Mux(kept[1], older, Mux(kept[0], newer, port.data))),
            self.past_end.eq(~self.idle & ~ahead.any() & ~in_code),  # `following` is then the pc
            self.valid.eq(ahead.any() | self.past_end),
            self.asleep.eq(~self.start & ~arriving & ~(wanted & in_code)),
        ]

        m.d.sync += arriving.eq(port.valid & port.ready & ~self.stop)
        with m.If(arriving):
            m.d.sync += [newer.eq(port.data), older.eq(newer)]

        with m.If(self.jump | self.stop):
            m.d.sync += kept.eq(0)
        with m.Else():
            m.d.sync += kept.eq(Mux(self.take & ~self.past_end, ahead - 1, ahead))

        with m.If(self.start | self.jump):
            m.d.sync += index.eq(port.address[2:])
        with m.Elif(self.take):
            m.d.sync += index.eq(index + 1)
        with m.If(self.start):
            m.d.sync += self.idle.eq(0)
        with m.If(self.stop):
            m.d.sync += self.idle.eq(1)

        requests_code = (port.address[:2] == 0) & (port.address < self.code_end)
        m.d.sync += [
            Assert(~self.start | self.idle, "a task starts while another runs"),
            Assert(~self.take | self.valid, "a word is taken before it arrives"),
            Assert(ahead <= 2, "more words are fetched than there is room for"),
            Assert(~port.valid | requests_code, "a fetch is misaligned, or outside the code"),
        ]
        return m
