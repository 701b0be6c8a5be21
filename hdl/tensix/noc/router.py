"""A router, which serves either NoC."""

from typing import Any

from amaranth import Cat, Module, Value
from amaranth.hdl import Assert
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix import trace
from waferlab.firmware.tensix.arch import Arch
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.noc.allocator import Allocator
from waferlab.hdl.tensix.noc.buffers import ALL_CHANNELS, LOWER_CHANNELS, Buffers
from waferlab.hdl.tensix.noc.routing import Compass, Way
from waferlab.hdl.tensix.ports import Link

INPUTS = "first_in", "second_in", "inject"  # a leg's input has the number of its `Way`
OUTPUTS = "first_out", "second_out", "eject"


class Router(Component):
    """A flit that nothing holds up leaves `hop_cycles` after it came from the last router.

    From the endpoint it takes `interface_cycles`. Each output chooses among all the buffers by
    itself, so no output idles while a flit could use it. Multicasts are ejected only at a `worker`.
    """

    def __init__(self, arch: Arch) -> None:
        self.arch = arch
        super().__init__(
            {
                "x": In(4),
                "y": In(4),
                "noc": In(1),
                "worker": In(1),
                "first_in": In(Link()),
                "first_out": Out(Link()),
                "second_in": In(Link()),
                "second_out": Out(Link()),
                "inject": In(Link()),
                "eject": Out(Link()),
                "first_flits": Out(32),
                "second_flits": Out(32),
                "asleep": Out(1),
                "trace": Out(struct(trace.ROUTER)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, arch = Module(), self.arch
        compass = Compass(m, arch, x=self.x, y=self.y, noc=self.noc)
        inputs = [
            Buffers(arch, ALL_CHANNELS, [*Way], latency=arch.hop_cycles),
            Buffers(arch, ALL_CHANNELS, [Way.SECOND, Way.EJECT], latency=arch.hop_cycles),
            Buffers(arch, LOWER_CHANNELS, [*Way], latency=arch.interface_cycles),
        ]
        for name, buffers in zip(INPUTS, inputs, strict=True):
            m.submodules[f"{name}_buffers"], link = buffers, getattr(self, name)
            wiring.connect(m, wiring.flipped(link), buffers.link)
            m.d.comb += buffers.route.eq(compass.ways(name, link.flit, worker=self.worker))
        for leg, ring in enumerate(compass.rings):
            link, route = inputs[leg].link, inputs[leg].route
            again = link.valid & link.channel[0] & route[leg] & ring.wraps
            m.d.sync += Assert(~again, "a flit crosses a dateline twice")

        resting = [self._output(m, way, inputs, compass) for way in Way]
        m.d.comb += self.asleep.eq(Cat(*resting, *(each.asleep for each in inputs)).all())
        for link, count, traced in (
            (self.first_out, self.first_flits, self.trace.first),
            (self.second_out, self.second_flits, self.trace.second),
        ):
            m.d.comb += traced.eq(link.valid)
            with m.If(link.valid):
                m.d.sync += count.eq(count + 1)
        return m

    def _output(self, m: Module, way: Way, inputs: list[Buffers], compass: Compass) -> Value:
        """Returns whether it is asleep."""
        link, is_leg = getattr(self, OUTPUTS[way]), way is not Way.EJECT
        feeders = [each for each in inputs if way in each.ways]
        channels = [
            channel if is_leg and each is inputs[way] else channel & ~1
            for each in feeders
            for channel in each.channels
        ]
        allocator = Allocator(self.arch, channels, dateline=is_leg)
        m.submodules[f"{OUTPUTS[way]}_allocator"] = allocator
        m.d.comb += [
            allocator.requests.eq(Cat(each.wants[way] for each in feeders)),
            allocator.credit.eq(link.credit),
            allocator.wraps.eq(compass.rings[way].wraps if is_leg else 0),
            Cat(each.grants[way] for each in feeders).eq(allocator.grant),
        ]
        m.d.sync += link.valid.eq(allocator.valid)
        with m.If(allocator.valid):
            m.d.sync += link.channel.eq(allocator.channel)
            for each in feeders:
                with m.If(each.grants[way].any()):
                    m.d.sync += link.flit.eq(each.flits[way])
        return named(m, f"{OUTPUTS[way]}_asleep", allocator.asleep & ~link.valid)
