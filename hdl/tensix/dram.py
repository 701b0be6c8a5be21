"""A group of DRAM channels, and the ports at which the NoCs reach them."""

from math import ceil
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix import trace
from waferlab.firmware.tensix.arch import DRAM_CHANNELS, DRAM_PORTS, Arch
from waferlab.firmware.tensix.flits import FLIT, FLIT_BYTES, Class, Kind
from waferlab.firmware.tensix.floorplan import NOCS
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.delays import LateQueue
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.tensix.noc.allocator import Allocator
from waferlab.hdl.tensix.noc.endpoint import (
    HEADER,
    Inbox,
    Responder,
    byte_mask,
    lower_channel,
    reply,
    watch,
)
from waferlab.hdl.tensix.ports import Link

ROW_BITS = 8 * FLIT_BYTES
ROW_COST = 1000 * FLIT_BYTES  # in the unit of `dram_rate`
ACCESS = data.StructLayout({"data": ROW_BITS, "write": FLIT_BYTES, "address": 32})


def _channel_of(arch: Arch, address: Value) -> Value:
    return address[arch.dram_bytes.bit_length() - 1]


class DramPort(Component):
    """One port on one NoC. An answer leaves `dram_latency` cycles after its access, if it can.

    Reads and writes take turns. `rows` has what each channel read in the last cycle.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "x": In(4),
                "y": In(4),
                "inject": Out(Link()),
                "eject": In(Link()),
                "access": Out(stream.Signature(ACCESS)),
                "rows": In(ROW_BITS).array(DRAM_CHANNELS),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, arch, access = Module(), self._arch, self.access
        m.submodules.inbox = inbox = Inbox(arch, [Class.READS, Class.WRITES])
        m.submodules.responder = responder = Responder()
        m.submodules.turn = turn = RoundRobin(2)
        # Room for all that a channel can do while the first answer waits.
        depth = ceil(arch.dram_latency * arch.dram_rate / ROW_COST) + 3
        m.submodules.answers = answers = LateQueue(
            FLIT.width, depth=depth, latency=arch.dram_latency - 1
        )
        wiring.connect(m, wiring.flipped(self.eject), inbox.link)
        wiring.connect(m, inbox.reads, responder.i)

        read, write = responder.o.payload, inbox.writes.payload
        staged: Any = Signal(HEADER)
        header, answering, channel = Signal(HEADER), Signal(), Signal()
        m.d.comb += [
            Cat(responder.x, responder.y).eq(Cat(self.x, self.y)),
            turn.requests.eq(Cat(responder.o.valid, inbox.writes.valid)),
            access.valid.eq(turn.valid & (answers.level + answering < depth)),
            turn.advance.eq(access.valid & access.ready),
            Cat(responder.o.ready, inbox.writes.ready).eq(Mux(turn.advance, turn.grant, 0)),
        ]
        with m.If(turn.grant[0]):
            m.d.comb += [access.payload.address.eq(read.address), header.eq(read.header)]
        with m.If(turn.grant[1]):
            m.d.comb += [
                access.payload.address.eq(write.address),
                access.payload.write.eq(byte_mask(write.address[:5], write.size)),
                access.payload.data.eq(write.data),
                *reply(header, write, Kind.WRITE_ACK, x=self.x, y=self.y),
            ]
            m.d.sync += Assert(write.kind == Kind.WRITE, "an ADD reaches DRAM")
        m.d.sync += answering.eq(turn.advance & (turn.grant[0] | write.last))
        with m.If(turn.advance):
            m.d.sync += [staged.eq(header), channel.eq(_channel_of(arch, access.payload.address))]
        row = Mux(staged.kind == Kind.DATA, Mux(channel, self.rows[1], self.rows[0]), 0)
        m.d.comb += [answers.i.valid.eq(answering), answers.i.payload.eq(Cat(row, staged))]

        is_still = ~access.valid & (turn.valid | turn.settled) & inbox.asleep & answers.asleep
        m.d.comb += self.asleep.eq(is_still & self._send(m, answers.o))
        return m

    def _send(self, m: Module, answers: Any) -> Value:
        """Returns whether it is asleep."""
        link = self.inject
        m.submodules.allocator = allocator = Allocator(self._arch, [lower_channel(Class.RESPONSES)])
        m.d.comb += [
            allocator.requests.eq(answers.valid),
            allocator.credit.eq(link.credit),
            answers.ready.eq(allocator.valid),
            link.channel.eq(lower_channel(Class.RESPONSES)),
        ]
        m.d.sync += link.valid.eq(allocator.valid)
        with m.If(allocator.valid):
            m.d.sync += link.flit.eq(answers.payload)
        return named(m, "inject_asleep", allocator.asleep & ~link.valid)


class DramGroup(Component):
    """The links are numbered 2 * port + NoC. Those that want a channel take turns, row by row."""

    def __init__(self, arch: Arch) -> None:
        self.arch = arch
        channel = SramPort(rows=arch.dram_bytes // FLIT_BYTES, word_bytes=FLIT_BYTES)
        super().__init__(
            {
                "x": In(4),
                "y": In(4 * DRAM_PORTS),
                "inject": Out(Link()).array(NOCS * DRAM_PORTS),
                "eject": In(Link()).array(NOCS * DRAM_PORTS),
                "channels": Out(channel).array(DRAM_CHANNELS),
                "asleep": Out(1),
                "trace": Out(struct(trace.DRAM)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ports = [DramPort(self.arch) for _ in self.inject]
        for at, port in enumerate(ports):
            number, noc = divmod(at, NOCS)
            m.submodules[name := f"port{number}_noc{noc}"] = port
            wiring.connect(m, port.inject, wiring.flipped(self.inject[at]))
            wiring.connect(m, wiring.flipped(self.eject[at]), port.eject)
            m.d.comb += [
                port.x.eq(self.x),
                port.y.eq(self.y.word_select(number, 4)),
                Cat(port.rows).eq(Cat(channel.read_data for channel in self.channels)),
                *watch(self.trace[name], sent=port.inject, received=port.eject),
            ]
        served, resting = zip(
            *(self._channel(m, at, ports) for at in range(DRAM_CHANNELS)), strict=True
        )
        m.d.comb += [
            Cat(port.access.ready for port in ports).eq(any_of(served)),
            self.asleep.eq(Cat(*resting, *(port.asleep for port in ports)).all()),
        ]
        return m

    def _channel(self, m: Module, number: int, ports: list[DramPort]) -> tuple[Value, Value]:
        """Returns a bit for the port that it serves, and whether it is asleep."""
        arch, channel, traced = self.arch, self.channels[number], self.trace[f"channel{number}"]
        m.submodules[f"turn{number}"] = turn = RoundRobin(len(ports))
        offers = [port.access for port in ports]
        debt = Signal(range(ROW_COST), name=f"debt{number}")  # of work, which time pays off
        owing = named(m, f"owing{number}", debt + Mux(channel.enable, ROW_COST, 0))
        m.d.sync += debt.eq(Mux(owing > arch.dram_rate, owing - arch.dram_rate, 0))
        served = named(m, f"served{number}", Mux(channel.enable, turn.grant, 0))
        chosen: Any = Signal(ACCESS, name=f"access{number}")
        m.d.comb += [
            turn.requests.eq(
                Cat(
                    each.valid & (_channel_of(arch, each.payload.address) == number)
                    for each in offers
                )
            ),
            turn.advance.eq(channel.enable),
            chosen.eq(any_of(Mux(served[at], each.payload, 0) for at, each in enumerate(offers))),
            channel.enable.eq(turn.valid & (debt < arch.dram_rate)),
            channel.row.eq(chosen.address[5:]),
            channel.write.eq(chosen.write),
            channel.write_data.eq(chosen.data),
            traced.valid.eq(channel.enable),
            Cat(traced.noc, traced.port).eq(turn.index),
            traced.row.eq(channel.row),
            traced.write.eq(channel.write),
            traced.data.eq(channel.write_data),
        ]
        return served, ~turn.valid & turn.settled & ~debt.any()
