"""Makes wavelets of results."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import TRANSFORM_BITS
from waferlab.firmware.wse.instructions import Wavelets
from waferlab.firmware.wse.registers import TRANSFORM_MASK_BITS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.output_queues import OUTGOING


def send_layout(arch: Arch) -> data.StructLayout:
    """How one beat's result is to be sent. `queues` is zero if it is not."""
    return data.StructLayout(
        {
            "queues": len(arch.output_queues),
            "queue": 4,
            "wavelets": 2,
            "full": 1,  # the result has 32 bits
            "holds": 1,  # it is a low half, which waits for the high one
            "joins": 1,  # it is that high half
            "indexed": 1,
            "index": 16,
            "control": 1,
            "advance": 1,
        }
    )


class Packer(Component):
    def __init__(self, arch: Arch) -> None:
        self._queues = len(arch.output_queues)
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
        low_halves = RegisterFile(m, "low_halves", shape=16, depth=self._queues)
        low_halves.write(send.queue, result[:16], when=send.holds)
        held = low_halves.read(send.queue)

        payload = Signal(32)
        high = Mux(send.indexed, send.index, Mux(send.full, result[16:], 0))
        transforms = send.wavelets == Wavelets.TRANSFORM
        mask = Mux(result[31], send.index[:TRANSFORM_MASK_BITS] << 16, 0)
        dropped = (send.wavelets == Wavelets.SPARSE) & (result[:16] == 0)
        m.d.comb += [
            payload.eq(Mux(send.joins, Cat(held, result[:16]), Cat(result[:16], high))),
            wavelet.payload.eq(Mux(transforms, payload[:TRANSFORM_BITS] ^ mask, payload)),
            wavelet.control.eq(send.control | transforms & result[31]),
            wavelet.advance.eq(send.advance),
            self.offers.eq(Mux(send.holds, 0, send.queues)),
            self.kept.eq(~dropped),
        ]
        return m
