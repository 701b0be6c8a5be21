"""Chooses the next task for the core."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import TASK_ENTRY, TASKS, Fault
from waferlab.firmware.wse.trace import LAUNCH_TASK, TASK_START
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named, one_hot
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.riscv.ports import START
from waferlab.hdl.wse.decode import REFUSAL, Decoder, Issue, refuse_first
from waferlab.hdl.wse.input_queues import QueueReader
from waferlab.hdl.wse.ports import RegisterPort

# What a thread does with its last element. NO_TASK names no bit, and so does nothing.
COMPLETION = data.StructLayout({"activate": 5, "unblock": 5})


class Scheduler(Component):
    """Holds the task table and task states. A task reaches the core a cycle after `picked`."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                "refusal": Out(REFUSAL),
                "stop": Out(1),
                "completes": In(1),
                "completion": In(COMPLETION),
                "arrived": In(arch.program_colors),  # unread, and not a thread's to read
                "queues": Out(QueueReader()),
                "may_start": In(1),
                "picked": Out(struct(TASK_START)),
                "bad_pick": Out(REFUSAL),
                "start_valid": Out(1),
                "start": Out(START),
                "entries": In(RegisterPort()),
                "blocked": In(RegisterPort()),
                "launch": In(RegisterPort()),
                "activated": Out(TASKS),
                "busy": Out(1),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.arbiter = arbiter = RoundRobin(TASKS)
        words = RegisterFile(m, "entry_points", shape=TASK_ENTRY.widths["word"], depth=TASKS)
        bound, is_data, blocked = Signal(TASKS), Signal(TASKS), Signal(TASKS)
        launch_pending, launch_word = Signal(), Signal(TASK_ENTRY.widths["word"])
        self._task_table(m, words, bound, is_data)

        free = named(m, "free", self.may_start & ~self.start_valid)
        launches = named(m, "launches", free & launch_pending)
        chooses = named(m, "chooses", free & ~launch_pending & arbiter.valid)
        misactivated = (arbiter.grant & self.activated & ~(bound & ~is_data)).any()
        refuse_first(m, self.bad_pick, [(chooses & misactivated, Fault.BAD_TASK, arbiter.index)])
        starts = named(m, "starts", chooses & ~misactivated)
        m.d.comb += [
            arbiter.requests.eq((self.activated | bound & is_data & self.arrived) & ~blocked),
            arbiter.advance.eq(chooses),
            self.queues.pop.eq(starts & (arbiter.grant & is_data).any()),
            self.queues.color.eq(arbiter.index),
            self.picked.valid.eq(launches | starts),
            self.picked.id.eq(Mux(launch_pending, LAUNCH_TASK, arbiter.index)),
            self.asleep.eq(
                ~launches & ~chooses & ~self.start_valid & (arbiter.valid | arbiter.settled)
            ),
        ]

        has_payload, is_launch, launched_word = Signal(), Signal(), Signal.like(launch_word)
        m.d.sync += [
            self.start_valid.eq(self.picked.valid),
            has_payload.eq(self.queues.pop),
            is_launch.eq(launches),
        ]
        with m.If(launches):
            m.d.sync += [launch_pending.eq(0), launched_word.eq(launch_word)]
        word = Mux(is_launch, launched_word, words.fetch(arbiter.index, when=chooses))
        m.d.comb += [
            self.start.pc.eq(Cat(Const(0, 2), word)),
            self.start.argument.eq(Mux(has_payload, self.queues.payload, 0)),
        ]

        decoder = Decoder(self._arch, self.issue)
        self._task_states(m, decoder, blocked, started=Mux(starts, arbiter.grant, 0))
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
        return m

    def _task_table(self, m: Module, words: RegisterFile, bound: Signal, is_data: Signal) -> None:
        port = self.entries
        written, read = struct(TASK_ENTRY)(port.write_data), struct(TASK_ENTRY)(port.read_data)
        words.write(port.index, written.word, when=port.write)
        m.d.comb += read.word.eq(words.read(port.index))
        which = named(m, "entry_written", one_hot(port.index, TASKS, port.write))
        for flags, name in ((bound, "bound"), (is_data, "data")):
            m.d.sync += flags.eq(Mux(written[name], flags | which, flags & ~which))
            m.d.comb += read[name].eq(flags.bit_select(port.index, 1))

    def _task_states(self, m: Module, decoder: Decoder, blocked: Signal, *, started: Any) -> None:
        """Later terms win, in the order of the trace: start, instruction, register, thread."""
        task = named(m, "task", (self.issue.rs1 + decoder.operand("task.block", "imm"))[:32])
        exists = named(m, "task_exists", task < TASKS)
        activates, blocks, unblocks = (
            named(m, f"{verb}s", decoder.executes(f"task.{verb}"))
            for verb in ("activate", "block", "unblock")
        )
        names_task = activates | blocks | unblocks
        refuse_first(m, self.refusal, [(names_task & ~exists, Fault.BAD_TASK, task)])
        bit = named(m, "task_bit", one_hot(task[:5], TASKS, exists))

        port, done = self.blocked, self.completion
        commanded = named(m, "commanded", blocked & ~Mux(unblocks, bit, 0) | Mux(blocks, bit, 0))
        written = Signal(32)
        m.d.comb += [
            written.eq(commanded),
            port.read_data.eq(blocked.word_select(port.index[0], 16)),
        ]
        with m.If(port.write):
            m.d.comb += written.word_select(port.index[0], 16).eq(port.write_data)
        m.d.sync += [
            blocked.eq(written & ~one_hot(done.unblock, TASKS, self.completes)),
            self.activated.eq(
                self.activated & ~started
                | Mux(activates, bit, 0)
                | one_hot(done.activate, TASKS, self.completes)
            ),
        ]
