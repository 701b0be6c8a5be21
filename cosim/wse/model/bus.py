"""The address space, as the core and the host port see it."""

from collections.abc import Callable
from functools import cache

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.memory import Transfer
from waferlab.cosim.wse.model.monitor import TileMonitor
from waferlab.cosim.wse.model.registers import READERS, WRITERS
from waferlab.cosim.wse.model.state import TileState
from waferlab.firmware.wse.registers import PC, Access, Fault, register_map

_register_map = cache(register_map)


class Bus:
    """`pc` gives the core's program counter, the one register that is not in `tile`."""

    def __init__(self, tile: TileState, pc: Callable[[], int]) -> None:
        self._tile, self._memory, self._pc = tile, tile.memory, pc
        self.registers = _register_map(tile.arch)
        self.monitor: TileMonitor | None = None
        self.last_transfer: Transfer | None = None  # the core's
        self.sampled: dict[int, int] = {}  # register values that lockstep has fixed, by address

    @property
    def code_end(self) -> int:
        return min(self._memory.code_end, self._memory.sram_bytes)

    @property
    def stack_limit(self) -> int:
        return self._tile.stack_limit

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
        if self.monitor:
            self.monitor.stored(address, size)

    def read(self, address: int, size: int) -> int | None:
        """The value at an aligned address, or None if nothing answers."""
        if self._memory.bounds(address, size):
            return self._memory.read(address, size)
        if size != 2 or address not in self.registers:
            return None
        if address in self.sampled:
            return self.sampled[address]
        register, index = self.registers[address]
        return self._pc() if register is PC else READERS[register](self._tile, index)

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
