"""Drives a tile's tasks and threads when there is no RTL to follow."""

from collections import defaultdict
from random import Random

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.state import FaultRecord
from waferlab.cosim.wse.model.thread import Beat, Thread
from waferlab.cosim.wse.model.tile import Tile
from waferlab.firmware.wse.instructions import Priority
from waferlab.firmware.wse.registers import MainPriority

MAX_BEAT = 1 << 15  # elements; it bounds the size of numpy's temporaries
ENDLESS_BEAT = 16  # few, so that a thread that never ends reaches the limit on rounds in good time
_MAIN_RANKS: dict[int, float] = {
    MainPriority.MEDIUM_LOW: (Priority.LOW + Priority.MEDIUM) / 2,
    MainPriority.MEDIUM: Priority.MEDIUM,
    MainPriority.MEDIUM_HIGH: (Priority.MEDIUM + Priority.HIGH) / 2,
    MainPriority.HIGH: Priority.HIGH,
}


class _Turns:
    """Round robin, from a random start."""

    def __init__(self, random: Random) -> None:
        self._last = random.randrange(32)

    def choose(self, candidates: int) -> int:
        later = candidates >> self._last + 1 << self._last + 1
        self._last = members(later or candidates)[0]
        return self._last


class EngineDriver:
    def __init__(self, tile: Tile, random: Random) -> None:
        self._tile, self._random = tile, random
        self._task_turns, self._high_task_turns = _Turns(random), _Turns(random)
        self._thread_turns: dict[float, _Turns] = defaultdict(lambda: _Turns(random))  # by rank
        self._default_rank = Priority.LOW if tile.arch.generation == 2 else Priority.HIGH

    def step(self, held: bool) -> bool:
        """One beat, then one instruction or task start. Says whether anything happened."""
        tile = self._tile
        if tile.halted:
            return False
        worked = bool(tile.threads.live) and self._beat()
        try:
            if tile.can_execute():
                tile.execute()
            elif not held and (ready := tile.ready_tasks()):
                high = ready & tile.tasks.high_priority
                tile.choose_task(
                    (self._high_task_turns if high else self._task_turns).choose(ready)
                )
            else:
                return worked
        except Trapped as trap:
            tile.halt(FaultRecord.of(trap, tile.core.pc if tile.tasks.running else 0))
        return True

    def _beat(self) -> bool:
        threads = self._tile.threads
        ready = {number: each for number, each in threads.live.items() if not threads.waits(number)}
        if not ready:
            return False
        number = self._choose(ready)
        thread = ready[number]
        # An odd packed output first completes its wavelet, since that may fill the queue.
        odd = thread.output is not None and thread.output.low_half is not None
        try:
            beat = thread.plan(1 if odd else ENDLESS_BEAT if thread.endless else MAX_BEAT)
        except Trapped as trap:
            self._tile.halt(FaultRecord.of(trap, thread.pc))
            return True
        # The main thread would keep the datapath anyway, but a microthread races with its task.
        if number != threads.main and beat.elements > 1:
            beat = Beat(self._random.randint(1, beat.elements))
        threads.beat(number, beat)
        return True

    def _choose(self, ready: dict[int, Thread]) -> int:
        newest = self._tile.threads.newest
        if newest is not None and newest in ready and ready[newest].settings:
            return newest
        ranks = {number: self._rank(thread) for number, thread in ready.items()}
        best = max(ranks.values())
        equals = sum(1 << number for number, rank in ranks.items() if rank == best)
        return self._thread_turns[best].choose(equals)

    def _rank(self, thread: Thread) -> float:
        if thread.settings:
            return thread.settings.priority or self._default_rank
        return _MAIN_RANKS[self._tile.threads.main_priority]
