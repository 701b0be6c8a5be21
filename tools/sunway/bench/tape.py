"""A simulator that times its runs, and notes what the host does, so that it can be repeated."""

import time
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from waferlab.cosim.rtl.engine.hosted import HostedGrid, Stretch
from waferlab.hdl.sunway.parts import MEMORIES, Part


class Step(NamedTuple):
    action: Literal["poke", "peek", "pulse", "run", "skip"]
    size: int  # in bytes, or in cycles
    part: Part | None = None
    memory: str = ""
    address: int = 0
    data: bytes = b""  # what was written or read


class Tape:
    """A `Simulator`, in front of the tiled engine."""

    def __init__(self, hosted: HostedGrid) -> None:
        self.hosted, self.ask = hosted, hosted.ask
        self.steps: list[Step] = []
        self.cycles, self.seconds = 0, 0.0

    def poke(self, parts: Sequence[Part], memory: int, address: int, data: bytes) -> None:
        self.hosted.poke(parts, memory, address, data)
        for part in parts:
            name = MEMORIES[part.kind][memory]
            self.steps.append(Step("poke", len(data), part, name, address, bytes(data)))

    def peek(self, part: Part, memory: int, address: int, size: int) -> bytes:
        data = self.hosted.peek(part, memory, address, size)
        self.steps.append(Step("peek", size, part, MEMORIES[part.kind][memory], address, data))
        return data

    def advance(self, cycles: int, pulses: Mapping[tuple[Part, str], int]) -> Stretch:
        for (part, _), value in pulses.items():
            data = value.to_bytes(-(-value.bit_length() // 8), "little")
            self.steps.append(Step("pulse", len(data), part, data=data))
        self.steps.append(Step("run", cycles))
        start = time.perf_counter()
        stretch = self.hosted.advance(cycles, pulses)
        self.seconds += time.perf_counter() - start
        self.cycles += stretch.cycles
        return stretch

    def skip(self, cycles: int) -> None:
        self.hosted.skip(cycles)
        self.steps.append(Step("skip", cycles))
