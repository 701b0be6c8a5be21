"""One processing element. docs/how-it-works/tile.md has the block diagram."""

from dataclasses import replace
from typing import Any

from amaranth import Cat, Module, Mux, Value
from amaranth.hdl import Assert
from amaranth.lib import wiring

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.core import core_config
from waferlab.firmware.wse.fabric import COMPASS, Direction
from waferlab.firmware.wse.registers import Event, Fault
from waferlab.firmware.wse.trace import PROBE, FaultOrigin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating import FMA_LATENCY
from waferlab.hdl.lib.logic import named, ones_in
from waferlab.hdl.riscv.core import Core
from waferlab.hdl.wse.clock import Clock
from waferlab.hdl.wse.decode import Decoder
from waferlab.hdl.wse.events import EventCounters
from waferlab.hdl.wse.faults import FaultLatch
from waferlab.hdl.wse.filters import REGISTERS as FILTER_PORTS
from waferlab.hdl.wse.filters import Filters
from waferlab.hdl.wse.host_port import HostPort
from waferlab.hdl.wse.input_queues import InputQueues
from waferlab.hdl.wse.memory import MemorySystem
from waferlab.hdl.wse.output_queues import OutputQueues
from waferlab.hdl.wse.ports import link_members, tile_signature
from waferlab.hdl.wse.random_generator import RandomGenerator
from waferlab.hdl.wse.register_bus import RegisterBus, show, stored
from waferlab.hdl.wse.router import Router
from waferlab.hdl.wse.router.router import REGISTER_PORTS as ROUTER_PORTS
from waferlab.hdl.wse.scheduler import REGISTER_PORTS as SCHEDULER_PORTS
from waferlab.hdl.wse.scheduler import Scheduler
from waferlab.hdl.wse.tensor.engine import REGISTER_PORTS as TENSOR_PORTS
from waferlab.hdl.wse.tensor.engine import TensorEngine


