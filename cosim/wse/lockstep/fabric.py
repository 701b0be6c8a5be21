"""Checks the wavelets that leave and enter a router, the commands that it obeys, and flushes."""

from collections import defaultdict

from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.events import Event
from waferlab.cosim.wse.lockstep.subject import Subject
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.routes import Terms
from waferlab.cosim.wse.model.tile import Tile
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.fabric import COMPASS, RAMP, READ_REPLY, REPLY, Direction
from waferlab.firmware.wse.trace import HOST_PORT_SOURCE

REWRITE_GRACE = 2  # cycles for which a router's terms outlive a register write

# The wavelets between tiles in this cycle, by receiver and the side at which they arrive.
Links = dict[tuple[Tile, Direction], Wavelet]

_LEAVES = [f"the wavelet that leaves by {each.name}" for each in Direction]
_ENTERS = [f"the wavelet that enters from {each.name}" for each in Direction]


def _read(event: Event, word: int) -> Wavelet:
    move = event.read(word)
    return Wavelet(move.payload, move.color, move.control)


class FabricCheck:
    def __init__(self, subject: Subject, links: Links) -> None:
        self._subject, self._links = subject, links
        self._tile, self._router = subject.tile, subject.tile.router
        self._far_ends = {
            side: (neighbour, side.opposite)
            for side in COMPASS
            if (neighbour := subject.mesh.neighbour(subject.tile, side))
        }
        # By pair of partners: (cycle of the rewrite, terms before it), for the latest rewrites.
        self._rewrites: dict[int, list[tuple[int, Terms]]] = defaultdict(list)

    def route_will_change(self, color: int) -> None:
        rewrites = self._rewrites[color // 2]
        rewrites.append((self._subject.mesh.cycle, self._router.routes.terms.copy()))
        del rewrites[: -REWRITE_GRACE - 1]

    def leave(self, word: int) -> None:
        colors = [
            self._leave(direction, _read(event, word))
            for direction, event in self._subject.events.outs
            if word & event.valid
        ]
        # Only now, since the next wavelet of a color must wait for the next cycle.
        for color in colors:
            self._router.drop_if_done(color)

    def obey(self, word: int) -> None:
        subject, router = self._subject, self._router
        for color in members(subject.events.obeyed.read(word)):
            what, held = f"the command of color {color}", router.held[color]
            if not router.commanded >> color & 1:
                raise subject.mismatch(what, "none, as the router holds none", "obeyed")
            if not router.may_obey(color):
                raise subject.wavelet_mismatch(what, self._next_move(color), "obeyed", held[-1])
            self._tile.obey(color)
            subject.checked += 1

    def flush(self, word: int) -> None:
        """Call it before `enter`, while the output queues are as the cycle began."""
        subject, outputs = self._subject, self._tile.outputs
        queues = subject.events.flushed.read(word)
        for queue in members(queues & ~outputs.drained()):
            reason = "it is not empty" if outputs.flushing >> queue & 1 else "none was asked for"
            what = f"the flush of output queue {queue}"
            raise subject.mismatch(what, f"none, as {reason}", "complete")
        self._tile.complete_flush(queues)
        subject.checked += 1

    def enter(self, word: int) -> None:
        for direction, event in self._subject.events.ins:
            if word & event.valid:
                self._enter(direction, _read(event, word), word)

    def _leave(self, direction: Direction, actual: Wavelet) -> int:
        subject, tile, router = self._subject, self._tile, self._router
        what, color = _LEAVES[direction], actual.color
        if not router.occupied >> color & 1:
            held = (each for queue in router.held for each in queue)
            likely = next((each for each in held if each.payload == actual.payload), actual)
            expected = f"none, as the router holds no wavelet of color {color}"
            raise subject.wavelet_mismatch(what, expected, subject.describe(actual), likely)
        if not router.targets(color) >> direction & 1:
            expected, oldest = self._next_move(color), router.held[color][0]
            raise subject.wavelet_mismatch(what, expected, subject.describe(actual), oldest)
        wavelet = router.send(color, direction)
        subject.compare_wavelets(what, wavelet, actual)
        if direction is RAMP:
            if not tile.goes_to_host_port(color) and not tile.engine_accepts(color):
                expected = f"none, as the input queue of color {color} is full"
                raise subject.wavelet_mismatch(what, expected, subject.describe(wavelet), wavelet)
            tile.deliver(wavelet)
        elif direction in self._far_ends:
            self._links[self._far_ends[direction]] = wavelet
        return color

    def _next_move(self, color: int) -> str:
        router = self._router
        if router.routes.in_teardown >> color & 1:
            return f"none, as color {color} is in teardown"
        oldest = self._subject.describe(router.held[color][0])
        return f"{oldest} to go {show.directions(router.targets(color))}"

    def _enter(self, direction: Direction, actual: Wavelet, word: int) -> None:
        subject, what = self._subject, _ENTERS[direction]
        if direction is RAMP:
            wavelet = self._from_ramp(subject.events.ramp_source.read(word), actual)
        elif direction in self._far_ends:
            wavelet = self._links.pop((self._tile, direction), None)
        else:
            wavelet = actual  # from the host, so there is nothing to compare it with
        if wavelet is None:
            expected = "none, as none was sent"
            raise subject.wavelet_mismatch(what, expected, subject.describe(actual), actual)
        color = actual.color
        if wavelet is actual:
            sent_as: tuple[int, ...] = color, color ^ 1
        else:
            sent_as = (wavelet.color,)
            if direction is not RAMP and color == wavelet.color ^ 1:
                wavelet = wavelet._replace(color=color)
            subject.compare_wavelets(what, wavelet, actual)
        if refusal := self._refusal(sent_as, color, direction):
            expected = f"none, as color {color} {refusal}"
            raise subject.wavelet_mismatch(what, expected, subject.describe(wavelet), wavelet)
        self._router.push(wavelet, color)

    def _refusal(self, sent_as: tuple[int, ...], color: int, direction: Direction) -> str | None:
        """Why a wavelet that was sent as one of some colors may not enter as `color`."""
        router, colors = self._router, self._tile.arch.colors
        if color >= colors:
            return "does not exist"
        terms = router.routes.terms
        if terms.entry(sent_as[0], direction) != color:
            since = self._subject.mesh.cycle - REWRITE_GRACE
            recent = [old for cycle, old in self._rewrites[color // 2] if cycle >= since]
            if not any(
                sent < colors and each.entry(sent, direction) == color
                for each in (terms, *recent)
                for sent in sent_as
            ):
                return self._why_not_offered(sent_as[0], color, direction)
        if router.commanded >> color & 1:
            return "holds a command that it has yet to obey"
        return None if router.has_room(color) else "has no room in the router"

    def _why_not_offered(self, sent: int, color: int, direction: Direction) -> str:
        routes = self._router.routes
        if routes.in_teardown >> color & 1:
            return "is in teardown"
        if not routes.terms.receives[color] >> direction & 1:
            return f"receives from {show.directions(routes.terms.receives[color])}"
        return f"does not take color {sent} from there, as the swap bits stand"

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
