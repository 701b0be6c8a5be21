"""The threads' contexts, and whose turn it is."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import EXTENT_BITS, Priority, Wavelets
from waferlab.firmware.wse.registers import THREAD_CHANNELS, THREAD_OPERANDS, MainPriority
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.register_bus import show, stored
from waferlab.hdl.wse.tensor.context import (
    FIFO_OPERANDS,
    PROGRESS,
    Place,
    launch_layout,
    needs_layout,
    plan_layout,
)

REGISTER_PORTS = (
    *("thread_pc", "thread_left", "thread_colors", "thread_length", "thread_queues"),
    *("undone", "stopped", "threads_blocked", "main_priority"),
)


def _at_most_a_halfword(count: Value) -> Value:
    return Mux(count[16:].any(), 0xFFFF, count)


class Turn(wiring.Signature):
    """The thread whose turn it is. If it is `runnable`, it keeps the turn until it `steps`."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "thread": Out(range(arch.threads)),
                "runnable": Out(1),
                "plan": Out(plan_layout(arch)),
                "progress": Out(PROGRESS),
                "steps": In(1),
                "ends": In(1),
                "stopped": In(1),  # for want of an element
                "next_progress": In(PROGRESS),
            }
        )


class Threads(Component):
    """Chooses a thread one cycle ahead, and stays with the last one while none can run.

    So a lone thread takes a wavelet in the cycle in which it arrives. A launch and a step never
    share a cycle, because they share the contexts' write port.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "launches": In(1),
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
        progress = RegisterFile(m, "progress", shape=PROGRESS, depth=arch.threads)
        plans.write(launch.thread, launch.plan, when=self.launches)
        progress.write(
            Mux(self.launches, launch.thread, turn.thread),
            Mux(self.launches, launch.progress, turn.next_progress),
            when=self.launches | turn.steps,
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
        self._choose(m, self._track_needs(m))
        self._show(m, plans, progress)
        return m

    def _show(self, m: Module, plans: RegisterFile, progress: RegisterFile) -> None:
        index = self.thread_pc.index  # the arrays are aligned alike
        plan, left = plans.read(index), progress.read(index).left
        channels = [plan[name] for name in THREAD_CHANNELS.fields]
        places: Any = Signal(struct(THREAD_OPERANDS))
        m.d.comb += [
            places.dest.eq(plan.sending.queue),
            places.endless.eq(plan.endless),
            places.packed.eq(Cat(each.wavelets == Wavelets.PACKED for each in channels)),
            self.thread_pc.read_data.eq(plan.pc),
            self.thread_left.read_data.eq(_at_most_a_halfword(left)),
            self.thread_length.read_data.eq(_at_most_a_halfword(plan.length)),
            self.thread_colors.read_data.eq(Cat(each.color for each in channels)),
            self.thread_queues.read_data.eq(places),
        ]
        for name in FIFO_OPERANDS:
            with m.If(plan[name].place == Place.FIFO):
                m.d.comb += [places[name].eq(plan[name].fifo), places[f"{name}_is_fifo"].eq(1)]

        turn = self.turn
        last_undone = Signal(EXTENT_BITS)
        last_stopped = Signal()
        with m.If(turn.ends & (turn.thread == self._arch.main_thread)):
            m.d.sync += [last_undone.eq(turn.next_progress.left), last_stopped.eq(turn.stopped)]
        show(m, self.undone, last_undone)
        show(m, self.stopped, last_stopped)

    def _track_needs(self, m: Module) -> Value:
        """Returns a bit for each thread that has all that it needs."""
        turn, launch = self.turn, self.launch
        missing = named(m, "missing", ~self.available.as_value())
        blocked = stored(m, self.threads_blocked, "blocked", self._arch.microthreads)
        all_needs, ready = [], []
        for thread in range(self._arch.threads):
            needs = Signal(len(missing), name=f"needs{thread}")
            with m.If(self.launches | turn.ends):
                with m.If(self.launches & (launch.thread == thread)):
                    # An empty operation needs nothing, and is over before the next can be launched.
                    m.d.sync += [
                        self.live[thread].eq(1),
                        needs.eq(Mux(launch.progress.left == 0, 0, launch.needs)),
                    ]
                with m.Elif(turn.ends & (turn.thread == thread)):
                    m.d.sync += [self.live[thread].eq(0), needs.eq(0)]
            all_needs.append(needs)
            held = blocked[thread] & needs.any() if thread < len(blocked) else 0
            ready.append(~((needs & missing).any() | held))
        m.d.comb += self.in_use.eq(any_of(all_needs))
        return named(m, "ready", Mux(self.halted, 0, self.live & Cat(ready)))

    def _ranks(self, m: Module, main: Value) -> dict[Priority, Value]:
        """The threads of each priority. The main thread may lie between two."""
        count, launch = self._arch.microthreads, self.launch
        asked = launch.plan.settings.priority
        default = Priority.HIGH if self._arch.generation == 3 else Priority.LOW
        priority = Mux(asked == Priority.DEFAULT, default, asked)
        high = Signal(count)
        medium = Signal(count)
        with m.If(self.launches):
            m.d.sync += [
                high.bit_select(launch.thread, 1).eq(priority == Priority.HIGH),
                medium.bit_select(launch.thread, 1).eq(priority == Priority.MEDIUM),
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

        # An arbiter for each priority, so that turns at one do not upset the order at another.
        arbiters = []
        main_priority = stored(m, self.main_priority, "main_priority", 2)
        for priority, members in self._ranks(m, main_priority).items():
            m.submodules[f"{priority.name.lower()}_arbiter"] = arbiter = RoundRobin(len(members))
            m.d.comb += [arbiter.requests.eq(ready & members), arbiter.advance.eq(0)]
            arbiters.append(arbiter)
        high, medium, low = arbiters

        def serve(arbiter: RoundRobin) -> None:
            m.d.sync += turn.thread.eq(arbiter.index)
            m.d.comb += arbiter.advance.eq(1)

        with m.If(self.launches):
            m.d.sync += [turn.thread.eq(self.launch.thread), fresh.eq(1)]
        with m.If(moves_on):
            m.d.sync += fresh.eq(0)
            with m.If(high.valid):
                serve(high)
            with m.Elif(
                medium.valid & ~(ready[main] & (main_priority == MainPriority.MEDIUM_HIGH))
            ):
                serve(medium)
            with m.Elif(ready[main]):
                m.d.sync += turn.thread.eq(main)
            with m.Elif(low.valid):
                serve(low)
        m.d.comb += [
            turn.runnable.eq(ready.bit_select(turn.thread, 1)),
            self.stall_core.eq(fresh | self.live[main]),
            self.asleep.eq(~fresh & ~ready.any() & high.settled & medium.settled & low.settled),
        ]
