"""The DRAM's timing: whose command goes next, and when."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.memory_map import LINE_BYTES, WORD_BYTES
from waferlab.firmware.sunway.trace import Access
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, ones_in
from waferlab.hdl.sunway.memory.buses import Give
from waferlab.hdl.sunway.memory.commands import GIVING_STAGE, OFFER, Charge, Offers

_CYCLE = 4096  # in the unit of the debt
_DOUBLEWORD = 8
SOURCES = "mpe", "gets", "puts", "directs", "peers"


def _cost(size: int, rate: int) -> int:
    return round(size * 1000 * _CYCLE / rate)


class Scheduler(Component):
    """Each command runs up a debt, which time pays off. One with a charge waits until it is paid.

    One without goes first, so the words of a transaction stay together. A source's `ready` is high
    only when its command is taken.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                **{name: In(Offers) for name in SOURCES},
                "o": Out(stream.Signature(OFFER, always_ready=True)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, offer, command = Module(), self.o.payload, self.o.payload.command
        sources = [getattr(self, name) for name in SOURCES]
        m.submodules.turn = turn = RoundRobin(4)
        goes = self.o.valid
        is_transaction = named(
            m, "is_transaction", offer.charge.matches(Charge.READ, Charge.BROADCAST, Charge.WRITE)
        )
        is_paid = self._keep_debt(m)
        is_turning, has_turned = self._turn_round(m, is_transaction, is_paid)
        uses_puts = self._batch(m, is_transaction)

        # A reply and an atomic use their memory in the next cycle too. A put uses an LDM at an
        # earlier stage than the rest, so it must keep clear of them.
        is_second, giving = Signal(), Signal(GIVING_STAGE)
        gives = goes & command.give.matches(Give.WORD, Give.REPLY) | is_second
        m.d.sync += [
            is_second.eq(goes & ((command.give == Give.REPLY) | (command.kind == Access.ATOMIC))),
            giving.eq(Cat(gives, giving)),
        ]

        free = named(
            m, "free", Cat(each.valid & (each.payload.charge == Charge.NOTHING) for each in sources)
        )
        chosen = Signal(len(sources))
        mpe, dma, directs, peers = turn.grant
        with m.If(~is_second):
            with m.If(free.any()):
                m.d.comb += chosen.eq(free & -free)
            with m.Elif(is_paid):
                m.d.comb += chosen.eq(Cat(mpe, dma & ~uses_puts, dma & uses_puts, directs, peers))
        for at, source in enumerate(sources):
            with m.If(chosen[at]):
                m.d.comb += [offer.eq(source.payload), source.ready.eq(goes)]
        m.d.comb += [
            turn.requests.eq(
                Cat(
                    self.mpe.valid,
                    self.gets.valid | self.puts.valid,
                    self.directs.valid,
                    self.peers.valid,
                )
            ),
            goes.eq(chosen.any() & ~is_turning & ~(command.asks & giving[-1])),
            turn.advance.eq(goes & ~free.any()),
            self.asleep.eq(~turn.valid & turn.settled & has_turned & ~is_second & ~giving.any()),
        ]
        return m

    def _keep_debt(self, m: Module) -> Value:
        """Returns whether less than a cycle is owed, which is carried into the next charge."""
        arch, offer = self._arch, self.o.payload
        costs = {
            Charge.READ: _cost(LINE_BYTES, arch.dram_read_rate),
            Charge.BROADCAST: _cost(LINE_BYTES, arch.broadcast_rate),
            Charge.WRITE: _cost(LINE_BYTES, arch.dram_write_rate),
            Charge.START: arch.dma_cycles * _CYCLE,
        }
        debt = self._debt = Signal(range(max(costs.values()) + _CYCLE), name="debt")
        cost = Signal.like(debt)
        with m.If(self.o.valid):
            for charge, value in costs.items():
                with m.If(offer.charge == charge):
                    m.d.comb += cost.eq(value)
            with m.If(offer.charge == Charge.BYTES):
                starts = range(0, WORD_BYTES, _DOUBLEWORD)
                used = Cat(offer.command.bytes[at:][:_DOUBLEWORD].any() for at in starts)
                m.d.comb += cost.eq(ones_in(used) * _cost(_DOUBLEWORD, arch.dram_write_rate))
        owed = named(m, "owed", debt + cost)
        m.d.sync += debt.eq(Mux(owed > _CYCLE, owed - _CYCLE, 0))
        return named(m, "is_paid", debt < _CYCLE)

    def _turn_round(self, m: Module, is_transaction: Value, is_paid: Value) -> tuple[Value, Value]:
        """Returns whether the chosen command must wait for the data bus, and whether it is idle."""
        arch, writes = self._arch, self.o.payload.charge == Charge.WRITE
        wrote, pause = Signal(), Signal(8)
        with m.If(self.o.valid & is_transaction):
            m.d.sync += wrote.eq(writes)
            m.d.sync += pause.eq(Mux(writes, arch.dram_write_to_read, arch.dram_read_to_write))
        with m.Elif(is_paid & pause.any()):
            m.d.sync += pause.eq(pause - 1)
        return is_transaction & (writes != wrote) & pause.any(), ~pause.any() & ~self._debt.any()

    def _batch(self, m: Module, is_transaction: Value) -> Value:
        """Returns whether the DMA engine's turn goes to the puts."""
        batch = self._arch.dram_batch
        putting, count = Signal(), Signal(range(batch + 1))
        is_full = count == batch
        uses_puts = named(m, "uses_puts", self.puts.valid & (~self.gets.valid | putting ^ is_full))
        with m.If((self.gets.ready | self.puts.ready) & is_transaction):
            m.d.sync += putting.eq(uses_puts)
            m.d.sync += count.eq(Mux(putting == uses_puts, count + ~is_full, 1))
        return uses_puts
