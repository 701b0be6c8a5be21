"""The chip as a failure left it, with the program's names for what is in it."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from waferlab.cosim.tensix.backend import Backend, Memory
from waferlab.cosim.tensix.diagnose.code import Code, Site, Value
from waferlab.cosim.tensix.launched import Launched
from waferlab.cosim.tensix.state import BufferState, CoreState, Head
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.cores import RAM_BASE, Core
from waferlab.firmware.tensix.memory_map import ARGUMENT_BASE, RESERVED_BYTES, Ram
from waferlab.firmware.tensix.trace import Blocked

_UNUSED = BufferState(0, 0, 0, frozenset(), frozenset(), None, None)


class Actor(NamedTuple):
    """A core or, with `queue`, the queue of commands that runs behind it."""

    pe: PE
    core: Core
    queue: bool = False


class Scene:
    def __init__(self, backend: Backend, launched: Launched) -> None:
        self.launched, self.floorplan = launched, launched.program.floorplan
        self.states = backend.states(list(self.floorplan.workers))
        self._backend = backend
        self._code, self._ahead = cache(self._read_code), cache(self._find_ahead)

    def core(self, actor: Actor) -> CoreState:
        return self.states[actor.pe].cores[actor.core]

    def head(self, actor: Actor) -> Head | None:
        """The oldest command of its queue, if that is blocked."""
        head = self.states[actor.pe].heads.get(actor.core)
        return head if head and head.blocked != Blocked.NO else None

    def buffer(self, pe: PE, number: int) -> BufferState:
        return self.states[pe].buffers.get(number, _UNUSED)

    def has_kernel(self, actor: Actor) -> bool:
        executables = self.launched.executables
        return not executables or actor.core in executables.get(actor.pe, {})

    def cores(self, pes: Iterable[PE]) -> list[Actor]:
        """Those that have a kernel."""
        return [each for pe in pes for core in Core if self.has_kernel(each := Actor(pe, core))]

    def has_ended(self, actor: Actor) -> bool:
        return not self.core(actor).running

    def code(self, pe: PE, core: Core, *, anywhere: bool = False) -> Code:
        """With `anywhere`, it includes the parts that this worker's arguments never lead to."""
        return self._code(pe, core, anywhere)

    def sites(self, actor: Actor, *names: str, anywhere: bool = False) -> list[Site]:
        if not self.has_kernel(actor):
            return []
        code = self.code(actor.pe, actor.core, anywhere=anywhere)
        return [each for each in code.sites if each.name in names or not names]

    def ahead(self, actor: Actor, sites: Iterable[Site]) -> list[Site]:
        """Those that the core may yet come to."""
        return [each for each in sites if each.pc in self._ahead(actor.pe, actor.core)]

    def through_queue(self, actor: Actor) -> Actor:
        """Whom to wait for, if what the core is to do must pass through its queue."""
        return actor._replace(queue=bool(self.head(actor)))

    def where(self, actor: Actor, pc: int | None = None) -> str:
        """A line of its kernel. By default that is where it is now."""
        if pc is None:
            pc = head.pc if actor.queue and (head := self.head(actor)) else self.core(actor).pc
        line = self.launched.line(actor.pe, actor.core, pc)
        return str(line).removesuffix(": ") if line else f"pc {pc:#06x}"

    def word(self, pe: PE, address: int) -> int:
        return int.from_bytes(self._backend.peek(Memory("l1", pe), address, 4), "little")

    def semaphore(self, address: int) -> int | None:
        return next((n for n, at in self.launched.semaphores.items() if at == address), None)

    def place(self, pe: PE, address: int) -> str:
        """An address of L1, and what lies there."""
        return " ".join([f"{address:#x}", *self._owners(pe, address)][:2])

    def _owners(self, pe: PE, address: int) -> Iterator[str]:
        if (semaphore := self.semaphore(address)) is not None:
            yield f"(semaphore {semaphore})"
        for number, span in self.launched.buffers.get(pe, {}).items():
            if address in span:
                yield f"(in buffer {number})"

    def capacity(self, pe: PE, number: int) -> int | None:
        for buffer in self.launched.program.buffers:
            if number in buffer.formats and pe in buffer.workers:
                return buffer.size // buffer.formats[number].page_bytes
        return None

    def _read_code(self, pe: PE, core: Core, anywhere: bool) -> Code:
        arch, peek = self.floorplan.arch, self._backend.peek
        executable = self.launched.executables.get(pe, {}).get(core)
        code = peek(
            Memory("code", pe, core), 0, executable.code_end if executable else arch.code_bytes
        )
        ram = peek(Memory("ram", pe, core), 0, arch.ram_bytes)

        layout = Ram.of(arch)
        given = range(ARGUMENT_BASE, RESERVED_BYTES), range(layout.facts, layout.buffers)

        @cache
        def load(address: int, size: int) -> Value | None:
            if address + size <= arch.l1_bytes:
                data = peek(Memory("l1", pe), address, size)
            elif 0 <= (offset := address - RAM_BASE) <= len(ram) - size:
                data = ram[offset : offset + size]
            else:
                return None
            is_firm = bool(executable) and not anywhere and any(address in each for each in given)
            return Value(int.from_bytes(data, "little"), is_firm)

        def cases(pc: int) -> list[int]:
            """The words of the kernel's data that point into the same function."""
            words = np.frombuffer(ram[layout.data.start - RAM_BASE :], "<u4").tolist()
            symbols = executable.symbols.values() if executable else ()
            own = [range(each.address, each.address + each.size, 4) for each in symbols]
            return [at for span in own if pc in span for at in set(words) if at in span]

        return Code(code if executable else code.rstrip(b"\0"), load, cases)

    def _find_ahead(self, pe: PE, core: Core) -> set[int] | range:
        state = self.states[pe].cores[core]
        return self.code(pe, core).ahead_of(state.pc) if state.running else set()
