"""Checks a tensor instruction and turns it into a thread's context."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.instructions import (
    AUTO_THREAD,
    CHANNEL,
    OPERATION_FIELD,
    SCALAR_IS_SRC1,
    TENSOR,
    TENSOR_OPERATIONS,
    TENSOR_WITH_SCALAR,
    Descriptor,
    Function,
)
from waferlab.firmware.wse.registers import NO_TASK, Fault
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named, one_hot, select
from waferlab.hdl.wse.decode import REFUSAL, Decoder, Issue, gather, refuse_first
from waferlab.hdl.wse.input_queues import bindings_layout
from waferlab.hdl.wse.tensor.context import OPERANDS, Place, launch_layout, needs_layout
from waferlab.hdl.wse.tensor.dsrs import DSR

SETTINGS = data.StructLayout({"armed": 1, "thread": 4, "activate": 5, "unblock": 5})
SYNCHRONOUS = SETTINGS.const({"activate": NO_TASK, "unblock": NO_TASK})


class Launcher(Component):
    """`attempt` is known early in the cycle; `launch` takes effect unless there is a `refusal`."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                **{name: In(DSR) for name in OPERANDS},
                "bindings": In(bindings_layout(arch)),
                "live": In(arch.threads),
                "in_use": In(needs_layout(arch)),
                "attempt": Out(1),
                "launch": Out(launch_layout(arch)),
                "refusal": Out(REFUSAL),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch, word, launch, plan = self._arch, self.issue.instruction, self.launch, self.launch.plan
        settings = self._settings(m)
        with_scalar = named(m, "with_scalar", word[:7] == TENSOR_WITH_SCALAR)
        scalar_is_src1 = (word & SCALAR_IS_SRC1).any()
        m.d.comb += [
            self.attempt.eq(self.issue.valid & (with_scalar | (word[:7] == TENSOR))),
            plan.scalar.eq(self.issue.rs1),
            plan.pc.eq(self.issue.pc),
            plan.completion.activate.eq(settings.activate),
            plan.completion.unblock.eq(settings.unblock),
        ]
        has_lanes = Signal()
        with m.Switch(gather(word, OPERATION_FIELD.pieces)):
            for operation in TENSOR_OPERATIONS:
                with m.Case(operation.code):
                    m.d.comb += [
                        plan.function.eq(operation.function),
                        plan.single.eq(operation.element_bytes == 4),
                        has_lanes.eq(operation.width(arch) > 1),
                    ]

        is_dsr = {
            "src0": (plan.function != Function.MOVE) & ~(with_scalar & ~scalar_is_src1),
            "src1": ~(with_scalar & scalar_is_src1),
            "dest": Value.cast(1),
        }
        is_dsr = {name: named(m, f"{name}_is_dsr", value) for name, value in is_dsr.items()}
        malformed = {name: self._operand(m, name, is_dsr[name]) for name in OPERANDS}
        fabric = {name: plan[name].place == Place.FABRIC for name in OPERANDS}
        queue = {name: self._channel(name).queue for name in OPERANDS}
        extents = self.src0.extent, self.src1.extent, self.dest.extent
        m.d.comb += [
            launch.progress.left.eq(
                Mux(is_dsr["src0"], extents[0], Mux(is_dsr["src1"], *extents[1:]))
            ),
            plan.queue.eq(queue["dest"]),
            plan.wide.eq(has_lanes & ~any_of(self._is_narrow(name) for name in OPERANDS)),
        ]

        automatic = Mux(
            fabric["dest"], queue["dest"], Mux(fabric["src0"], queue["src0"], queue["src1"])
        )
        microthread = named(
            m, "microthread", Mux(settings.thread == AUTO_THREAD, automatic, settings.thread)
        )
        reads0, reads1 = (
            named(m, f"{name}_reads", one_hot(plan[name].color, arch.program_colors))
            for name in ("src0", "src1")
        )
        m.d.comb += [
            launch.thread.eq(Mux(settings.armed, microthread, arch.main_thread)),
            launch.needs.colors.eq(reads0 | reads1),
            launch.needs.queues.eq(one_hot(plan.queue, len(arch.output_queues), fabric["dest"])),
        ]
        no_thread = ~any_of(fabric.values()) | (microthread >= arch.microthreads)
        checks = [
            *((malformed[n], Fault.BAD_DESCRIPTOR, getattr(self, n).number) for n in OPERANDS),
            (settings.armed & no_thread, Fault.BAD_THREAD, 0),
            (self.live.bit_select(launch.thread, 1), Fault.THREAD_IN_USE, microthread),
            ((reads0 & self.in_use.colors).any(), Fault.COLOR_IN_USE, plan.src0.color),
            ((reads1 & (self.in_use.colors | reads0)).any(), Fault.COLOR_IN_USE, plan.src1.color),
            ((launch.needs.queues & self.in_use.queues).any(), Fault.QUEUE_IN_USE, plan.queue),
        ]
        with m.If(self.attempt):
            refuse_first(m, self.refusal, checks)
        return m

    def _settings(self, m: Module) -> Any:
        """What `t.async` left for the next tensor instruction."""
        decoder = Decoder(self._arch, self.issue)
        settings: Any = Signal(SETTINGS, init=SYNCHRONOUS)
        with m.If(decoder.executes("t.async")):
            m.d.sync += settings.armed.eq(1)
            for name in ("thread", "activate", "unblock"):
                m.d.sync += settings[name].eq(decoder.operand("t.async", name))
        with m.Elif(self.attempt | decoder.executes("task.end")):
            m.d.sync += settings.eq(SYNCHRONOUS)
        return settings

    def _channel(self, name: str) -> Any:
        return struct(CHANNEL)(getattr(self, name).base[: CHANNEL.width])

    def _is_narrow(self, name: str) -> Any:
        place, stride = self.launch.plan[name].place, getattr(self, name).stride
        scattered = stride != 1 if name == "dest" else stride > 1
        return (place == Place.FABRIC) | (place == Place.MEMORY) & scattered

    def _operand(self, m: Module, name: str, is_dsr: Value) -> Any:
        """Fill in one operand. Returns whether its descriptor is malformed."""
        arch, dsr, channel = self._arch, getattr(self, name), self._channel(name)
        plan = self.launch.plan
        color = channel.color
        if name == "dest":
            fabric_kind, queues = Descriptor.FABRIC_OUT, len(arch.output_queues)
        else:
            fabric_kind, queues = Descriptor.FABRIC_IN, len(arch.input_queues)
            bound = select(channel.queue, [Mux(b.bound, b.color, NO_COLOR) for b in self.bindings])
            color = named(m, f"{name}_color", Mux(color == NO_COLOR, bound, color))
        in_memory = named(m, f"{name}_in_memory", is_dsr & (dsr.kind == Descriptor.MEMORY))
        on_fabric = named(m, f"{name}_on_fabric", is_dsr & (dsr.kind == fabric_kind))
        m.d.comb += [
            plan[name].place.eq(in_memory | on_fabric << 1),
            plan[name].step.eq(dsr.stride.as_signed() << 1 << plan.single),
            plan[name].packed.eq(plan.wide & (dsr.stride == 1)),
            plan[name].color.eq(Mux(on_fabric, color, NO_COLOR)),
            self.launch.progress[name].eq(dsr.base),
        ]
        good_channel = (
            (dsr.base[CHANNEL.width :] == 0)
            & (channel.queue < queues)
            & (color < arch.program_colors)
        )
        return is_dsr & ~(in_memory & ~dsr.base[0] | on_fabric & good_channel)
