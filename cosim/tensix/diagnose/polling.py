"""Finds the polling loops that can never end. A loop that is merely long is left alone."""

from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from waferlab.cosim.riscv.operations import CONDITIONS, INTEGER
from waferlab.cosim.run.failures import Endless
from waferlab.cosim.tensix.backend import Backend
from waferlab.cosim.tensix.diagnose.code import LOADS, Code, Site, closure
from waferlab.cosim.tensix.diagnose.hangs import explain
from waferlab.cosim.tensix.diagnose.scene import Actor, Scene
from waferlab.cosim.tensix.diagnose.words import after, the, workers
from waferlab.cosim.tensix.launched import Launched
from waferlab.cosim.tensix.state import WorkerState
from waferlab.firmware.grid import PE

SLICE = 2048  # cycles between two looks
WATCHED = 512  # cycles for which the loops are then followed one by one
LONGEST_LOOP = 64  # instructions

_PROBES = ("cb.holds", "cb.fits")
_HARMLESS = {*INTEGER, *CONDITIONS, *LOADS, *_PROBES, "lui", "auipc", "jal", "fence", "noc.done"}

States = dict[PE, WorkerState]


class Watchdog:
    """For one launch, which runs for at most `patience` cycles between two calls of `look`.

    Nothing can change any more if no flit moves, no queue goes on, and each core that is awake
    stays in a loop that changes nothing and that makes each of its decisions afresh.
    """

    def __init__(self, backend: Backend, launched: Launched) -> None:
        self._backend, self._launched = backend, launched
        self.patience = SLICE
        self._work: object = None
        self._skips = self._failures = 0
        self._loops: dict[Actor, set[int]] = {}
        self._calm: States = {}  # all but where the loops are
        self._left = 0

    def look(self, cycles: int | None) -> None:
        """Raise `Endless` if that is now known."""
        events = self._backend.events()
        before, self._work = self._work, (events["commands"], events["hops"])
        if before != self._work:
            self.patience, self._left, self._skips, self._failures = SLICE, 0, 0, 0
        elif self._skips:
            self._skips -= 1
        elif not (self._follow(cycles) if self._left else self._begin()):
            # A long calculation is looked at less and less often.
            self._failures += 1
            self.patience, self._left, self._skips = SLICE, 0, self._failures

    def _begin(self) -> bool:
        scene, self._loops = Scene(self._backend, self._launched), {}
        if any(any(state.pending.values()) for state in scene.states.values()):
            return False
        for actor in scene.cores(scene.states):
            state = scene.core(actor)
            if state.waiting == "host":
                return False
            if state.running and state.waiting in (None, *_PROBES, "noc.done"):
                self._loops[actor] = _loop_round(scene.code(actor.pe, actor.core), state.pc)
                if not self._loops[actor]:
                    return False
        self._calm, self._left, self.patience = self._without_loops(scene.states), WATCHED, 1
        return bool(self._loops)

    def _follow(self, cycles: int | None) -> bool:
        states = self._backend.states([*{each.pe for each in self._loops}])
        for (pe, core, _), loop in self._loops.items():
            if not states[pe].cores[core].running or states[pe].cores[core].pc not in loop:
                return False
        self._left -= 1
        if self._left:
            return True
        scene = Scene(self._backend, self._launched)
        if self._without_loops(scene.states) != self._calm:
            return False
        polls = {actor: _polled(scene, actor, loop) for actor, loop in self._loops.items()}
        places: dict[tuple[str, str], list[PE]] = {}
        for actor, poll in polls.items():
            line = scene.where(actor, poll.pc if poll else min(self._loops[actor]))
            places.setdefault((the(actor.core), line), []).append(actor.pe)
        lines = [f"the launch can never end, and was stopped{after(cycles)}"]
        lines += [
            f"  on {workers(pes)}, {who} loops for ever at {line}"
            for (who, line), pes in places.items()
        ]
        raise Endless("\n".join([*lines, *explain(scene, polls)]))

    def _without_loops(self, states: States) -> States:
        return {
            pe: replace(
                state,
                cores={
                    core: each
                    for core, each in state.cores.items()
                    if Actor(pe, core) not in self._loops
                },
            )
            for pe, state in states.items()
        }


def _polled(scene: Scene, actor: Actor, loop: set[int]) -> Site | None:
    for site in scene.sites(actor, *_PROBES, *LOADS):
        is_shared = site.rs1 is not None and site.rs1 + 4 <= scene.floorplan.arch.l1_bytes
        if site.pc in loop and (site.name in _PROBES or is_shared):
            return site
    return None


def _loop_round(code: Code, pc: int) -> set[int]:
    """The largest loop through `pc` that has no effect and no memory of earlier rounds."""
    near = range(pc - 4 * LONGEST_LOOP, pc + 4 * LONGEST_LOOP, 4)
    harmless = {at for at in near if (each := code.at(at)) and each.name in _HARMLESS}
    found: set[int] = set()
    for end in harmless:
        for start in code.following(end):
            if start <= pc <= end:
                loop = _circle(code, pc, {at for at in harmless if start <= at <= end})
                if len(loop) > len(found) and _forgets(code, loop):
                    found = loop
    return found


def _circle(code: Code, pc: int, within: set[int]) -> set[int]:
    """Those of `within` that lie on a way from `pc` back to it."""
    onward = closure(code.following(pc) & within, lambda at: code.following(at) & within)
    return onward & closure({pc} & onward, lambda at: _before(code, at, within))


def _before(code: Code, pc: int, within: set[int]) -> list[int]:
    return [at for at in within if pc in code.following(at)]


def _forgets(code: Code, loop: set[int]) -> bool:
    """Whether no branch depends on a value that is carried round, such as a count."""
    fields = {pc: each.fields for pc in loop if (each := code.at(pc))}

    def makers(pc: int) -> Iterator[int]:
        for register in filter(None, (fields[pc].get("rs1"), fields[pc].get("rs2"))):
            writers = {at for at in loop if fields[at].get("rd") == register}
            yield from writers & _back_to(code, pc, loop, writers)

    needed = closure((pc for pc in loop if "target" in fields[pc]), makers)
    try:
        TopologicalSorter({pc: [*makers(pc)] for pc in needed}).prepare()
    except CycleError:
        return False
    return True


def _back_to(code: Code, pc: int, loop: set[int], stops: set[int]) -> set[int]:
    def earlier(at: int) -> list[int]:
        return [] if at in stops else _before(code, at, loop)

    return closure(_before(code, pc, loop), earlier)
