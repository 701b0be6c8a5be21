"""Wavelets that have come down the ramp and wait to be read."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert, Format
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.registers import QUEUE_BINDING
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.lib.planes import Levels, Pointers, in_several
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.flush import watch_flushes
from waferlab.hdl.wse.ports import RegisterPort, Wavelet
from waferlab.hdl.wse.register_bus import stored_array


def bindings_layout(depths: tuple[int, ...]) -> data.ArrayLayout:
    return data.ArrayLayout(struct(QUEUE_BINDING), len(depths))


def by_queue(bindings: Any, plane: Value) -> Value:
    """A bit for each color, as a bit for each queue."""
    bits: list[Value] = [each.bound & plane.bit_select(each.color, 1) for each in bindings]
    return Cat(bits)


class QueueReader(wiring.Signature):
    """Reaches the oldest wavelet of a color that has one.

    `payload` shows it from the cycle after `read` until the next. `pop` removes it.
    """

    def __init__(self) -> None:
        members = {"color": Out(COLOR_BITS), "read": Out(1), "pop": Out(1), "payload": In(32)}
        super().__init__(members)


class InputQueues(Component):
    """A ring for each program color, as deep as the queue that the color is bound to.

    Storing by color means that rebinding a queue cannot lose a wavelet, and that a program may
    read more colors than there are queues. No two readers pop one color in one cycle.
    `control` marks the colors whose oldest wavelet is a control wavelet. `flushing` marks the
    queues whose flush completes in this cycle.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "arrives": In(1),
                "kept": In(1),  # or else it is discarded; this comes late in the cycle
                "wavelet": In(Wavelet),
                "room": Out(arch.program_colors),
                "unread": Out(arch.program_colors),
                "control": Out(arch.program_colors),
                "sources": In(QueueReader()).array(2),
                "tasks": In(QueueReader()),
                **dict.fromkeys(("registers", "flush", "flushed"), In(RegisterPort())),
                **dict.fromkeys(("flushing", "empty", "full"), Out(len(arch.input_queues))),
                "bindings": Out(bindings_layout(arch.input_queues)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        colors = self._arch.program_colors
        deepest = max(*self._arch.input_queues, self._arch.unbound_depth)
        slot_bits = ceil_log2(deepest)
        # Three readers would take three LUT RAMs. A word that is being written is never wanted.
        payloads = RegisterFile(m, "payloads_bram", shape=32, depth=colors << slot_bits)
        heads = Pointers("head", count=colors, bits=slot_bits)
        tails = Pointers("tail", count=colors, bits=slot_bits)
        levels = Levels(m, "level", count=colors, limit=deepest)

        color = self.wavelet.color
        payloads.write(
            Cat(tails[color], color), self.wavelet.payload, when=self.arrives & self.kept
        )
        readers = [*self.sources, self.tasks]
        for reader in readers:
            slot = Cat(heads[reader.color], reader.color)
            m.d.comb += reader.payload.eq(payloads.fetch(slot, when=reader.read))

        pushed = named(m, "pushed", Mux(self.kept, one_hot(color, colors, self.arrives), 0))
        pops = [one_hot(reader.color, colors, reader.pop) for reader in readers]
        popped = named(m, "popped", any_of(pops))
        under = popped & ~self.unread
        m.d.sync += [
            Assert(pushed & ~self.room == 0, Format("the queue of color {} overflows", color)),
            Assert(under == 0, Format("the queues of the colors 0x{:x} underflow", under)),
            Assert(in_several(pops) == 0, "two readers pop one color"),
        ]
        with m.If(self.arrives | self.unread.any()):
            tails.step(m, pushed)
            heads.step(m, popped)
            levels.step(m, up=pushed, down=popped)
        m.d.comb += [self.unread.eq(levels.at_least(1)), self.room.eq(self._room(m, levels))]
        self._track_control(m, levels, deepest, pushed, popped)
        stored_array(m, self.registers, self.bindings)
        m.d.comb += [
            self.empty.eq(~by_queue(self.bindings, self.unread)),
            self.full.eq(by_queue(self.bindings, ~self.room)),
        ]
        if self._arch.flushing:
            m.d.comb += self.flushing.eq(watch_flushes(m, self.flush, self.flushed, self.empty))
        return m

    def _track_control(
        self, m: Module, levels: Levels, deepest: int, pushed: Value, popped: Value
    ) -> None:
        """The control flags shift down as their color is popped, so the oldest is at hand."""
        flags = [
            self.control,
            *(Signal.like(pushed, name=f"control{n}") for n in range(1, deepest)),
        ]
        arriving = Mux(self.wavelet.control, pushed, 0)
        at_least: list[Any] = [-1, *(levels.at_least(n + 1) for n in range(deepest))]
        pushed_in = [
            flag | arriving & at_least[n] & ~at_least[n + 1] for n, flag in enumerate(flags)
        ]
        with m.If(self.arrives & self.wavelet.control | any_of(flags)):
            for flag, same, above in zip(flags, pushed_in, [*pushed_in[1:], 0], strict=True):
                m.d.sync += flag.eq(same & ~popped | above & popped)

    def _room(self, m: Module, levels: Levels) -> Value:
        arch = self._arch
        port, written = self.registers, self.registers.write_data[: QUEUE_BINDING.width]
        by_depth = {
            depth: Signal(arch.program_colors, name=f"bound_to_depth{depth}")
            for depth in sorted(set(arch.input_queues))
        }
        with m.If(port.write):
            bindings = [
                struct(QUEUE_BINDING)(Mux(port.index == queue, written, binding))
                for queue, binding in enumerate(self.bindings)
            ]
            for depth, colors in by_depth.items():
                deep = (b for b, d in zip(bindings, arch.input_queues, strict=True) if d == depth)
                m.d.sync += colors.eq(any_of(one_hot(b.color, len(colors), b.bound) for b in deep))
        room = any_of(bound & ~levels.at_least(depth) for depth, bound in by_depth.items())
        if arch.unbound_depth:
            room |= ~any_of(by_depth.values()) & ~levels.at_least(arch.unbound_depth)
        return room
