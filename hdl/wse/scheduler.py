"""Chooses the next task for the core."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.core import ADDRESS_BITS
from waferlab.firmware.wse.fabric import MESSAGE_COLORS, RAMP
from waferlab.firmware.wse.registers import CONTROL_TASKS, TASKS, Fault
from waferlab.firmware.wse.trace import LAUNCH_TASK, PENDING_CONTROL_TASK, TASK_START
from waferlab.hdl.lib.arbiter import TwoClasses, WideRoundRobin
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.riscv.ports import start_layout
from waferlab.hdl.wse.control_tasks import REGISTER_PORTS as CONTROL_PORTS
from waferlab.hdl.wse.control_tasks import ControlTasks
from waferlab.hdl.wse.decode import REFUSAL, Decoder, Issue, refuse_first
from waferlab.hdl.wse.input_queues import QueueReader, bindings_layout, by_queue
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.register_bus import stored
from waferlab.hdl.wse.task_table import NUDGES, WORD_BITS, TaskTable

REGISTER_PORTS = (*CONTROL_PORTS, "high_priority", "launch")


class Scheduler(Component):
    """A task reaches the core a cycle after `picked`.

    A control wavelet that has been taken stays on `queues.payload` until its task starts, since
    nothing else is taken before then.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                "refusal": Out(REFUSAL),
                "stop": Out(1),
                "nudges": In(NUDGES),
                "calls_teardown": In(1),
                "arrived": In(arch.program_colors),  # unread, and not a thread's to read
                "control": In(arch.program_colors),
                "messages_on": In(1),
                "bindings": In(bindings_layout(arch.input_queues)),
                "queues": Out(QueueReader()),
                "may_start": In(1),
                "picked": Out(struct(TASK_START)),
                "bad_pick": Out(REFUSAL),
                "start_valid": Out(1),
                "start": Out(start_layout(ADDRESS_BITS)),
                **dict.fromkeys(("entries", "blocks", *REGISTER_PORTS), In(RegisterPort())),
                "activated": Out(TASKS),
                "busy": Out(1),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.arbiter = arbiter = self._arbiter(m)
        m.submodules.table = table = TaskTable(self._arch)
        for name in ("issue", "entries", "blocks"):
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(table, name))
        m.submodules.control_tasks = control_tasks = ControlTasks(self._arch)
        for name in CONTROL_PORTS:
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(control_tasks, name))
        launch_pending = Signal()
        launch_word = Signal(WORD_BITS)
        took_control = Signal()
        control_entry = control_tasks.entry
        control_pending = named(m, "control_pending", took_control & control_tasks.names_one)

        free = named(m, "free", self.may_start & ~self.start_valid)
        launches = named(m, "launches", free & launch_pending)
        controls = named(m, "controls", free & ~launch_pending & control_pending)
        chooses = named(m, "chooses", free & ~launch_pending & ~control_pending & arbiter.valid)

        arrived, control = (self._channels(m, name) for name in ("arrived", "control"))
        wavelet_tasks = arrived & (table.takes_data | control)
        fed = named(m, "fed", (wavelet_tasks & ~table.activated)[: len(arrived)])
        is_local = named(m, "is_local", ~fed.bit_select(arbiter.index, 1))  # an activation wins
        is_control = control_tasks.diverts
        misactivated = is_local & ~(table.entry.bound & ~table.entry.data)
        checks = [
            (chooses & misactivated, Fault.BAD_TASK, arbiter.index),
            (controls & ~control_entry.bound, Fault.BAD_TASK, control_tasks.index | CONTROL_TASKS),
        ]
        refuse_first(m, self.bad_pick, checks)
        fixed = Mux(launch_pending, LAUNCH_TASK, PENDING_CONTROL_TASK)
        m.d.comb += [
            arbiter.requests.eq((table.activated | wavelet_tasks) & ~table.blocked),
            arbiter.advance.eq(chooses),
            control_tasks.takes.eq(self.queues.pop),
            control_tasks.channel.eq(arbiter.index),
            control_tasks.is_control.eq((fed & control).bit_select(arbiter.index, 1)),
            control_tasks.ends_message.eq(
                self.messages_on & (self.queues.color == MESSAGE_COLORS[RAMP])
            ),
            control_tasks.payload.eq(self.queues.payload),
            table.chosen.eq(arbiter.index),
            table.starts.eq(chooses & ~misactivated),
            table.nudges.eq(self.nudges),
            table.calls_teardown.eq(self.calls_teardown),
            self.refusal.eq(table.refusal),
            self.activated.eq(table.activated),
            self.queues.pop.eq(chooses & ~is_local),
            self.queues.read.eq(self.queues.pop),
            self.queues.color.eq(self._color_of(arbiter.index)),
            self.picked.valid.eq((launches | controls | chooses) & ~self.bad_pick.valid),
            self.picked.id.eq(Mux(chooses, arbiter.index, fixed)),
            self.asleep.eq(
                ~Cat(launches, controls, chooses, self.start_valid).any() & arbiter.settled
            ),
        ]

        has_payload = Signal()
        entry_word = Signal(WORD_BITS)
        other_word = Mux(launch_pending, launch_word, control_entry.word)
        m.d.sync += self.start_valid.eq(self.picked.valid & ~(chooses & is_control))
        with m.If(launches | controls | chooses):
            m.d.sync += [
                has_payload.eq(controls | self.queues.pop),
                entry_word.eq(Mux(launch_pending | control_pending, other_word, table.entry.word)),
                launch_pending.eq(0),
            ]
        with m.If(controls | chooses):
            m.d.sync += took_control.eq(chooses & is_control)
        m.d.comb += [
            self.start.pc.eq(Cat(Const(0, 2), entry_word)),
            self.start.argument.eq(Mux(has_payload, self.queues.payload, 0)),
        ]
        self._serve_host(m, launch_pending, launch_word)
        return m

    def _arbiter(self, m: Module) -> TwoClasses | WideRoundRobin:
        if not self._arch.priorities:
            return WideRoundRobin(TASKS)
        arbiter = TwoClasses(TASKS)
        m.d.comb += arbiter.urgent.eq(stored(m, self.high_priority, "high_priority", TASKS))
        return arbiter

    def _channels(self, m: Module, name: str) -> Signal:
        """An input with a bit for each color, as a bit for each channel."""
        bits = getattr(self, name)
        if self._arch.generation == 3:
            bits = by_queue(self.bindings, bits)
        return named(m, f"{name}_channels", bits)

    def _color_of(self, channel: Value) -> Value:
        if self._arch.generation == 3:
            return select(channel, [each.color for each in self.bindings])
        return channel

    def _serve_host(self, m: Module, launch_pending: Signal, launch_word: Signal) -> None:
        decoder = Decoder(self._arch, self.issue)
        m.d.comb += [
            self.stop.eq(decoder.executes("task.end")),
            self.launch.read_data.eq(Cat(Const(0, 2), launch_word)),
        ]
        with m.If(decoder.executes("host.done")):
            m.d.sync += self.busy.eq(0)
        with m.If(self.launch.write):
            m.d.sync += [
                launch_pending.eq(1),
                launch_word.eq(self.launch.write_data[2:]),
                self.busy.eq(1),
            ]
