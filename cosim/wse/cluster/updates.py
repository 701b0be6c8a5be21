"""The time that MemoryX takes over the optimizer's work. It is a timed model, and not RTL."""

from collections.abc import Iterable, Mapping

from waferlab.firmware.graph.nodes import mask_name


class Updates:
    """It updates one weight at a time, at `rate` bytes a cycle."""

    def __init__(self, rate: float) -> None:
        self._rate, self._free_at = rate, 0.0
        self._done_at: dict[str, float] = {}

    def schedule(
        self,
        sizes: Mapping[str, int],
        arrivals: Mapping[str, float],
        now: float,
        after_all: bool,
    ) -> None:
        """`arrivals` are those of the gradients. A weight that has none starts `now`.

        Of those that wait, the latest to arrive goes first, since the forward pass needs it first.
        """
        coming = sorted(sizes, key=lambda name: arrivals.get(name, now), reverse=True)
        if after_all:
            self._free_at = max(self._free_at, max(arrivals.values(), default=now))
        waiting: list[str] = []
        while coming or waiting:
            if not waiting:
                self._free_at = max(self._free_at, arrivals.get(coming[-1], now))
            while coming and arrivals.get(coming[-1], now) <= self._free_at:
                waiting.append(coming.pop())
            name = waiting.pop()
            self._free_at += sizes[name] / self._rate
            self._done_at[name] = self._done_at[mask_name(name)] = self._free_at

    def done_at(self, inputs: Iterable[str]) -> float:
        """The cycle from which all those inputs may leave."""
        return max((self._done_at.get(name, 0) for name in inputs), default=0)
