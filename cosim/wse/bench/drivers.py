"""Drivers and monitors for links and ramps, for any cocotb test.

Each takes the design and the name of one of its ports, and runs until the test ends:

    west = LinkDriver(dut, "west_in", idle=0.2, seed=1)
    east = LinkMonitor(dut, "east_out", stall=0.5, seed=2)
    west.queue(3, range(100))
    await ClockCycles(dut.clk, 1000)
    assert east.payloads(3) == list(range(100))

They drive at the falling edge of `clk` and sample at the rising edge, so what a test tells them at
a rising edge holds for the cycle that begins. Cycles are numbered from 0, the first with `rst` low
after they were made. Make new ones for each reset.
"""

import functools
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, NamedTuple, SupportsIndex, TypeVar

import cocotb
from cocotb.triggers import FallingEdge, RisingEdge

from waferlab.cosim.wse.bench.sender import (
    ADVANCE,
    ColorQueues,
    LinkSender,
    allowed_next,
    pack_wavelets,
)
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import WAVELET

_Queues = TypeVar("_Queues", bound=ColorQueues)


class Transfer(NamedTuple):
    """A wavelet, and the cycle in which it crossed a port."""

    cycle: int
    color: int
    payload: int
    control: bool


class _PortAgent(ABC):
    """`transfers` lists every wavelet that has crossed the port."""

    def __init__(self, dut: Any, port: str, outputs: Iterable[str], seed: int) -> None:
        self._pin = functools.cache(lambda name: dut[f"{port}__{name}"])
        self.colors = len(self._pin("pending"))
        self.cycle = 0
        self.transfers: list[Transfer] = []
        self._random = random.Random(f"{port} {seed}")  # ports with one seed still differ
        self._driven: dict[str, int] = {}
        self._drive(**dict.fromkeys(outputs, 0))
        _Pacer.of(dut).agents.append(self)

    def payloads(self, color: int) -> list[int]:
        return [transfer.payload for transfer in self.transfers if transfer.color == color]

    def cycles(self, color: int) -> list[int]:
        return [transfer.cycle for transfer in self.transfers if transfer.color == color]

    @abstractmethod
    def _begin_cycle(self) -> None: ...

    @abstractmethod
    def _end_cycle(self) -> None: ...

    def _read(self, name: str) -> int:
        return int(self._pin(name).value)

    def _drive(self, **values: int) -> None:
        for name, value in values.items():
            if self._driven.get(name) != value:  # a write costs far more than this test
                self._pin(name).value = self._driven[name] = value

    def _record(self, word: int) -> Transfer:
        wavelet = WAVELET.unpack(word)
        transfer = Transfer(self.cycle, wavelet.color, wavelet.payload, bool(wavelet.control))
        self.transfers.append(transfer)
        return transfer


class _Pacer:
    """One coroutine for all the agents of a design, since waking one costs more than its work."""

    _running: ClassVar[dict[Any, "_Pacer"]] = {}

    def __init__(self, dut: Any) -> None:
        self.agents: list[_PortAgent] = []
        self._task = cocotb.start_soon(self._run(dut))

    @classmethod
    def of(cls, dut: Any) -> "_Pacer":
        if dut not in cls._running or cls._running[dut]._task.done():  # it ends with its test
            cls._running[dut] = cls(dut)
        return cls._running[dut]

    async def _run(self, dut: Any) -> None:
        while True:
            await FallingEdge(dut.clk)
            agents = list(self.agents) if dut.rst.value == 0 else []
            for agent in agents:
                agent._begin_cycle()
            await RisingEdge(dut.clk)
            for agent in agents:
                agent._end_cycle()
                agent.cycle += 1


