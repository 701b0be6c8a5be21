"""Each task's entry point, and whether it is activated or blocked."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import TASK_ENTRY, TASKS, TEARDOWN_TASK, Fault
from waferlab.hdl.lib.component import Component, Interface, struct
from waferlab.hdl.lib.logic import any_of, decoded, named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.lib.wipe import wipe
from waferlab.hdl.wse.decode import REFUSAL, Decoder, Issue, refuse_first
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.register_bus import show

WORD_BITS = TASK_ENTRY.widths["word"]

NUDGE = data.StructLayout({"valid": 1, "task": 5})  # NO_TASK names no bit, and so does nothing

# What a beat does to tasks. It activates one as its thread ends, and one for each FIFO.
NUDGES = data.StructLayout({"activate": data.ArrayLayout(NUDGE, 3), "unblock": NUDGE})


def keep_entries(m: Module, port: Interface[RegisterPort], depth: int, index: Value) -> Any:
    """Keep a table of entry points behind a port, and return the one at `index`."""
    entries = RegisterFile(m, "entry_points", shape=struct(TASK_ENTRY), depth=depth)
    wiping = wipe(m, depth)
    address = Mux(wiping.active, wiping.address, port.index)
    entries.write(address, Mux(wiping.active, 0, port.write_data), when=wiping.active | port.write)
    m.d.comb += port.read_data.eq(entries.read(port.index))
    return entries.read(index)


class TaskTable(Component):
    """The vectors have a bit for each task. `entry` is that of the `chosen` one, which `starts`."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                "refusal": Out(REFUSAL),
                "nudges": In(NUDGES),
                "calls_teardown": In(1),
                "chosen": In(range(TASKS)),
                "starts": In(1),
                "entry": Out(struct(TASK_ENTRY)),
                **dict.fromkeys(("takes_data", "activated", "blocked"), Out(TASKS)),
                **dict.fromkeys(("entries", "blocks"), In(RegisterPort())),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.entry.eq(keep_entries(m, self.entries, TASKS, self.chosen))
        self._keep_states(m, teardown_bound=self._copy_flags(m))
        return m

    def _copy_flags(self, m: Module) -> Signal:
        """Those that are needed before a task is chosen. Returns whether teardown has a task."""
        port, teardown_bound = self.entries, Signal()
        written = struct(TASK_ENTRY)(port.write_data)
        with m.If(port.write), m.Switch(port.index[:5]):
            for task in range(TASKS):
                with m.Case(task):
                    m.d.sync += self.takes_data[task].eq(written.bound & written.data)
                    if task == TEARDOWN_TASK:
                        m.d.sync += teardown_bound.eq(written.bound)
        return teardown_bound

    def _keep_states(self, m: Module, *, teardown_bound: Value) -> None:
        """Later terms win, as in the trace: teardown, start, instruction, register, thread."""
        decoder = Decoder(self._arch, self.issue)
        rs1, offset = self.issue.rs1, decoder.operand("task.block", "imm")
        task = named(m, "task", (rs1[:16] + offset)[:16])
        # The offset has five bits, so only an rs1 within 32 of zero can make a sum below 32.
        near_zero = ~rs1[5:].any() | rs1[5:].all()
        exists = named(m, "task_exists", near_zero & ~task[5] & (task[:5] != TASKS))
        activates, blocks, unblocks = (
            named(m, f"{verb}s_task", decoder.executes(f"task.{verb}"))
            for verb in ("activate", "block", "unblock")
        )
        names_task = activates | blocks | unblocks
        refuse_first(m, self.refusal, [(names_task & ~exists, Fault.BAD_TASK, task)])
        activating = decoded(m, "activating", task[:5], TASKS, activates & exists)
        changing = decoded(m, "changing", task[:5], TASKS, (blocks | unblocks) & exists)

        def nudged(name: str, nudge: Any) -> Signal:
            return decoded(m, name, nudge.task, TASKS, nudge.valid)

        port = self.blocks
        written = Signal(32)
        m.d.comb += written.eq(Mux(blocks, self.blocked | changing, self.blocked & ~changing))
        for half in range(2):
            with m.If(port.write & (port.index[0] == half)):
                m.d.comb += written.word_select(half, 16).eq(port.write_data)
        show(m, port, self.blocked)
        teardown = (self.calls_teardown & teardown_bound) << TEARDOWN_TASK
        started = decoded(m, "started", self.chosen, TASKS, self.starts)
        nudges = (nudged(f"nudge{at}", each) for at, each in enumerate(self.nudges.activate))
        m.d.sync += [
            self.blocked.eq(written & ~nudged("unblocking", self.nudges.unblock)),
            self.activated.eq((self.activated | teardown) & ~started | activating | any_of(nudges)),
        ]
