"""The model left to itself: a back end that schedules from a seed."""

from collections import defaultdict
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

import numpy as np

from waferlab.cosim.wse.backend import Bytes, Edge, Status, Until, Words
from waferlab.cosim.wse.model.engine_driver import EngineDriver
from waferlab.cosim.wse.model.fabric_driver import FabricDriver
from waferlab.cosim.wse.model.mesh import Mesh
from waferlab.cosim.wse.model.tile import Tile
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS

MAX_LAG = 0.4
UNEVEN_LAGS = (0, 0.5, 0.95)


class _Drivers(NamedTuple):
    """A lag is the share of rounds that a driver sits out, so that PEs run at different paces."""

    engine: EngineDriver
    engine_lag: float
    fabric: FabricDriver
    fabric_lag: float


class ModelBackend:
    """In a round, which stands in for a cycle, each PE that has work does about one instruction.

    Each seed gives one legal interleaving, so a program whose result varies with it has a race.
    If it is `uneven`, some PEs and routers run twenty times as fast as others.
    """

    timed = False

    def __init__(
        self, arch: Arch, width: int, height: int, *, seed: int = 0, uneven: bool = False
    ) -> None:
        self.mesh = Mesh(arch, width, height)
        self._random = random = Random(seed)

        def lag() -> float:
            return random.choice(UNEVEN_LAGS) if uneven else random.uniform(0, MAX_LAG)

        self._drivers = {
            tile: _Drivers(
                EngineDriver(tile, random),
                lag(),
                FabricDriver(tile, random, self._wake, self._leave),
                lag(),
            )
            for tile in self.mesh.tiles.values()
        }
        for tile, drivers in self._drivers.items():
            for side in COMPASS:
                if neighbour := self.mesh.neighbour(tile, side):
                    drivers.fabric.neighbours[side] = self._drivers[neighbour].fabric
        self._awake: dict[Tile, None] = {}  # unlike a set's, its order repeats from run to run
        self._busy: set[Tile] = set()
        self._fed: set[FabricDriver] = set()
        self._left_mesh: dict[tuple[Edge, int], list[int]] = defaultdict(list)
        self._held = self._fault = False
        self._received = self._busy_rounds = 0

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        tile = self.mesh.tiles.get((edge.x, edge.y))
        if tile is None or not tile.router.edges >> edge.side & 1:
            raise InputError(f"PE {(edge.x, edge.y)} has no edge on its {edge.side.name} side")
        if not 0 <= color < self.mesh.arch.colors:
            raise InputError(f"color must be 0 to {self.mesh.arch.colors - 1}, not {color}")
        fabric = self._drivers[tile].fabric
        fabric.from_host[edge.side, color].extend(Wavelet(word, color) for word in words.tolist())
        self._fed.add(fabric)
        self._wake(tile)

    async def take(self) -> dict[tuple[Edge, int], Words]:
        taken = {key: np.array(words, np.uint32) for key, words in self._left_mesh.items()}
        self._left_mesh.clear()
        return taken

    async def hold(self, held: bool) -> None:
        self._held = held
        for tile in self._drivers:
            if not held and tile.ready_tasks():
                self._wake(tile)

    async def run(self, cycles: int, until: Until) -> Status:
        self._received = 0
        for _ in range(cycles):
            if not self._awake or self._reached(until):
                break
            self._round()
        return Status(
            cycle=self.mesh.cycle,
            asleep=not self._awake,
            busy=bool(self._busy),
            fault=self._fault,
            unsent=self._unsent(),
            busy_cycles=self._busy_rounds,
            checked=0,
        )

    async def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        self.mesh.poke(x, y, address, data)

    async def peek(self, x: int, y: int, address: int, shape: tuple[int, int, int]) -> Bytes:
        return self.mesh.peek(x, y, address, shape)

    async def on_model(self, action: Callable[[Mesh], Any]) -> Any:
        return action(self.mesh)

    def _round(self) -> None:
        self._busy_rounds += bool(self._busy) and not self._held
        tiles, self._awake = list(self._awake), {}
        self._random.shuffle(tiles)
        roll = self._random.random
        for tile in tiles:
            engine, engine_lag, fabric, fabric_lag = self._drivers[tile]
            # A driver that sits out may have had work, so its tile stays on the list.
            engine_active = roll() < engine_lag or engine.step(self._held)
            fabric_active = roll() < fabric_lag or fabric.step()
            if engine_active or fabric_active:
                self._awake[tile] = None
            if tile.tasks.busy:
                self._busy.add(tile)
            else:
                self._busy.discard(tile)
            self._fault |= tile.halted
        self.mesh.cycle += 1

    def _reached(self, until: Until) -> bool:
        return (
            (until.finished and not self._busy)
            or (until.sent and not self._unsent())
            or (until.received is not None and self._received >= until.received)
            or (until.fault and self._fault)
        )

    def _unsent(self) -> int:
        return sum(len(queue) for fabric in self._fed for queue in fabric.from_host.values())

    def _wake(self, tile: Tile) -> None:
        self._awake[tile] = None

    def _leave(self, edge: Edge, wavelet: Wavelet) -> None:
        self._left_mesh[edge, wavelet.color].append(wavelet.payload)
        self._received += 1
