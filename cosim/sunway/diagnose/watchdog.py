"""Ends a run whose cores all wait, although some do so in loops that cannot park.

A look at the cores shows whether any can go on with the memory as it is. It misses the stores that
are on their way, so the words that the loops test are then watched until all those have landed.
"""

from functools import cache
from itertools import permutations

from waferlab.cosim.sunway.diagnose import hangs
from waferlab.cosim.sunway.diagnose.loops import Loop
from waferlab.cosim.sunway.diagnose.scene import Scene
from waferlab.cosim.sunway.launched import Launched, Rank
from waferlab.firmware.sunway.floorplan import MPE, Floorplan
from waferlab.firmware.sunway.memory_map import LINE_BYTES, MAIN_BASE
from waferlab.firmware.sunway.trace import Wait

_LEAST_GAP = 1 << 15  # cycles between two looks
_STORES = 64  # more than an MPE has on their way
_GLANCE = 2  # cycles, which is less than any store takes to be seen and undone

_Words = dict[tuple[Rank, int], bytes]  # of main memory, by address


def store_cycles(plan: Floorplan) -> int:
    """How long a core's stores may be on their way to its own main memory."""
    return (plan.cpes + _STORES) * plan.arch.direct_cycles + plan.arch.dram_latency


class Watchdog:
    """A long run is looked at less and less often."""

    def __init__(self, launched: Launched) -> None:
        self._launched, plan = launched, launched.job.floorplan
        self._landing = 2 * (store_cycles(plan) + plan.arch.network_latency)
        self._next = _LEAST_GAP
        self._watched: _Words | None = None

    @property
    def patience(self) -> int:
        """The most cycles that may pass before the next call of `is_hung`."""
        return _GLANCE if self._watched else _LEAST_GAP

    def is_hung(self, cycles: int, *, expects: bool) -> bool:
        """`expects` says that the host or the network has something yet to deliver."""
        if self._watched is not None and (expects or _is_changed(self._watched)):
            self._give_up(cycles)
        if cycles < self._next:
            return False
        words = None if expects else self._look()
        if words is None or self._watched not in (None, words):
            self._give_up(cycles)
            return False
        is_second, self._watched = self._watched is not None, words
        self._next = cycles + self._landing
        return is_second

    def _give_up(self, cycles: int) -> None:
        self._watched, self._next = None, cycles + max(_LEAST_GAP, cycles // 8)

    def _look(self) -> _Words | None:
        """The words on which all cores wait, or None if some core may be getting on."""
        words: _Words = {}
        for rank in (each for each in self._launched.ranks if each.status is None):
            if (loops := _loops(Scene(self._launched, rank))) is None:
                return None
            met = (one.changed & other.read for one, other in permutations(loops, 2))
            if any(address >= MAIN_BASE for each in met for address in each):
                return None
            for loop in loops:
                firsts = {at & ~3 for at in loop.read} - {at & ~3 for at in loop.changed}
                words |= {(rank, at): rank.space().read(at, 4) for at in firsts if at >= MAIN_BASE}
        return words


def _is_changed(words: _Words) -> bool:
    """A loop through a library reads many words, and a line costs no more to read than one."""
    line = cache(lambda rank, first: rank.space().read(first, LINE_BYTES))
    return any(
        not line(rank, at - at % LINE_BYTES).startswith(old, at % LINE_BYTES)
        for (rank, at), old in words.items()
    )


def _loops(scene: Scene) -> list[Loop] | None:
    """Those of the cores that spin, if every other core is stuck for good."""
    loops = []
    for number in (MPE, *scene.cpes):
        state = scene.state(number)
        if state.transfers or any(state.unsent):
            return None
        if not state.running:
            continue
        if state.wait in hangs.SPINNING and (loop := scene.loop(number)):
            loops.append(loop)
        elif state.wait is not Wait.GET and not hangs.awaited(scene, number):
            return None
    return loops
