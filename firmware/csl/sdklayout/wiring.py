"""Routes each connection and stream, and completes the routes of the ports at its ends."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from waferlab.firmware.csl.folder import Port
from waferlab.firmware.csl.sdklayout.floor import Floor, Net
from waferlab.firmware.csl.sdklayout.parts import Position, Positions, hop
from waferlab.firmware.csl.sdklayout.paths import Path, Wanted, disjoint_paths
from waferlab.firmware.csl.sdklayout.plan import PlaceStream, Plan, PortStream
from waferlab.firmware.csl.sdklayout.region import PortHandle
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import MAX_MESH_SIDE, PE
from waferlab.firmware.wse.fabric import COMPASS, NORTH, RAMP, WEST, Direction

THROUGH_A_REGION = 4  # what a hop costs there, where it takes a color and a share of the links

_NONE: frozenset[Direction] = frozenset()
_RAMP_ONLY = frozenset([RAMP])


class _End(NamedTuple):
    """One PE of a port. The path's side replaces `stands_for` there, or joins every position."""

    pe: PE
    positions: Positions
    stands_for: Direction | None = None

    def joined(self, side: Direction, is_input: bool) -> Positions:
        def changed(old: frozenset[Direction]) -> frozenset[Direction]:
            takes_it = self.stands_for is None or self.stands_for in old
            return old - {self.stands_for} | {side} if takes_it else old

        return tuple(
            Position(changed(rx), tx) if is_input else Position(rx, changed(tx))
            for rx, tx in self.positions
        )


class _Link(NamedTuple):
    """An end that is None is the host's. `via` is a PE that the path must pass."""

    what: str
    source: _End | None
    sink: _End | None
    via: PE | None = None
    stream: tuple[str, int | None] | None = None  # its name and data size

    @property
    def start(self) -> PE:
        end = self.source or self.sink
        assert end
        return end.pe

    def legs(self) -> list[Wanted]:
        """From the source to the sink, but from the port if the other end is the host's."""
        if self.source and self.sink:
            return [Wanted(self.source.pe, self.sink.pe)]
        first = [Wanted(self.start, self.via)] if self.via else []
        # What the host receives needs no way to the edge, since each PE has a host port.
        return first + [Wanted(self.via or self.start, None)] * (self.source is None)


def wire(plan: Plan, floor: Floor) -> dict[str, tuple[Net, Port]]:
    """Fill in `wired` for each net. Returns the streams, whose ports have no color yet."""
    links: dict[Net, list[_Link]] = defaultdict(list)
    for tx, rx in plan.connections:
        links[floor.nets[tx.color]] += [
            _Link(f"{tx} to {rx}", _End(start, tx.positions), _End(end, rx.positions))
            for start, end in zip(tx.pes, rx.pes, strict=True)
        ]
    for name, stream in plan.streams.items():
        if isinstance(stream, PortStream):
            links[floor.nets[stream.port.color]].append(_of_port(floor, name, stream))
        else:
            links[floor.nets[stream.color]].append(_of_place(floor, name, stream))
    ports: dict[str, tuple[Net, Port]] = {}
    for net, each in links.items():
        ports |= {port.name: (net, port) for port in _wire_net(floor, net, each)}
    return {name: ports[name] for name in plan.streams}


def unconnected(plan: Plan) -> list[PortHandle]:
    ports = (port for region in plan.regions.values() for port in region.ports.values())
    return [port for port in ports if port not in plan.joined]


def _of_port(floor: Floor, name: str, stream: PortStream) -> _Link:
    port, via = stream
    if via and max(via) >= MAX_MESH_SIDE:
        raise InputError(f"the io_loc of the stream {name}, {via}, is outside the largest fabric")
    if via and (region := floor.region_at(via)):
        raise InputError(f"the io_loc of the stream {name}, {via}, lies in {region}")
    end = _End(port.pes[0], port.positions)
    source, sink = (None, end) if port.is_input else (end, None)
    return _Link(f"the stream {name}", source, sink, via, (name, port.data_size))


