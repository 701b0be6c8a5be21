"""Checks the wavelets that leave and enter a router."""

from collections import defaultdict

from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.events import Event
from waferlab.cosim.wse.lockstep.subject import Subject
from waferlab.cosim.wse.model.tile import Tile
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.fabric import COMPASS, RAMP, READ_REPLY, REPLY, Direction
from waferlab.firmware.wse.trace import HOST_PORT_SOURCE

REWRITE_GRACE = 2  # cycles for which a receive direction outlives its route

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
        # By color: (cycle of the rewrite, receive set before it), for the latest rewrites.
        self._rewrites: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def route_will_change(self, color: int) -> None:
        rewrites = self._rewrites[color]
        rewrites.append((self._subject.mesh.cycle, self._router.receive_set(color)))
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
        targets = router.targets(color)
        wavelet = router.send(color, direction)
        if not targets >> direction & 1:
            expected = f"{subject.describe(wavelet)} to go {show.directions(targets)}"
            raise subject.wavelet_mismatch(what, expected, subject.describe(actual), wavelet)
        subject.compare_wavelets(what, wavelet, actual)
        if direction is RAMP:
            if not tile.goes_to_host_port(color) and not tile.inputs.has_room(color):
                expected = f"none, as the input queue of color {color} is full"
                raise subject.wavelet_mismatch(what, expected, subject.describe(wavelet), wavelet)
            tile.deliver(wavelet)
        elif direction in self._far_ends:
            self._links[self._far_ends[direction]] = wavelet
        return color

    def _enter(self, direction: Direction, actual: Wavelet, word: int) -> None:
        subject, what = self._subject, _ENTERS[direction]
        if direction is RAMP:
            wavelet = self._from_ramp(subject.events.ramp_source(word), actual)
        elif direction in self._far_ends:
            wavelet = self._links.pop((self._tile, direction), None)
        else:
            wavelet = actual  # from the host, so there is nothing to compare it with
        if wavelet is None:
            expected = "none, as none was sent"
            raise subject.wavelet_mismatch(what, expected, subject.describe(actual), actual)
        if wavelet is not actual:
            subject.compare_wavelets(what, wavelet, actual)
        if refusal := self._refusal(wavelet.color, direction):
            expected = f"none, as color {wavelet.color} {refusal}"
            raise subject.wavelet_mismatch(what, expected, subject.describe(wavelet), wavelet)
        self._router.push(wavelet)

    def _refusal(self, color: int, direction: Direction) -> str | None:
        if color >= self._tile.arch.colors:
            return "does not exist"
        allowed = self._router.receive_set(color)
        if not allowed >> direction & 1 and not any(
            before >> direction & 1 and self._subject.mesh.cycle <= cycle + REWRITE_GRACE
            for cycle, before in self._rewrites[color]
        ):
            return f"receives from {show.directions(allowed)}"
        return None if self._router.has_room(color) else "has no room in the router"

    def _from_ramp(self, source: int, actual: Wavelet) -> Wavelet | None:
        outputs, port = self._tile.outputs, self._tile.host_port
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
