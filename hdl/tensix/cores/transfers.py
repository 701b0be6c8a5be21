"""A data core's `noc.` instructions, and its watch for data used or a kernel ended too soon."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import PC_BITS, PENDING_BITS, Pending
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.flits import SIZE, TARGET, Transfer
from waferlab.firmware.tensix.floorplan import NOCS
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.tensix.cores.calls import ANSWER, CALL, refuse
from waferlab.hdl.tensix.cores.ranges import Ranges
from waferlab.hdl.tensix.ports import REFUSAL, TransferPort

LOAD = data.StructLayout({"address": 32, "size": 2, "valid": 1})

_WRITES = Pending.UNSENT | Pending.ACKS


class Transfers(Component):
    """A transfer is offered to its interface in the last of its `issue_cycles`.

    `barred` says that the core's `load` is at fault, and the answer then says why. `write_pcs` are
    those of the latest `noc.write` on each NoC.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "clear": In(1),
                "call": In(CALL),
                "answer": Out(ANSWER),
                "load": In(LOAD),
                "barred": Out(1),
                "ports": Out(TransferPort()).array(NOCS),
                "write_pcs": Out(PC_BITS).array(NOCS),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        call, load = self.call, self.load
        m.submodules.ranges = ranges = Ranges()
        remote = Signal(32)
        target: Any = Signal(struct(TARGET))
        with m.If(self.clear):
            m.d.sync += [remote.eq(0), target.eq(0)]
        with m.Elif(call.noc_remote):
            m.d.sync += [remote.eq(call.rs1), target.eq(call.rs2)]

        with m.If(ranges.found):
            m.d.comb += refuse(
                self.answer, Fault.READ_BEFORE_BARRIER, ranges.first, ranges.found_pc
            )
        due, starts = self._add_offer(m, remote, target, ranges.found)
        length = struct(SIZE)(call.rs2).length
        moves = named(m, "moves", starts & length.any())
        passed = self._add_barriers(m)
        m.d.comb += [
            ranges.first.eq(Mux(load.valid, load.address, call.rs1)),
            ranges.length.eq(
                Mux(load.valid, 1 << load.size, Mux(call.noc_check, call.rs2, length))
            ),
            ranges.noc.eq(target.noc),
            ranges.pc.eq(call.pc),
            ranges.add.eq(moves & call.noc_read),
            ranges.check.eq(load.valid | call.noc_check | due & call.noc_write),
            ranges.forget.eq(_by_noc(passed, Pending.READS) | self.clear.replicate(NOCS)),
            self.barred.eq(load.valid & ranges.found),
        ]
        self._add_stop(m, target.noc, starts, moves, passed)
        return m

    def _add_offer(
        self, m: Module, remote: Signal, target: Any, barred: Value
    ) -> tuple[Signal, Signal]:
        """Returns whether a transfer has had its cycles, and whether it starts."""
        call = self.call
        kinds = {kind: call[f"noc_{kind.name.lower()}"] for kind in Transfer}
        wanted = named(m, "wanted", call.noc & any_of(kinds.values()))
        spent = Signal(range(max(2, self._arch.issue_cycles)))
        due = named(m, "due", wanted & (spent == self._arch.issue_cycles - 1))
        transfer = named(
            m, "transfer", any_of(Mux(is_it, kind, 0) for kind, is_it in kinds.items())
        )
        refusal: Any = Signal(REFUSAL)
        starts = Signal()
        for noc, port in enumerate(self.ports):
            is_chosen = named(m, f"on_noc{noc}", due & (target.noc == noc))
            m.d.comb += [
                port.valid.eq(is_chosen & ~barred),
                port.transfer.eq(transfer),
                port.target.eq(target),
                port.remote.eq(remote),
                port.local.eq(call.rs1),
                port.size.eq(call.rs2),
            ]
            with m.If(is_chosen):
                m.d.comb += refusal.eq(port.refusal)
                m.d.comb += starts.eq(port.valid & port.ready & ~port.refusal.cause.any())
        with m.If(wanted):
            m.d.comb += self.answer.waits.eq(~starts)
            m.d.sync += spent.eq(Mux(starts, 0, spent + ~due))
            with m.If(refusal.cause.any()):
                m.d.comb += refuse(self.answer, refusal.cause, refusal.detail)
        m.d.comb += self.asleep.eq(~wanted | due)
        return due, starts

    @property
    def _pending(self) -> Value:
        return Value.cast(Cat(port.pending for port in self.ports))

    def _add_barriers(self, m: Module) -> Signal:
        """Returns the `Pending` bits of a barrier that is passed in this cycle."""
        call = self.call
        passed = Signal(NOCS * PENDING_BITS)
        with m.If(call.noc_barrier | call.noc_done):
            with m.If((self._pending & call.rs1).any()):
                m.d.comb += self.answer.waits.eq(call.noc_barrier)
            with m.Else():
                m.d.comb += [passed.eq(call.rs1), self.answer.result.eq(1)]
        return passed

    def _add_stop(self, m: Module, noc: Value, starts: Value, moves: Value, passed: Value) -> None:
        call = self.call
        unflushed = Signal(NOCS)
        read_pc, add_pc, write_noc = Signal(PC_BITS), Signal(PC_BITS), Signal()
        with m.If(self.clear):
            m.d.sync += unflushed.eq(0)
        with m.Elif(moves & call.noc_write):
            m.d.sync += [unflushed.eq(unflushed | 1 << noc), write_noc.eq(noc)]
            for number, pc in enumerate(self.write_pcs):
                with m.If(noc == number):
                    m.d.sync += pc.eq(call.pc)
        with m.Elif(starts & (call.noc_put | call.noc_add)):
            m.d.sync += unflushed.eq(unflushed & ~(1 << noc))
        with m.Elif(passed.any()):
            m.d.sync += unflushed.eq(unflushed & ~_by_noc(passed, _WRITES))
        with m.If(moves & call.noc_read):
            m.d.sync += read_pc.eq(call.pc)
        with m.If(starts & call.noc_add):
            m.d.sync += add_pc.eq(call.pc)

        always = Pending.READS | Pending.ATOMICS
        counted = Cat(Mux(each, int(always | _WRITES), int(always)) for each in unflushed)
        offending = named(m, "offending", self._pending & counted)
        write_pc = Mux(write_noc, self.write_pcs[1], self.write_pcs[0])
        other_pc = Mux(
            _by_noc(offending, Pending.READS).any(),
            read_pc,
            Mux(_by_noc(offending, Pending.ATOMICS).any(), add_pc, write_pc),
        )
        with m.If(call.stop & offending.any()):
            m.d.comb += refuse(self.answer, Fault.IN_FLIGHT, offending, other_pc)


def _by_noc(pending: Value, chosen: Pending) -> Value:
    """For each NoC, whether any of those bits is set."""
    return Cat((pending.word_select(noc, PENDING_BITS) & int(chosen)).any() for noc in range(NOCS))
