"""Checks the flits on the NoCs, and what the endpoints read and write for them."""

from collections import Counter, defaultdict, deque
from typing import Any

from waferlab.cosim.tensix.lockstep.verdicts import Origin, Wrong, check_write
from waferlab.cosim.tensix.model.endpoints import Endpoint, Interface, Stream
from waferlab.cosim.tensix.model.network import Lane, Link, Network, Packet, Route
from waferlab.firmware.tensix.cores import WORD_BYTES, Core
from waferlab.firmware.tensix.flits import CLASSES, FLIT, FLIT_BYTES, READ_REQUEST, Class, Kind
from waferlab.firmware.tensix.floorplan import Floorplan, Place
from waferlab.firmware.tensix.trace import Agent

_KINDS = dict(enumerate(Kind))


class Traffic:
    """Follows each flit from the endpoint that has made it to those that receive it."""

    def __init__(self, floorplan: Floorplan) -> None:
        self.network = Network(floorplan)
        self.link_flits: Counter[Link] = Counter()  # as the routers have shown them
        self._made: dict[object, deque[Packet]] = defaultdict(deque)

    def make(self, packet: Packet) -> None:
        self._made[_stream(packet)].append(packet)

    def sent(self, place: Place, noc: int, flit: int) -> None:
        what = f"NoC {noc} is given a flit at {place}"
        actual = _decode(what, noc, flit)
        made = self._made[_stream(actual)] if actual.route.source == place else None
        _compare(what, made, actual)
        self.network.send(self._made[_stream(actual)].popleft())

    def received(self, endpoint: Endpoint, noc: int, flit: int) -> None:
        what = f"NoC {noc} delivers a flit at {endpoint.place}"
        actual = _decode(what, noc, flit)
        lane = Lane(noc, actual.route.source, endpoint.place, CLASSES[actual.kind])
        _compare(what, self.network.lanes.get(lane), actual)
        endpoint.receive(self.network.take(lane))

    def check_empty(self) -> None:
        for does, queues in ("sent", self._made), ("delivered", self.network.lanes):
            for queue in queues.values():
                if queue:
                    what = f"a flit is never {does}"
                    raise Wrong(what, _describe(queue[0]), "nothing", origin_of(queue[0]))
        expected = self.network.link_flits()
        for link in sorted(expected | self.link_flits):
            if expected[link] != self.link_flits[link]:
                what = "the flits that have left the router at {}, on NoC {} and leg {}"
                raise Wrong(what.format(*link), str(expected[link]), str(self.link_flits[link]))


def origin_of(packet: Packet) -> Origin:
    is_response = CLASSES[packet.kind] is Class.RESPONSES
    return Origin(
        Core(packet.core), packet.pc, packet.route.end if is_response else packet.route.source
    )


def on_source(interface: Interface, noc: int, access: Any) -> None:
    """The interface reads L1."""
    what = f"NoC {noc}'s interface reads L1"
    if access.agent == Agent.RESPONDER:
        _check_read(what, _oldest(what, interface.answers), access.word, access.count, WORD_BYTES)
        interface.answer(FLIT_BYTES)
    elif stream := interface.unsent.get(access.agent):
        _check_read(what, stream, access.word, access.count, WORD_BYTES)
        interface.send_source(access.agent, FLIT_BYTES)
    else:
        raise Wrong(what, "nothing, since that core has no source to read", "that it does")


def on_sink(interface: Interface, noc: int, access: Any) -> None:
    """The interface writes L1, or reads it for an ADD."""
    what, lands = f"NoC {noc}'s interface writes L1", access.agent == Agent.LANDER
    packet = _oldest(what, interface.landings if lands else interface.writes)
    address, size = packet.address, len(packet.data)
    _check_units(what, packet, address, size, access.word, access.count, WORD_BYTES)
    if access.write or packet.kind is not Kind.ADD:
        (interface.land if lands else interface.store)()
        data = interface.memory[address : address + size]
        check_write(what, address, data, WORD_BYTES * access.word, access, origin_of(packet))


