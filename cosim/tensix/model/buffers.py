"""The counters of a worker's circular buffers."""

from collections import defaultdict

from waferlab.cosim.tensix.state import BufferState, Use
from waferlab.firmware.tensix.cores import BUFFERS, Core


class Buffers:
    """A launch starts with a new one."""

    def __init__(self) -> None:
        self.filled, self.used = [0] * BUFFERS, [0] * BUFFERS
        self._pushed = [0] * BUFFERS
        # Each core's latest use of a buffer, with the very latest last.
        self._pushes: dict[int, dict[Core, Use]] = defaultdict(dict)
        self._pops: dict[int, dict[Core, Use]] = defaultdict(dict)

    def change(self, buffer: int, *, filled: int = 0, used: int = 0) -> None:
        self.filled[buffer] += filled
        self.used[buffer] += used

    def push(self, buffer: int, pages: int, use: Use, *, queued: bool) -> None:
        self.change(buffer, used=pages, filled=0 if queued else pages)
        self._pushed[buffer] += pages
        _note(self._pushes[buffer], use)

    def pop(self, buffer: int, pages: int, use: Use, *, queued: bool) -> None:
        self.change(buffer, filled=-pages, used=0 if queued else -pages)
        _note(self._pops[buffer], use)

    def states(self) -> dict[int, BufferState]:
        return {
            buffer: BufferState(
                self.filled[buffer],
                self.used[buffer],
                self._pushed[buffer] % 2**16,
                frozenset(pushes),
                frozenset(self._pops[buffer]),
                next(reversed(pushes.values())),
                next(reversed(self._pops[buffer].values()), None),
            )
            for buffer, pushes in sorted(self._pushes.items())
        }


def _note(uses: dict[Core, Use], use: Use) -> None:
    uses.pop(use.core, None)
    uses[use.core] = use
