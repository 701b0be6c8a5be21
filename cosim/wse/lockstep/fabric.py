"""Checks the wavelets that leave and enter a router, the commands that it obeys, and flushes."""

from collections import defaultdict

from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.events import Event
from waferlab.cosim.wse.lockstep.scoreboard import Scoreboard
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.queues import Queues
from waferlab.cosim.wse.model.routes import Terms
from waferlab.cosim.wse.model.tile import Tile
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.fabric import COMPASS, RAMP, READ_REPLY, REPLY, Direction
from waferlab.firmware.wse.trace import HOST_PORT_SOURCE

REWRITE_GRACE = 2  # cycles for which a router's terms outlive a change of route

# The wavelets between tiles in this cycle, by receiver and the side at which they arrive.
Links = dict[tuple[Tile, Direction], Wavelet]

_LEAVES = [f"the wavelet that leaves by {each.name}" for each in Direction]
_ENTERS = [f"the wavelet that enters from {each.name}" for each in Direction]


def _read(event: Event, word: int) -> Wavelet:
    move = event.read(word)
    return Wavelet(move.payload, move.color, move.control)


class FabricCheck:
    def __init__(self, scoreboard: Scoreboard, links: Links) -> None:
        self._scoreboard, self._links = scoreboard, links
        self._tile, self._router = scoreboard.tile, scoreboard.tile.router
        self._far_ends = {
            side: (neighbour, side.opposite)
            for side in COMPASS
            if (neighbour := scoreboard.mesh.neighbour(scoreboard.tile, side))
        }
        # By pair of partners: (cycle of the rewrite, terms before it), for the latest rewrites.
        self._rewrites: dict[int, list[tuple[int, Terms]]] = defaultdict(list)

    def route_will_change(self, color: int, *, by_command: bool = False) -> None:
        terms = self._router.routes.terms.copy()
        # Nothing was offered behind a command, so only the partner can have a wavelet on its way.
        terms.closed[color] |= by_command
        self._rewrites[color // 2] = [*self._recent(color), (self._scoreboard.mesh.cycle, terms)]

    def _recent(self, color: int) -> list[tuple[int, Terms]]:
        since = self._scoreboard.mesh.cycle - REWRITE_GRACE
        return [each for each in self._rewrites[color // 2] if each[0] >= since]

    def leave(self, word: int) -> None:
        colors = [
            self._leave(direction, _read(event, word))
            for direction, event in self._scoreboard.events.outs
            if word & event.valid
        ]
        # Only now, since the next wavelet of a color must wait for the next cycle.
        for color in colors:
            self._router.drop_if_done(color)

    def obey(self, word: int) -> None:
        scoreboard, router = self._scoreboard, self._router
        for color in members(scoreboard.events.obeyed.read(word)):
            what, held = f"the command of color {color}", router.held[color]
            if not router.commanded >> color & 1:
                raise scoreboard.mismatch(what, "none, as the router holds none", "obeyed")
            if not router.may_obey(color):
                raise scoreboard.wavelet_mismatch(what, self._next_move(color), "obeyed", held[-1])
            self.route_will_change(color, by_command=True)
            self._tile.obey(color)
            scoreboard.checked += 1

    def flush(self, queues: Queues, flushed: int) -> None:
        """Call it while the queues are as the cycle began."""
        scoreboard = self._scoreboard
        for queue in members(flushed & ~queues.drained()):
            reason = "it is not empty" if queues.flushing >> queue & 1 else "none was asked for"
            what = f"the flush of {queues.way} queue {queue}"
            raise scoreboard.mismatch(what, f"none, as {reason}", "complete")
        self._tile.complete_flush(queues, flushed)
        scoreboard.checked += 1

    def enter(self, word: int) -> None:
        for direction, event in self._scoreboard.events.ins:
            if word & event.valid:
                self._enter(direction, _read(event, word), word)

    def _leave(self, direction: Direction, actual: Wavelet) -> int:
        scoreboard, tile, router = self._scoreboard, self._tile, self._router
        what, color = _LEAVES[direction], router.sender(actual.color, direction)
        if not router.occupied >> color & 1:
            held = (each for queue in router.held for each in queue)
            likely = next((each for each in held if each.payload == actual.payload), actual)
            expected = f"none, as the router holds no wavelet of color {color}"
            raise scoreboard.wavelet_mismatch(what, expected, scoreboard.describe(actual), likely)
        if not router.targets(color) >> direction & 1:
            expected, oldest = self._next_move(color), router.held[color][0]
            raise scoreboard.wavelet_mismatch(what, expected, scoreboard.describe(actual), oldest)
        wavelet = router.send(color, direction)
        scoreboard.compare_wavelets(what, wavelet, actual)
        if direction is RAMP:
            if not tile.goes_to_host_port(color) and not tile.engine_accepts(color):
                expected = f"none, as the input queue of color {color} is full"
                raise scoreboard.wavelet_mismatch(
                    what, expected, scoreboard.describe(wavelet), wavelet
                )
            tile.deliver(wavelet)
        elif direction in self._far_ends:
            self._links[self._far_ends[direction]] = wavelet
        return color

    def _next_move(self, color: int) -> str:
        router = self._router
        if router.routes.in_teardown(color):
            return f"none, as color {color} is in teardown"
        oldest = self._scoreboard.describe(router.held[color][0])
        return f"{oldest} to go {show.directions(router.targets(color))}"

    def _enter(self, direction: Direction, actual: Wavelet, word: int) -> None:
        scoreboard, what = self._scoreboard, _ENTERS[direction]
        if direction is RAMP:
            wavelet = self._from_ramp(scoreboard.events.ramp_source.read(word), actual)
        elif direction in self._far_ends:
            wavelet = self._links.pop((self._tile, direction), None)
        else:
            wavelet = actual  # from the host, so there is nothing to compare it with
        if wavelet is None:
            expected = "none, as none was sent"
            raise scoreboard.wavelet_mismatch(what, expected, scoreboard.describe(actual), actual)
        color = actual.color
        doubled = scoreboard.events.doubled.read(word) >> direction & 1
        if wavelet is actual:
            sent_as: tuple[int, ...] = color, color ^ 1
        else:
            sent_as = (wavelet.color,)
            swapped = color == wavelet.color ^ 1
            scoreboard.compare_wavelets(
                what, wavelet._replace(color=color) if swapped else wavelet, actual
            )
        entries = (color, color ^ 1) if doubled else (color,)
        if refusal := self._refusal(sent_as, entries, direction):
            found = (
                scoreboard.describe(wavelet._replace(color=color))
                + f" and on color {color ^ 1}" * doubled
            )
            raise scoreboard.wavelet_mismatch(what, f"none, as {refusal}", found, wavelet)
        for entry in entries:
            self._router.push(wavelet, entry, direction)

    def _refusal(
        self, sent_as: tuple[int, ...], entries: tuple[int, ...], direction: Direction
    ) -> str | None:
        """Why a wavelet that was sent as one of some colors may not enter as all of `entries`."""
        router, colors = self._router, self._tile.arch.colors
        if max(entries) >= colors:
            return f"color {max(entries)} does not exist"
        terms = router.routes.terms
        if terms.entries(sent_as[0], direction) != entries and not any(
            sent < colors and each.entries(sent, direction) == entries
            for each in (terms, *(old for _, old in self._recent(entries[0])))
            for sent in sent_as
        ):
            return self._why_not_offered(sent_as[0], entries, direction)
        for color in entries:
            if router.commanded >> color & 1:
                return f"color {color} holds a command that it has yet to obey"
            if not router.has_room(color):
                return f"color {color} has no room in the router"
            if (other := router.messages.arriving.get(color, direction)) != direction:
                return f"color {color} is in the middle of a message from {Direction(other).name}"
        return None

    def _why_not_offered(self, sent: int, entries: tuple[int, ...], direction: Direction) -> str:
        routes = self._router.routes
        listeners = routes.terms.listeners(sent, direction)
        for color in entries:
            if routes.in_teardown(color):
                return f"color {color} is in teardown"
            if not routes.terms.receives[color] >> direction & 1:
                return (
                    f"color {color} receives from {show.directions(routes.terms.receives[color])}"
                )
            if color not in listeners:
                return (
                    f"color {color} does not take color {sent} from there, as the swap bits stand"
                )
        return f"color {sent} must enter as itself and as color {sent ^ 1}"

    def _from_ramp(self, source: int, actual: Wavelet) -> Wavelet | None:
        outputs, port = self._tile.outputs.queues, self._tile.host_port
        if source < len(outputs):
            queue = outputs[source]
            return queue.wavelets.pop(0) if len(queue.wavelets) > queue.in_datapath else None
        if source != HOST_PORT_SOURCE:
            return None
        likely = port.streamed_in
        if actual.color == self._tile.arch.reply_color:
            likely = (
                port.replies.get(REPLY.unpack(actual.payload).source) or port.replies[READ_REPLY]
            )
        # Any waiting wavelet makes a better report than none.
        return next((each.pop(0) for each in (likely, *port.outgoing()) if each), None)
