"""The FIFOs: rings in memory, of which the engine keeps only the pointers and the levels."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import FIFO_MODE, OnMiss
from waferlab.firmware.wse.registers import NO_TASK, Fault
from waferlab.hdl.lib.component import Component, Interface
from waferlab.hdl.lib.logic import named, one_hot, select
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.decode import REFUSAL, Decoder, Issue, refuse_first
from waferlab.hdl.wse.tensor.context import FIFO_BITS, FIFO_OPERANDS

# The addresses mean nothing until `fifo.init` has `made` the FIFO, since a reset leaves them.
RING = data.StructLayout({"start": 16, "end": 16, "next": 16, "made": 1})


class FifoClaim(wiring.Signature):
    """The launcher looks at one end of a FIFO, and `takes` it for a thread."""

    def __init__(self) -> None:
        flags = dict.fromkeys(("takes", "single", "main"), Out(1))
        super().__init__({"fifo": Out(FIFO_BITS), "ring": In(RING), **flags})


class FifoUse(wiring.Signature):
    """The turn's thread at its end of a FIFO, if it is `there`.

    An element `moves`, to leave that end at `next`, unless the FIFO `lacks` the bytes or the room.
    Then the thread `misses`, and `action`, which is never the default, says what follows.
    """

    def __init__(self) -> None:
        flags = dict.fromkeys(("there", "single", "moves", "misses"), Out(1))
        super().__init__(
            {"fifo": Out(FIFO_BITS), "next": Out(16), "lacks": In(1), "action": In(2), **flags}
        )


class _End:
    """The reading, or the writing, end of every FIFO. Its level is what it may still take."""

    def __init__(
        self, m: Module, name: str, count: int, claim: Interface[FifoClaim], use: Interface[FifoUse]
    ) -> None:
        def each(what: str, width: int, init: int = 0) -> list[Signal]:
            return [Signal(width, name=f"{name}_{what}{n}", init=init) for n in range(count)]

        self.name, self.claim, self.use = name, claim, use
        self.levels = each("halfwords", 15)
        self.actions, self.tasks = each("action", 2), each("task", 5, NO_TASK)
        self.marked, self.single, self.main = (
            Signal(count, name=f"{name}_{what}") for what in ("marked", "single", "main")
        )
        self.pointers = RegisterFile(m, f"{name}_pointers", shape=16, depth=count)
        self.used = named(m, f"{name}_used", one_hot(use.fifo, count, use.there))

    def share(self, fifo: int) -> Value:
        """The halfwords that the turn's element moves at this end."""
        return Mux(self.used[fifo], Cat(~self.use.single, self.use.single), 0)

    def action(self, fifo: int) -> Value:
        default = Mux(self.main[fifo], OnMiss.STOP, OnMiss.WAIT)
        return Mux(self.actions[fifo] == OnMiss.DEFAULT, default, self.actions[fifo])


