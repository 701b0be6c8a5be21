"""One tile on two pins, for measuring its area and clock."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.sram import Sram
from waferlab.hdl.wse.tile import Tile


class Loopback(Component):
    """A tile that is its own neighbour on every side, so that its links are timed as in a mesh.

    A shift register stirs its inputs, or synthesis would find most of it unused.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__({"i": In(1), "o": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.tile = tile = Tile(self._arch)
        for number, port in enumerate(tile.banks):
            sram = Sram(rows=self._arch.bank_rows, word_bytes=self._arch.word_bytes)
            m.submodules[f"bank{number}"] = sram
            wiring.connect(m, port, sram.port)

        noise = Signal(len(tile.cycle))
        m.d.sync += noise.eq(Cat(self.i, noise))
        for side in COMPASS:
            sender = getattr(tile, f"{side.name.lower()}_out")
            receiver = getattr(tile, f"{side.opposite.name.lower()}_in")
            wiring.connect(m, sender, receiver)
        m.d.comb += [
            tile.west_in.valid.eq(tile.east_out.valid ^ noise[-1]),
            tile.west_in.wavelet.eq(tile.east_out.wavelet.as_value() ^ noise),
            Cat(tile.x, tile.y, tile.edges, tile.hold).eq(noise),
            tile.cycle.eq(noise),
        ]
        seen = Signal.like(Cat(tile.west_out.wavelet, tile.asleep, tile.busy, tile.halted))
        m.d.sync += [
            seen.eq(Cat(tile.west_out.wavelet, tile.asleep, tile.busy, tile.halted)),
            self.o.eq(seen.xor()),
        ]
        return m
