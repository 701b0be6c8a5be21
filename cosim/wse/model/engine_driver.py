"""Drives a tile's tasks and threads when there is no RTL to follow."""

from random import Random

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.tile import FaultRecord, Tile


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
        self._task_turns, self._thread_turns = _Turns(random), _Turns(random)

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
                tile.start_task(self._task_turns.choose(ready))
            else:
                return worked
        except Trapped as trap:
            tile.halt(FaultRecord.of(trap, tile.core.pc if tile.tasks.running else 0))
        return True

    def _beat(self) -> bool:
        threads = self._tile.threads
        ready = sum(1 << number for number, thread in threads.live.items() if thread.can_run())
        if not ready:
            return False
        if threads.newest is not None and ready >> threads.newest & 1:
            number = threads.newest
        elif ready >> threads.main & 1:
            number = threads.main
        else:
            number = self._thread_turns.choose(ready)
        thread = threads.live[number]
        count = thread.available()
        # The main thread would keep the datapath anyway, but a microthread races with its task.
        if number != threads.main and count > 1:
            count = self._random.randint(1, count)
        try:
            threads.beat(number, thread.legal(count))
        except Trapped as trap:
            self._tile.halt(FaultRecord.of(trap, thread.pc))
        return True