class Fifos(Component):
    """Each array has the reading end, then the writing end. No element moves while `core_writes`.

    `waiting` marks the FIFOs at which that end's thread must wait. `wakes` says that an element
    has cleared that end's mark, and `tasks` whom that activates.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        ends = len(FIFO_OPERANDS)
        super().__init__(
            {
                "issue": In(Issue()),
                "in_use": In(arch.fifos),
                "refusal": Out(REFUSAL),
                "core_writes": Out(1),
                "claims": In(FifoClaim()).array(ends),
                "uses": In(FifoUse()).array(ends),
                "waiting": Out(arch.fifos).array(ends),
                "wakes": Out(1).array(ends),
                "tasks": Out(5).array(ends),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ends = [
            _End(m, name, self._arch.fifos, claim, use)
            for name, claim, use in zip(("reader", "writer"), self.claims, self.uses, strict=True)
        ]
        for number, (end, other) in enumerate(zip(ends, reversed(ends), strict=True)):
            self._run(m, number, end, other, self.in_use.any())
        self._configure(m, *ends)
        return m

    def _run(self, m: Module, number: int, end: _End, other: _End, active: Value) -> None:
        use, claim, fifos = end.use, end.claim, range(self._arch.fifos)
        some = named(m, f"{end.name}_some", Cat(level.any() for level in end.levels))
        two = Cat(level[1:].any() for level in end.levels)
        lacking = named(m, f"{end.name}_lacking", ~some | end.single & ~two)
        actions = [named(m, f"{end.name}_does{fifo}", end.action(fifo)) for fifo in fifos]
        patient = Cat(action == OnMiss.WAIT for action in actions)
        sated = Mux(other.use.single, -1, some | ~end.single)
        woken = named(m, f"{end.name}_woken", end.marked & other.used & sated)
        m.d.comb += [
            use.lacks.eq(active & (lacking & end.used).any()),
            use.action.eq(select(use.fifo, actions)),
            self.waiting[number].eq(Mux(active, end.marked & lacking & patient, 0)),
            self.wakes[number].eq(active & other.use.moves & woken.any()),
            self.tasks[number].eq(select(other.use.fifo, end.tasks)),
        ]
        with m.If(use.there & use.moves):
            m.d.sync += [
                Assert(~use.lacks, f"a FIFO's {end.name} takes more than is there"),
                Assert(~self.core_writes, "an element moves while the core sets up a FIFO"),
            ]
        with m.If(active & use.moves):
            m.d.sync += end.marked.eq(end.marked & ~woken)
            for fifo, level in enumerate(end.levels):
                m.d.sync += level.eq(level + (other.share(fifo) - end.share(fifo)))
        with m.Elif(active & use.misses):
            m.d.sync += end.marked.eq(end.marked | end.used)
        with m.If(claim.takes):
            m.d.sync += [
                end.single.bit_select(claim.fifo, 1).eq(claim.single),
                end.main.bit_select(claim.fifo, 1).eq(claim.main),
            ]

    def _configure(self, m: Module, reader: _End, writer: _End) -> None:
        decoder = Decoder(self._arch, self.issue)
        fifo = named(m, "fifo", decoder.operand("fifo.init", "fifo"))
        asked, sets_mode = decoder.executes("fifo.init"), decoder.executes("fifo.mode")
        in_use = asked & self.in_use.bit_select(fifo, 1)
        refuse_first(m, self.refusal, [(in_use, Fault.QUEUE_IN_USE, 16 | fifo)])
        inits = named(m, "inits", asked & ~in_use)
        m.d.comb += self.core_writes.eq(asked | sets_mode)

        start, size = (Cat(Const(0, 1), each[1:16]) for each in (self.issue.rs1, self.issue.rs2))
        bounds = RegisterFile(m, "bounds", shape=32, depth=self._arch.fifos)
        bounds.write(fifo, Cat(start, start + size), when=inits)
        made = Signal(self._arch.fifos)
        with m.If(inits):
            m.d.sync += made.eq(made | one_hot(fifo, len(made)))
        mode = decoder.keywords(FIFO_MODE)
        for end, level, action, task in (
            (reader, 0, mode.empty, mode.on_push),
            (writer, size[1:], mode.full, mode.on_pop),
        ):
            end.pointers.write(
                Mux(asked, fifo, end.use.fifo),
                Mux(asked, start, end.use.next),
                when=inits | end.use.there & end.use.moves,
            )
            claim = end.claim
            addresses = bounds.read(claim.fifo), end.pointers.read(claim.fifo)
            m.d.comb += claim.ring.eq(Cat(*addresses, select(claim.fifo, list(made))))
            for number in range(self._arch.fifos):
                with m.If(inits & (fifo == number)):
                    m.d.sync += [
                        end.levels[number].eq(level),
                        end.marked[number].eq(0),
                        end.actions[number].eq(OnMiss.DEFAULT),
                        end.tasks[number].eq(NO_TASK),
                    ]
                with m.Elif(sets_mode & (fifo == number)):
                    m.d.sync += [end.actions[number].eq(action), end.tasks[number].eq(task)]
