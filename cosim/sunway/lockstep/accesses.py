"""The accesses that cores have made, and what a load of the MPE may get through its cache."""

from collections import deque
from dataclasses import dataclass, field

from waferlab.cosim.sunway.lockstep.verdicts import Origin
from waferlab.cosim.sunway.model.hart import Update
from waferlab.cosim.sunway.model.memory import Ram, lanes_between, merged
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.firmware.sunway.trace import STALE_CYCLES, Access


@dataclass(eq=False)
class Made:
    """An access that a tile has taken."""

    origin: Origin
    order: int  # among those of its core
    kind: Access
    address: int
    lanes: int
    data: int = 0
    update: Update | None = None
    words: list[int] = field(default_factory=list)  # what it may read, with the newest last

    @property
    def word(self) -> int:
        return self.address // WORD_BYTES


@dataclass
class _Change:
    cycle: int
    word: int
    lanes: int
    before: int
    writer: object  # None once the MPE must see it


class Cache:
    """`unserved` has the MPE's accesses that the controller has yet to carry out."""

    def __init__(self, memory: Ram, unserved: deque[Made]) -> None:
        self._memory, self._unserved = memory, unserved
        self._recent: deque[_Change] = deque()
        self.open: list[Made] = []  # the loads whose results are yet to be seen

    def begin(self, cycle: int, load: Made) -> None:
        load.words, kept = [self._memory.word(load.address)], 0
        for change in reversed(self._recent):
            if change.word != load.word or change.cycle < cycle - STALE_CYCLES:
                continue
            if change.writer is None:
                kept |= change.lanes
            else:
                load.words.insert(0, merged(load.words[0], change.lanes & ~kept, change.before))
        self.open.append(load)

    def end(self, load: Made) -> None:
        """Its `words` are final from now on."""
        if load not in self.open:
            return
        self.open.remove(load)
        for own in self._unserved:
            if own.word == load.word and own.order < load.order and own.lanes & load.lanes:
                if own.kind is Access.ATOMIC:
                    load.words = []
                load.words = [merged(each, own.lanes, own.data) for each in load.words]

    def changing(self, cycle: int, word: int, lanes: int, data: int, writer: object) -> None:
        """The DRAM is about to be written. For the MPE, the `writer` is the access."""
        own = writer if isinstance(writer, Made) else None
        while self._recent and self._recent[0].cycle < cycle - STALE_CYCLES:
            self._recent.popleft()
        before = self._memory.word(word * WORD_BYTES)
        self._recent.append(_Change(cycle, word, lanes, before, None if own else writer))
        for load in self.open:
            if load.word == word and not own:
                load.words.append(merged(load.words[-1], lanes, data))
            elif load.word == word and own and own.order < load.order:
                load.words = [merged(each, lanes, data) for each in load.words]

    def learned(self, writer: object) -> None:
        """It knows that its writes are finished, so their lines have been dropped."""
        for change in self._recent:
            if change.writer is writer:
                change.writer = None

    def poked(self, address: int, size: int) -> None:
        """The host has written those bytes."""
        for change in self._recent:
            change.lanes &= ~lanes_between(address, address + size, change.word * WORD_BYTES)
        for load in self.open:
            lanes = lanes_between(address, address + size, load.address)
            load.words.append(merged(load.words[-1], lanes, self._memory.word(load.address)))
