"""Checks one DSR, and turns it into an operand of a thread."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.instructions import CHANNEL, LOOPS, Descriptor, Wavelets
from waferlab.firmware.wse.registers import TRANSFORM_MASK_BITS
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.wse.input_queues import bindings_layout
from waferlab.hdl.wse.tensor.context import (
    Place,
    color_bits,
    cursor_layout,
    may_be_fifo,
    operand_layout,
)
from waferlab.hdl.wse.tensor.dsrs import dsr_layout
from waferlab.hdl.wse.tensor.fifos import RING


def _is_one_of(number: Value, count: int) -> Value:
    """`number < count`. For a small count, this takes fewer LUTs than a carry chain."""
    bits = ceil_log2(count)
    return number[:bits].matches(*range(count)) & (number[bits:] == 0)


class OperandDecoder(Component):
    """`role` is one of `OPERANDS`. `ring` is that of the FIFO `operand.fifo`.

    `narrow` says that this operand allows one element a beat, and `wide` that all allow more.
    `queue` and `color` mean nothing if the DSR is `malformed`.
    """

    def __init__(self, arch: Arch, role: str) -> None:
        self._arch, self._role = arch, role
        self._queues = arch.output_queues if role == "dest" else arch.input_queues
        super().__init__(
            {
                "dsr": In(dsr_layout(arch)),
                "is_dsr": In(1),
                "single": In(1),
                "index": In(16),
                "transform_mask": In(TRANSFORM_MASK_BITS),
                "bindings": In(bindings_layout(self._queues)),
                "ring": In(RING),
                "narrow": Out(1),
                "wide": In(1),
                "place": Out(Place),
                "operand": Out(operand_layout(arch, role)),
                "cursor": Out(cursor_layout(arch)),
                "queue": Out(CHANNEL.widths["queue"]),
                "color": Out(color_bits(arch)),
                "malformed": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        dsr, operand, cursor = self.dsr, self.operand, self.cursor
        m.d.comb += [
            operand.place.eq(self.place),
            operand.single.eq(self.single),
            self.color.eq(NO_COLOR),
            operand.color.eq(self.color),
            operand.fifo.eq(dsr.base),
            operand.dsr.eq(dsr.number),
            operand.saves_extent.eq(self.is_dsr & dsr.options.step),
            *(plan.eq(dsr[f"loop{n}"]) for n, plan in zip(LOOPS, operand.loops, strict=False)),
            *(left.eq(dsr[f"left{n}"]) for n, left in zip(LOOPS, cursor.left, strict=False)),
            cursor.address.eq(dsr.base + Mux(dsr.options.indexed, self.index << 1, 0)),
        ]
        sends = self._role == "dest"
        with m.If(self.is_dsr), m.Switch(dsr.kind):
            with m.Case(Descriptor.MEMORY):
                self._memory(m)
            with m.Case(Descriptor.FABRIC_OUT if sends else Descriptor.FABRIC_IN):
                self._fabric(m)
            if may_be_fifo(self._arch, self._role):
                with m.Case(Descriptor.FIFO):
                    self._fifo(m)
            with m.Default():
                m.d.comb += self.malformed.eq(1)
        return m

    def _memory(self, m: Module) -> None:
        dsr, operand = self.dsr, self.operand
        stride, leaps = dsr.stride.elements, dsr.stride.leaps
        scattered = leaps | ~stride[0] if self._role == "dest" else leaps
        m.d.comb += [
            self.place.eq(Place.MEMORY),
            self.narrow.eq(scattered | dsr.ring),
            self.malformed.eq(dsr.base[0]),
            operand.contiguous.eq(self.wide & stride[0]),
            operand.stride.eq(Mux(self.single, stride << 2, stride << 1)),
            operand.ring.eq(dsr.ring),
            operand.saves_cursor.eq(dsr.options.save | dsr.options.step),
        ]

    def _fabric(self, m: Module) -> None:
        arch, dsr = self._arch, self.dsr
        packed, sparse, transforms = (
            dsr.options.wavelets == mode
            for mode in (Wavelets.PACKED, Wavelets.SPARSE, Wavelets.TRANSFORM)
        )
        channel = struct(CHANNEL)(dsr.base[: CHANNEL.width])
        bound = select(channel.queue, [Mux(b.bound, b.color, NO_COLOR) for b in self.bindings])
        color: Signal = named(m, "chosen", Mux(channel.color == NO_COLOR, bound, channel.color))
        has_channel = (
            ~dsr.base[CHANNEL.width :].any()
            & _is_one_of(channel.queue, len(self._queues))
            & _is_one_of(color, arch.program_colors)
        )
        wrong_size = Mux(self.single, packed | sparse, transforms)
        clashes = sparse
        if self._role == "dest":
            options = dsr.options
            clashes = options.indexed & (packed | transforms)
            clashes |= options.advance & (options.control | sparse | transforms)
            if arch.indexing or arch.wavelet_modes:
                m.d.comb += [
                    self.cursor.address.eq(Mux(transforms, self.transform_mask, self.index)),
                    self.operand.stride.eq(sparse),
                ]
        m.d.comb += [
            self.place.eq(Place.FABRIC),
            self.narrow.eq(~packed),
            self.queue.eq(channel.queue[: ceil_log2(len(self._queues))]),
            self.malformed.eq(~has_channel | wrong_size | clashes),
            self.color.eq(color),
            self.operand.wavelets.eq(dsr.options.wavelets),
        ]

    def _fifo(self, m: Module) -> None:
        """The thread walks a FIFO as it would any ring."""
        operand, ring = self.operand, self.ring
        off_grid = ring.made & ((ring.end ^ ring.start)[1] | (ring.next ^ ring.start)[1])
        m.d.comb += [
            self.place.eq(Place.FIFO),
            self.narrow.eq(1),
            self.malformed.eq(
                ~_is_one_of(self.dsr.base, self._arch.fifos) | self.single & off_grid
            ),
            operand.stride.eq(2 << self.single),
            operand.ring.eq(1),
            operand.loops[0].eq(Cat(ring.start, ring.end)),
            self.cursor.address.eq(Mux(ring.made, ring.next, 0)),
        ]
