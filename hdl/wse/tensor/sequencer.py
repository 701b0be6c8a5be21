"""Decides whether the thread whose turn it is starts a beat, and of how many elements."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import Fault
from waferlab.firmware.wse.trace import BEAT, DATAPATH_STAGES
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.wse.decode import REFUSAL, refuse_first
from waferlab.hdl.wse.memory import banking
from waferlab.hdl.wse.tensor.address import AddressGenerator
from waferlab.hdl.wse.tensor.context import OPERANDS, SOURCES
from waferlab.hdl.wse.tensor.datapath import beat_layout
from waferlab.hdl.wse.tensor.threads import Turn


class Sequencer(Component):
    """A beat that starts is certain to finish, so everything that could stop it is checked here.

    When the two sources share a bank, src1 is read a cycle early and `holding` keeps the banks
    from changing under it.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch, self._banking = arch, banking(arch)
        window = self._banking.window
        super().__init__(
            {
                "turn": In(Turn(arch)),
                "pause": In(1),
                "code_end": In(16),
                "writes": In(window).array(DATAPATH_STAGES),  # of earlier beats, youngest first
                **{f"{name}_window": Out(window) for name in SOURCES},
                "reads_src1": Out(1),
                "holding": Out(1),
                "beat": Out(beat_layout(arch)),
                "event": Out(struct(BEAT)),
                "refusal": Out(REFUSAL),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        banks, turn, beat = self._banking, self.turn, self.beat
        plan, progress = turn.plan, turn.progress
        wants = named(m, "wants", turn.runnable & ~self.pause)
        empty = named(m, "empty", progress.left == 0)

        walkers = {name: AddressGenerator(self._arch) for name in OPERANDS}
        for name, walker in walkers.items():
            m.submodules[name] = walker
            m.d.comb += [
                walker.operand.eq(plan[name]),
                walker.single.eq(plan.single),
                walker.address.eq(progress[name]),
                walker.active.eq(wants),
                walker.length.eq(beat.length),
                turn.next_progress[name].eq(walker.next_address),
            ]
        src0, src1, dest = walkers.values()

        writes_memory = dest.window[0].used | dest.window[1].used
        outside = {name: walker.outside for name, walker in walkers.items()}
        outside["dest"] |= writes_memory & (progress.dest < self.code_end)
        with m.If(wants & ~empty):
            checks = [(outside[name], Fault.BAD_ADDRESS, progress[name]) for name in OPERANDS]
            refuse_first(m, self.refusal, checks)

        *unwritten, written_now = self.writes
        blocked0, blocked1 = (
            named(
                m,
                f"{name}_blocked",
                banks.collide(walkers[name].window, written_now)
                | any_of(banks.overlap(walkers[name].window, write) for write in unwritten),
            )
            for name in SOURCES
        )
        share_a_bank = named(m, "share_a_bank", banks.collide(src0.window, src1.window))
        legal = named(m, "legal", wants & ~empty & ~self.refusal.valid)
        m.d.comb += [
            self.src0_window.eq(src0.window),
            self.src1_window.eq(Mux(self.holding, 0, src1.window)),
            self.reads_src1.eq(
                legal & ~self.holding & ~blocked1 & (share_a_bank | ~blocked0),
            ),
            beat.valid.eq(legal & ~blocked0 & (self.holding | ~blocked1 & ~share_a_bank)),
            turn.steps.eq(beat.valid | wants & empty),
        ]
        m.d.sync += self.holding.eq(wants & (self.holding | self.reads_src1) & ~beat.valid)

        count = self._count(m, walkers)
        m.d.comb += [
            beat.plan.eq(plan),
            beat.length.eq(count << 1 << plan.single),
            beat.address.eq(progress.dest),
            beat.window.eq(dest.window),
            beat.src0_position.eq(banks.halfwords(progress.src0)),
            beat.src1_position.eq(banks.halfwords(progress.src1)),
            beat.src1_held.eq(self.holding),
            turn.next_progress.left.eq(progress.left - count),
            turn.ends.eq(turn.steps & (progress.left == count)),
            self.event.valid.eq(turn.steps),
            self.event.thread.eq(turn.thread),
            self.event.count.eq(count),
        ]
        return m

    def _count(self, m: Module, walkers: dict[str, AddressGenerator]) -> Signal:
        """The most elements that give the same result together as one at a time."""
        plan, progress = self.turn.plan, self.turn.progress
        lanes = self._arch.lanes

        def least(name: str, a: Value, b: Value) -> Signal:
            return named(m, name, Mux(a < b, a, b)[: len(a)])

        src0, src1, dest = (walker.reach for walker in walkers.values())
        reach = least("reach", dest, least("source_reach", src0, src1))
        feeds_itself = any_of(
            self._banking.overlap(walkers[name].window, walkers["dest"].window)
            & ((progress[name] < progress.dest) | ~plan[name].packed)
            for name in SOURCES
        )
        narrow = ~plan.wide | feeds_itself | any_of(each.near_end for each in walkers.values())
        most = Signal(range(lanes + 1))
        m.d.comb += most.eq(Mux(narrow, 1, reach[1:] >> plan.single))
        few_left = progress.left[len(most) :] == 0
        return named(
            m, "count", Mux(few_left, least("left", most, progress.left[: len(most)]), most)
        )
