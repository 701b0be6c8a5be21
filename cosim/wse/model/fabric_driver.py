"""Drives a tile's router and host port when there is no RTL to follow."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, MutableSequence
from random import Random

from waferlab.cosim.wse.backend import Edge
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.state import FaultRecord
from waferlab.cosim.wse.model.tile import Tile
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.fabric import COMPASS, RAMP
from waferlab.firmware.wse.registers import Fault

_OPPOSITE = [side.opposite for side in COMPASS]


class FabricDriver:
    """`wake` puts a tile on the work list; `leave` takes what goes out by an edge."""

    def __init__(
        self,
        tile: Tile,
        random: Random,
        wake: Callable[[Tile], None],
        leave: Callable[[Edge, Wavelet], None],
    ) -> None:
        self.tile, self._random, self._wake, self._leave = tile, random, wake, leave
        self.neighbours: dict[int, FabricDriver] = {}
        self.from_host: dict[tuple[int, int], deque[Wavelet]] = defaultdict(deque)  # side, color
        self._refused: dict[Tile, None] = {}  # neighbours that wait for this router

    def step(self) -> bool:
        """Move every wavelet that can move, by one place. Says whether anything happened."""
        router, port = self.tile.router, self.tile.host_port
        # Filling first leaves the room made below to the neighbours, so that they get a turn.
        worked = self._fill()
        for color in members(router.occupied):
            worked |= self._forward(color)
        for queues in (self.tile.outputs, self.tile.inputs):
            if queues.flushing and (drained := queues.drained()):
                self.tile.complete_flush(queues, drained)
                worked = True
        if port.can_transfer():
            self.tile.transfer_for_host()
            worked = True
        if router.opened:
            router.opened = False
            for tile in self._refused:
                self._wake(tile)
            self._refused.clear()
        return worked

    def _fill(self) -> bool:
        router, worked = self.tile.router, False
        sources: list[tuple[int, MutableSequence[Wavelet]]]
        sources = [(RAMP, queue) for queue in self.tile.ramp_sources()]
        if self.from_host:
            sources += [(side, queue) for (side, _), queue in self.from_host.items() if queue]
        if len(sources) > 1:
            self._random.shuffle(sources)
        for direction, queue in sources:
            if entries := self._admits(queue[0].color, direction):
                for color in entries:
                    router.push(queue[0], color, direction)
                del queue[0]
                worked = True
        return worked

    def _admits(self, color: int, direction: int) -> tuple[int, ...]:
        """As the router does, unless injection gives the turn to the other side."""
        router = self.tile.router
        entries = router.admits(color, direction)
        if router.inject_high or router.inject_low:
            ranked = (
                router.inject_low & ~router.inject_high if direction == RAMP else router.inject_high
            )
            rivals = COMPASS if direction == RAMP else (RAMP,)
            if any(ranked >> each & 1 and self._awaits(each, rivals) for each in entries):
                return ()
        return entries

    def _awaits(self, color: int, directions: Iterable[int]) -> bool:
        """Whether a wavelet from one of those directions could now enter as that color."""
        return any(
            color in self.tile.router.admits(sent, direction)
            for direction in directions
            for sent in self._offered(direction)
        )

    def _offered(self, direction: int) -> list[int]:
        """The colors on which wavelets wait to enter from there."""
        if direction == RAMP:
            return [queue[0].color for queue in self.tile.ramp_sources()]
        if direction not in self.neighbours:
            return [
                color
                for (side, color), queue in self.from_host.items()
                if queue and side == direction
            ]
        far = self.neighbours[direction].tile.router
        return [
            each for each in members(far.occupied) if far.targets(each) >> _OPPOSITE[direction] & 1
        ]

    def _forward(self, color: int) -> bool:
        tile, router = self.tile, self.tile.router
        targets = router.targets(color)
        if not targets and not tile.halted and router.is_lost(color):
            tile.halt(FaultRecord(Fault.WAVELET_LOST, 0, color))
            return True
        worked = False
        for direction in members(targets):
            worked |= self._send(color, direction)
        if router.may_obey(color):
            tile.obey(color)
            return True
        router.drop_if_done(color)
        return worked

    def _send(self, color: int, direction: int) -> bool:
        tile, router = self.tile, self.tile.router
        if direction == RAMP:
            if not tile.ramp_accepts(color):
                return False
            tile.deliver(router.send(color, direction))
        elif (neighbour := self.neighbours.get(direction)) is None:
            self._leave(Edge(tile.x, tile.y, COMPASS[direction]), router.send(color, direction))
        elif entries := neighbour._admits(router.link_color(color), _OPPOSITE[direction]):
            wavelet = router.send(color, direction)
            for entry in entries:
                neighbour.tile.router.push(wavelet, entry, _OPPOSITE[direction])
            self._wake(neighbour.tile)
        else:
            neighbour._refused[tile] = None
            return False
        return True
