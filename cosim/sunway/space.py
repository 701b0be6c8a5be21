"""The memory that one core can address, as the host reads and writes it."""

import errno
import os
import struct
from typing import Any

from waferlab.cosim.sunway.backend import Backend, Memory
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.floorplan import MPE, Core
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE

_FIRST_GULP = 128  # bytes of a string


class BadPointer(OSError):
    def __init__(self, address: int) -> None:
        super().__init__(errno.EFAULT, os.strerror(errno.EFAULT))
        self.address = address


class Space:
    """An access that the core itself could not make raises `BadPointer`."""

    def __init__(self, backend: Backend, arch: Arch, core: Core) -> None:
        self._backend = backend
        self._regions = [
            (range(MAIN_BASE, arch.memory_bytes), Memory("main", core.group)),
            (range(CODE_BASE, CODE_BASE + arch.code_bytes), Memory("code", core.group)),
        ]
        if core.number != MPE:
            ldm = Memory("ldm", core.group, core.number)
            self._regions.append((range(LDM_BASE, LDM_BASE + arch.ldm_bytes), ldm))

    def read(self, address: int, size: int) -> bytes:
        return self._backend.peek(self._find(address, size)[1], address, size) if size else b""

    def write(self, address: int, data: bytes) -> None:
        if data:
            self.check_writable(address, len(data))
            self._backend.poke([self._find(address, len(data))[1]], address, data)

    def check_writable(self, address: int, size: int) -> None:
        if size and self._find(address, size)[1].kind == "code":
            raise BadPointer(address)

    def unpack(self, layout: str, address: int) -> tuple[Any, ...]:
        """`layout` is as `struct` takes it, without the byte order."""
        return struct.unpack(f"<{layout}", self.read(address, struct.calcsize(f"<{layout}")))

    def pack(self, layout: str, address: int, *values: object) -> None:
        self.write(address, struct.pack(f"<{layout}", *values))

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def string(self, address: int, most: int = 1 << 24) -> bytes:
        """The bytes before the first zero, or the first `most`."""
        text = b""
        while len(text) < most:
            at = address + len(text)
            size = min(_FIRST_GULP + len(text), most - len(text), self._find(at, 1)[0].stop - at)
            part, zero, _ = self.read(at, size).partition(b"\0")
            text += part
            if zero:
                break
        return text

    def _find(self, address: int, size: int) -> tuple[range, Memory]:
        for region, memory in self._regions:
            if region.start <= address < address + size <= region.stop:
                return region, memory
        raise BadPointer(address)
