"""Decides whether the thread whose turn it is starts a beat, and of how many elements."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import Wavelets, Zero
from waferlab.firmware.wse.registers import Fault
from waferlab.firmware.wse.trace import BEAT, DATAPATH_STAGES
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, is_below, named, one_hot, reading, thermometer
from waferlab.hdl.wse.address_map import banking, in_cache
from waferlab.hdl.wse.decode import REFUSAL, refuse_first
from waferlab.hdl.wse.task_table import NUDGE
from waferlab.hdl.wse.tensor.address import AddressGenerator, halfwords
from waferlab.hdl.wse.tensor.context import FIFO_OPERANDS, OPERANDS, SOURCES, Place, is_stored
from waferlab.hdl.wse.tensor.datapath import beat_layout
from waferlab.hdl.wse.tensor.fifos import FifoUse
from waferlab.hdl.wse.tensor.outcome import Outcome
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
                "control": In(arch.program_colors),
                "fifos": Out(FifoUse()).array(len(FIFO_OPERANDS)),
                "writes": In(window).array(DATAPATH_STAGES),  # of earlier beats, youngest first
                **{f"{name}_window": Out(window) for name in SOURCES},
                "reads_src1": Out(1),
                "holding": Out(1),
                "waits_for_bank": Out(1),
                "beat": Out(beat_layout(arch)),
                "pops": Out(1).array(len(SOURCES)),
                "activate": Out(NUDGE),
                "unblock": Out(NUDGE),
                "event": Out(struct(BEAT)),
                "refusal": Out(REFUSAL),
            }
        )
        self._walkers = {name: AddressGenerator(arch, name) for name in OPERANDS}
        self._outcome = Outcome(arch)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        turn, beat = self.turn, self.beat
        plan, progress, following = turn.plan, turn.progress, turn.next_progress
        wants = named(m, "wants", turn.runnable & ~self.pause)
        m.submodules.outcome = outcome = self._outcome
        for ours, theirs in zip(self.fifos, outcome.fifos, strict=True):
            wiring.connect(m, wiring.flipped(ours), theirs)

        unfinished = named(m, "unfinished", thermometer(progress.left, self._arch.lanes + 1))
        taken = self._take(m, unfinished)
        for name, walker in self._walkers.items():
            m.submodules[name] = walker
            m.d.comb += [
                walker.operand.eq(plan[name]),
                walker.cursor.eq(progress[name]),
                walker.widest.eq(plan.widest | 1),
                walker.taken.eq(taken),
                following[name].eq(walker.next),
            ]
        self._check(m, wants, self._describe_write(m, taken))
        self._read(m, named(m, "legal", wants & outcome.moves & ~self.refusal.valid))
        # `wants` comes too late to go into the hazards, so it gates only the claims on the banks.
        for name, claims in zip(SOURCES, (wants, wants & ~self.holding), strict=True):
            claim = getattr(self, f"{name}_window")
            for word, own in zip(claim, self._walkers[name].window, strict=True):
                m.d.comb += word.pair.eq(own.pair)
                with m.If(claims):
                    m.d.comb += [word.used.eq(own.used), word.halves.eq(own.halves)]

        count = named(m, "count", reading(taken))
        is_last = named(m, "is_last", (taken & ~unfinished[1:]).any())
        packed = any_of(plan[name].wavelets == Wavelets.PACKED for name in OPERANDS)
        odd = named(m, "odd", packed & (progress.odd ^ count[0]))
        m.d.comb += [
            following.left.eq(progress.left - Mux(plan.endless, 0, count)),
            following.odd.eq(odd),
            following.begun.eq(1),
            outcome.plan.eq(plan),
            outcome.progress.eq(progress),
            outcome.next.eq(following),
            outcome.control.eq(self.control),
            outcome.steps.eq(turn.steps),
            outcome.finishes.eq(is_last | plan.once),
            turn.steps.eq(beat.valid | wants & ~outcome.moves & ~outcome.refusal.valid),
            turn.moves.eq(beat.valid),
            turn.ends.eq(outcome.ends),
            turn.stopped.eq(outcome.stopped),
            *(ours.eq(theirs) for ours, theirs in zip(self.pops, outcome.pops, strict=True)),
            self.activate.eq(outcome.activate),
            self.unblock.eq(outcome.unblock),
            self.event.valid.eq(turn.steps),
            self.event.thread.eq(turn.thread),
            self.event.count.eq(count),
        ]
        self._describe_sources(m, taken)
        self._describe_wavelet(m, taken, is_last, odd)
        return m

    def _take(self, m: Module, unfinished: Value) -> Signal:
        """The most elements that give the same result together as one at a time."""
        plan, progress, walkers = self.turn.plan, self.turn.progress, self._walkers
        bits = self._banking.offset_bits + 2  # enough to order addresses whose windows overlap

        def feeds_itself(name: str) -> Any:
            trails = (progress[name].address[:bits] - progress.dest.address[:bits])[bits - 1]
            in_step = plan[name].contiguous & (plan[name].single == plan.dest.single)
            overlaps = self._banking.overlap(walkers[name].window, walkers["dest"].window)
            return overlaps & (trails | ~in_step)

        src0, src1, dest = (walker.allows for walker in walkers.values())
        most = plan.widest & unfinished[:-1] & src0 & src1 & dest
        narrow = progress.odd | any_of(map(feeds_itself, SOURCES))
        moves = self._outcome.moves
        return named(m, "taken", Cat(moves, Mux(moves & ~narrow, most[1:], 0)))

    def _writes_to(self, name: str) -> Any:
        plan = self.turn.plan
        return is_stored(plan.dest) if name == "dest" else plan.sending.zero == Zero[name.upper()]

    def _check(self, m: Module, wants: Value, written: Value) -> None:
        in_code = named(m, "in_code", is_below(written, self.code_end))
        outcome, progress = self._outcome, self.turn.progress
        checks = [(outcome.refusal.valid, Fault.FIFO_MISS, outcome.refusal.detail)]
        for name, walker in self._walkers.items():
            strays = outcome.moves & (walker.outside | self._writes_to(name) & in_code)
            checks.append((strays, Fault.BAD_ADDRESS, progress[name].address))
        refuse_first(m, self.refusal, checks, when=wants)

    def _read(self, m: Module, legal: Value) -> None:
        banks, beat = self._banking, self.beat
        src0, src1 = (self._walkers[name].window for name in SOURCES)
        busy0, busy1 = (
            named(m, f"{name}_bank_busy", banks.collide(window, self.writes[-1]))
            for name, window in zip(SOURCES, (src0, src1), strict=True)
        )
        blocked0, blocked1 = (
            named(
                m, f"{name}_blocked", busy | any_of(banks.overlap(window, w) for w in self.writes)
            )
            for name, window, busy in zip(SOURCES, (src0, src1), (busy0, busy1), strict=True)
        )
        share_a_bank = named(m, "share_a_bank", banks.collide(src0, src1))
        m.d.comb += [
            self.reads_src1.eq(legal & ~self.holding & ~blocked1 & (share_a_bank | ~blocked0)),
            beat.valid.eq(legal & ~blocked0 & (self.holding | ~blocked1 & ~share_a_bank)),
            beat.src1_held.eq(self.holding),
            self.waits_for_bank.eq(legal & (busy0 | ~self.holding & (busy1 | share_a_bank))),
        ]
        m.d.sync += self.holding.eq(legal & (self.holding | self.reads_src1) & ~beat.valid)

    def _describe_sources(self, m: Module, taken: Value) -> None:
        plan, progress, beat = self.turn.plan, self.turn.progress, self.beat
        m.d.comb += [
            *(beat[name].eq(plan[name]) for name in ("operation", "scalar")),
            beat.bf16.eq(plan.bf16 if self._arch.f16 else self._arch.bf16),
            beat.thread.eq(self.turn.thread),
            beat.begun.eq(progress.begun),
            beat.odd.eq(progress.odd),
            beat.taken.eq(taken),
        ]
        for name, is_control in zip(SOURCES, self._outcome.is_control, strict=True):
            for field in ("place", "single", "contiguous", "wavelets"):
                m.d.comb += beat[name][field].eq(plan[name][field])
            m.d.comb += [
                beat[name].position.eq(self._banking.halfwords(progress[name].address)),
                beat[name].control.eq(is_control),
            ]

    def _describe_write(self, m: Module, taken: Value) -> Value:
        """A beat writes its destination, or else clears a source. Returns the address."""
        plan, progress, write = self.turn.plan, self.turn.progress, self.beat.write
        address = Signal(16)
        single = Signal()
        m.d.comb += [address.eq(progress.dest.address), single.eq(plan.dest.single)]
        for name in SOURCES if self._arch.zeroing else ():
            with m.If(self._writes_to(name)):
                m.d.comb += [address.eq(progress[name].address), single.eq(plan[name].single)]
        writes = any_of(map(self._writes_to, OPERANDS))
        halves = self._banking.from_word(address, Mux(writes, halfwords(taken, single), 0))
        cached = in_cache(self._arch, address)
        m.d.comb += [
            *self._banking.cover(
                write.window, address, named(m, "written", halves), banked=~cached
            ),
            write.valid.eq(writes),
            write.clears.eq(plan.sending.zero != Zero.NONE),
            write.address.eq(address),
            write.length.eq(reading(taken) << 1 << single),
        ]
        return address

    def _describe_wavelet(self, m: Module, taken: Value, is_last: Value, odd: Value) -> None:
        plan, progress, send = self.turn.plan, self.turn.progress, self.beat.send
        packed = plan.dest.wavelets == Wavelets.PACKED
        on_fabric = plan.dest.place == Place.FABRIC
        m.d.comb += [
            send.queues.eq(one_hot(plan.queue, len(send.queues), on_fabric)),
            send.queue.eq(plan.queue),
            send.wavelets.eq(plan.dest.wavelets),
            send.full.eq(plan.dest.single | taken[1]),
            send.holds.eq(packed & odd & ~is_last & (plan.once == 0)),
            send.joins.eq(packed & progress.odd),
            send.indexed.eq(plan.sending.indexed | (plan.dest.wavelets == Wavelets.SPARSE)),
            send.index.eq(progress.dest.address),
            send.control.eq(plan.sending.control),
            send.advance.eq(plan.sending.advance & is_last),
        ]
