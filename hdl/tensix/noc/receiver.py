"""What an interface does with the WRITE, ADD and response flits that reach it."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.cores import DATA_CORES, WORD_BYTES, Pending
from waferlab.firmware.tensix.flits import FLIT, Kind
from waferlab.firmware.tensix.trace import Agent
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.delays import LateQueue
from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.tensix.noc.endpoint import HEADER, OFFER, byte_mask, reply
from waferlab.hdl.tensix.ports import L1Port

HALF = 8 * WORD_BYTES  # of a flit's data
_ACKS = 2  # so that one can enter as another leaves


def word_count(address: Value, size: Value) -> Value:
    """Of the words of L1 that hold a flit's bytes."""
    return Mux(address[:4] + size > WORD_BYTES, 2, 1)


class Receiver(Component):
    """Writes a flit to L1 in a cycle. An ADD keeps the port from its read until its write.

    `answered` is as for each core's `Initiators`, and `agent` is the one that is using `sink`.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "x": In(4),
                "y": In(4),
                "writes": In(stream.Signature(struct(FLIT))),
                "responses": In(stream.Signature(struct(FLIT))),
                "acks": Out(stream.Signature(OFFER)),
                "sink": Out(L1Port(2, writes=True, locks=True)),
                "agent": Out(3),
                "answered": Out(len(Pending)).array(len(DATA_CORES)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, sink, request, response = (
            Module(),
            self.sink,
            self.writes.payload,
            self.responses.payload,
        )
        m.submodules.ack_queue = acks = LateQueue(HEADER, depth=_ACKS, latency=1)
        m.submodules.turn = turn = RoundRobin(2)
        fetching, summed, total = Signal(), Signal(), Signal(32)
        is_data, is_add = response.kind == Kind.DATA, request.kind == Kind.ADD
        m.d.comb += [
            turn.requests[0].eq(self.writes.valid & (~request.last | (acks.level < _ACKS))),
            turn.requests[1].eq(self.responses.valid & is_data & ~fetching & ~summed),
            sink.valid.eq(turn.valid & ~fetching),
            turn.advance.eq(sink.valid & sink.ready & ~sink.lock),
            self.agent.eq(Mux(turn.grant[0], Agent.RECEIVER, Agent.LANDER)),
            self.writes.ready.eq(turn.advance & turn.grant[0]),
            self.responses.ready.eq(turn.advance & turn.grant[1] | ~is_data),
        ]
        with m.If(sink.valid):
            self._access(m, Mux(turn.grant[0], request, response), total, summed)

        m.d.sync += fetching.eq(sink.valid & sink.ready & sink.lock)
        with m.If(fetching):
            old = select(
                request.address[2:4], [sink.read_data.word_select(at, 32) for at in range(4)]
            )
            m.d.sync += [total.eq(old + request.data[:32]), summed.eq(1)]
        with m.Elif(self.writes.ready):
            m.d.sync += summed.eq(0)
        m.d.sync += Assert(turn.grant[0] & is_add | ~(fetching | summed), "an ADD loses its port")

        kind = Mux(is_add, Kind.ADD_ACK, Kind.WRITE_ACK)
        m.d.comb += [
            acks.i.valid.eq(self.writes.ready & request.last),
            *reply(acks.i.payload, request, kind, x=self.x, y=self.y),
            self.acks.valid.eq(acks.o.valid),
            self.acks.payload.header.eq(acks.o.payload),
            acks.o.ready.eq(self.acks.ready),
            self.asleep.eq(~turn.valid & turn.settled & acks.asleep),
        ]
        with m.If(self.responses.valid & self.responses.ready):
            ack = Mux(response.kind == Kind.ADD_ACK, Pending.ATOMICS, Pending.ACKS)
            what = named(m, "what", Mux(is_data, Mux(response.last, Pending.READS, 0), ack))
            for core, answered in enumerate(self.answered):
                m.d.comb += answered.eq(Mux(response.core == core, what, 0))
        return m

    def _access(self, m: Module, chosen: Value, total: Value, summed: Value) -> None:
        flit: Any = Signal(struct(FLIT))
        sink = self.sink
        m.d.comb += flit.eq(chosen)
        is_add = flit.kind == Kind.ADD
        size = named(m, "size", Mux(is_add, 4, flit.size))
        low = Mux(
            summed, total.replicate(4), Mux(flit.address[4], flit.data[HALF:], flit.data[:HALF])
        )
        m.d.comb += [
            sink.word.eq(flit.address[4:]),
            sink.count.eq(word_count(flit.address, size)),
            sink.lock.eq(is_add & ~summed),
            sink.write.eq(Mux(sink.lock, 0, byte_mask(flit.address[:4], size))),
            sink.write_data.eq(Cat(low, flit.data[HALF:])),
        ]
