"""The sending end of a link, free of I/O, for any bench or back end that feeds a mesh."""

from collections import deque
from collections.abc import Iterable
from typing import SupportsIndex

from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import WAVELET

_CONTROL = WAVELET.mask("control")
ADVANCE = 1 << WAVELET.width  # above a packed wavelet, a `Ramp`'s flag of that name


def allowed_next(room1: int, room2: int, pushed: int, control: bool) -> int:
    """The colors that a link may carry next, given this cycle's room and the bit of its push."""
    allowed = room2 | room1 & ~pushed
    return allowed & ~pushed if control else allowed


def pack_wavelets(
    colors: int, color: int, payloads: Iterable[SupportsIndex], control: bool = False
) -> list[int]:
    """Each payload as a packed `WAVELET`, for a link that has `colors` colors."""
    if not 0 <= color < colors:
        raise InputError(f"color must be 0 to {colors - 1}, not {color}")
    words = [int(payload) for payload in payloads]
    for extreme in (min(words, default=0), max(words, default=0)):
        WAVELET.pack(payload=extreme)  # refuses what does not fit
    tag = WAVELET.pack(color=int(color), control=int(control))
    return [tag | word << WAVELET.offsets["payload"] for word in words]


class ColorQueues:
    """Packed wavelets that wait by color. Colors take turns, as at a router's output."""

    def __init__(self, colors: int) -> None:
        self.colors = colors
        self.pending = 0  # a bit for each color that has a wavelet
        self.unsent = 0
        self._queues: list[deque[int]] = [deque() for _ in range(colors)]
        self._ahead = 0  # the colors after the last one sent

    def queue(self, color: int, payloads: Iterable[SupportsIndex], control: bool = False) -> None:
        self.queue_packed(color, pack_wavelets(self.colors, color, payloads, control))

    def queue_packed(self, color: int, wavelets: list[int]) -> None:
        self._queues[color].extend(wavelets)
        self.unsent += len(wavelets)
        if wavelets:
            self.pending |= 1 << int(color)

    def waiting(self, color: int) -> int:
        return len(self._queues[color])

    def peek(self, allowed: int) -> int | None:
        """The next wavelet among the colors in the mask `allowed`, if there is one."""
        turn = self._turn(allowed)
        return self._queues[turn.bit_length() - 1][0] if turn else None

    def pop(self, allowed: int) -> int:
        """Remove what `peek` gives, and return its color's bit. With none, forget the turn."""
        turn = self._turn(allowed)
        self._ahead = -turn ^ turn
        if turn:
            queue = self._queues[turn.bit_length() - 1]
            queue.popleft()
            self.unsent -= 1
            if not queue:
                self.pending ^= turn
        return turn

    def _turn(self, allowed: int) -> int:
        requests = self.pending & allowed
        candidates = requests & self._ahead or requests
        return candidates & -candidates


class LinkSender(ColorQueues):
    """Sends queued wavelets down a `Link`. Each color keeps its order and waits on its own.

    In every cycle drive `wavelet` and `pending`, then call `clock`, and do not `queue` between the
    two. Cycles may be left out only while `settled` holds.
    """

    def __init__(self, colors: int) -> None:
        super().__init__(colors)
        self.ready = 0  # the colors that may be pushed in this cycle

    @property
    def wavelet(self) -> int | None:
        """The packed `WAVELET` to drive in this cycle, or None."""
        return self.peek(self.ready)

    def clock(self, room1: int, room2: int) -> None:
        """The clock edge, given what the receiver showed in the cycle that ends."""
        control = (self.wavelet or 0) & _CONTROL
        pushed = self.pop(self.ready)
        self.ready = allowed_next(room1, room2, pushed, bool(control))

    def settled(self, room1: int, room2: int) -> bool:
        """Whether `clock` would change nothing."""
        return self.wavelet is None and not self._ahead and self.ready == room1 | room2
