"""Wavelets that wait to go up the ramp."""

from itertools import accumulate
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.trace import DATAPATH_STAGES, HOST_PORT_SOURCE
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, at_most_one, named, one_hot
from waferlab.hdl.lib.planes import Levels
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.flush import watch_flushes
from waferlab.hdl.wse.host_port import HOST_SENDERS
from waferlab.hdl.wse.input_queues import bindings_layout
from waferlab.hdl.wse.ports import Ramp, RegisterPort, Wavelet
from waferlab.hdl.wse.register_bus import stored_array

OUTGOING = data.StructLayout({"payload": 32, "control": 1, "advance": 1})


class QueueWriter(wiring.Signature):
    """The tensor engine's side of the output queues. Vectors have a bit for each queue.

    `claim` names the color of an operation that starts. `open` lets an element start, and
    `expected` marks the queues that have one in the datapath. As it ends, it `offers` a wavelet,
    and late in that cycle may withdraw it: it is pushed only if `kept`.
    """

    def __init__(self, arch: Arch) -> None:
        queues = len(arch.output_queues)
        super().__init__(
            {
                "claim": Out(queues),
                "color": Out(COLOR_BITS),
                "open": In(queues),
                "expected": Out(queues),
                "offers": Out(queues),
                "kept": Out(1),
                "wavelet": Out(OUTGOING),
                "bindings": In(bindings_layout(arch.output_queues)),
            }
        )


class OutputQueues(Component):
    """The output queues, in one memory, taking turns on the ramp with the host port's senders.

    `flushing` marks the queues whose flush completes in this cycle.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "writer": In(QueueWriter(arch)),
                "host": In(stream.Signature(Wavelet)).array(HOST_SENDERS),
                "ramp": Out(Ramp(arch)),
                "source": Out(5),
                **dict.fromkeys(("bindings", "flush", "flushed"), In(RegisterPort())),
                **dict.fromkeys(("flushing", "empty", "full"), Out(len(arch.output_queues))),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        depths, writer, ramp = self._arch.output_queues, self.writer, self.ramp
        queues = len(depths)
        levels = Levels(m, "level", count=queues, limit=max(depths) + DATAPATH_STAGES)
        m.submodules.arbiter = arbiter = RoundRobin(queues + HOST_SENDERS)
        popped = named(m, "popped", arbiter.grant[:queues])
        with m.If(levels.at_least(1) | writer.expected):
            levels.step(m, up=Mux(writer.kept, writer.offers, 0), down=popped)
        for queue, depth in enumerate(depths):
            no_slot = levels.at_least(depth + DATAPATH_STAGES)[queue]
            m.d.sync += Assert(~(writer.offers[queue] & no_slot), f"queue {queue} overflows")
        m.d.sync += [
            Assert(at_most_one(writer.offers), "two queues are offered a wavelet together"),
            Assert(writer.offers & ~writer.expected == 0, "a wavelet was not expected"),
        ]
        drained = named(m, "drained", ~levels.at_least(1) & ~writer.expected)
        if self._arch.flushing:
            m.d.comb += self.flushing.eq(watch_flushes(m, self.flush, self.flushed, drained))
        stored_array(m, self.bindings, writer.bindings)
        colors, stale = self._colors(m, drained)
        full = any_of(
            levels.at_least(depth) & sum(1 << n for n in range(queues) if depths[n] == depth)
            for depth in set(depths)
        )
        m.d.comb += [
            self.empty.eq(drained),
            self.full.eq(full),
            writer.open.eq(~(self.full | stale & ~drained)),
        ]

        senders = [(levels.at_least(1)[n], color) for n, color in enumerate(colors)]
        senders += [(sender.valid, sender.payload.color) for sender in self.host]
        changing = Cat(arbiter.valid, stale & drained, self.flushing).any()
        m.d.comb += [
            arbiter.requests.eq(Cat(waits & ramp.ready.bit_select(c, 1) for waits, c in senders)),
            ramp.pending.eq(any_of(one_hot(c, self._arch.colors, waits) for waits, c in senders)),
            ramp.valid.eq(arbiter.valid),
            self.asleep.eq(arbiter.settled & ~changing),
        ]
        for sender, granted in zip(self.host, arbiter.grant[queues:], strict=True):
            m.d.comb += sender.ready.eq(granted)
        oldest = self._store(m, popped)
        with m.If(popped):
            m.d.comb += [
                ramp.wavelet.payload.eq(oldest.payload),
                ramp.wavelet.control.eq(oldest.control),
                ramp.advance.eq(oldest.advance),
                ramp.wavelet.color.eq(any_of(Mux(popped[n], c, 0) for n, c in enumerate(colors))),
                self.source.eq(arbiter.index),
            ]
        with m.Else():
            chosen = any_of(Mux(sender.ready, sender.payload, 0) for sender in self.host)
            m.d.comb += [ramp.wavelet.eq(chosen), self.source.eq(HOST_PORT_SOURCE)]
        return m

    def _store(self, m: Module, popped: Value) -> Any:
        """A ring for each queue. Returns the oldest wavelet of the one that is popped."""
        sizes = [depth + DATAPATH_STAGES for depth in self._arch.output_queues]
        wavelets = RegisterFile(m, "wavelets", shape=OUTGOING, depth=sum(sizes))

        def slot(name: str, chosen: Value, moves: Any) -> Value:
            ends = list(accumulate(sizes))
            starts = [0, *ends[:-1]]
            pointers = [
                Signal(range(ends[-1]), init=start, name=f"{name}{queue}")
                for queue, start in enumerate(starts)
            ]
            place = named(m, name, any_of(Mux(chosen[n], at, 0) for n, at in enumerate(pointers)))
            following = named(m, f"after_{name}", place + 1)  # one moves at a time
            for queue, (at, start, end) in enumerate(zip(pointers, starts, ends, strict=True)):
                with m.If(chosen[queue] & moves):
                    m.d.sync += at.eq(Mux(at == end - 1, start, following))
                inside = (at >= start) & (at < end)
                m.d.sync += Assert(inside, f"the {name} of queue {queue} has left its ring")
            return place

        writer = self.writer
        tail = slot("tail", writer.offers, writer.kept)
        wavelets.write(tail, writer.wavelet, when=writer.offers.any())
        return wavelets.read(slot("head", popped, 1))

    def _colors(self, m: Module, drained: Value) -> tuple[list[Signal], Signal]:
        """Each queue's color, and a bit for each whose latest operation wants another."""
        writer, stale, colors = self.writer, Signal.like(drained, name="stale"), []
        with m.If(writer.claim | stale & drained):
            for queue, claims in enumerate(writer.claim):
                color, wanted = (
                    Signal(COLOR_BITS, name=f"{n}{queue}") for n in ("color", "wanted")
                )
                with m.If(claims):
                    m.d.sync += [wanted.eq(writer.color), stale[queue].eq(color != writer.color)]
                with m.If(drained[queue]):
                    m.d.sync += [color.eq(Mux(claims, writer.color, wanted)), stale[queue].eq(0)]
                colors.append(color)
        return colors, stale
