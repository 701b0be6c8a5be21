"""One processing element. docs/architecture.md has the block diagram."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS
from waferlab.firmware.wse.instructions import extension
from waferlab.firmware.wse.registers import Fault
from waferlab.firmware.wse.trace import FaultOrigin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.riscv.core import Core
from waferlab.hdl.wse.faults import FaultLatch
from waferlab.hdl.wse.host_port import HostPort
from waferlab.hdl.wse.input_queues import InputQueues
from waferlab.hdl.wse.memory import MemorySystem
from waferlab.hdl.wse.output_queues import OutputQueues
from waferlab.hdl.wse.ports import link_members, tile_signature
from waferlab.hdl.wse.register_bus import RegisterBus
from waferlab.hdl.wse.router import Router
from waferlab.hdl.wse.scheduler import Scheduler
from waferlab.hdl.wse.tensor.engine import TensorEngine


class Tile(Component):
    """The blocks and the wires between them. `trace` adds the port that lockstep reads."""

    def __init__(self, arch: Arch, *, trace: bool = False) -> None:
        self._arch, self._traced = arch, trace
        super().__init__(tile_signature(arch, trace=trace))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch = self._arch
        m.submodules.router = self._router = Router(arch)
        m.submodules.input_queues = self._inputs = InputQueues(arch)
        m.submodules.output_queues = self._outputs = OutputQueues(arch)
        m.submodules.host_port = self._host = HostPort(arch)
        m.submodules.scheduler = self._scheduler = Scheduler(arch)
        m.submodules.core = self._core = Core(extension=extension(arch), stack_top=arch.sram_bytes)
        m.submodules.tensor = self._tensor = TensorEngine(arch)
        m.submodules.memory = self._memory = MemorySystem(arch)
        m.submodules.registers = self._registers = RegisterBus(arch)
        m.submodules.faults = self._faults = FaultLatch()

        self._connect_fabric(m)
        self._connect_core(m)
        self._connect_memory(m)
        self._connect_registers(m)
        self._connect_faults(m)
        # A block that only follows the others, such as the input queues, has no say of its own.
        voters = (
            *(self._router, self._outputs, self._host, self._scheduler),
            *(self._core, self._tensor, self._memory),
        )
        m.d.comb += [
            self.asleep.eq(Cat(block.asleep for block in voters).all() & ~self._faults.event.valid),
            self.busy.eq(self._scheduler.busy),
        ]
        if self._traced:
            self._connect_trace(m)
        return m

    def _connect_fabric(self, m: Module) -> None:
        router, inputs, host, tensor = self._router, self._inputs, self._host, self._tensor
        for name in link_members(self._arch):
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(router, name))
        wiring.connect(m, self._outputs.ramp, router.ramp_in)
        wiring.connect(m, tensor.outputs, self._outputs.writer)
        wiring.connect(m, self._scheduler.queues, inputs.tasks)
        for sender, receiver in (
            *zip(host.senders, self._outputs.host, strict=True),
            *zip(tensor.inputs, inputs.sources, strict=True),
        ):
            wiring.connect(m, sender, receiver)

        down = router.ramp_out
        engine_colors = named(m, "engine_colors", ~host.stream_out)
        for_engine = named(m, "for_engine", engine_colors.bit_select(down.wavelet.color, 1))
        m.d.comb += [
            router.edges.eq(self.edges),
            down.ready.eq(inputs.room & engine_colors | host.room),
            inputs.push.eq(down.valid & for_engine),
            inputs.wavelet.eq(down.wavelet),
            host.push.eq(down.valid & ~for_engine),
            host.wavelet.eq(down.wavelet),
            host.x.eq(self.x),
            tensor.unread.eq(inputs.unread),
            tensor.bindings.eq(inputs.bindings),
            self._scheduler.arrived.eq(inputs.unread & ~tensor.reading),
        ]

    def _connect_core(self, m: Module) -> None:
        core, scheduler, tensor = self._core, self._scheduler, self._tensor
        wiring.connect(m, core.fma, tensor.fma)
        for issue in (scheduler.issue, tensor.issue):
            m.d.comb += issue.pc.eq(core.pc)
            for name in ("valid", "instruction", "rs1", "rs2"):
                m.d.comb += getattr(issue, name).eq(getattr(core.extension, name))
        m.d.comb += [
            core.extension.stop.eq(scheduler.stop),
            core.extension.refuse.eq(scheduler.refusal.valid | tensor.refusal.valid),
            core.stall.eq(tensor.stall_core | self.halted),
            core.start_valid.eq(scheduler.start_valid),
            core.start.eq(scheduler.start),
            scheduler.may_start.eq(core.idle & ~self.hold & ~self.halted),
            scheduler.completes.eq(tensor.completes),
            scheduler.completion.eq(tensor.completion),
        ]

    def _connect_memory(self, m: Module) -> None:
        memory = self._memory
        wiring.connect(m, self._tensor.memory, memory.tensor)
        wiring.connect(m, self._core.data, memory.core)
        wiring.connect(m, self._core.fetch, memory.fetch)
        wiring.connect(m, self._host.bus, memory.host)
        wiring.connect(m, memory.registers, self._registers.access)
        for ours, theirs in zip(self.banks, memory.banks, strict=True):
            wiring.connect(m, wiring.flipped(ours), theirs)
        m.d.comb += memory.core_stalled.eq(self._core.stall)

    def _connect_registers(self, m: Module) -> None:
        bus, core, scheduler, tensor = self._registers, self._core, self._scheduler, self._tensor
        for port, block_port in (
            (bus.routes, self._router.routes),
            (bus.input_queue, self._inputs.registers),
            (bus.task, scheduler.entries),
            (bus.blocked, scheduler.blocked),
            (bus.launch, scheduler.launch),
            (bus.thread_pc, tensor.pcs),
            (bus.thread_left, tensor.lefts),
            (bus.thread_colors, tensor.colors),
        ):
            wiring.connect(m, port, block_port)

        code_end, stack_limit = Signal(16), Signal(16)
        stream_out = Signal(self._arch.program_colors)
        stored = (
            (bus.code_end, code_end),
            (bus.stack_limit, stack_limit),
            (bus.stream_out, stream_out),
        )
        for port, value in stored:
            with m.If(port.write):
                m.d.sync += value.word_select(port.index[0], 16).eq(port.write_data)
        record = self._faults.record
        for port, shown in (
            *stored,
            (bus.status, Cat(self.busy, ~core.idle, self.halted)),
            (bus.pc, core.pc),
            (bus.fault_cause, record.cause),
            (bus.fault_pc, record.pc),
            (bus.fault_detail, record.detail),
            (bus.pe_x, self.x),
            (bus.pe_y, self.y),
            (bus.threads_live, tensor.live),
            (bus.activated, scheduler.activated),
            (bus.unread, self._inputs.unread),
            (bus.cycle, self.cycle),
        ):
            m.d.comb += port.read_data.eq(shown.word_select(port.index[:2], 16))
        m.d.comb += [
            core.code_end.eq(code_end),
            core.stack_limit.eq(stack_limit),
            tensor.code_end.eq(code_end),
            self._memory.code_end.eq(code_end),
            self._router.stream_out.eq(stream_out),
            self._host.stream_out.eq(stream_out),
        ]

    def _connect_faults(self, m: Module) -> None:
        faults, core, scheduler, tensor = self._faults, self._core, self._scheduler, self._tensor
        trapped = Cat(core.fault.valid, core.fault.cause, core.fault.detail)
        refused = scheduler.refusal.as_value() | tensor.refusal.as_value()
        lost = faults.refusals[FaultOrigin.ROUTER]
        m.d.comb += [
            faults.refusals[FaultOrigin.CORE].eq(Mux(core.fault.valid, trapped, refused)),
            faults.pcs[FaultOrigin.CORE].eq(core.pc),
            faults.refusals[FaultOrigin.THREAD].eq(tensor.bad_element),
            faults.pcs[FaultOrigin.THREAD].eq(tensor.pc),
            faults.thread.eq(tensor.beat.thread),
            faults.refusals[FaultOrigin.SCHEDULER].eq(scheduler.bad_pick),
            lost.valid.eq(self._router.lost),
            lost.cause.eq(Fault.WAVELET_LOST),
            lost.detail.eq(self._router.lost_color),
            self.halted.eq(faults.record.valid),
            tensor.halted.eq(self.halted),
        ]

    def _connect_trace(self, m: Module) -> None:
        events: dict[str, Value] = {
            "writeback": self._core.writeback,
            "result": self._tensor.result,
            "ramp_source": self._outputs.source,
            "task": self._scheduler.picked,
            "retire": self._core.retire,
            "access": self._memory.access,
            "beat": self._tensor.beat,
            "fault": self._faults.event,
            "hold": self.hold,
            "busy": self.busy,
            "asleep": self.asleep,
        }
        for side in (*(direction.name.lower() for direction in COMPASS), "ramp"):
            for way in ("in", "out"):
                port = getattr(self._router, f"{side}_{way}")
                events[f"{way}_{side}"] = Cat(port.valid, port.wavelet)
        m.d.comb += [Value.cast(self.trace[name]).eq(event) for name, event in events.items()]
