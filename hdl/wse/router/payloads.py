"""Where payloads wait: five writes and five reads a cycle."""

from typing import Any

from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.fabric import WAVELET, Direction
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.ram import RegisterFile

PAYLOAD_BITS = WAVELET.widths["payload"]
SOURCE_BITS = len(Direction).bit_length()


def source_code(direction: Direction) -> int:
    """How a reader names the writer of an entry. Source 0 reads as zero."""
    return direction + 1


class PayloadStore(Component):
    """Reads take no cycle. A reader must say which writer last wrote the entry.

    Each writer has memories of its own, because a memory with one write port fits an FPGA's LUT
    RAM, while one with five becomes flip-flops behind wide multiplexers. It has one for the even
    colors and one for the odd, since a swap can make one wavelet enter as both of a pair.
    """

    def __init__(self, entries: int) -> None:
        address = Out(range(entries))
        writer = {"enable": Out(2), "address": address.array(2), "payload": Out(PAYLOAD_BITS)}
        reader = {
            "source": Out(SOURCE_BITS),
            "odd": Out(1),
            "address": address,
            "payload": In(PAYLOAD_BITS),
        }
        super().__init__(
            {
                "writers": In(wiring.Signature(writer)).array(len(Direction)),
                "readers": In(wiring.Signature(reader)).array(len(Direction)),
            }
        )
        self.entries = entries  # of each memory

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        files = {}
        for way, writer in zip(Direction, self.writers, strict=True):
            for odd, parity in enumerate(("even", "odd")):
                name = f"{parity}_from_{way.name.lower()}"
                file = RegisterFile(m, name, shape=PAYLOAD_BITS, depth=self.entries)
                file.write(writer.address[odd], writer.payload, when=writer.enable[odd])
                files[source_code(way) << 1 | odd] = file

        for reader in self.readers:
            words = {code: file.read(reader.address) for code, file in files.items()}
            with m.Switch(Cat(reader.odd, reader.source)):
                for code, word in words.items():
                    with m.Case(code):
                        m.d.comb += reader.payload.eq(word)
        return m
