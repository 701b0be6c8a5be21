"""One data core's transfers on one NoC."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import Pending
from waferlab.firmware.tensix.flits import Kind, Transfer
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.noc.endpoint import HEADER, LENGTH_BITS, OFFER, flit_size
from waferlab.hdl.tensix.noc.inspector import SITE, Inspector
from waferlab.hdl.tensix.ports import ADDRESS_BITS, TransferPort

SENDING_CYCLES = 2  # from an offer's being taken until its flit is on the link
_COUNTER_BITS = 24  # more than all the buffers of the largest chip can leave unanswered


class Initiators(Component):
    """The two initiators, which offer `reads` and `writes`, and the counters for barriers.

    `answered` has the `Pending` bit of a response that has been dealt with in this cycle.
    """

    def __init__(self, arch: Arch, core: int) -> None:
        self._arch, self._core = arch, core
        super().__init__(
            {
                "site": In(SITE),
                "port": In(TransferPort()),
                "reads": Out(stream.Signature(OFFER)),
                "writes": Out(stream.Signature(OFFER)),
                "answered": In(len(Pending)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, port = Module(), self.port
        m.submodules.inspector = inspector = Inspector(self._arch)
        m.d.comb += [inspector.site.eq(self.site), port.refusal.eq(inspector.refusal)]
        for name in ("transfer", "target", "remote", "local", "size"):
            m.d.comb += getattr(inspector, name).eq(getattr(port, name))
        is_read, is_write, is_add = (
            port.transfer == each for each in (Transfer.READ, Transfer.WRITE, Transfer.ADD)
        )
        is_idle = (is_read | is_write) & (port.size.length == 0) | (inspector.receivers == 0)
        starts = named(m, "starts", port.valid & port.ready & (port.refusal.cause == 0) & ~is_idle)

        header: Any = Signal(HEADER)
        for name in ("x", "y", "start_x", "start_y"):
            m.d.comb += header[name].eq(getattr(inspector, name))
        m.d.comb += [
            header.address.eq(port.remote),
            header.source_x.eq(self.site.x),
            header.source_y.eq(self.site.y),
            header.kind.eq(Mux(is_read, Kind.READ, Mux(is_add, Kind.ADD, Kind.WRITE))),
            header.multicast.eq(port.target.multicast),
            header.loopback.eq(port.target.multicast & port.target.loopback),
            header.last.eq(~port.target.posted),
            header.core.eq(self._core),
        ]
        self._read(m, starts & is_read, header)
        self._write(m, starts & ~is_read, header)

        taken = Cat(each.valid & each.ready for each in (self.reads, self.writes))
        leaving = Signal(2 * SENDING_CYCLES)
        m.d.sync += leaving.eq(Cat(taken, leaving))
        busy = self.reads.valid | leaving[0::2].any(), self.writes.valid | leaving[1::2].any()
        m.d.comb += [
            port.ready.eq(~Mux(is_read, *busy)),
            self.asleep.eq(~starts & ~taken.any() & ~leaving.any() & ~self.answered.any()),
        ]
        asks = starts & ~port.target.posted
        self._count(m, Pending.READS, starts & is_read, inspector.receivers)
        self._count(m, Pending.ACKS, asks & ~is_read & ~is_add, inspector.receivers)
        self._count(m, Pending.ATOMICS, asks & is_add, inspector.receivers)
        return m

    def _read(self, m: Module, starts: Value, header: Any) -> None:
        reads, port = self.reads, self.port
        with m.If(starts):
            m.d.sync += [
                reads.valid.eq(1),
                reads.payload.header.eq(header),
                reads.payload.immediate.eq(Cat(port.local, port.size.length[:LENGTH_BITS])),
            ]
        with m.Elif(reads.ready):
            m.d.sync += reads.valid.eq(0)

    def _write(self, m: Module, starts: Value, header: Any) -> None:
        writes, offer, port = self.writes, self.writes.payload, self.port
        held: Any = Signal(HEADER)
        local, left, copies = Signal(32), Signal(LENGTH_BITS), Signal()
        size = flit_size(m, held.address, left)
        ends = named(m, "ends", size == left)
        m.d.comb += [
            offer.header.eq(held),
            offer.header.size.eq(size),
            offer.header.last.eq(held.last & ends),
            offer.address.eq(local),
            offer.immediate.eq(local.replicate(2)),
            offer.from_memory.eq(copies),
            port.unsent.valid.eq(writes.valid & copies),
            port.unsent.first.eq(local[:ADDRESS_BITS]),
            port.unsent.end.eq(local[:ADDRESS_BITS] + left),
            port.pending[_bit(Pending.UNSENT)].eq(port.unsent.valid),
        ]
        with m.If(starts):
            is_write = port.transfer == Transfer.WRITE
            m.d.sync += [
                writes.valid.eq(1),
                held.eq(header),
                local.eq(port.local),
                left.eq(Mux(is_write, port.size.length, 4)),
                copies.eq(is_write),
            ]
        with m.Elif(writes.valid & writes.ready):
            m.d.sync += [
                writes.valid.eq(~ends),
                held.address.eq(held.address + size),
                local.eq(local + size),
                left.eq(left - size),
            ]

    def _count(self, m: Module, what: Pending, asks: Value, receivers: Value) -> None:
        awaited = Signal(_COUNTER_BITS, name=f"awaited_{str(what.name).lower()}")
        answered = self.answered[_bit(what)]
        with m.If(asks | answered):
            m.d.sync += awaited.eq(awaited + Mux(asks, receivers, 0) - answered)
        m.d.comb += self.port.pending[_bit(what)].eq(awaited.any())
        m.d.sync += Assert(awaited.any() | ~answered, "a response comes that nothing awaits")


def _bit(what: Pending) -> int:
    return what.bit_length() - 1
