"""The software-managed cache, which sits in front of the crossbar."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.hdl import Assert
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.crossbar import BankPort
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.scratchpad import Scratchpad
from waferlab.hdl.wse.address_map import banking

PORTS = ("dest", "src1", "src0", "scalar")


class Cache(Component):
    """Serves the windows on `ports` that take no bank, and passes every port on to `banked`.

    A beat has three ports of its own. A scalar access borrows them, and so must wait for any beat
    that is in the cache.
    """

    def __init__(self, arch: Arch) -> None:
        self._size, self._banking = arch.cache_bytes, banking(arch)
        port = BankPort(self._banking)
        super().__init__(
            {
                "ports": In(port).array(len(PORTS)),
                "banked": Out(port).array(len(PORTS)),
                "scalar_must_wait": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for port, banked in zip(self.ports, self.banked, strict=True):
            wiring.connect(m, wiring.flipped(port), wiring.flipped(banked))
        if not self._size:
            return m

        m.submodules.words = words = Scratchpad(self._banking, size=self._size, readers=2)
        ports = dict(zip(PORTS, self.ports, strict=True))
        here = {
            name: named(m, f"{name}_here", self._banking.unbanked(port.window))
            for name, port in ports.items()
        }
        scalar = ports["scalar"]
        m.d.comb += self.scalar_must_wait.eq(
            here["scalar"] & (here["dest"] | here["src1"] | here["src0"])
        )
        m.d.sync += Assert(~(scalar.go & self.scalar_must_wait), "a beat's port is borrowed")
        inner = {"dest": words.writer, "src0": words.readers[0], "src1": words.readers[1]}
        for name, port in inner.items():
            for member in ("window", "write", "write_data"):
                own = getattr(ports[name], member)
                lent = own if name == "src1" else Mux(here[name], own, getattr(scalar, member))
                m.d.comb += getattr(port, member).eq(lent)
            borrowed = 0 if name == "src1" else scalar.go & here["scalar"]
            m.d.comb += port.go.eq(ports[name].go & here[name] | borrowed)

        for name, reader in (inner | {"scalar": inner["src0"]}).items():
            if name != "dest":
                was_here = Signal(name=f"{name}_was_here")
                with m.If(ports[name].go):
                    m.d.sync += was_here.eq(here[name])
                with m.If(was_here):
                    m.d.comb += ports[name].read_data.eq(reader.read_data)
        return m