class Tile(Component):
    """The blocks and the wires between them.

    `trace` adds the port that lockstep reads, and `probe` the part of it that goes on an FPGA.
    """

    def __init__(self, arch: Arch, *, trace: bool = False, probe: bool = False) -> None:
        self._arch, self._traced, self._probed = arch, trace, probe
        super().__init__(tile_signature(arch, trace=trace, probe=probe))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch = self._arch
        config = core_config(arch)
        if config.fpu:
            config = replace(config, fma_latency=FMA_LATENCY)  # that of the engine's lanes
        m.submodules.router = self._router = Router(arch)
        m.submodules.filters = self._filters = Filters(arch)
        m.submodules.input_queues = self._inputs = InputQueues(arch)
        m.submodules.output_queues = self._outputs = OutputQueues(arch)
        m.submodules.host_port = self._host = HostPort(arch)
        m.submodules.scheduler = self._scheduler = Scheduler(arch)
        m.submodules.core = self._core = Core(config)
        m.submodules.tensor = self._tensor = TensorEngine(arch)
        m.submodules.memory = self._memory = MemorySystem(arch)
        m.submodules.registers = self._registers = RegisterBus(arch)
        m.submodules.faults = self._faults = FaultLatch()
        m.submodules.clock = self._clock = Clock(stopwatch=arch.stopwatch)

        self._connect_fabric(m)
        self._connect_core(m)
        self._connect_memory(m)
        self._connect_registers(m)
        self._connect_faults(m)
        engine = self._core, self._scheduler, self._tensor
        self._working = named(m, "engine_awake", ~Cat(block.asleep for block in engine).all())
        counters = [self._add_events(m)] if arch.event_counters else []
        if arch.random:
            self._add_random(m)
        # A block that only follows the others, such as the filters, has no say of its own.
        voters = self._router, self._outputs, self._host, self._memory, *engine, *counters
        changes = self._faults.event.valid | self._inputs.flushing.any()
        m.d.comb += [
            self.asleep.eq(Cat(block.asleep for block in voters).all() & ~changes),
            self.busy.eq(self._scheduler.busy),
        ]
        in_use = Cat(bank.enable for bank in self.banks).any()
        m.d.sync += Assert(~(self.asleep & in_use), "the tile uses its SRAM while asleep")
        if self._traced:
            events = self._trace_events()
            m.d.comb += [Value.cast(self.trace[name]).eq(each) for name, each in events.items()]
        if self._probed:
            events = self._trace_events()
            m.d.comb += [Value.cast(self.probe[name]).eq(events[name]) for name in PROBE.fields]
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

        down, filters, scheduler = router.ramp_out, self._filters, self._scheduler
        engine_colors = named(m, "engine_colors", ~host.stream_out)
        for_engine = named(m, "for_engine", engine_colors.bit_select(down.wavelet.color, 1))
        m.d.comb += [
            router.edges.eq(self.edges),
            router.x.eq(self.x),
            router.y.eq(self.y),
            down.ready.eq((inputs.room | filters.closed) & engine_colors | host.room),
            filters.valid.eq(down.valid & for_engine),
            filters.wavelet.eq(down.wavelet),
            inputs.arrives.eq(filters.valid),
            inputs.kept.eq(filters.keep),
            inputs.wavelet.eq(down.wavelet),
            host.push.eq(down.valid & ~for_engine),
            host.wavelet.eq(down.wavelet),
            host.x.eq(self.x),
            tensor.unread.eq(inputs.unread),
            scheduler.messages_on.eq(router.message_colors.any()),
            scheduler.arrived.eq(inputs.unread & ~tensor.reading),
            scheduler.calls_teardown.eq(
                Cat(router.tears_down, inputs.flushing, self._outputs.flushing).any()
            ),
        ]
        for reader in (tensor, scheduler):
            m.d.comb += [reader.bindings.eq(inputs.bindings), reader.control.eq(inputs.control)]

    def _connect_core(self, m: Module) -> None:
        core, scheduler, tensor = self._core, self._scheduler, self._tensor
        if self._arch.scalar_fpu:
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
            scheduler.nudges.eq(tensor.nudges),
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
        inputs, outputs = self._inputs, self._outputs
        for block, names in (
            (self._router, ROUTER_PORTS),
            (self._filters, FILTER_PORTS),
            (outputs, ("flush", "flushed")),
            (scheduler, SCHEDULER_PORTS),
            (tensor, TENSOR_PORTS),
            (self._clock, ("cycle", "timestamp", "timer_control")),
        ):
            for name in names:
                wiring.connect(m, getattr(bus, name), getattr(block, name))
        for port, block_port in (
            (bus.input_queue, inputs.registers),
            (bus.input_flush, inputs.flush),
            (bus.input_flushed, inputs.flushed),
            (bus.output_queue, outputs.bindings),
            (bus.task, scheduler.entries),
            (bus.blocked, scheduler.blocks),
        ):
            wiring.connect(m, port, block_port)

        record = self._faults.record
        for port, shown in (
            (bus.status, Cat(self.busy, ~core.idle, self.halted)),
            (bus.pc, core.pc),
            (bus.fault_cause, record.cause),
            (bus.fault_pc, record.pc),
            (bus.fault_detail, record.detail),
            (bus.pe_x, self.x),
            (bus.pe_y, self.y),
            (bus.threads_live, tensor.live),
            (bus.activated, scheduler.activated),
            (bus.unread, inputs.unread),
            (bus.held, self._router.held),
            (bus.queues_empty, inputs.empty | outputs.empty << 16),
            (bus.queues_full, inputs.full | outputs.full << 16),
        ):
            show(m, port, shown)

        code_end = stored(m, bus.code_end, "code_end", 16)
        stack_limit = stored(m, bus.stack_limit, "stack_limit", 16)
        stream_out = stored(m, bus.stream_out, "stream_out", self._arch.program_colors)
        m.d.comb += [
            core.code_end.eq(code_end),
            core.stack_limit.eq(stack_limit),
            tensor.code_end.eq(code_end),
            self._clock.now.eq(self.cycle),
            self._clock.reads.eq(bus.access.valid & ~bus.access.write),
            self._clock.address.eq(bus.access.address),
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
        # `refused` is an OR, and `trapped` hides it.
        one_refusal = (scheduler.refusal.as_value() == 0) | (tensor.refusal.as_value() == 0)
        m.d.sync += Assert(one_refusal, "the scheduler and the tensor engine both refuse")
        with m.If(core.extension.refuse):
            m.d.sync += Assert(core.extension.valid, "a refusal has no instruction")
            m.d.sync += Assert(~core.fault.valid, "an instruction both faults and is refused")

    def _add_random(self, m: Module) -> None:
        m.submodules.random = random = RandomGenerator()
        wiring.connect(m, self._registers.random, random.registers)
        m.d.comb += [
            random.step.eq(Decoder(self._arch, self._scheduler.issue).executes("rand.next")),
            random.position.eq(self.y << 16 | self.x),
        ]

    def _add_events(self, m: Module) -> EventCounters:
        core, tensor, memory, awake = self._core, self._tensor, self._memory, self._working
        m.submodules.events = events = EventCounters()
        wiring.connect(m, self._registers.events, events.registers)
        links = (getattr(self._router, f"{side.name.lower()}_out") for side in COMPASS)
        hops = Cat(link.valid & (link.wavelet.color < self._arch.program_colors) for link in links)
        amounts = {
            Event.AWAKE_CYCLES: awake,
            Event.STALLED_CYCLES: ~awake & (~core.idle | tensor.live.any()) & ~self.halted,
            Event.BANK_CONFLICT_CYCLES: tensor.waits_for_bank | memory.core_waits,
            Event.INSTRUCTIONS: core.retire.valid,
            Event.MULTIPLY_ADDS: tensor.multiply_adds,
            Event.SRAM_ACCESSES: memory.banks_used,
            Event.HOPS: ones_in(hops),
        }
        m.d.comb += [events.amounts[event].eq(amounts[event]) for event in Event]
        m.d.comb += events.cycle.eq(self.cycle)
        return events

    def _trace_events(self) -> dict[str, Value]:
        events: dict[str, Value] = {
            "writeback": self._core.writeback,
            "result": self._tensor.result,
            "push": self._tensor.push,
            "obeyed": self._router.obeyed,
            "flushed": self._outputs.flushing,
            "input_flushed": self._inputs.flushing,
            "doubled": self._router.doubled,
            "ramp_source": self._outputs.source,
            "task": self._scheduler.picked,
            "retire": self._core.retire,
            "started": self._tensor.started,
            "access": self._memory.access,
            "beat": self._tensor.beat,
            "ended": self._tensor.ended,
            "fault": self._faults.event,
            "hold": self.hold,
            "busy": self.busy,
            "asleep": self.asleep,
            "working": self._working,
            "clock": self.cycle,
        }
        for way in Direction:
            side = way.name.lower()
            leaving, arriving = (getattr(self._router, f"{side}_{end}") for end in ("out", "in"))
            wavelet, color = arriving.wavelet, self._router.entering[way]
            events[f"out_{side}"] = Cat(leaving.valid, leaving.wavelet)
            events[f"in_{side}"] = Cat(arriving.valid, wavelet.payload, color, wavelet.control)
        return events