def on_channel(port: Endpoint, first_row: int, access: Any) -> None:
    """A channel of DRAM, which starts at that row of its group, is used for a port."""
    what, row = f"the DRAM port at {port.place} uses a channel", first_row + access.row
    if access.write:
        packet = _oldest(what, port.writes)
        check_write(what, packet.address, packet.data, FLIT_BYTES * row, access, origin_of(packet))
        port.store()
    else:
        _check_read(what, _oldest(what, port.answers), row, 1, FLIT_BYTES)
        port.answer(FLIT_BYTES)


def check_served(endpoint: Endpoint) -> None:
    left = [stream.first for stream in endpoint.answers] + list(endpoint.writes)
    if isinstance(endpoint, Interface):
        left += [stream.first for stream in endpoint.unsent.values()] + list(endpoint.landings)
    if left:
        what = f"the endpoint at {endpoint.place} sleeps"
        raise Wrong(what, f"work on {_describe(left[0])}", "none", origin_of(left[0]))


def _oldest(what: str, queue: deque[Any]) -> Any:
    if not queue:
        raise Wrong(what, "nothing, since no flit asks for that", "that it does")
    return queue[0]


def _check_read(what: str, stream: Stream, first: int, count: int, unit: int) -> None:
    _check_units(
        what, stream.first, stream.source, stream.next_size(FLIT_BYTES), first, count, unit
    )


def _check_units(
    what: str, packet: Packet, address: int, size: int, first: int, count: int, unit: int
) -> None:
    if (first, first + count - 1) != (address // unit, (address + size - 1) // unit):
        expected, actual = f"just what holds {size} bytes at {address:#x}", f"{unit * count} bytes"
        raise Wrong(what, expected, f"{actual} at {unit * first:#x}", origin_of(packet))


def _stream(packet: Packet) -> object:
    """An endpoint keeps the order of the flits that share this."""
    traffic = CLASSES[packet.kind]
    part = packet.kind is Kind.DATA if traffic is Class.RESPONSES else packet.core
    return packet.route.noc, packet.route.source, traffic, part


def _decode(what: str, noc: int, word: int) -> Packet:
    """Without the fields that do not count."""
    flit = FLIT.unpack(word)
    if (kind := _KINDS.get(flit.kind)) is None:
        raise Wrong(what, "a kind of flit", f"the kind {flit.kind}")
    places = (flit.source_x, flit.source_y), (flit.start_x, flit.start_y), (flit.x, flit.y)
    route = Route(noc, *places, bool(flit.multicast), bool(flit.multicast and flit.loopback))
    if kind in (Kind.WRITE_ACK, Kind.ADD_ACK):
        return Packet(kind, route, flit.core)
    data = flit.data.to_bytes(FLIT_BYTES, "little")
    if kind is Kind.READ:
        return Packet(kind, route, flit.core, flit.address, data[: READ_REQUEST.width // 8])
    first, size = (0, 4) if kind is Kind.ADD else (flit.address % FLIT_BYTES, flit.size)
    data = data[first : first + size].ljust(size, b"\0")
    return Packet(kind, route, flit.core, flit.address, data, bool(flit.last))


def _compare(what: str, queue: deque[Packet] | None, actual: Packet) -> None:
    if not queue:
        raise Wrong(what, "no such flit", _describe(actual))
    if queue[0][:-1] != actual[:-1]:  # a flit has no pc
        raise Wrong(what, _describe(queue[0]), _describe(actual), origin_of(queue[0]))


def _describe(packet: Packet) -> str:
    route = packet.route
    to = f"{route.start}..{route.end}" if route.multicast or route.start != route.end else route.end
    flags = {"multicast": route.multicast, "loopback": route.loopback, "last": packet.last}
    parts = [f"{packet.kind.name} of core {packet.core} from {route.source} to {to}"]
    parts += [name for name, is_set in flags.items() if is_set]
    if packet.data:
        parts.append(f"at {packet.address:#x}: {packet.data.hex(' ', -4)}")
    return ", ".join(parts)
