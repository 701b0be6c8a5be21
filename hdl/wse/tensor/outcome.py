"""What a thread's turn comes to, apart from its timing: elements, a miss, a discard or an end."""

from typing import Any

from amaranth import Const, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import OnControl, OnMiss, Wavelets
from waferlab.firmware.wse.registers import Fault
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.wse.decode import REFUSAL, refuse_first
from waferlab.hdl.wse.task_table import NUDGE
from waferlab.hdl.wse.tensor.context import (
    FIFO_OPERANDS,
    SOURCES,
    Place,
    plan_layout,
    progress_layout,
)
from waferlab.hdl.wse.tensor.fifos import FifoUse


class Outcome(Component):
    """`moves` and `refusal` are known early. The rest follows from whether the thread `steps`.

    If it moves, the sequencer says whether the beat `finishes` the instruction, and whether it
    leaves a packed wavelet half done (`next.odd`).
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "plan": In(plan_layout(arch)),
                "progress": In(progress_layout(arch)),
                "control": In(arch.program_colors),
                "fifos": Out(FifoUse()).array(len(FIFO_OPERANDS)),
                "is_control": Out(1).array(len(SOURCES)),
                "moves": Out(1),
                "refusal": Out(REFUSAL),
                "steps": In(1),
                "finishes": In(1),
                "next": In(progress_layout(arch)),
                "ends": Out(1),
                "stopped": Out(1),
                "pops": Out(1).array(len(SOURCES)),
                "activate": Out(NUDGE),
                "unblock": Out(NUDGE),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan = self.plan
        empty = named(m, "empty", self.progress.left == 0)
        misses, waits = self._miss(m, ~empty) if self._arch.fifos else (Const(0), Const(0))

        interrupted: Any = 0
        has_element = named(m, "has_element", ~empty & ~misses)
        heeds = has_element & (plan.settings.on_control != OnControl.READ)
        skips = named(m, "skips", has_element & plan.discards_data & ~self.is_control[1])
        for name, is_control, pop in zip(SOURCES, self.is_control, self.pops, strict=True):
            interrupts = named(m, f"{name}_interrupts", heeds & is_control & ~interrupted)
            interrupted |= interrupts
            discards = interrupts & ~plan.settings.keep_control | skips & (name == "src1")
            half_read = (plan[name].wavelets == Wavelets.PACKED) & self.next.odd
            used_up = Mux(self.moves, ~half_read | self.finishes, half_read & ~waits)
            m.d.comb += [
                is_control.eq(self.control.bit_select(plan[name].color, 1)),
                pop.eq(self.steps & ((plan[name].place == Place.FABRIC) & used_up | discards)),
            ]
        m.d.comb += [
            self.moves.eq(has_element & ~interrupted & ~skips),
            self.ends.eq(self.steps & Mux(self.moves, self.finishes, ~waits & ~skips)),
            self.stopped.eq(misses | empty & plan.once),
        ]

        settings = plan.settings
        for name in ("activate", "unblock"):
            instead = settings.on_control == OnControl[name.upper()]
            m.d.comb += [
                getattr(self, name).valid.eq(self.ends & (~interrupted | instead)),
                getattr(self, name).task.eq(
                    Mux(interrupted, settings.control_task, settings[name])
                ),
            ]
        return m

    def _miss(self, m: Module, has_elements: Value) -> tuple[Value, Value]:
        """Returns whether the thread misses, and whether it then waits."""
        reader, writer = self.fifos
        starves = has_elements & reader.lacks
        jams = has_elements & writer.lacks & ~reader.lacks
        for name, use, missed in zip(FIFO_OPERANDS, self.fifos, (starves, jams), strict=True):
            m.d.comb += [
                use.there.eq(self.plan[name].place == Place.FIFO),
                use.fifo.eq(self.plan[name].fifo),
                use.single.eq(self.plan[name].single),
                use.next.eq(self.next[name].address),
                use.moves.eq(self.steps & self.moves),
                use.misses.eq(self.steps & missed),
            ]
        misses = named(m, "misses", any_of((starves, jams)))
        action = named(m, "action", Mux(reader.lacks, reader.action, writer.action))
        fifo = Mux(reader.lacks, reader.fifo, writer.fifo)
        refuse_first(m, self.refusal, [(misses & (action == OnMiss.FAULT), Fault.FIFO_MISS, fifo)])
        return misses, misses & (action == OnMiss.WAIT)
