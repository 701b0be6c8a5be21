"""Each task's entry point, and whether it is activated or blocked."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import TASK_ENTRY, TASKS, TEARDOWN_TASK, Fault
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.decode import REFUSAL, Decoder, Issue, refuse_first
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.register_bus import show

WORD_BITS = TASK_ENTRY.widths["word"]

NUDGE = data.StructLayout({"valid": 1, "task": 5})  # NO_TASK names no bit, and so does nothing

# What a beat does to tasks. It activates one as its thread ends, and one for each FIFO.
NUDGES = data.StructLayout({"activate": data.ArrayLayout(NUDGE, 3), "unblock": NUDGE})


class TaskTable(Component):
    """The vectors have a bit for each task. `word` is the entry point of the last `fetched` one."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                "refusal": Out(REFUSAL),
                "nudges": In(NUDGES),
                "calls_teardown": In(1),
                "started": In(TASKS),
                "fetches": In(1),
                "fetched": In(range(TASKS)),
                "word": Out(WORD_BITS),
                **dict.fromkeys(("bound", "is_data", "activated", "blocked"), Out(TASKS)),
                **dict.fromkeys(("entries", "blocks"), In(RegisterPort())),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        self._keep_entries(m)
        self._keep_states(m)
        return m

    def _keep_entries(self, m: Module) -> None:
        port = self.entries
        words = RegisterFile(m, "entry_points", shape=WORD_BITS, depth=TASKS)
        written, read = struct(TASK_ENTRY)(port.write_data), struct(TASK_ENTRY)(port.read_data)
        words.write(port.index, written.word, when=port.write)
        m.d.comb += [
            read.word.eq(words.read(port.index)),
            self.word.eq(words.fetch(self.fetched, when=self.fetches)),
        ]
        which = named(m, "entry_written", one_hot(port.index[:5], TASKS, port.write))
        for flags, name in ((self.bound, "bound"), (self.is_data, "data")):
            m.d.sync += flags.eq(Mux(written[name], flags | which, flags & ~which))
            m.d.comb += read[name].eq(flags.bit_select(port.index[:5], 1))

    def _keep_states(self, m: Module) -> None:
        """Later terms win, as in the trace: teardown, start, instruction, register, thread."""
        decoder = Decoder(self._arch, self.issue)
        task = named(m, "task", (self.issue.rs1 + decoder.operand("task.block", "imm"))[:32])
        exists = named(m, "task_exists", task < TASKS)
        activates, blocks, unblocks = (
            named(m, f"{verb}s_task", decoder.executes(f"task.{verb}"))
            for verb in ("activate", "block", "unblock")
        )
        names_task = activates | blocks | unblocks
        refuse_first(m, self.refusal, [(names_task & ~exists, Fault.BAD_TASK, task)])
        bit = named(m, "task_bit", one_hot(task[:5], TASKS, exists))

        port, unblock = self.blocks, self.nudges.unblock
        written = Signal(32)
        m.d.comb += written.eq(self.blocked & ~Mux(unblocks, bit, 0) | Mux(blocks, bit, 0))
        with m.If(port.write):
            m.d.comb += written.word_select(port.index[0], 16).eq(port.write_data)
        show(m, port, self.blocked)
        teardown = (self.calls_teardown & self.bound[TEARDOWN_TASK]) << TEARDOWN_TASK
        m.d.sync += [
            self.blocked.eq(written & ~one_hot(unblock.task, TASKS, unblock.valid)),
            self.activated.eq(
                (self.activated | teardown) & ~self.started
                | Mux(activates, bit, 0)
                | any_of(one_hot(each.task, TASKS, each.valid) for each in self.nudges.activate)
            ),
        ]
