"""A worker's logic. docs/tensix/worker.md describes it."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.arch import MAX_SIDE, Arch
from waferlab.firmware.tensix.cores import COMPUTE_CORES, DATA_CORES, WORD_BYTES, Core
from waferlab.firmware.tensix.floorplan import NOCS
from waferlab.firmware.tensix.trace import worker_layout
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named, select
from waferlab.hdl.tensix import status
from waferlab.hdl.tensix.compute.engine import Compute
from waferlab.hdl.tensix.cores.access import SharedPort, private_port
from waferlab.hdl.tensix.cores.processor import Processor
from waferlab.hdl.tensix.counters import Counters
from waferlab.hdl.tensix.l1 import L1, bank_port
from waferlab.hdl.tensix.noc import Interface
from waferlab.hdl.tensix.ports import Link
from waferlab.hdl.tensix.sources import Source, Writer, watch_sources
from waferlab.hdl.tensix.status import HostPort, Word

SITE = {"x": 4, "y": 4, "worker_columns": MAX_SIDE, "worker_rows": MAX_SIDE}  # its fixed inputs


def worker_signature(arch: Arch, *, trace: bool) -> wiring.Signature:
    members = {name: In(width) for name, width in SITE.items()} | {
        "cycle": In(status.CYCLE_BITS),
        "host": In(HostPort()),
        "inject": Out(Link()).array(NOCS),
        "eject": In(Link()).array(NOCS),
        "banks": Out(bank_port(arch)).array(arch.l1_banks),
        "code": Out(private_port(arch.code_bytes)).array(len(Core)),
        "ram": Out(private_port(arch.ram_bytes)).array(len(Core)),
        "asleep": Out(1),
        "busy": Out(1),
        "halted": Out(1),
    }
    return wiring.Signature(
        members | ({"trace": Out(struct(worker_layout(arch)))} if trace else {})
    )


class Worker(Component):
    """Its memories are outside it. `cycle` is the chip's count, which goes on while it is asleep.

    It is `busy` while any core has not stopped, and `halted` from the cycle after its first fault.
    """

    def __init__(self, arch: Arch, *, trace: bool = True) -> None:
        self._arch, self._traced = arch, trace
        super().__init__(worker_signature(arch, trace=trace))
        self._cores = [Processor(arch, core) for core in Core]
        self._interfaces = [Interface(arch) for _ in range(NOCS)]
        self._l1, self._shared = L1(arch), SharedPort()
        self._counters, self._compute = Counters(), Compute(arch)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        parts = {
            **{core.name.lower(): self._cores[core] for core in Core},
            **{f"noc{noc}": each for noc, each in enumerate(self._interfaces)},
            "compute": self._compute,
            "counters": self._counters,
            "shared_port": self._shared,
            "l1": self._l1,
        }
        for name, part in parts.items():
            m.submodules[name] = part
        launches = named(m, "launches", self.host.start.any())
        began = Signal.like(self.cycle)
        with m.If(launches):
            m.d.sync += began.eq(self.cycle)
        time = named(m, "time", (self.cycle - began)[: len(began)])

        self._join_cores(m, launches, time)
        self._join_units(m, launches)
        fault, halt = self._add_halt(m, time)
        self._add_status(m, halt, self._add_events(m))
        # It stays awake until its trace has shown what it will be waiting for as it sleeps.
        blocked = Cat(queue.head.blocked for queue in self._compute.queues)
        m.d.sync += (was_blocked := Signal(len(blocked), name="was_blocked")).eq(blocked)
        m.d.comb += [
            self.busy.eq(any_of(core.status.running for core in self._cores)),
            self.asleep.eq(Cat(was_blocked == blocked, *(p.asleep for p in parts.values())).all()),
        ]
        if self._traced:
            shown, names = self.trace, worker_layout(self._arch).fields
            m.d.comb += [shown[name].eq(parts[name].trace) for name in names if name in parts]
            m.d.comb += [shown.start.eq(self.host.start), shown.resume.eq(self.host.resume)]
            m.d.comb += shown.fault.eq(fault)
        return m

    def _join_cores(self, m: Module, launches: Value, time: Value) -> None:
        for which, core in zip(Core, self._cores, strict=True):
            m.d.comb += [
                core.start.eq(self.host.start[which]),
                core.resume.eq(self.host.resume[which]),
                core.clear.eq(launches),
                core.halted.eq(self.halted),
                core.time.eq(time),
                core.written.eq(self._l1.written),
            ]
            wiring.connect(m, core.code, wiring.flipped(self.code[which]))
            wiring.connect(m, core.ram, wiring.flipped(self.ram[which]))
            wiring.connect(m, core.l1, self._shared.cores[which])
            wiring.connect(m, core.counters, self._counters.cores[which])
        for which in DATA_CORES:
            for port, interface in zip(self._cores[which].transfers, self._interfaces, strict=True):
                wiring.connect(m, port, interface.transfers[which])
        for which, queue in zip(COMPUTE_CORES, self._compute.queues, strict=True):
            wiring.connect(m, self._cores[which].queue, queue)

    def _join_units(self, m: Module, launches: Value) -> None:
        l1, compute, counters = self._l1, self._compute, self._counters
        for noc, interface in enumerate(self._interfaces):
            m.d.comb += interface.noc.eq(noc)
            m.d.comb += [getattr(interface, name).eq(getattr(self, name)) for name in SITE]
            wiring.connect(m, interface.inject, wiring.flipped(self.inject[noc]))
            wiring.connect(m, interface.eject, wiring.flipped(self.eject[noc]))
            wiring.connect(m, interface.source, l1.sources[noc])
            wiring.connect(m, interface.sink, l1.sinks[noc])
        for inner, outer in zip(l1.banks, self.banks, strict=True):
            wiring.connect(m, inner, wiring.flipped(outer))
        wiring.connect(m, self._shared.l1, l1.cores)
        wiring.connect(m, compute.unpacker_a, l1.unpackers[0])
        wiring.connect(m, compute.unpacker_b, l1.unpackers[1])
        wiring.connect(m, compute.packer, l1.packer)
        wiring.connect(m, compute.pop, counters.pop)
        wiring.connect(m, compute.push, counters.push)
        m.d.comb += [
            compute.reset.eq(launches),
            compute.halt.eq(self.halted),
            counters.clear.eq(launches),
        ]

    def _add_halt(self, m: Module, time: Value) -> tuple[Any, Any]:
        """Returns the fault that halts it in this cycle, and the register that keeps that."""
        cores, l1, storing = self._cores, self._l1, self._shared.core
        sources = [
            Source(cores[which].transfers[noc].unsent, which, cores[which].write_pcs[noc])
            for which in DATA_CORES
            for noc in range(NOCS)
        ]
        store = storing, select(storing, [core.status.pc for core in cores])
        writers = [
            Writer(l1.cores, store),
            *map(Writer, l1.sinks),
            Writer(l1.packer, unit=WORD_BYTES),
        ]
        faults = [*(core.fault for core in cores), watch_sources(m, sources, writers)]

        halt: Any = Signal(struct(status.HALT))
        fault: Any = Signal(halt.fault.shape())
        with m.If(~self.halted):
            for each in reversed(faults):
                with m.If(each.valid):
                    m.d.comb += fault.eq(each)
        with m.If(fault.valid):
            m.d.sync += [halt.fault.eq(fault), halt.cycle.eq(time)]
        m.d.comb += self.halted.eq(halt.fault.valid)
        return fault, halt

    def _add_events(self, m: Module) -> list[Signal]:
        queues = self._compute.queues
        amounts = {
            "instructions": sum(core.trace.retire.valid for core in self._cores),
            "commands": sum(q.valid & q.ready & ~q.refusal.cause.any() for q in queues),
            "multiply_adds": self._compute.multiply_adds,
            "sram_accesses": self._l1.words,
        }
        counts = [Signal(status.EVENT_BITS, name=name) for name in status.COUNTED]
        for name, count in zip(status.COUNTED, counts, strict=True):
            amount = named(m, f"new_{name}", amounts[name])
            with m.If(amount.any()):
                m.d.sync += count.eq(count + amount)
        return counts

    def _add_status(self, m: Module, halt: Any, events: Sequence[Signal]) -> None:
        host, counters, cores = self.host, self._counters, self._cores
        pending = (port.pending for which in DATA_CORES for port in cores[which].transfers)
        words = {
            Word.SUMMARY: Cat(counters.live, *pending),
            Word.HALT: halt,
            **dict(enumerate(events, Word.EVENTS)),
            **{Word.CORES + which: cores[which].status for which in Core},
            **{Word.HEADS + which: cores[which].queue.head for which in COMPUTE_CORES},
        }
        chosen = any_of(Mux(host.select == int(at), word, 0) for at, word in words.items())
        m.d.comb += counters.select.eq(host.select - Word.BUFFERS)
        with m.If(host.select != int(Word.NOTHING)):
            m.d.comb += host.status.eq(Mux(host.select >= Word.BUFFERS, counters.state, chosen))