def _of_place(floor: Floor, name: str, stream: PlaceStream) -> _Link:
    """The host takes the place of the side of the PE's route that leads nowhere."""
    is_input, pe, color = stream
    net, what = floor.nets[color], f"the stream {name}"
    if not floor.region_at(pe):
        raise InputError(f"{what} is at {pe}, where there is no code region")
    if painted := floor.route(net, pe):
        sides = {side for each in painted for side in (each.rx if is_input else each.tx)}
        loose = [
            side for side in COMPASS if side in sides and not floor.route(net, _next(pe, side))
        ]
        if RAMP in sides and loose and not is_input:
            raise InputError(f"{what} needs the ramp of PE {pe}, which color {color} goes down")
        if sides and not loose and sides != _RAMP_ONLY:
            raise InputError(
                f"{what} cannot join color {color} at {pe}, where its routes all lead to other PEs"
            )
        end = _End(pe, painted, next(iter(loose or sides), None))
    else:
        end = _End(pe, (Position(_NONE, _RAMP_ONLY) if is_input else Position(_RAMP_ONLY, _NONE),))
    source, sink = (None, end) if is_input else (end, None)
    return _Link(what, source, sink, stream=(name, None))


def _wire_net(floor: Floor, net: Net, links: list[_Link]) -> list[Port]:
    ends = _ends(net, links)
    wanted = [leg for link in links for leg in link.legs()]
    # Past the regions there is room for every path to go round them.
    columns, rows = (
        min(MAX_MESH_SIDE, max(size, *(pe[axis] + 1 for pe in ends)) + len(wanted) + 1)
        for axis, size in enumerate((floor.width, floor.height))
    )

    def cost(pe: PE) -> int | None:
        if pe in ends or not (0 <= pe[0] < columns and 0 <= pe[1] < rows):
            return None
        if not floor.region_at(pe):
            return 1
        return None if floor.route(net, pe) else THROUGH_A_REGION

    if (found := disjoint_paths(wanted, cost)) is None:
        raise InputError(
            f"no way was found for {'; '.join(dict.fromkeys(each.what for each in links))}: paths "
            "of one color cannot cross each other or its routes, so move the regions apart"
        )
    legs, ports = iter(found), []
    for link in links:
        path = [link.start]
        for _ in link.legs():
            path += next(legs)[1:]
        ports += _lay(net, link, path if link.source else path[::-1])
    return ports


def _ends(net: Net, links: list[_Link]) -> dict[PE, str]:
    ends: dict[PE, str] = {}
    for link in links:
        pes = [end.pe for end in (link.source, link.sink) if end]
        for pe in filter(None, [*pes, link.via]):
            if pe in ends:
                both = " and ".join(dict.fromkeys([ends[pe], link.what]))
                raise InputError(
                    f"PE {pe} would need two routes for one color, {net}, which serves {both}"
                )
            ends[pe] = link.what
    return ends


def _lay(net: Net, link: _Link, path: Path) -> list[Port]:
    """Route a path from its source to its sink."""
    steps = [_direction(*pair) for pair in pairwise(path)]
    inputs = [WEST if path[0][0] == 0 else NORTH, *(each.opposite for each in steps)]
    outputs = [*steps, RAMP]
    net.wired |= {pe: hop(rx, tx) for pe, rx, tx in zip(path, inputs, outputs, strict=True)}
    if link.source:
        net.wired[path[0]] = link.source.joined(outputs[0], is_input=False)
    if link.sink:
        net.wired[path[-1]] = link.sink.joined(inputs[-1], is_input=True)
    if not link.stream:
        return []
    (name, size), is_input = link.stream, link.source is None
    return [Port(name, is_input, 0, *path[0 if is_input else -1], size)]


def _next(pe: PE, side: Direction) -> PE:
    return pe[0] + side.step[0], pe[1] + side.step[1]


def _direction(start: PE, end: PE) -> Direction:
    return next(side for side in COMPASS if _next(start, side) == end)
