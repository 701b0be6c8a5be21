"""Both NoCs, as one queue for each class between each two places."""

from collections import Counter, deque
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from waferlab.firmware.tensix.flits import CLASSES, FLIT_BYTES, Class, Kind
from waferlab.firmware.tensix.floorplan import Floorplan, Place

Link = tuple[Place, int, int]  # the router that it leaves, the NoC and the leg


class Route(NamedTuple):
    """Where a flit goes. Only a multicast has a `start` that is not its `end`, or `loopback`."""

    noc: int
    source: Place
    start: Place
    end: Place
    multicast: bool = False
    loopback: bool = False


class Packet(NamedTuple):
    """A flit or, when the model runs by itself, several that follow each other.

    `data` has only the bytes that count: for a READ, the landing address and the length.
    """

    kind: Kind
    route: Route
    core: int
    address: int = 0
    data: bytes = b""
    last: bool = False
    pc: int = 0  # of the instruction that started the transfer

    @property
    def flits(self) -> int:
        if self.kind not in (Kind.WRITE, Kind.DATA):
            return 1
        return (self.address % FLIT_BYTES + len(self.data) - 1) // FLIT_BYTES + 1


class Lane(NamedTuple):
    """Packets that share this keep their order."""

    noc: int
    source: Place
    receiver: Place
    traffic: Class


class Network:
    def __init__(self, floorplan: Floorplan) -> None:
        self._floorplan = floorplan
        self.lanes: dict[Lane, deque[Packet]] = {}  # none is empty
        self._flits: Counter[Route] = Counter()

    def send(self, packet: Packet) -> None:
        route = packet.route
        self._flits[route] += packet.flits
        for receiver in receivers(self._floorplan, route) if route.multicast else (route.end,):
            lane = Lane(route.noc, route.source, receiver, CLASSES[packet.kind])
            self.lanes.setdefault(lane, deque()).append(packet)

    def take(self, lane: Lane) -> Packet:
        packet = self.lanes[lane].popleft()
        if not self.lanes[lane]:
            del self.lanes[lane]
        return packet

    def link_flits(self) -> Counter[Link]:
        """The flits that each link has carried, once those that are on their way have arrived."""
        counts: Counter[Link] = Counter()
        for route, flits in self._flits.items():
            ends = _rectangle(self._floorplan, route)
            used = {link for end in ends for link in _links(self._floorplan, route, end)}
            counts.update(dict.fromkeys(used, flits))
        return counts


@lru_cache(maxsize=1 << 12)
def receivers(floorplan: Floorplan, route: Route) -> tuple[Place, ...]:
    """The workers that get a multicast."""
    workers = set(floorplan.workers.values()) - (set() if route.loopback else {route.source})
    return tuple(place for place in _rectangle(floorplan, route) if place in workers)


def _rectangle(floorplan: Floorplan, route: Route) -> list[Place]:
    step = -1 if route.noc else 1
    sides = floorplan.arch.columns, floorplan.arch.rows
    xs, ys = (
        [(start + step * far) % side for far in range((end - start) * step % side + 1)]
        for start, end, side in zip(route.start, route.end, sides, strict=True)
    )
    return [(x, y) for y in ys for x in xs]


def _links(floorplan: Floorplan, route: Route, end: Place) -> Iterator[Link]:
    place = route.source
    for leg in range(2):
        axis = leg ^ route.noc
        while place[axis] != end[axis]:
            yield place, route.noc, leg
            place = floorplan.following(place, route.noc, leg)
