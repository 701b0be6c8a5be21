"""Whether a cycle is one for the logic analyser to store, and whether it is the trigger."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.analyser import LINKS, TASK, THREAD_EVENTS, Plan, Source
from waferlab.firmware.wse.instructions import extension
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named


class Conditions(Component):
    """Both outputs follow `row` within the cycle. The host's colors always count in a launch."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        super().__init__(
            {
                "row": In(struct(plan.row)),
                "settings": In(struct(plan.settings)),
                "wanted": Out(1),
                "matches": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        settings, happening, matching = self.settings, [], []
        host_too = named(m, "host_too", settings.host_colors | self.row.running)
        for source in self._plan.sources:
            happens = matches = self._part(source, "valid")
            if source.event in LINKS:
                color = self._part(source, "color")
                counts = host_too | color.matches(*range(self._plan.arch.program_colors))
                happens = happens & counts
                matches = happens & self._has_value(color)
            elif source.event == TASK:
                happens = self._task_changes(m, source)
                matches = matches & self._has_value(self._part(source, "id"))
            happening.append(happens)
            matching.append(matches)
        m.d.comb += [
            self.wanted.eq((Cat(happening) & settings.watched).any()),
            self.matches.eq((Cat(matching) & settings.triggers).any()),
        ]
        return m

    def _part(self, source: Source, part: str) -> Any:
        return self.row[self._plan.field(source, part)]

    def _has_value(self, value: Value) -> Any:
        return self.settings.any_value | ~(value ^ self.settings.value[: len(value)]).any()

    def _task_changes(self, m: Module, source: Source) -> Any:
        """A task is picked or runs its first or last instruction, or a thread starts or ends."""
        picked, end = self._part(source, "valid"), extension(self._plan.arch)["task.end"]
        retire = source._replace(event="retire")
        retires, instruction = self._part(retire, "valid"), self._part(retire, "instruction")
        is_first = Signal(name="pe_{}_{}_is_first".format(*source.pe))
        m.d.sync += is_first.eq(picked | is_first & ~retires)
        is_last = ~(instruction & end.mask ^ end.match).any()
        threads = (self._part(source._replace(event=each), "valid") for each in THREAD_EVENTS)
        return Cat(picked, retires & (is_first | is_last), *threads).any()
