"""Where payloads wait: five writes and five reads a cycle."""

from typing import Any

from amaranth import Module
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.fabric import WAVELET, Direction
from waferlab.hdl.lib.component import Component

PAYLOAD_BITS = WAVELET.widths["payload"]
SOURCE_BITS = len(Direction).bit_length()


def source_code(direction: Direction) -> int:
    """How a reader names the writer of an entry. Source 0 reads as zero."""
    return direction + 1


class PayloadStore(Component):
    """Reads take no cycle. A reader must say which writer last wrote the entry.

    Each writer has a memory of its own, because a memory with one write port fits an FPGA's LUT
    RAM, while one with five becomes flip-flops behind wide multiplexers.
    """

    def __init__(self, entries: int) -> None:
        address = Out(range(entries))
        writer = {"enable": Out(1), "address": address, "payload": Out(PAYLOAD_BITS)}
        reader = {"source": Out(SOURCE_BITS), "address": address, "payload": In(PAYLOAD_BITS)}
        super().__init__(
            {
                "writers": In(wiring.Signature(writer)).array(len(Direction)),
                "readers": In(wiring.Signature(reader)).array(len(Direction)),
            }
        )
        self.entries = entries

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        memories = []
        for way, writer in zip(Direction, self.writers, strict=True):
            words: Any = memory.Memory(shape=PAYLOAD_BITS, depth=self.entries, init=[])
            m.submodules[f"from_{way.name.lower()}"] = words
            memories.append(words)
            port = words.write_port()
            m.d.comb += [
                port.en.eq(writer.enable),
                port.addr.eq(writer.address),
                port.data.eq(writer.payload),
            ]

        for reader in self.readers:
            ports = [words.read_port(domain="comb") for words in memories]
            m.d.comb += [port.addr.eq(reader.address) for port in ports]
            with m.Switch(reader.source):
                for way, port in zip(Direction, ports, strict=True):
                    with m.Case(source_code(way)):
                        m.d.comb += reader.payload.eq(port.data)
        return m
