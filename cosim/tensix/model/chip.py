"""The whole chip's state. `schedule.py` moves it, or else the lockstep checker does."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.model.endpoints import Endpoint, Send
from waferlab.cosim.tensix.model.memory import Ram, zeros
from waferlab.cosim.tensix.model.worker import Worker
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.arch import DRAM_CHANNELS
from waferlab.firmware.tensix.floorplan import NOCS, Floorplan, Place

AnyWorker = TypeVar("AnyWorker", bound=Worker)


class Chip(Generic[AnyWorker]):
    """`send` gets each packet that an endpoint has made."""

    def __init__(
        self,
        floorplan: Floorplan,
        send: Send,
        worker: Callable[[Floorplan, Place, Send], AnyWorker],
    ) -> None:
        self.floorplan = floorplan
        self.workers = {pe: worker(floorplan, at, send) for pe, at in floorplan.workers.items()}
        self.endpoints: dict[Place, Sequence[Endpoint]] = {
            each.place: each.interfaces for each in self.workers.values()
        }
        self._groups = [
            zeros(DRAM_CHANNELS * floorplan.arch.dram_bytes) for _ in floorplan.dram_groups
        ]
        for memory, ports in zip(self._groups, floorplan.dram_groups, strict=True):
            for port in ports:
                write = partial(_write, memory)
                self.endpoints[port] = [Endpoint(port, memory, write, send) for _ in range(NOCS)]

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        for memory in memories:
            _write(*self._find(memory, address, len(data)), data)

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        ram, first = self._find(memory, address, size)
        return ram[first : first + size]

    def events(self) -> Counter[str]:
        return sum((worker.events for worker in self.workers.values()), Counter[str]())

    def _find(self, memory: Memory, address: int, size: int) -> tuple[Ram, int]:
        if isinstance(memory.owner, int):
            group, channel = divmod(memory.owner, DRAM_CHANNELS)
            ram, limit = self._groups[group], self.floorplan.arch.dram_bytes
            base = channel * limit
        else:
            worker = self.workers[memory.owner]
            ram = (
                worker.l1
                if memory.core is None
                else getattr(worker.cores[memory.core], memory.kind)
            )
            base, limit = 0, len(ram)
        if not 0 <= address <= limit - size:
            raise InputError(
                f"{size:,} bytes at {address:#x} are not in {memory.kind}, which has {limit:,}"
            )
        return ram, base + address


def _write(memory: Ram, address: int, data: bytes) -> None:
    memory[address : address + len(data)] = data
