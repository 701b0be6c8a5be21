"""The network between chips. It is a timed model, and not RTL."""

from collections.abc import Callable, Sequence
from functools import partial

from waferlab.cosim.sunway.launched import Rank
from waferlab.firmware.sunway.arch import Arch

Schedule = Callable[[Rank, int, Callable[[], object]], None]  # on that rank's chip, in that cycle
Writes = Sequence[tuple[int, bytes]]


class Network:
    """Each chip has one port, which sends one message at a time. Nothing else is contended."""

    def __init__(self, arch: Arch, schedule: Schedule) -> None:
        self._arch, self._schedule = arch, schedule
        self._busy_until: dict[int, int] = {}  # by the first rank of each chip

    def send(self, sender: Rank, receiver: Rank, writes: Writes) -> int:
        """The cycle in which the last byte leaves. The writes all arrive a latency later."""
        chip, size = sender.number - sender.group, sum(len(data) for _, data in writes)
        start = max(sender.backend.cycle, self._busy_until.get(chip, 0))
        gone = self._busy_until[chip] = start - (-1000 * size // self._arch.network_rate)
        self._schedule(
            receiver, gone + self._arch.network_latency, partial(_land, receiver, writes)
        )
        return gone


def _land(receiver: Rank, writes: Writes) -> None:
    space = receiver.space()
    for address, data in writes:
        space.write(address, data)
