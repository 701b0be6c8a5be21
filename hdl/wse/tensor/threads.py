"""The threads' contexts, and whose turn it is."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.tensor.context import PLAN, PROGRESS, launch_layout, needs_layout


class Turn(wiring.Signature):
    """The thread whose turn it is. If it is `runnable`, it keeps the turn until it `steps`."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "thread": Out(range(arch.threads)),
                "runnable": Out(1),
                "plan": Out(PLAN),
                "progress": Out(PROGRESS),
                "steps": In(1),
                "ends": In(1),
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
                **{name: In(RegisterPort()) for name in ("pcs", "lefts", "colors")},
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch, turn, launch = self._arch, self.turn, self.launch
        plans = RegisterFile(m, "plans", shape=PLAN, depth=arch.threads)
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
        self._choose(m, self._track_needs(m))

        # The three arrays are aligned alike, so one index serves them all.
        index = self.pcs.index
        plan, live = plans.read(index), self.live.bit_select(index, 1)
        with m.If(live):
            m.d.comb += [
                self.pcs.read_data.eq(plan.pc),
                self.lefts.read_data.eq(progress.read(index).left),
                self.colors.read_data.eq(Cat(plan.dest.color, plan.src0.color, plan.src1.color)),
            ]
        return m

    def _track_needs(self, m: Module) -> Value:
        """Returns a bit for each thread that has all that it needs."""
        turn, launch = self.turn, self.launch
        missing = named(m, "missing", ~self.available.as_value())
        all_needs, ready = [], []
        for thread in range(self._arch.threads):
            needs = Signal(len(missing), name=f"needs{thread}")
            with m.If(self.launches & (launch.thread == thread)):
                # An empty operation needs nothing, and is over before the next can be launched.
                m.d.sync += [
                    self.live[thread].eq(1),
                    needs.eq(Mux(launch.progress.left == 0, 0, launch.needs)),
                ]
            with m.Elif(turn.ends & (turn.thread == thread)):
                m.d.sync += [self.live[thread].eq(0), needs.eq(0)]
            all_needs.append(needs)
            ready.append(~(needs & missing).any())
        m.d.comb += self.in_use.eq(any_of(all_needs))
        return named(m, "ready", Mux(self.halted, 0, self.live & Cat(ready)))

    def _choose(self, m: Module, ready: Value) -> None:
        turn, main = self.turn, self._arch.main_thread
        m.submodules.arbiter = arbiter = RoundRobin(self._arch.microthreads)
        fresh = Signal()  # the core waits until a new thread has had its first turn
        moves_on = named(m, "moves_on", turn.steps | ~turn.runnable)
        m.d.comb += [
            turn.runnable.eq(ready.bit_select(turn.thread, 1)),
            arbiter.requests.eq(ready[:main]),
            arbiter.advance.eq(moves_on & ~ready[main] & ~self.launches),
            self.stall_core.eq(fresh | self.live[main]),
            self.asleep.eq(~fresh & ~ready.any() & arbiter.settled),
        ]
        with m.If(self.launches):
            m.d.sync += [turn.thread.eq(self.launch.thread), fresh.eq(1)]
        with m.Elif(moves_on):
            m.d.sync += fresh.eq(0)
            with m.If(ready[main]):
                m.d.sync += turn.thread.eq(main)
            with m.Elif(arbiter.valid):
                m.d.sync += turn.thread.eq(arbiter.index)
