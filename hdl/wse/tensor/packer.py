"""Makes wavelets of results."""

from typing import Any

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import TRANSFORM_BITS
from waferlab.firmware.wse.instructions import Wavelets
from waferlab.firmware.wse.registers import TRANSFORM_MASK_BITS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.output_queues import OUTGOING


def send_layout(arch: Arch) -> data.StructLayout:
    """How one beat's result is to be sent. `queues` is zero if it is not.

    A field of a feature that the tile lacks has no bits.
    """
    modes, indexes = int(arch.wavelet_modes), int(arch.wavelet_modes or arch.indexing)
    return data.StructLayout(
        {
            "queues": len(arch.output_queues),
            "queue": 4,
            "wavelets": 2 * modes,
            "full": 1,  # the result has 32 bits
            "holds": modes,  # it is a low half, which waits for the high one
            "joins": modes,  # it is that high half
            "indexed": indexes,
            "index": 16 * indexes,
            "control": 1,
            "advance": int(arch.switches),
        }
    )


class Packer(Component):
    def __init__(self, arch: Arch) -> None:
        self._queues, self._has_modes = len(arch.output_queues), arch.wavelet_modes
        super().__init__(
            {
                "send": In(send_layout(arch)),
                "result": In(32),
                "offers": Out(self._queues),
                "kept": Out(1),
                "wavelet": Out(OUTGOING),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        send, result, wavelet = self.send, self.result, self.wavelet
        high = Mux(send.indexed, send.index, Mux(send.full, result[16:], 0))
        plain = named(m, "plain", Cat(result[:16], high))
        m.d.comb += [
            wavelet.payload.eq(plain),
            wavelet.control.eq(send.control),
            wavelet.advance.eq(send.advance),
            self.offers.eq(send.queues),
            self.kept.eq(1),
        ]
        if self._has_modes:
            self._apply_mode(m, plain)
        return m

    def _apply_mode(self, m: Module, plain: Value) -> None:
        send, result, wavelet = self.send, self.result, self.wavelet
        # Each is written before it is read, so a reset need not clear them.
        low_halves = RegisterFile(m, "low_halves", shape=16, depth=self._queues)
        low_halves.write(send.queue, result[:16], when=send.holds)
        payload = Mux(send.joins, Cat(low_halves.read(send.queue), result[:16]), plain)
        payload = named(m, "payload", payload)
        transforms = send.wavelets == Wavelets.TRANSFORM
        mask = Mux(result[31], send.index[:TRANSFORM_MASK_BITS] << 16, 0)
        m.d.comb += [
            wavelet.payload.eq(Mux(transforms, payload[:TRANSFORM_BITS] ^ mask, payload)),
            wavelet.control.eq(send.control | transforms & result[31]),
            self.offers.eq(Mux(send.holds, 0, send.queues)),
            self.kept.eq((send.wavelets != Wavelets.SPARSE) | result[:16].any()),
        ]
