"""Checks loads, stores and the host port's accesses."""

from collections import deque
from typing import NamedTuple

from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.scoreboard import Scoreboard
from waferlab.cosim.wse.model.memory import Transfer
from waferlab.cosim.wse.model.registers import UNTIMED_EVENTS
from waferlab.firmware.wse.registers import EVENTS, QUEUES_EMPTY, QUEUES_FULL, Event

EVENTS_LAG = 2  # cycles


class TracedAccess(NamedTuple):
    host: bool
    transfer: Transfer


class AccessCheck:
    def __init__(self, scoreboard: Scoreboard) -> None:
        self._scoreboard, self._tile, self._bus = scoreboard, scoreboard.tile, scoreboard.tile.bus
        # (cycle, the untimed event counts as it began), for the PE's latest cycles awake.
        self.history: deque[tuple[int, tuple[int, ...]]] = deque(maxlen=EVENTS_LAG + 1)

    def sample(self, word: int) -> TracedAccess:
        """Decode the access. If it reads a register, fix the value as the cycle starts."""
        _, host, write, size_log2, address, value = self._scoreboard.events.access.read(word)
        size = 1 << size_log2
        value &= (1 << 8 * size) - 1
        if host:
            address &= -size
        if not write and size == 2 and address in self._bus.registers:
            self._sample_register(address, value)
        return TracedAccess(host, Transfer(address, size, value if write else None))

    def finish(self, access: TracedAccess | None, pc: int) -> None:
        """Compare it with what the instruction at `pc` did, if one has retired; or perform it."""
        scoreboard, port = self._scoreboard, self._tile.host_port
        expected, self._bus.last_transfer = self._bus.last_transfer, None
        actual = access.transfer if access and not access.host else None
        if expected != actual:
            what = f"the access of {show.instruction(self._tile, pc)}"
            raise scoreboard.mismatch(what, show.transfer(expected), show.transfer(actual), pc)
        if access and access.host:
            expected, actual = port.transfers[0] if port.transfers else None, access.transfer
            if expected != actual:
                what = "the host port's access"
                raise scoreboard.mismatch(what, show.transfer(expected), show.transfer(actual))
            self._tile.transfer_for_host()
        self._bus.sampled.clear()
        scoreboard.checked += 1

    def _sample_register(self, address: int, value: int) -> None:
        register, index = self._bus.registers[address]
        # The queues depend on timing, but here they follow the RTL's.
        if not register.volatile or register in (QUEUES_EMPTY, QUEUES_FULL):
            expected = self._bus.read(address, 2)
            if value != expected:
                what = f"the value read from {register.name}[{index}]"
                raise self._scoreboard.mismatch(what, f"{expected:#06x}", f"{value:#06x}")
            self._scoreboard.checked += 1
        elif register is EVENTS and Event(index // 2) in UNTIMED_EVENTS:
            self._check_count(Event(index // 2), index % 2, value)
        self._bus.sampled[address] = value

    def _check_count(self, event: Event, half: int, value: int) -> None:
        since, place = self._scoreboard.mesh.cycle - EVENTS_LAG, UNTIMED_EVENTS.index(event)
        recent = [counts[place] for cycle, counts in self.history if cycle >= since]
        least, most = recent[0], recent[-1]
        if all(count >> 16 * half & 0xFFFF != value for count in range(least, most + 1)):
            what = f"the {('low', 'high')[half]} half of the count of {event.name}"
            expected = f"that of {least}" if least == most else f"that of {least} to {most}"
            raise self._scoreboard.mismatch(what, expected, f"{value}")
        self._scoreboard.checked += 1
