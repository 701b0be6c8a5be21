"""The address space, as the core and the host port see it."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.registers import READERS, WRITERS
from waferlab.cosim.wse.model.watcher import Watcher
from waferlab.firmware.wse.registers import Access, Fault, register_map

if TYPE_CHECKING:
    from waferlab.cosim.wse.model.tile import Tile

_register_map = cache(register_map)


class Transfer(NamedTuple):
    """A write of `value`, or a read if that is None."""

    address: int
    size: int
    value: int | None = None


class Bus:
    def __init__(self, tile: Tile) -> None:
        self._tile, self._memory = tile, tile.memory
        self.registers = _register_map(tile.arch)
        self.stack_limit: int = 0
        self.watcher: Watcher | None = None
        self.last_transfer: Transfer | None = None  # the core's
        self.sampled: dict[int, int] = {}  # register values that lockstep has fixed, by address

    @property
    def code_end(self) -> int:
        return min(self._memory.code_end, self._memory.sram_bytes)

    def fetch(self, pc: int) -> int:
        return self._memory.read(pc, 4)

    def load(self, address: int, size: int) -> int:
        value = self.read(address, size)
        if value is None:
            raise Trapped(Fault.BAD_ADDRESS, address)
        self.last_transfer = Transfer(address, size)
        return value

    def store(self, address: int, size: int, value: int) -> None:
        if not self.write(address, size, value, by_host=False):
            raise Trapped(Fault.BAD_ADDRESS, address)
        self.last_transfer = Transfer(address, size, value)
        if self.watcher:
            self.watcher.stored(address, size)

    def read(self, address: int, size: int) -> int | None:
        """The value at an aligned address, or None if nothing answers."""
        if self._memory.bounds(address, size):
            return self._memory.read(address, size)
        if size != 2 or address not in self.registers:
            return None
        if address in self.sampled:
            return self.sampled[address]
        register, index = self.registers[address]
        return READERS[register](self._tile, index)

    def write(self, address: int, size: int, value: int, *, by_host: bool) -> bool:
        """Write at an aligned address, if that is allowed."""
        if self._memory.bounds(address, size, protect_code=not by_host):
            self._memory.write(address, size, value)
            return True
        if size != 2 or address not in self.registers:
            return False
        register, index = self.registers[address]
        allowed = register.writer is Access.ANYONE or (by_host and register.writer is Access.HOST)
        if allowed:
            WRITERS[register](self._tile, index, value)
        return allowed
