"""Reading the cores' logs of `DPRINT`, and printing their lines."""

import struct
from collections.abc import Iterator, Mapping

from waferlab.cosim.tensix.backend import Backend, Memory
from waferlab.cosim.tensix.host.print_text import Formatter
from waferlab.firmware.grid import PE
from waferlab.firmware.riscv.elf import Executable
from waferlab.firmware.tensix.cores import RAM_BASE, Core
from waferlab.firmware.tensix.print_log import SYMBOL

_COUNT, _RECORD = struct.Struct("<I"), struct.Struct("<II")


class _Log:
    def __init__(self, pe: PE, core: Core, executable: Executable) -> None:
        self.pe, self.core, self.unfinished = pe, core, ""
        symbol = executable.symbols[SYMBOL]
        self._memory, self._address = Memory("ram", pe, core), symbol.address - RAM_BASE
        self._capacity = (symbol.size - _COUNT.size) // _RECORD.size
        self._formatter, self._seen = Formatter(executable), 0

    def lines(self, backend: Backend) -> list[str]:
        """Those that have been finished since the last call."""
        self.unfinished += "".join(self._formatter.take(*each) for each in self._records(backend))
        *lines, self.unfinished = self.unfinished.split("\n")
        return lines

    @property
    def full(self) -> bool:
        return bool(self._seen) and not self._seen % self._capacity

    def _records(self, backend: Backend) -> Iterator[tuple[int, int]]:
        (count,) = _COUNT.unpack(backend.peek(self._memory, self._address, _COUNT.size))
        first = self._seen % self._capacity
        if new := min(count - self._seen & 0xFFFF_FFFF, self._capacity - first):
            address = self._address + _COUNT.size + first * _RECORD.size
            yield from _RECORD.iter_unpack(backend.peek(self._memory, address, new * _RECORD.size))
        self._seen = count


class Printer:
    """For one launch. Each line goes to standard output, after its worker and its core."""

    def __init__(
        self, backend: Backend, executables: Mapping[PE, Mapping[Core, Executable]]
    ) -> None:
        self._backend = backend
        self._logs = [
            _Log(pe, core, executable)
            for pe in sorted(executables, key=lambda pe: pe[::-1])
            for core, executable in sorted(executables[pe].items())
            if SYMBOL in executable.symbols
        ]

    def drain(self) -> list[PE]:
        """Print what is new, and return the workers on which a core may wait for that."""
        for log in self._logs:
            for line in log.lines(self._backend):
                _print(log, line)
        return list(dict.fromkeys(log.pe for log in self._logs if log.full))

    def finish(self) -> None:
        """A line that was never ended may be the last word of a kernel that failed."""
        for log in self._logs:
            if log.unfinished:
                _print(log, log.unfinished)
                log.unfinished = ""


def _print(log: _Log, line: str) -> None:
    print(f"{log.pe} {log.core.name.lower()}: {line}", flush=True)
