"""One direction of the DMA engine."""

import enum
from typing import Any, NamedTuple

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import MAX_SIDE, Arch
from waferlab.firmware.sunway.cores import Mode
from waferlab.firmware.sunway.memory_map import CODE_BASE, LINE_BYTES, MAIN_BASE
from waferlab.firmware.sunway.trace import Access, Agent
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, one_hot, thermometer
from waferlab.hdl.sunway.memory.buses import LANE_BYTES, LANES, TRANSFER, Give, bytes_of
from waferlab.hdl.sunway.memory.commands import Charge, Offers
from waferlab.hdl.sunway.memory.poller import Poller, PollPort
from waferlab.hdl.sunway.memory.regions import in_main
from waferlab.hdl.sunway.ports import SITE

_LINE_BITS = (LINE_BYTES // LANE_BYTES - 1).bit_length()


class Phase(enum.Enum):
    IDLE = 0
    START = 1
    MOVE = 2
    REPLY = 3


class _Step(NamedTuple):
    """The lanes that one command reads, and those that it writes."""

    read: Value
    written: Value
    kept: Value  # how many have then been read and not written


def _span(first: Value, count: Value) -> Value:
    return (thermometer(count, LANES) << first[:3])[:LANES]


class Channel(Component):
    """Turns the gets, or the `puts`, into commands, one transfer after another.

    A command reads at most a word of the source, and writes at most a word of the destination.
    If the two are aligned differently, the lanes that are left over go with the next command.
    Addresses and sizes count lanes.
    """

    def __init__(self, arch: Arch, *, puts: bool) -> None:
        self._arch, self._puts = arch, puts
        super().__init__(
            {"site": In(SITE), "poll": Out(PollPort()), "o": Out(Offers), "asleep": Out(1)}
        )
        ldm_lanes = range(arch.ldm_bytes // LANE_BYTES + 1)
        self._phase = Signal(Phase, name="phase")
        self._transfer: Any = Signal(TRANSFER, name="transfer")
        self._memory = Signal(signed(33), name="memory")  # a gap may lead outside, either way
        self._ldm = Signal(ldm_lanes, name="ldm")
        self._round = Signal(ldm_lanes, name="round")  # where this round of row mode began
        self._column = Signal(range(MAX_SIDE), name="column")
        self._unread = Signal(30, name="unread")  # of this block
        self._later = Signal(30, name="later")  # in the blocks after it
        self._kept = Signal(range(LANES), name="kept")
        self._fresh = Signal(name="fresh")  # the DRAM has not been used since the last START

    def elaborate(self, platform: Any) -> Module:
        m, phase, transfer = Module(), self._phase, self._transfer
        offer, command = self.o.payload, self.o.payload.command
        m.submodules.poller = poller = Poller()
        wiring.connect(m, poller.port, wiring.flipped(self.poll))
        asker = poller.place
        m.d.comb += [
            poller.free.eq(phase == Phase.IDLE),
            self.o.valid.eq(~poller.free),
            self.asleep.eq(poller.free & poller.asleep),
        ]
        with m.If(poller.arrives):
            new: Any = TRANSFER(self.poll.answer.data[: TRANSFER.size])
            m.d.sync += [
                phase.eq(Phase.START),
                transfer.eq(new),
                self._memory.eq(new.memory),
                self._ldm.eq(new.ldm),
                self._round.eq(new.ldm),
                self._column.eq(Mux(new.mode == Mode.ROW, 0, asker.column)),
                self._kept.eq(0),
            ]
            self._begin_block(m, new.block, new.size)

        with m.If(self.o.valid):
            m.d.comb += [
                command.agent.eq(Agent.DMA),
                command.number.eq(asker.row * self.site.columns + asker.column),
                command.kind.eq(Access.STORE if self._puts else Access.LOAD),
                command.row.eq(asker.row),
                command.column.eq(asker.column),
            ]
            with m.If(phase == Phase.START):
                m.d.comb += offer.charge.eq(Charge.START)
                with m.If(self.o.ready):
                    m.d.sync += self._fresh.eq(1)
                    m.d.sync += phase.eq(Mux(self._unread.any(), Phase.MOVE, Phase.REPLY))
            with m.Elif(phase == Phase.MOVE):
                self._move_or_abandon(m)
            with m.Else():
                own_row = one_hot(asker.row, MAX_SIDE, transfer.mode == Mode.ROW)
                m.d.comb += [
                    command.give.eq(Give.REPLY),
                    command.rows.eq(self._broadcast_rows() | own_row),
                    command.ldm_word.eq(transfer.reply[3:]),
                    command.lanes.eq(one_hot(transfer.reply[:3], LANES)),
                ]
                with m.If(self.o.ready):
                    m.d.sync += phase.eq(Phase.IDLE)
        return m

    def _broadcast_rows(self) -> Value:
        return Mux(self._transfer.mode == Mode.BROADCAST, self._transfer.rows, 0)

    def _begin_block(self, m: Module, block: Value, left: Value) -> None:
        size = Mux(block < left, block, left)
        m.d.sync += [self._unread.eq(size), self._later.eq(left - size)]

    def _move_or_abandon(self, m: Module) -> None:
        offer, has_source = self.o.payload, self._unread.any()
        address = named(m, "address", self._memory * LANE_BYTES)
        first = MAIN_BASE if self._puts else CODE_BASE
        bad_memory = ~in_main(self._arch, address.as_unsigned(), first=first)
        bad_ldm = self._ldm[-1]
        if self._puts:
            # The lanes that are kept come before those still to be read.
            bad_ldm &= has_source & ~(bad_memory & self._kept.any())
        else:
            bad_memory &= has_source
        with m.If(bad_ldm | bad_memory):
            m.d.comb += [
                offer.command.give.eq(Mux(bad_ldm, Give.BAD_LDM, Give.BAD_MEMORY)),
                offer.command.carries.eq(1),
                offer.data[:64].eq(address),
            ]
            with m.If(self.o.ready):
                m.d.sync += self._phase.eq(Phase.IDLE)
        with m.Else():
            self._move(m)

    def _move(self, m: Module) -> None:
        offer, command = self.o.payload, self.o.payload.command
        memory, ldm, kept = self._memory, self._ldm, self._kept
        source, destination = (ldm, memory) if self._puts else (memory, ldm)
        step = self._step(m, source, destination)
        in_memory, in_ldm = (step.written, step.read) if self._puts else (step.read, step.written)
        m.d.comb += [
            command.word.eq(memory[3:]),
            command.bytes.eq(bytes_of(named(m, "memory_lanes", _span(memory, in_memory)))),
            command.column.eq(self._column),
            command.ldm_word.eq(ldm[3:]),
            command.lanes.eq(_span(ldm, in_ldm)),
            command.held.eq(_span(destination, kept)),
            command.rotation.eq(destination[:3] + kept - source[:3]),
        ]
        if self._puts:
            m.d.comb += command.asks.eq(in_ldm.any())
            charge: Any = Charge.WRITE
        else:
            m.d.comb += command.give.eq(Mux(in_ldm.any(), Give.WORD, Give.NOTHING))
            m.d.comb += command.rows.eq(self._broadcast_rows())
            charge = Mux(self._transfer.mode == Mode.BROADCAST, Charge.BROADCAST, Charge.READ)
        with m.If(in_memory.any() & (self._fresh | (memory[:_LINE_BITS] == 0))):
            m.d.comb += offer.charge.eq(charge)

        with m.If(self.o.ready):
            next_memory = named(m, "next_memory", memory + in_memory)
            next_ldm = named(m, "next_ldm", ldm + in_ldm)
            m.d.sync += [
                memory.eq(next_memory),
                ldm.eq(next_ldm),
                kept.eq(step.kept),
                self._unread.eq(self._unread - step.read),
                self._fresh.eq(self._fresh & ~in_memory.any()),
            ]
            with m.If((self._unread == step.read) & (step.kept == 0)):
                self._end_block(m, next_memory, next_ldm)

    def _step(self, m: Module, source: Value, destination: Value) -> _Step:
        offered = named(m, "offered", (LANES - source[:3])[:4])
        room = named(m, "room", (LANES - destination[:3])[:4])
        is_last = named(m, "is_last", self._unread <= offered)
        read = named(m, "read", Mux(is_last, self._unread[:4], offered))
        have = named(m, "have", (self._kept + read)[:4])
        written = named(m, "written", Mux(have >= room, room, Mux(is_last, have, 0)))
        return _Step(read, written, named(m, "left_over", (have - written)[:3]))

    def _end_block(self, m: Module, memory: Value, ldm: Value) -> None:
        transfer = self._transfer
        self._begin_block(m, transfer.block, self._later)
        m.d.sync += self._memory.eq(memory + transfer.gap.as_signed())
        with m.If(~self._later.any()):
            m.d.sync += self._phase.eq(Phase.REPLY)
        with m.Elif(transfer.gap.any()):
            m.d.sync += self._phase.eq(Phase.START)
        with m.If(transfer.mode == Mode.ROW):
            with m.If(self._column + 1 == self.site.columns):
                m.d.sync += [self._column.eq(0), self._round.eq(ldm)]
            with m.Else():
                m.d.sync += [self._column.eq(self._column + 1), self._ldm.eq(self._round)]
