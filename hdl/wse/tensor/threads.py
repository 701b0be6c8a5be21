"""The threads' contexts, and whose turn it is."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import EXTENT_BITS, Priority
from waferlab.firmware.wse.registers import UNDONE, MainPriority
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.register_bus import show, stored
from waferlab.hdl.wse.tensor.context import (
    launch_layout,
    needs_layout,
    plan_layout,
    progress_layout,
)
from waferlab.hdl.wse.tensor.thread_registers import ARRAYS, record_layout, record_of, words_of

REGISTER_PORTS = (*ARRAYS, "undone", "stopped", "threads_blocked", "main_priority")


class Turn(wiring.Signature):
    """The thread whose turn it is. If it is `runnable`, it keeps the turn until it `steps`."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "thread": Out(range(arch.threads)),
                "runnable": Out(1),
                "plan": Out(plan_layout(arch)),
                "progress": Out(progress_layout(arch)),
                "steps": In(1),
                "moves": In(1),  # the step is a beat, which leaves `next_progress`
                "ends": In(1),
                "stopped": In(1),  # for want of an element
                "next_progress": In(progress_layout(arch)),
            }
        )


class Threads(Component):
    """Chooses a thread one cycle ahead, and stays with the last one while none can run.

    So a lone thread takes a wavelet in the cycle in which it arrives. A launch and a step never
    share a cycle, because they share the contexts' write port. `attempt`, which is known long
    before `launches`, gives that port to the launch.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                **dict.fromkeys(("attempt", "launches"), In(1)),
                "launch": In(launch_layout(arch)),
                "halted": In(1),
                "available": In(needs_layout(arch)),
                "turn": Out(Turn(arch)),
                "live": Out(arch.threads),
                "in_use": Out(needs_layout(arch)),
                "stall_core": Out(1),
                **dict.fromkeys(REGISTER_PORTS, In(RegisterPort())),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch, turn, launch = self._arch, self.turn, self.launch
        plans = RegisterFile(m, "plans", shape=plan_layout(arch), depth=arch.threads)
        # The row after the last is never written. It shows a thread that has not run since reset.
        progress = RegisterFile(m, "progress", shape=progress_layout(arch), depth=arch.threads + 1)
        records = RegisterFile(m, "records", shape=record_layout(arch), depth=arch.threads + 1)
        changed = named(m, "changed", Mux(self.attempt, launch.thread, turn.thread))
        plans.write(launch.thread, launch.plan, when=self.launches)
        records.write(launch.thread, record_of(m, arch, launch), when=self.launches)
        progress.write(
            changed,
            Mux(self.attempt, launch.progress, turn.next_progress),
            when=self.launches | turn.moves,
        )
        m.d.comb += [
            turn.plan.eq(plans.read(turn.thread)),
            turn.progress.eq(progress.read(turn.thread)),
        ]
        with m.If(self.launches):
            m.d.sync += [
                Assert(~turn.steps, "a launch and a step share a cycle"),
                Assert(~self.live.bit_select(launch.thread, 1), "a live thread is launched"),
            ]
        m.d.sync += Assert(turn.runnable | ~turn.steps, "a thread steps that cannot run")
        self._choose(m, self._track_needs(m, changed))
        self._show(m, records, progress)
        if UNDONE.count(arch):
            self._show_ending(m)
        return m

    def _show(self, m: Module, records: RegisterFile, progress: RegisterFile) -> None:
        has_run = Signal.like(self.live)
        with m.If(self.launches):
            m.d.sync += has_run.eq(has_run | one_hot(self.launch.thread, len(has_run)))
        index = self.thread_pc.index[: len(self.turn.thread)]  # the arrays are aligned alike
        row = named(m, "shown", Mux(has_run.bit_select(index, 1), index, self._arch.threads))
        words = words_of(m, records.read(row), progress.read(row).left)
        m.d.comb += [getattr(self, name).read_data.eq(word) for name, word in words.items()]

    def _show_ending(self, m: Module) -> None:
        turn = self.turn
        last_undone = Signal(EXTENT_BITS)
        last_stopped = Signal()
        with m.If(turn.ends & (turn.thread == self._arch.main_thread)):
            m.d.sync += [last_undone.eq(turn.next_progress.left), last_stopped.eq(turn.stopped)]
        show(m, self.undone, last_undone)
        show(m, self.stopped, last_stopped)

    def _track_needs(self, m: Module, changed: Value) -> Value:
        """Returns a bit for each thread that has all that it needs."""
        arch, launch = self._arch, self.launch
        missing = named(m, "missing", ~self.available.as_value())
        blocked: Value = Const(0, 0)
        if arch.priorities:
            blocked = stored(m, self.threads_blocked, "blocked", arch.microthreads)
        # An empty operation needs nothing, and is over before the next can be launched.
        needed = named(m, "needed", Mux(self.attempt & ~launch.empty, launch.needs, 0))
        all_needs, ready = [], []
        for thread in range(arch.threads):
            needs = Signal(len(missing), name=f"needs{thread}")
            with m.If(self.launches | self.turn.ends), m.If(changed == thread):
                m.d.sync += [self.live[thread].eq(self.attempt), needs.eq(needed)]
            all_needs.append(needs)
            held = blocked[thread] & needs.any() if thread < len(blocked) else 0
            ready.append(~((needs & missing).any() | held))
        m.d.comb += self.in_use.eq(any_of(all_needs))
        return named(m, "ready", Mux(self.halted, 0, self.live & Cat(ready)))

    def _ranks(self, m: Module, main: Value) -> dict[Priority, Value]:
        """The threads of each priority, from the highest. The main thread may lie between two."""
        count, launch = self._arch.microthreads, self.launch
        default = Priority.HIGH if self._arch.generation == 3 else Priority.LOW
        if not self._arch.priorities:
            return {default: Const((1 << count) - 1, count + (default is Priority.HIGH))}
        asked = launch.plan.settings.priority
        priority = Mux(asked == Priority.DEFAULT, default, asked)
        high = Signal(count)
        medium = Signal(count)
        for thread in range(count):
            with m.If(self.launches), m.If(launch.thread == thread):
                m.d.sync += [
                    high[thread].eq(priority == Priority.HIGH),
                    medium[thread].eq(priority == Priority.MEDIUM),
                ]
        return {
            Priority.HIGH: Cat(high, main == MainPriority.HIGH),
            Priority.MEDIUM: Cat(medium, main == MainPriority.MEDIUM),
            Priority.LOW: ~(high | medium),
        }

    def _choose(self, m: Module, ready: Value) -> None:
        turn, main = self.turn, self._arch.main_thread
        fresh = Signal()  # the core waits until a new thread has had its first turn
        moves_on = named(m, "moves_on", (turn.steps | ~turn.runnable) & ~self.launches)

        main_priority: Value = Const(MainPriority.MEDIUM_LOW)
        if self._arch.priorities:
            main_priority = stored(m, self.main_priority, "main_priority", 2)
        yields_to_main = {
            Priority.HIGH: Const(0),
            Priority.MEDIUM: ready[main] & (main_priority == MainPriority.MEDIUM_HIGH),
            Priority.LOW: ready[main],
        }
        with m.If(self.launches):
            m.d.sync += [turn.thread.eq(self.launch.thread), fresh.eq(1)]
        with m.If(moves_on):
            m.d.sync += fresh.eq(0)
            with m.If(ready[main]):
                m.d.sync += turn.thread.eq(main)

        # An arbiter for each priority, so that turns at one do not upset the order at another.
        outranked: Value = Const(0)
        settled = []
        for priority, members in self._ranks(m, main_priority).items():
            m.submodules[f"{priority.name.lower()}_arbiter"] = arbiter = RoundRobin(len(members))
            wins = arbiter.valid & ~outranked & ~yields_to_main[priority]
            m.d.comb += [arbiter.requests.eq(ready & members), arbiter.advance.eq(moves_on & wins)]
            with m.If(arbiter.advance):
                m.d.sync += turn.thread.eq(arbiter.index)
            outranked |= arbiter.valid
            settled.append(arbiter.settled)
        m.d.comb += [
            turn.runnable.eq(ready.bit_select(turn.thread, 1)),
            self.stall_core.eq(fresh | self.live[main]),
            self.asleep.eq(~fresh & ~ready.any() & Cat(settled).all()),
        ]
