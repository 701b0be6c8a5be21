"""Picks events out of a trace word."""

from functools import cache
from typing import Any

from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import Direction
from waferlab.firmware.wse.trace import trace_layout


class Event:
    """One kind of event. Most are absent from most words, so test `word & valid` before `read`."""

    def __init__(self, trace: Layout, name: str) -> None:
        layout = trace.fields[name]
        assert isinstance(layout, Layout)
        self.name, self._layout, self._offset = name, layout, trace.offsets[name]
        self._mask = (1 << layout.width) - 1
        self.valid = layout.mask("valid") << self._offset

    def read(self, word: int) -> Any:
        return self._layout.unpack(word >> self._offset & self._mask)


class Field:
    """A plain number in the word."""

    def __init__(self, trace: Layout, name: str) -> None:
        self.mask, self._offset = trace.mask(name), trace.offsets[name]

    def read(self, word: int) -> int:
        return (word & self.mask) >> self._offset


class Events:
    def __init__(self, arch: Arch) -> None:
        trace = trace_layout(arch)
        self.all = [Event(trace, k) for k, v in trace.fields.items() if isinstance(v, Layout)]
        named = {event.name: event for event in self.all}
        self.writeback, self.result, self.task = named["writeback"], named["result"], named["task"]
        self.retire, self.access = named["retire"], named["access"]
        self.beat, self.push, self.fault = named["beat"], named["push"], named["fault"]
        self.started, self.ended = named["started"], named["ended"]
        self.outs = [(each, named[f"out_{each.name.lower()}"]) for each in Direction]
        self.ins = [(each, named[f"in_{each.name.lower()}"]) for each in Direction]
        self.any_out = sum(event.valid for _, event in self.outs)
        self.any_in = sum(event.valid for _, event in self.ins)
        self.any_result = self.result.valid | self.push.valid
        sets = {name: Field(trace, name) for name in ("obeyed", "flushed", "input_flushed")}
        self.obeyed, self.flushed, self.input_flushed = sets.values()
        self.ramp_source, self.doubled = Field(trace, "ramp_source"), Field(trace, "doubled")
        self._masks = {event.name: event.valid for event in self.all}
        self._masks |= {name: field.mask for name, field in sets.items()}
        self.any = sum(self._masks.values())
        self.hold, self.busy, self.asleep = map(trace.mask, ("hold", "busy", "asleep"))

    def names(self, word: int) -> list[str]:
        return [name for name, mask in self._masks.items() if word & mask]


@cache
def events_of(arch: Arch) -> Events:
    return Events(arch)
