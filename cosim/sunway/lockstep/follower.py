"""A core of the model that takes its accesses, barriers and starts from the RTL."""

from collections import defaultdict, deque
from copy import copy
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from waferlab.cosim.sunway.lockstep.accesses import Cache, Made
from waferlab.cosim.sunway.lockstep.flights import Flight
from waferlab.cosim.sunway.lockstep.verdicts import Origin, Wrong, expect
from waferlab.cosim.sunway.model.core import Core, Group
from waferlab.cosim.sunway.model.hart import Blocked, Update
from waferlab.cosim.sunway.model.memory import bits_of
from waferlab.cosim.sunway.model.transfers import Transfer
from waferlab.firmware.sunway.cores import Atomic, Role
from waferlab.firmware.sunway.memory_map import MAIN_BASE, WORD_BYTES
from waferlab.firmware.sunway.trace import Access, Wait


class Passage(NamedTuple):
    """Through a barrier."""

    cycle: int
    barrier: str
    partners: list[Core]


class Follower(Core):
    """An instruction with two accesses is run again for each, and gets the same from the first.

    What a load from main memory gets is known only later. It is then run again on a `twin`.
    """

    def __init__(self, group: Group, number: int) -> None:
        super().__init__(group, number)
        self.offered: Any = None  # the access in this cycle's trace, until it has been matched
        self.suspect: int | None = None  # the transfer that the RTL blames for `DMA_IN_FLIGHT`
        self.is_free = False  # whether it reads as the model by itself does
        self.made: list[Made] = []  # by the instruction at the pc
        self.before: Follower | None = None  # that instruction, if its result is not yet known
        self.unserved: deque[Made] = deque()
        self.remote: defaultdict[int, deque[Made]] = defaultdict(deque)  # by the group
        self.cache = Cache(group.memory, self.unserved)  # a CPE is given that of its MPE
        self.flights: deque[Flight] = deque()
        self.spawn: tuple[int, int, int] | None = None  # that it has yet to start from
        self.moved = -1  # the last cycle in which it started or retired something
        self.passage = Passage(-1, "", [])
        self.ldm_accesses = 0
        self._matched, self._order = 0, count()

    @property
    def here(self) -> Origin:
        return Origin(self, self.pc)

    def attempt(self) -> int:
        """Run the instruction at the pc, and give the next pc."""
        self._matched = 0
        return self.code.actions[self.pc](self, self.x, self.pc)

    def twin(self, words: tuple[int, ...] = ()) -> "Follower":
        """A copy of its registers. The accesses that it has made have read those words."""
        twin = copy(self)
        twin.x, twin.f, twin.v = self.x[:], self.f[:], self.v[:]
        twin.made = [
            replace(made, words=[word]) for made, word in zip(self.made, words, strict=False)
        ]
        return twin

    def read(self, address: int, lanes: int) -> int:
        if self.is_free:
            return self.locate(address, lanes, Access.LOAD)[0].word(address)
        return self._access(Access.LOAD, address, lanes)

    def write(self, address: int, lanes: int, data: int) -> None:
        self._access(Access.STORE, address, lanes, data)

    def update(self, address: int, update: Update) -> int:
        lanes = (1 << update.size) - 1 << address % WORD_BYTES
        return self._access(Access.ATOMIC, address, lanes, update=update)

    def _access(
        self, kind: Access, address: int, lanes: int, data: int = 0, update: Update | None = None
    ) -> int:
        if self._matched == len(self.made):
            memory, there = self.locate(address, lanes, kind)
            made = Made(self.here, next(self._order), kind, there, lanes, data, update)
            self._match(made, address)
            self.made.append(made)
            if address < MAIN_BASE and self.role is Role.CPE:
                made.words = [memory.word(address)]
                self.ldm_accesses += memory is self.ldm
                if kind is Access.STORE:
                    memory.merge(address, lanes, data)
            elif memory is not self.group.memory:
                self.remote[self.group.memories.index(memory)].append(made)
            elif kind is Access.LOAD and self.role is Role.MPE:
                self.cache.begin(self.group.cycle, made)
                self.before = self.twin()
            else:
                self.unserved.append(made)
                self.before = None if kind is Access.STORE else self.twin()
        words = self.made[self._matched].words
        self._matched += 1
        return words[0] if words else 0

    def _match(self, made: Made, address: int) -> None:
        offered, self.offered = self.offered, None
        if offered is None:
            raise Blocked(Wait.MEMORY)
        if offered.kind != made.kind:
            raise Wrong("the kind of an access", made.kind, offered.kind)
        expect("the address of an access", address, offered.address)
        expect("the bytes of an access", made.lanes, offered.bytes)
        if made.kind is Access.STORE:
            bits = bits_of(made.lanes)
            expect(f"what is stored at {address:#x}", made.data & bits, offered.data & bits)
        elif update := made.update:
            most = (1 << 8 * update.size) - 1
            expect("the operand of an atomic", update.operand, offered.data & most)
            if update.operation is Atomic.COMPARE_AND_SWAP:
                expect("what `sc` compares with", update.expected, offered.data >> 64 & most)

    def guarding(self) -> list[Transfer]:
        """One that has moved all its bytes may count or not, until its reply."""
        return [
            each.transfer
            for each in self.flights
            if not each.is_moved
            or (self.number in each.unreplied and each.transfer.pc == self.suspect)
        ]

    def transfer(self, pc: int, puts: bool, main: int, ldm: int) -> None:
        super().transfer(pc, puts, main, ldm)
        self.flights.append(Flight(self.transfers[-1], self.here))

    def synchronise(self, barrier: str, partners: list[Core]) -> None:
        if not all(isinstance(each, Follower) and each._waits_in(barrier) for each in partners):
            raise Blocked(Wait.REQUEST)
        self.passage = Passage(self.group.cycle, barrier, partners)

    def _waits_in(self, barrier: str) -> bool:
        """At the start of this cycle."""
        cycle = self.group.cycle
        if self.passage[:2] == (cycle, barrier):
            return True
        is_there = self.running and self.code.decoded[self.pc].name == barrier
        return is_there and not (self.unserved or (self.halt and self.moved < cycle - 1))

    def spawned(self, pc: int, a0: int, a1: int) -> None:
        self.spawn = pc, a0, a1
