"""Checks each use that a controller makes of its DRAM."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from waferlab.cosim.sunway.lockstep.accesses import Made
from waferlab.cosim.sunway.lockstep.flights import Flight
from waferlab.cosim.sunway.lockstep.follower import Follower
from waferlab.cosim.sunway.lockstep.verdicts import Wrong, expect
from waferlab.cosim.sunway.model.memory import bits_of
from waferlab.firmware.sunway.memory_map import CODE_BASE, WORD_BYTES
from waferlab.firmware.sunway.trace import Access, Agent


def oldest_flight(cpes: Sequence[Follower], asker: int) -> Flight:
    if asker >= len(cpes) or not cpes[asker].flights:
        raise Wrong(f"the engine works for CPE {asker}", "one with a transfer", "one with none")
    return cpes[asker].flights[0]


class ControllerChecker:
    """`mpes` are those of all the groups."""

    def __init__(self, number: int, mpes: Sequence[Follower], cpes: Sequence[Follower]) -> None:
        self.mpe, self._mpes, self._cpes = mpes[number], mpes, cpes
        self._group, self.bytes_moved = self.mpe.group, 0
        self._atomics: dict[int, Made] = {}  # that have read their word, and have yet to write it

    def __call__(self, access: Any) -> None:
        group, address = self._group, access.word * WORD_BYTES
        held = self._atomics.pop(access.word, None)
        self.bytes_moved += access.bytes.bit_count()
        writer: object = None
        if access.agent == Agent.FILL:
            if access.writes or not CODE_BASE <= address < group.floorplan.arch.memory_bytes:
                raise Wrong("a fill of the cache", "reads main memory or code", access)
        elif access.agent == Agent.DMA:
            writer = flight = oldest_flight(self._cpes, access.number)
            flight.on_dram(group.memory, access)
        else:
            queue = self._queue(access)
            made = queue[0]
            writer = made if made.origin.core is self.mpe else made.origin.core
            if self._serve(made, access, made is held):
                queue.popleft()
            held = None if made is held else held
        if held:
            what = "the next access to the word of an atomic"
            raise Wrong(what, "its write", Agent(access.agent), held.origin)
        if access.writes:
            self.mpe.cache.changing(group.cycle, access.word, access.bytes, access.data, writer)
            group.memory.merge(address, access.bytes, access.data)

    def _queue(self, access: Any) -> deque[Made]:
        queue = None
        if access.agent == Agent.MPE:
            queue = self.mpe.unserved
        elif access.agent == Agent.DIRECT and access.number < len(self._cpes):
            queue = self._cpes[access.number].unserved
        elif access.agent == Agent.REMOTE and access.number < len(self._mpes):
            queue = self._mpes[access.number].remote[self._group.number]
        if not queue:
            raise Wrong("the DRAM is used", "for an access that awaits it", access)
        return queue

    def _serve(self, made: Made, access: Any, has_read: bool) -> bool:
        """Returns whether the access is done."""
        origin, writes = made.origin, made.kind is Access.STORE or has_read
        expect("the DRAM's word", made.word * WORD_BYTES, access.word * WORD_BYTES, origin)
        expect("the DRAM's bytes", made.lanes, access.bytes, origin)
        expect("whether the DRAM is written", writes, bool(access.writes), origin)
        if writes:
            bits = bits_of(made.lanes)
            expect("what is written to the DRAM", made.data & bits, access.data & bits, origin)
            return True
        memory = self._group.memory
        made.words = [memory.word(made.address)]
        new = made.update and made.update.applied(memory.number(made.address, made.update.size))
        if new is not None:
            made.data, self._atomics[made.word] = new << 8 * (made.address % WORD_BYTES), made
        return new is None

    def check_idle(self) -> None:
        for mpe in self._mpes:
            for made in mpe.remote[self._group.number]:
                raise Wrong("a store to another group", "arrives", "is lost", made.origin)
