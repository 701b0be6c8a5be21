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


class Events:
    def __init__(self, arch: Arch) -> None:
        trace = trace_layout(arch)
        self.all = [Event(trace, k) for k, v in trace.fields.items() if isinstance(v, Layout)]
        named = {event.name: event for event in self.all}
        self.writeback, self.result, self.task = named["writeback"], named["result"], named["task"]
        self.retire, self.access = named["retire"], named["access"]
        self.beat, self.fault = named["beat"], named["fault"]
        self.outs = [(each, named[f"out_{each.name.lower()}"]) for each in Direction]
        self.ins = [(each, named[f"in_{each.name.lower()}"]) for each in Direction]
        self.any_out = sum(event.valid for _, event in self.outs)
        self.any_in = sum(event.valid for _, event in self.ins)
        self.any = sum(event.valid for event in self.all)
        self.hold, self.busy, self.asleep = map(trace.mask, ("hold", "busy", "asleep"))
        self._ramp_source = trace.mask("ramp_source"), trace.offsets["ramp_source"]

    def ramp_source(self, word: int) -> int:
        mask, offset = self._ramp_source
        return (word & mask) >> offset


@cache
def events_of(arch: Arch) -> Events:
    return Events(arch)
