"""The chip as a failure left it, with the program's names for what is in it."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from waferlab.cosim.tensix.backend import Backend, Memory
from waferlab.cosim.tensix.diagnose.code import LOADS, Code, Site
from waferlab.cosim.tensix.launched import Launched
from waferlab.cosim.tensix.state import BufferState, CoreState, Head
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.cores import RAM_BASE, Core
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
        self.code, self._ahead = cache(self._read_code), cache(self._find_ahead)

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
        """The core has stopped, or has nothing left to do but wait for its queue."""
        state = self.core(actor)
        if state.waiting == "drain":
            ahead = self.ahead(actor, self.sites(actor))
            return all(each.name in ("drain", "stop", *LOADS) for each in ahead)
        return not state.running

    def sites(self, actor: Actor, *names: str) -> list[Site]:
        if not self.has_kernel(actor):
            return []
        return [
            each
            for each in self.code(actor.pe, actor.core).sites
            if each.name in names or not names
        ]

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

    def _read_code(self, pe: PE, core: Core) -> Code:
        arch, peek = self.floorplan.arch, self._backend.peek
        executable = self.launched.executables.get(pe, {}).get(core)
        code = peek(
            Memory("code", pe, core), 0, executable.code_end if executable else arch.code_bytes
        )
        ram = peek(Memory("ram", pe, core), 0, arch.ram_bytes)

        @cache
        def load(address: int, size: int) -> int | None:
            if address + size <= arch.l1_bytes:
                return int.from_bytes(peek(Memory("l1", pe), address, size), "little")
            if 0 <= (offset := address - RAM_BASE) <= len(ram) - size:
                return int.from_bytes(ram[offset : offset + size], "little")
            return None

        return Code(code if executable else code.rstrip(b"\0"), load)

    def _find_ahead(self, pe: PE, core: Core) -> set[int] | range:
        state = self.states[pe].cores[core]
        return self.code(pe, core).ahead_of(state.pc) if state.running else set()
