"""Small register files."""

from typing import Any

from amaranth import Module, Value
from amaranth.lib import memory


class RegisterFile:
    """A zeroed memory with one write port, which an FPGA keeps in LUTs or a block RAM."""

    def __init__(self, m: Module, name: str, *, shape: Any, depth: int) -> None:
        self._m = m
        self._memory: Any = memory.Memory(shape=shape, depth=depth, init=[])
        m.submodules[name] = self._memory

    def write(self, address: Any, value: Any, *, when: Any) -> None:
        port = self._memory.write_port()
        self._m.d.comb += [port.addr.eq(address), Value.cast(port.data).eq(value), port.en.eq(when)]

    def read(self, address: Any) -> Any:
        """The word, in this cycle."""
        port = self._memory.read_port(domain="comb")
        self._m.d.comb += port.addr.eq(address)
        return port.data

    def fetch(self, address: Any, *, when: Any) -> Any:
        """The word, from the next cycle until the next fetch."""
        port = self._memory.read_port()
        self._m.d.comb += [port.addr.eq(address), port.en.eq(when)]
        return port.data
