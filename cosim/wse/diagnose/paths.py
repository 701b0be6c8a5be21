"""Following a color through the routers, to a ramp or to where its route breaks."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from waferlab.cosim.wse.diagnose.snapshot import Snapshot, has
from waferlab.cosim.wse.diagnose.waits import CERTAIN, LIKELY, POSSIBLE, Cause
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.fabric import (
    COMPASS,
    MESSAGE_COLORS,
    RAMP,
    ROUTE,
    Direction,
    directions_in,
)
from waferlab.firmware.wse.routing import Halfwords, Routing


class Hop(NamedTuple):
    pe: PE
    color: int


class Ramp(NamedTuple):
    """A PE that should send a color, or else read it."""

    pe: PE
    color: int
    sends: bool


End = Ramp | Cause


class Paths:
    def __init__(self, snapshot: Snapshot, routing: Routing, positions: Halfwords) -> None:
        self._snapshot, self._routing, self._positions = snapshot, routing, positions
        self._program = snapshot.program
        self._fed = {color: self._program.streams_in(color) for color in routing.colors}
        self._swapping = cache(routing.swaps)
        self._sources: dict[Hop, End] = {}
        self._obstacles: dict[Hop, End] = {}

    def source(self, pe: PE, color: int) -> End:
        """What keeps a color from coming down a PE's ramp."""
        hop = Hop(pe, color)
        if self._carries_messages(hop):
            return self._unbound(hop) or Cause(POSSIBLE, pe, "no more of a message comes for it")
        if not self._route(hop).teardown and RAMP not in self._sides(hop, "tx"):
            return self._broken(hop, f"color {color} is not routed down the ramp")
        return self._unbound(hop) or self._walk(hop, self._upstream, self._sources)

    def obstacle(self, pe: PE, color: int) -> End:
        """What holds up the wavelets that a PE has sent."""
        hop = Hop(pe, color)
        if self._carries_messages(hop):
            return self._message_obstacle(pe)
        entries = self._entries(hop, RAMP)
        if not (entries or self._route(hop).teardown):
            return self._broken(hop, f"it sends color {color}, which is not routed from the ramp")
        held = [each for each in entries if has(self._snapshot.held, *each)]
        return self._walk([*held, *entries, hop][0], self._downstream, self._obstacles)

    def _carries_messages(self, hop: Hop) -> bool:
        """Such a color ignores its route word, and the header that steers it cannot be read."""
        return hop.color in MESSAGE_COLORS and bool(self._snapshot.has_messages[hop.pe[::-1]])

    def _message_obstacle(self, pe: PE) -> End:
        """The nearest PE that has a message, and does not read it."""
        arrived = MESSAGE_COLORS[RAMP]
        unread = (self._snapshot.unread >> arrived & 1 > 0) & self._snapshot.has_messages
        if not len(found := np.argwhere(unread)[:, ::-1]):
            return Cause(POSSIBLE, pe, "a message is held up in the fabric")
        x, y = found[np.abs(found - pe).sum(axis=1).argmin()].tolist()
        return Ramp((x, y), arrived, sends=False)

    def _entries(self, arrival: Hop, side: Direction) -> list[Hop]:
        """The colors that a wavelet enters a router as, if it comes from that side."""
        pair = (Hop(arrival.pe, arrival.color ^ flip) for flip in (0, 1))
        listening = (
            each for each in pair if self._swaps(each, side) == (each.color != arrival.color)
        )
        return [each for each in listening if side in self._sides(each, "rx")]

    def _walk(self, hop: Hop, step: Callable[[Hop], Hop | End], known: dict[Hop, End]) -> End:
        passed: dict[Hop, None] = {}
        at: Hop | End = hop
        while isinstance(at, Hop):
            if at in passed:
                at = self._broken(at, f"color {at.color} is routed in a loop")
            elif self._route(at).teardown:
                at = Cause(LIKELY, at.pe, f"color {at.color} is torn down")
            else:
                passed[at] = None
                at = known.get(at) or step(at)
        known.update(dict.fromkeys(passed, at))
        return at

    def _upstream(self, hop: Hop) -> Hop | End:
        (pe, color), sides = hop, self._sides(hop, "rx")
        senders = {side: sender for side in COMPASS if (sender := self._sender(hop, side))}
        # Wavelets that have got this far are held up by something other than their source.
        for side in sorted(senders, key=lambda side: side not in sides):
            if has(self._snapshot.held, *senders[side]):
                return self._walk(senders[side], self._downstream, self._obstacles)
        if has(self._snapshot.held, pe, color) and RAMP in sides:
            return self._walk(hop, self._downstream, self._obstacles)
        for side in sides:
            if side in senders:
                return senders[side]
        if RAMP in sides and not self._fed[color][pe[::-1]]:
            return Ramp(pe, color ^ self._swaps(hop, RAMP), sends=True)
        if not sides:
            return self._broken(hop, f"color {color} is not routed from anywhere")
        if RAMP in sides or not (neighbour := self._beside(pe, sides[0])):
            way = "" if RAMP in sides else f" at the {_name(sides[0])} edge"
            return Cause(
                POSSIBLE, pe, f"color {color} comes from the host{way}, which sends no more"
            )
        if self._route(Hop(neighbour, color)).teardown:
            return Hop(neighbour, color)
        return self._broken(
            Hop(neighbour, color),
            f"color {color} is not routed {_name(sides[0].opposite)}, to the PE that expects it",
        )

    def _downstream(self, hop: Hop) -> Hop | End:
        (pe, color), sides = hop, self._sides(hop, "tx")
        onward = []
        for side in sides:
            if side is RAMP or not (neighbour := self._beside(pe, side)):
                continue
            own, partner = Hop(neighbour, color), Hop(neighbour, color ^ 1)
            entries = self._entries(own, side.opposite)
            likeliest = partner if self._swaps(partner, side) else own
            for entry in entries or [likeliest]:
                if self._route(entry).teardown:
                    return entry
            if not entries:
                arrival = f"color {color} arrives from the {_name(side.opposite)}"
                return self._broken(likeliest, f"{arrival}, but is not routed from there")
            onward += [each for each in entries if has(self._snapshot.held, *each)]
        if RAMP in sides and (unbound := self._unbound(hop)):
            return unbound
        if onward:
            return onward[0]
        if RAMP in sides:
            return Ramp(pe, color, sends=False)
        return Cause(POSSIBLE, pe, f"color {color} is held up in the router")

    def _sender(self, hop: Hop, side: Direction) -> Hop | None:
        """The neighbour's color that is routed towards this one."""
        if not (neighbour := self._beside(hop.pe, side)):
            return None
        sender = Hop(neighbour, hop.color ^ self._swaps(hop, side))
        return sender if side.opposite in self._sides(sender, "tx") else None

    def _unbound(self, hop: Hop) -> Cause | None:
        (pe, color), program = hop, self._program
        if program.arch.unbound_depth or color in self._snapshot.queues(pe):
            return None
        if program.streams_out(color)[pe[::-1]]:
            return None
        return Cause(
            CERTAIN, pe, f"color {color} is routed down the ramp, but is bound to no input queue"
        )

    def _broken(self, hop: Hop, text: str) -> Cause:
        rx, tx = (
            " and ".join(map(_name, self._sides(hop, each))) or "nowhere" for each in ("rx", "tx")
        )
        route = f"; its route is from {rx} to {tx}" if {rx, tx} != {"nowhere"} else ""
        if position := self._positions.item(*hop.pe[::-1], hop.color):
            route += f", with its switch at position {position}"
        return Cause(CERTAIN, hop.pe, f"no route: {text}{route}")

    def _route(self, hop: Hop) -> Any:
        return ROUTE.unpack(self._routing.at_load(hop.color).item(hop.pe[::-1]))

    def _sides(self, hop: Hop, which: str) -> tuple[Direction, ...]:
        return directions_in(getattr(self._route(hop), which))

    def _swaps(self, hop: Hop, side: Direction) -> bool:
        return bool(self._swapping(hop.color, side)[hop.pe[::-1]])

    def _beside(self, pe: PE, side: Direction) -> PE | None:
        x, y = pe[0] + side.step[0], pe[1] + side.step[1]
        return (x, y) if 0 <= x < self._program.width and 0 <= y < self._program.height else None


def _name(side: Direction) -> str:
    return side.name.lower()
