"""Checks one DSR, and turns it into an operand of a thread."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.instructions import CHANNEL, LOOPS, Descriptor, Wavelets
from waferlab.firmware.wse.registers import TRANSFORM_MASK_BITS
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.wse.input_queues import bindings_layout
from waferlab.hdl.wse.tensor.context import CURSOR, FIFO_OPERANDS, OPERAND, Place
from waferlab.hdl.wse.tensor.dsrs import DSR
from waferlab.hdl.wse.tensor.fifos import RING


class OperandDecoder(Component):
    """`role` is one of `OPERANDS`. `ring` is that of the FIFO `operand.fifo`.

    `narrow` says that this operand allows one element a beat, and `wide` that all allow more.
    """

    def __init__(self, arch: Arch, role: str) -> None:
        self._arch, self._role = arch, role
        self._queues = arch.output_queues if role == "dest" else arch.input_queues
        super().__init__(
            {
                "dsr": In(DSR),
                "is_dsr": In(1),
                "single": In(1),
                "index": In(16),
                "transform_mask": In(TRANSFORM_MASK_BITS),
                "bindings": In(bindings_layout(self._queues)),
                "fifo": Out(OPERAND["fifo"].shape),
                "ring": In(RING),
                "narrow": Out(1),
                "wide": In(1),
                "place": Out(Place),
                "operand": Out(OPERAND),
                "cursor": Out(CURSOR),
                "queue": Out(CHANNEL.widths["queue"]),
                "malformed": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        dsr, operand, cursor = self.dsr, self.operand, self.cursor
        m.d.comb += [
            self.fifo.eq(dsr.base),
            operand.place.eq(self.place),
            operand.single.eq(self.single),
            operand.color.eq(NO_COLOR),
            operand.fifo.eq(self.fifo),
            operand.dsr.eq(dsr.number),
            operand.saves_extent.eq(self.is_dsr & dsr.options.step),
        ]
        for loop, plan, left in zip(LOOPS, operand.loops, cursor.left, strict=True):
            m.d.comb += [
                plan.count.eq(dsr[f"count{loop}"]),
                plan.step.eq(dsr[f"step{loop}"]),
                left.eq(dsr[f"left{loop}"]),
            ]
        offset = Mux(dsr.options.indexed, self.index << 1, 0)
        m.d.comb += cursor.address.eq(dsr.base + offset)

        sends = self._role == "dest"
        with m.If(self.is_dsr), m.Switch(dsr.kind):
            with m.Case(Descriptor.MEMORY):
                self._memory(m)
            with m.Case(Descriptor.FABRIC_OUT if sends else Descriptor.FABRIC_IN):
                self._fabric(m)
            if self._role in FIFO_OPERANDS:
                with m.Case(Descriptor.FIFO):
                    self._fifo(m)
            with m.Default():
                m.d.comb += self.malformed.eq(1)
        return m

    def _memory(self, m: Module) -> None:
        dsr, operand = self.dsr, self.operand
        scattered = dsr.stride != 1 if self._role == "dest" else dsr.stride > 1
        m.d.comb += [
            self.place.eq(Place.MEMORY),
            self.narrow.eq(scattered | dsr.ring),
            self.malformed.eq(dsr.base[0]),
            operand.contiguous.eq(self.wide & dsr.stride[0]),
            operand.stride.eq(dsr.stride << 1 << self.single),
            operand.ring.eq(dsr.ring),
            operand.saves_cursor.eq(dsr.options.save | dsr.options.step),
        ]

    def _fabric(self, m: Module) -> None:
        dsr, wavelets = self.dsr, self.dsr.options.wavelets
        channel = struct(CHANNEL)(dsr.base[: CHANNEL.width])
        bound = select(channel.queue, [Mux(b.bound, b.color, NO_COLOR) for b in self.bindings])
        color: Signal = named(m, "color", Mux(channel.color == NO_COLOR, bound, channel.color))
        no_channel = (
            dsr.base[CHANNEL.width :].any()
            | (channel.queue >= len(self._queues))
            | (color >= self._arch.program_colors)
        )
        wrong_size = Mux(
            self.single,
            wavelets.matches(Wavelets.PACKED, Wavelets.SPARSE),
            wavelets == Wavelets.TRANSFORM,
        )
        m.d.comb += [
            self.place.eq(Place.FABRIC),
            self.narrow.eq(wavelets != Wavelets.PACKED),
            self.queue.eq(channel.queue),
            self.malformed.eq(no_channel | wrong_size | self._options_clash()),
            self.operand.color.eq(color),
            self.operand.wavelets.eq(wavelets),
        ]
        if self._role == "dest":
            transforms = wavelets == Wavelets.TRANSFORM
            m.d.comb += [
                self.cursor.address.eq(Mux(transforms, self.transform_mask, self.index)),
                self.operand.stride.eq(wavelets == Wavelets.SPARSE),
            ]

    def _options_clash(self) -> Value:
        options = self.dsr.options
        sparse = options.wavelets == Wavelets.SPARSE
        if self._role != "dest":
            return Value.cast(sparse)
        no_high_half = options.wavelets.matches(Wavelets.PACKED, Wavelets.TRANSFORM)
        not_plain_data = options.control | sparse | (options.wavelets == Wavelets.TRANSFORM)
        return Value.cast(options.indexed & no_high_half | options.advance & not_plain_data)

    def _fifo(self, m: Module) -> None:
        """The thread walks a FIFO as it would any ring."""
        operand, ring = self.operand, self.ring
        off_grid = (ring.end ^ ring.start)[1] | (ring.next ^ ring.start)[1]
        m.d.comb += [
            self.place.eq(Place.FIFO),
            self.narrow.eq(1),
            self.malformed.eq((self.dsr.base >= self._arch.fifos) | self.single & off_grid),
            operand.stride.eq(2 << self.single),
            operand.ring.eq(1),
            operand.loops[0].count.eq(ring.start),
            operand.loops[0].step.eq(ring.end),
            self.cursor.address.eq(ring.next),
        ]
