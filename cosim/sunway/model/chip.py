"""The core groups of a chip, as the host sees them."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from waferlab.cosim.sunway.backend import Memory
from waferlab.cosim.sunway.model.core import Core, Group
from waferlab.cosim.sunway.model.memory import Ram
from waferlab.firmware.sunway.floorplan import MPE, Floorplan

C = TypeVar("C", bound=Core)


class Chip(Generic[C]):
    """`make` makes each core, from its group and its number."""

    def __init__(self, floorplan: Floorplan, make: Callable[[Group, int], C]) -> None:
        memories = [Ram() for _ in range(floorplan.groups)]
        self.groups = [Group(floorplan, number, memories) for number in range(floorplan.groups)]
        self.cores = {name: make(self.groups[name.group], name.number) for name in floorplan.cores}
        for core in self.cores.values():
            if core.number != MPE:
                core.group.cpes.append(core)

    def set_cycle(self, cycle: int) -> None:
        for group in self.groups:
            group.cycle = cycle

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        for memory in memories:
            self._ram(memory).write(address, data)
            if memory.kind == "code":
                for code in self.groups[memory.group].code.values():
                    code.forget()

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        return self._ram(memory).read(address, size)

    def events(self) -> dict[str, int]:
        """Those that do not depend on timing."""
        return {
            "instructions": sum(core.instructions for core in self.cores.values()),
            "multiply_adds": sum(core.multiply_adds for core in self.cores.values()),
        }

    def _ram(self, memory: Memory) -> Ram:
        group = self.groups[memory.group]
        return group.cpes[memory.cpe].ldm if memory.kind == "ldm" else group.memory
