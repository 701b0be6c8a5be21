"""Checks one worker's trace, by handing each field that is valid to its check."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import Any

from waferlab.cosim.tensix.lockstep import traffic
from waferlab.cosim.tensix.lockstep.compute import ComputeChecker
from waferlab.cosim.tensix.lockstep.cores import CoreChecker, describe
from waferlab.cosim.tensix.lockstep.followers import FollowingWorker
from waferlab.cosim.tensix.lockstep.verdicts import Origin, Wrong
from waferlab.cosim.tensix.model.endpoints import Interface
from waferlab.cosim.tensix.state import Halt, WorkerState
from waferlab.firmware.layout import Part
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.trace import worker_layout

Check = Callable[[int], None]  # of a trace word
_PLANS = 4096  # that are remembered


class WorkerChecker:
    def __init__(self, worker: FollowingWorker, flits: traffic.Traffic) -> None:
        self._worker, self._flits = worker, flits
        self._cores = [CoreChecker(worker, core) for core in worker.followers]
        self._compute = ComputeChecker(worker)
        self._start, self._resume, self._fault = (
            Part(worker_layout(worker.arch), name) for name in ("start", "resume", "fault")
        )
        self._checks = self._in_order()
        self._flags = reduce(or_, (flag for flag, _ in self._checks))
        self._plans: dict[int, list[Check]] = {}
        self._all_running = sum(core.running.flag for core in self._cores)
        self._cycle = self._began = self._events = 0

    @property
    def checked(self) -> int:
        return self._events + self._compute.elements

    def __call__(self, cycle: int, word: int) -> None:
        worker = self._worker
        running = 0
        for core, model in zip(self._cores, worker.cores, strict=True):
            if core.due and not (word & core.writeback.flag and cycle == self._cycle + 1):
                core.check_written()
            if not model.cpu.idle:
                running |= core.running.flag
        if word & self._all_running != running:
            shown = (self._names(each) for each in (running, word))
            raise Wrong("the cores that are running", next(shown), next(shown))
        self._cycle, worker.cycle = cycle, cycle - self._began
        flags = word & self._flags
        if (plan := self._plans.get(flags)) is None:
            if len(self._plans) > _PLANS:
                self._plans.clear()
            plan = self._plans[flags] = [check for flag, check in self._checks if flags & flag]
        for check in plan:
            check(word)
        self._events += len(plan)
        if worker.spoilt:
            if not worker.halt:
                halt = worker.spoilt[0]
                what, origin = "a write meets a source", Origin(halt.core, halt.pc)
                raise Wrong(what, describe(halt), "no fault", origin)
            worker.spoilt.clear()
        worker.end_cycle()

    def check_stuck(self) -> None:
        for core in self._cores:
            core.check_written()
        if not self._worker.halt:
            for core in self._cores:
                core.check_stuck()
            self._compute.check_stuck()

    def check_state(self, actual: WorkerState) -> None:
        """What the host is told of a sleeping worker."""
        expected = self._worker.state()
        if expected.halt:  # its cores and units may have stopped anywhere in their work
            expected = replace(expected, cores=actual.cores, heads=actual.heads)
        else:
            for role in expected.heads.keys() & actual.heads.keys():  # any true reason will do
                if (blocked := actual.heads[role].blocked) in self._worker.compute.obstacles(role):
                    expected.heads[role] = expected.heads[role]._replace(blocked=blocked)
        for name, value in vars(expected).items():
            if value != getattr(actual, name):
                raise Wrong(f"the host reads the {name}", str(value), str(getattr(actual, name)))

    def _in_order(self) -> list[tuple[int, Check]]:
        """Faults and instructions come first, since they rest on the state at the cycle's start."""
        cores, compute = self._cores, self._compute
        checks: list[tuple[int, Check]] = [
            *((core.writeback.flag, core.on_writeback) for core in cores),
            (self._resume.flag, self._on_resume),
            *((core.waiting.flag, core.on_waiting) for core in cores),
            (self._fault.flag, self._before_fault),
            *((core.l1.flag, core.on_l1) for core in cores),
            *((core.ram.flag, core.on_ram) for core in cores),
            *((core.retire.flag, core.on_retire) for core in cores),
            (sum(part.flag for part in compute.taken.values()), compute.on_taken),
            *((p.flag, partial(compute.on_unpacker, src)) for src, p in compute.unpackers.items()),
            (compute.packer.flag, compute.on_packer),
            (compute.dst.flag, compute.on_dst),
            (compute.finished.flag, compute.on_finished),
        ]
        for noc in range(len(self._worker.interfaces)):
            checks += self._of_interface(noc)
        return [*checks, (self._fault.flag, self._on_fault), (self._start.flag, self._on_start)]

    def _of_interface(self, noc: int) -> list[tuple[int, Check]]:
        interface, flits = self._worker.interfaces[noc], self._flits
        received, source, sink, sent = (
            Part(worker_layout(self._worker.arch), f"noc{noc}", name)
            for name in ("received", "source", "sink", "sent")
        )

        def access(part: Part, check: Callable[[Interface, int, Any], None], word: int) -> None:
            fields = part.fields(word)
            self._worker.events["sram_accesses"] += fields.count
            check(interface, noc, fields)

        return [
            (received.flag, lambda word: flits.received(interface, noc, received.bits(word) >> 1)),
            (source.flag, partial(access, source, traffic.on_source)),
            (sink.flag, partial(access, sink, traffic.on_sink)),
            (sent.flag, lambda word: flits.sent(interface.place, noc, sent.bits(word) >> 1)),
        ]

    def _on_start(self, word: int) -> None:
        roles = [role for role in Core if self._start.bits(word) >> role & 1]
        self._began = self._cycle
        self._worker.start(roles)
        self._compute.started()
        for role in roles:
            self._cores[role].started()

    def _on_resume(self, word: int) -> None:
        for core in self._worker.cores:
            if self._resume.bits(word) >> core.role & 1:
                core.resume()

    def _halt(self, word: int) -> Halt:
        fault = self._fault.fields(word)
        if self._worker.halt or fault.cause not in list(Fault) or fault.core >= len(Core):
            raise Wrong("the worker halts", "at most one fault, of a known cause", str(fault))
        cause, core = Fault(fault.cause), Core(fault.core)
        return Halt(cause, core, fault.pc, fault.detail, fault.other_pc, self._worker.cycle)

    def _before_fault(self, word: int) -> None:
        halt = self._halt(word)
        if not self._is_of_a_write(halt):
            self._cores[halt.core].check_fault(halt)

    def _on_fault(self, word: int) -> None:
        halt, spoilt = self._halt(word), self._worker.spoilt
        if self._is_of_a_write(halt) and halt._replace(cycle=None) not in spoilt:
            expected = describe(spoilt[0]) if spoilt else "no fault"
            raise Wrong("the worker halts", expected, describe(halt), Origin(halt.core, halt.pc))
        self._worker.halt = halt

    def _is_of_a_write(self, halt: Halt) -> bool:
        """The instruction `fault` can raise that cause too."""
        core = self._worker.cores[halt.core]
        return halt.cause is Fault.SOURCE_CHANGED and core.name_at(halt.pc) != "fault"

    def _names(self, word: int) -> str:
        roles = [role for role in Core if word & self._cores[role].running.flag]
        return ", ".join(role.name.lower() for role in roles) or "none"
