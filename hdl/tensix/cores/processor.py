"""One of a worker's five cores, with the units that carry out its extension."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix import trace
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import CORE, DATA_CORES, PC_BITS, RAM_BASE, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.floorplan import NOCS
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.riscv import core as riscv
from waferlab.hdl.tensix import status
from waferlab.hdl.tensix.cores.access import Access, WordPort, private_port
from waferlab.hdl.tensix.cores.calls import ANSWER, CALL, decode, refuse
from waferlab.hdl.tensix.cores.pages import Pages
from waferlab.hdl.tensix.cores.transfers import Transfers
from waferlab.hdl.tensix.counters import CounterPort
from waferlab.hdl.tensix.ports import CommandPort, TransferPort


class Processor(Component):
    """A data core has the ports `transfers` and `write_pcs`, and a compute core has `queue`.

    `clear` says that a launch begins, and `time` counts its cycles. After a `fault`, `halted` must
    stay high from the next cycle. `asleep` holds only if the counters and L1 are asleep too.
    """

    def __init__(self, arch: Arch, core: Core) -> None:
        self._arch, self._which = arch, core
        members = {
            "start": In(1),
            "resume": In(1),
            "clear": In(1),
            "halted": In(1),
            "time": In(status.CYCLE_BITS),
            "code": Out(private_port(arch.code_bytes)),
            "ram": Out(private_port(arch.ram_bytes)),
            "l1": Out(WordPort()),
            "written": In(arch.l1_banks),
            "counters": Out(CounterPort()),
            "fault": Out(struct(trace.FAULT)),
            "status": Out(struct(status.CORE)),
            "trace": Out(struct(trace.CORE)),
            "asleep": Out(1),
        }
        if core in DATA_CORES:
            members["transfers"] = Out(TransferPort()).array(NOCS)
            members["write_pcs"] = Out(PC_BITS).array(NOCS)
        else:
            members["queue"] = Out(CommandPort())
        super().__init__(members)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = riscv.Core(CORE)
        m.d.comb += [
            core.start_valid.eq(self.start & core.idle & ~self.halted),
            core.stall.eq(self.halted),
            core.code_end.eq(self._arch.code_bytes),
            core.stack_limit.eq(RAM_BASE),
            core.fetch.ready.eq(1),
            core.fetch.data.eq(self.code.read_data),
            self.code.enable.eq(core.fetch.valid),
            self.code.row.eq(core.fetch.address[2:]),
        ]
        call: Any = Signal(CALL)
        answer: Any = Signal(ANSWER)
        port = core.extension
        decode(m, call, port, core.pc)
        answers, units_asleep = self._add_units(m, core, call)
        answers.append(self._add_basics(m, call))
        m.d.comb += [answer[name].eq(any_of(each[name] for each in answers)) for name, _ in ANSWER]
        m.d.comb += [
            port.ready.eq(~answer.waits),
            port.result.eq(answer.result),
            port.refuse.eq(answer.faults),
            port.stop.eq(call.stop),
        ]
        self._add_fault(m, core, answer)

        waits = named(m, "waits", answer.waits & ~answer.faults)
        waited = Signal()  # for the host, which sees only registers
        with m.If(~self.halted):
            m.d.sync += waited.eq(waits)
        is_settled = self.halted | (waited == waits)
        m.d.comb += self.asleep.eq(core.asleep & units_asleep & is_settled & ~answer.faults)
        self._show(m, core, waits, waited)
        return m

    def _add_units(self, m: Module, core: riscv.Core, call: Any) -> tuple[list[Any], Any]:
        """Returns their answers, and whether they are asleep."""
        m.submodules.access = access = Access(self._arch)
        m.submodules.pages = pages = Pages(self._which)
        wiring.connect(m, core.data, access.data)
        wiring.connect(m, access.ram, wiring.flipped(self.ram))
        wiring.connect(m, access.l1, wiring.flipped(self.l1))
        wiring.connect(m, pages.counters, wiring.flipped(self.counters))
        m.d.comb += [access.call.eq(call), pages.call.eq(call), access.written.eq(self.written)]
        if self._which not in DATA_CORES:
            wiring.connect(m, pages.queue, wiring.flipped(self.queue))
            return [access.answer, pages.answer], access.asleep

        m.submodules.transfers = transfers = Transfers(self._arch)
        for noc in range(NOCS):
            wiring.connect(m, transfers.ports[noc], wiring.flipped(self.transfers[noc]))
            m.d.comb += self.write_pcs[noc].eq(transfers.write_pcs[noc])
        m.d.comb += [
            transfers.clear.eq(self.clear),
            transfers.call.eq(call),
            transfers.load.valid.eq(core.data.valid & ~core.data.write),
            transfers.load.address.eq(core.data.address),
            transfers.load.size.eq(core.data.size),
            access.barred.eq(transfers.barred),
        ]
        return [access.answer, pages.answer, transfers.answer], access.asleep & transfers.asleep

    def _add_basics(self, m: Module, call: Any) -> Any:
        """Returns the answer to the instructions that need no unit."""
        basics: Any = Signal(ANSWER)
        with m.If(call.fault):
            with m.If((call.rs1 >= min(Fault)) & (call.rs1 <= max(Fault))):
                m.d.comb += refuse(basics, call.rs1, call.rs2)
            with m.Else():
                m.d.comb += refuse(basics, Fault.ILLEGAL_INSTRUCTION)
        if self._which not in DATA_CORES:
            with m.If(call.noc):
                m.d.comb += refuse(basics, Fault.WRONG_CORE)
        m.d.comb += basics.waits.eq(call.host & ~self.resume)
        m.d.comb += basics.result.eq(Mux(call.cycle, self.time, 0))
        return basics

    def _add_fault(self, m: Module, core: riscv.Core, answer: Any) -> None:
        """A load that is barred is a BAD_ADDRESS to the core, so the answer's cause goes first."""
        fault = self.fault
        m.d.comb += [
            fault.valid.eq(core.fault.valid | answer.faults),
            fault.cause.eq(Mux(answer.faults, answer.cause, core.fault.cause)),
            fault.core.eq(self._which),
            fault.pc.eq(core.pc),
            fault.detail.eq(Mux(answer.faults, answer.detail, core.fault.detail)),
            fault.other_pc.eq(answer.other_pc),
        ]

    def _show(self, m: Module, core: riscv.Core, waits: Signal, waited: Signal) -> None:
        port, ram, l1, shown = core.extension, self.ram, self.l1, self.trace
        held = {"pc": core.pc, "instruction": port.instruction, "rs1": port.rs1}
        fields: list[tuple[Any, dict[str, Any]]] = [
            (self.status, held | {"rs2": port.rs2, "running": ~core.idle, "waiting": waited}),
            (shown, {"running": ~core.idle, "writeback": core.writeback.as_value()}),
            (shown.waiting, held | {"valid": waits}),
            (shown.retire, {name: core.retire[name] for name in ("valid", "pc", "instruction")}),
            (shown.ram, {"valid": ram.enable, "address": core.data.address}),
            (shown.ram, {"write": ram.write, "data": ram.write_data}),
            (shown.l1, {"valid": l1.ready, "address": l1.address}),
            (shown.l1, {"write": l1.write, "data": l1.write_data}),
        ]
        m.d.comb += [view[name].eq(value) for view, each in fields for name, value in each.items()]
