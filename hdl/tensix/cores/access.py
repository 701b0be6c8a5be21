"""A core's loads, stores and `wait.` instructions, and the port to L1 that the cores share."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import RAM_BASE, WORD_BYTES, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named, select
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.riscv.ports import DataPort
from waferlab.hdl.tensix.cores.calls import ANSWER, CALL, refuse
from waferlab.hdl.tensix.ports import ADDRESS_BITS, L1Port

_OFFSET_BITS = exact_log2(WORD_BYTES)


def private_port(size: int) -> SramPort:
    """To a core's code or RAM of that many bytes."""
    return SramPort(rows=size // 4, word_bytes=4)


class WordPort(wiring.Signature):
    """As an `L1Port`, for the aligned 32 bits that hold `address`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "address": Out(ADDRESS_BITS),
                "write": Out(4),
                "write_data": Out(32),
                "ready": In(1),
                "read_data": In(32),
            }
        )


class Access(Component):
    """A load from L1 holds its core until `l1_load_cycles` after its grant, and so does a `wait.`.

    `barred` refuses the load that is offered. `written` is L1's.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "data": In(DataPort(32)),
                "barred": In(1),
                "call": In(CALL),
                "answer": Out(ANSWER),
                "ram": Out(private_port(arch.ram_bytes)),
                "l1": Out(WordPort()),
                "written": In(arch.l1_banks),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch, data, l1 = self._arch, self.data, self.l1
        ram_bits = exact_log2(arch.ram_bytes)
        in_ram = named(m, "in_ram", data.valid & (data.address[ram_bits:] == RAM_BASE >> ram_bits))
        in_l1 = named(m, "in_l1", data.valid & (data.address < arch.l1_bytes) & ~self.barred)
        lanes = Mux(data.size[1], 0b1111, Mux(data.size[0], 0b11, 0b1) << data.address[:2])
        mask = named(m, "mask", Mux(data.valid & data.write, lanes[:4], 0))

        age = Signal(range(arch.l1_load_cycles))  # of the reading, or 0 if there is none
        word = Signal(32)
        loads = named(m, "loads", in_l1 & ~data.write)
        polls, ends_poll = self._add_waits(m, age, word)
        # The core takes a load's value in the cycle after `ready`.
        ends_load = named(m, "ends_load", loads & (age == arch.l1_load_cycles - 2))
        with m.If(loads | polls):
            with m.If(age == 1):
                m.d.sync += word.eq(l1.read_data)
            with m.If(ends_load | ends_poll):
                m.d.sync += age.eq(0)
            with m.Elif(Mux(age == 0, l1.ready, age != arch.l1_load_cycles - 1)):
                m.d.sync += age.eq(age + 1)

        from_ram = Signal()
        with m.If(data.valid):
            m.d.sync += from_ram.eq(in_ram)
        m.d.comb += [
            self.ram.enable.eq(in_ram),
            self.ram.row.eq(data.address[2:]),
            self.ram.write.eq(mask),
            self.ram.write_data.eq(data.write_data),
            l1.valid.eq((in_l1 | polls) & (age == 0)),
            l1.address.eq(Mux(polls, self.call.rs1, data.address)),
            l1.write.eq(mask),
            l1.write_data.eq(data.write_data),
            data.error.eq(~in_ram & ~in_l1),
            data.ready.eq(in_ram | ends_load | data.write & l1.ready),
            data.read_data.eq(Mux(from_ram, self.ram.read_data, word)),
        ]
        return m

    def _add_waits(self, m: Module, age: Signal, word: Signal) -> tuple[Signal, Signal]:
        """Returns whether a `wait.` is at work, and whether it has done with its reading."""
        arch, call = self._arch, self.call
        polls = Signal()
        with m.If(call.wait):
            with m.If(call.rs1[:2].any()):
                m.d.comb += refuse(self.answer, Fault.MISALIGNED, call.rs1)
            with m.Elif(call.rs1 >= arch.l1_bytes):
                m.d.comb += refuse(self.answer, Fault.BAD_ADDRESS, call.rs1)
            with m.Else():
                m.d.comb += polls.eq(1)

        stale = Signal()  # the bank has been written since the reading
        bank = call.rs1[_OFFSET_BITS:][: exact_log2(arch.l1_banks)]
        with m.If(polls):
            m.d.sync += stale.eq(age.any() & (stale | self.written.bit_select(bank, 1)))
        has_read = named(m, "has_read", polls & (age == arch.l1_load_cycles - 1))
        holds = named(m, "holds", has_read & Mux(call.wait_ge, word >= call.rs2, word == call.rs2))
        ends = named(m, "ends_poll", holds | has_read & stale)
        m.d.comb += [
            self.answer.waits.eq(polls & ~holds),
            self.asleep.eq(~polls | has_read & ~ends),
        ]
        return polls, ends


class SharedPort(Component):
    """The cores take turns at one port of L1. `core` is the one whose turn it is."""

    def __init__(self) -> None:
        super().__init__(
            {
                "cores": In(WordPort()).array(len(Core)),
                "l1": Out(L1Port(1, writes=True)),
                "core": Out(range(len(Core))),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.arbiter = arbiter = RoundRobin(len(Core))
        l1, turns = self.l1, [*zip(arbiter.grant, self.cores, strict=True)]
        address, write, data = (
            named(m, name, any_of(Mux(turn, getattr(port, name), 0) for turn, port in turns))
            for name in ("address", "write", "write_data")
        )
        lane = Signal(_OFFSET_BITS - 2)
        with m.If(l1.ready):
            m.d.sync += lane.eq(address[2:])
        lanes = range(WORD_BYTES // 4)
        read = named(m, "read", select(lane, [l1.read_data.word_select(n, 32) for n in lanes]))
        m.d.comb += [
            arbiter.requests.eq(Cat(port.valid for port in self.cores)),
            arbiter.advance.eq(l1.ready),
            l1.valid.eq(arbiter.valid),
            l1.word.eq(address[_OFFSET_BITS:]),
            l1.count.eq(1),
            l1.write.eq(Cat(Mux(address[2:_OFFSET_BITS] == n, write, 0) for n in lanes)),
            l1.write_data.eq(data.replicate(len(lanes))),
            self.core.eq(arbiter.index),
            self.asleep.eq(~arbiter.valid & arbiter.settled),
        ]
        for turn, port in turns:
            m.d.comb += [port.ready.eq(l1.ready & turn), port.read_data.eq(read)]
        return m
