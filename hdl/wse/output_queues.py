"""Wavelets that wait to go up the ramp."""

from itertools import accumulate
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.trace import DATAPATH_STAGES, HOST_PORT_SOURCE
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named, one_hot, select
from waferlab.hdl.lib.planes import Levels
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.host_port import HOST_SENDERS
from waferlab.hdl.wse.ports import Ramp, Wavelet


class QueueWriter(wiring.Signature):
    """The tensor engine's side of the output queues. Vectors have a bit for each queue.

    `claim` names the color of an operation that starts. `open` lets an element start, and
    `expected` marks the queues that have one in the datapath, which will `push`.
    """

    def __init__(self, arch: Arch) -> None:
        queues = len(arch.output_queues)
        super().__init__(
            {
                "claim": Out(queues),
                "color": Out(COLOR_BITS),
                "open": In(queues),
                "expected": Out(queues),
                "push": Out(queues),
                "payload": Out(32),
            }
        )


class OutputQueues(Component):
    """The output queues, in one memory, taking turns on the ramp with the host port's senders."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "writer": In(QueueWriter(arch)),
                "host": In(stream.Signature(Wavelet)).array(HOST_SENDERS),
                "ramp": Out(Ramp(arch)),
                "source": Out(5),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        depths, writer, ramp = self._arch.output_queues, self.writer, self.ramp
        queues = len(depths)
        sizes = [depth + DATAPATH_STAGES for depth in depths]
        payloads = RegisterFile(m, "payloads", shape=32, depth=sum(sizes))
        levels = Levels("level", count=queues, limit=max(sizes))
        m.submodules.arbiter = arbiter = RoundRobin(queues + HOST_SENDERS)
        popped = arbiter.grant[:queues]
        levels.step(m, up=writer.push, down=popped)

        heads, tails, colors, recoloring = [], [], [], []
        for queue, (size, end) in enumerate(zip(sizes, accumulate(sizes), strict=True)):
            head, tail = (
                Signal(range(sum(sizes)), init=end - size, name=f"{name}{queue}")
                for name in ("head", "tail")
            )
            for pointer, moves in ((head, popped[queue]), (tail, writer.push[queue])):
                with m.If(moves):
                    m.d.sync += pointer.eq(Mux(pointer == end - 1, end - size, pointer + 1))

            color, wanted = (Signal(COLOR_BITS, name=f"{n}{queue}") for n in ("color", "wanted"))
            drained = ~levels.at_least(1)[queue] & ~writer.expected[queue]
            with m.If(writer.claim[queue]):
                m.d.sync += wanted.eq(writer.color)
            with m.If(drained):
                m.d.sync += color.eq(Mux(writer.claim[queue], writer.color, wanted))
            has_room = ~levels.at_least(depths[queue])[queue]
            m.d.comb += writer.open[queue].eq(has_room & (color == wanted))
            heads.append(head)
            tails.append(tail)
            colors.append(color)
            recoloring.append(drained & (color != wanted))

        slot = any_of(Mux(writer.push[queue], tail, 0) for queue, tail in enumerate(tails))
        payloads.write(slot, writer.payload, when=writer.push.any())

        colors += [sender.payload.color for sender in self.host]
        waiting = Cat(levels.at_least(1), *(sender.valid for sender in self.host))
        m.d.comb += [
            arbiter.requests.eq(waiting & Cat(ramp.ready.bit_select(c, 1) for c in colors)),
            ramp.pending.eq(
                any_of(one_hot(c, self._arch.colors, waiting[n]) for n, c in enumerate(colors))
            ),
            ramp.valid.eq(arbiter.valid),
            self.asleep.eq(~arbiter.valid & arbiter.settled & ~any_of(recoloring)),
        ]
        for sender, granted in zip(self.host, arbiter.grant[queues:], strict=True):
            m.d.comb += sender.ready.eq(granted)
        from_queue = named(m, "from_queue", popped.any())
        with m.If(from_queue):
            m.d.comb += [
                ramp.wavelet.payload.eq(payloads.read(select(arbiter.index, heads))),
                ramp.wavelet.color.eq(select(arbiter.index, colors[:queues])),
                self.source.eq(arbiter.index),
            ]
        with m.Else():
            chosen = any_of(Mux(sender.ready, sender.payload, 0) for sender in self.host)
            m.d.comb += [ramp.wavelet.eq(chosen), self.source.eq(HOST_PORT_SOURCE)]
        return m