def _chance(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise InputError(f"{name} must be 0 to 1, not {value}")
    return value


class _Driver(_PortAgent, Generic[_Queues]):
    _queues_type: type[_Queues]
    _outputs: tuple[str, ...] = ("valid", "wavelet", "pending")

    def __init__(self, dut: Any, port: str, *, idle: float = 0, seed: int = 0) -> None:
        self.idle = _chance("idle", idle)
        super().__init__(dut, port, self._outputs, seed)
        self.unsent = 0
        self._queues = self._queues_type(self.colors)
        # Held back, so that a cycle's offer cannot change.
        self._next_cycle: list[tuple[int, list[int]]] = []

    def queue(self, color: int, payloads: Iterable[SupportsIndex], control: bool = False) -> None:
        """Each color keeps its order and waits on its own."""
        self._hold(color, pack_wavelets(self.colors, color, payloads, control))

    def _hold(self, color: int, wavelets: list[int]) -> None:
        self._next_cycle.append((color, wavelets))
        self.unsent += len(wavelets)

    def _offer(self, allowed: int, idling: bool) -> int:
        for color, wavelets in self._next_cycle:
            self._queues.queue_packed(color, wavelets)
        self._next_cycle.clear()
        word = self._queues.peek(allowed)
        pending = 0 if idling else self._queues.pending
        self._drive(valid=int(word is not None), wavelet=(word or 0) & ~ADVANCE, pending=pending)
        return word or 0

    def _record_offer(self) -> None:
        if self._driven["valid"]:
            self._record(self._driven["wavelet"])
            self.unsent -= 1

    def _draw_idle(self) -> bool:
        return self._random.random() < self.idle


class LinkDriver(_Driver[LinkSender]):
    """The sending end of a `Link`. With chance `idle` it neither sends nor asks to in a cycle."""

    _queues_type = LinkSender
    _idling = False

    def _begin_cycle(self) -> None:
        self._offer(self._queues.ready, self._idling)

    def _end_cycle(self) -> None:
        self._record_offer()
        self._idling = self._draw_idle()
        if self._idling:
            self._queues.clock(0, 0)
        else:
            self._queues.clock(self._read("room1"), self._read("room2"))


class RampDriver(_Driver[ColorQueues]):
    """The sending end of a `Ramp`. With chance `idle` it neither sends nor asks to in a cycle."""

    _queues_type = ColorQueues
    _outputs = (*_Driver._outputs, "advance")
    _allowed = 0

    def queue_advancing(self, color: int, payload: SupportsIndex) -> None:
        """A data wavelet that advances the router's switch as it is dropped."""
        self._hold(color, [pack_wavelets(self.colors, color, [payload])[0] | ADVANCE])

    def _begin_cycle(self) -> None:
        idling = self._draw_idle()
        self._allowed = 0 if idling else self._read("ready")
        word = self._offer(self._allowed, idling)
        self._drive(advance=int(word >= ADVANCE))

    def _end_cycle(self) -> None:
        self._record_offer()
        self._queues.pop(self._allowed)


class _Monitor(_PortAgent):
    _outputs: tuple[str, ...]

    def __init__(self, dut: Any, port: str, *, stall: float = 0, seed: int = 0) -> None:
        self.stall = _chance("stall", stall)
        super().__init__(dut, port, self._outputs, seed)
        self.jammed: set[int] = set()
        self.overruns: list[Transfer] = []

    def _draw_open(self) -> int:
        """A mask of the colors that are neither jammed nor stalled."""
        closed = sum(1 << color for color in self.jammed)
        if self.stall:
            draw = self._random.random
            closed |= sum(1 << color for color in range(self.colors) if draw() < self.stall)
        return (1 << self.colors) - 1 & ~closed

    def _accept(self, allowed: int) -> int:
        """Record this cycle's wavelet, and return its color's bit, or 0 if there is none."""
        if not self._read("valid"):
            return 0
        transfer = self._record(self._read("wavelet"))
        if not allowed >> transfer.color & 1:
            self.overruns.append(transfer)
        return 1 << transfer.color


class LinkMonitor(_Monitor):
    """The receiving end of a `Link`.

    It shows no room for the colors in the set `jammed`, nor, with chance `stall`, for any color in
    any cycle. `overruns` lists the transfers that came without room, or in the pause after a
    control wavelet.
    """

    _outputs = ("room1", "room2")
    _allowed = 0

    def _begin_cycle(self) -> None:
        room1 = self._draw_open()
        self._drive(room1=room1, room2=room1 & self._draw_open())

    def _end_cycle(self) -> None:
        pushed = self._accept(self._allowed)
        control = bool(pushed) and self.transfers[-1].control
        self._allowed = allowed_next(self._driven["room1"], self._driven["room2"], pushed, control)


class RampMonitor(_Monitor):
    """The receiving end of a `Ramp`. `stall`, `jammed` and `overruns` are as on `LinkMonitor`."""

    _outputs = ("ready",)

    def _begin_cycle(self) -> None:
        self._drive(ready=self._draw_open())

    def _end_cycle(self) -> None:
        self._accept(self._driven["ready"])
