"""Finds the polling loops that can never end. A loop that is merely long is left alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from waferlab.cosim.riscv.operations import CONDITIONS, INTEGER
from waferlab.cosim.run.failures import Endless
from waferlab.cosim.tensix.backend import Backend
from waferlab.cosim.tensix.diagnose.code import LOADS, Code, Site, closure
from waferlab.cosim.tensix.diagnose.hangs import explain
from waferlab.cosim.tensix.diagnose.scene import Actor, Scene
from waferlab.cosim.tensix.diagnose.words import after, the, workers
from waferlab.cosim.tensix.launched import Launched
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.cores import PENDING_BITS, Pending

SLICE = 2048  # cycles between two looks
WATCHED = 512  # cycles for which the loops are then followed one by one, at the least
ROUNDS = 3  # for which a loop that reads over the NoC is followed
_LONGEST_WATCH = 16 * WATCHED
LONGEST_LOOP = 64  # instructions

_PROBES = ("cb.holds", "cb.fits")
_READING = ("noc.remote", "noc.read", "noc.barrier", "noc.done", "noc.check")
_HARMLESS = {*INTEGER, *CONDITIONS, *LOADS, *_PROBES, *_READING, "lui", "auipc", "jal", "fence"}
_READS = Pending.READS | Pending.READS << PENDING_BITS


@dataclass
class _Loop:
    pcs: set[int]
    reads: set[int]  # the pcs at which it starts a read
    pc: int
    rounds: int = 0


class Watchdog:
    """For one launch, which runs for at most `patience` cycles between two calls of `look`.

    Nothing can change any more if no queue goes on, and each core that is awake stays in a loop
    that only reads, and that makes each of its decisions afresh.
    """

    def __init__(self, backend: Backend, launched: Launched) -> None:
        self._backend, self._launched = backend, launched
        self.patience = SLICE
        self._commands: int | None = -1
        self._skips = self._failures = 0
        self._loops: dict[Actor, _Loop] = {}  # that are being followed
        self._calm: object = None
        self._left = 0

    def look(self, cycles: int | None) -> None:
        """Raise `Endless` if that is now known."""
        before, self._commands = self._commands, self._backend.events()["commands"]
        if before != self._commands:
            self.patience, self._loops, self._skips, self._failures = SLICE, {}, 0, 0
        elif self._skips:
            self._skips -= 1
        elif not (self._follow(cycles) if self._loops else self._begin()):
            # A long calculation is looked at less and less often.
            self._failures += 1
            self.patience, self._loops, self._skips = SLICE, {}, self._failures

    def _begin(self) -> bool:
        scene = Scene(self._backend, self._launched)
        for actor in scene.cores(scene.states):
            state, pending = scene.core(actor), scene.states[actor.pe].pending.get(actor.core, 0)
            if state.waiting == "host" or pending & ~_READS:
                return False
            if state.running and (state.waiting is None or state.waiting in _HARMLESS):
                code = scene.code(actor.pe, actor.core)
                if not (pcs := _loop_round(code, state.pc)):
                    return False
                reads = {pc for pc in pcs if (each := code.at(pc)) and each.name == "noc.read"}
                self._loops[actor] = _Loop(pcs, reads, state.pc)
            elif pending or (state.waiting or "").startswith("noc."):
                return False
        self._calm, self._left, self.patience = self._all_else(scene), WATCHED, 1
        return bool(self._loops)

    def _follow(self, cycles: int | None) -> bool:
        states = self._backend.states([*{each.pe for each in self._loops}])
        for (pe, core, _), loop in self._loops.items():
            if not (state := states[pe].cores[core]).running or state.pc not in loop.pcs:
                return False
            loop.rounds += state.pc < loop.pc
            loop.pc = state.pc
        self._left -= 1
        if self._left > 0 or any(
            each.reads and each.rounds < ROUNDS for each in self._loops.values()
        ):
            return self._left > -_LONGEST_WATCH
        scene = Scene(self._backend, self._launched)
        if self._all_else(scene) != self._calm:
            return False
        polls = {actor: _polled(scene, actor, loop) for actor, loop in self._loops.items()}
        places: dict[tuple[str, str], list[PE]] = {}
        for actor, poll in polls.items():
            loop = self._loops[actor]
            line = scene.where(actor, poll.pc if poll else min(loop.reads or loop.pcs))
            places.setdefault((the(actor.core), line), []).append(actor.pe)
        lines = [f"the launch can never end, and was stopped{after(cycles)}"]
        lines += [
            f"  on {workers(pes)}, {who} loops for ever at {line}"
            for (who, line), pes in places.items()
        ]
        raise Endless("\n".join([*lines, *explain(scene, polls)]))

    def _all_else(self, scene: Scene) -> object:
        """What must stay as it is while the loops go round."""
        hops = (
            not any(each.reads for each in self._loops.values()) and self._backend.events()["hops"]
        )
        others = [scene.core(each) for each in scene.cores(scene.states) if each not in self._loops]
        return hops, others, [(state.heads, state.buffers) for state in scene.states.values()]


def _polled(scene: Scene, actor: Actor, loop: _Loop) -> Site | None:
    """What it watches, if that is on its own worker."""
    for site in [] if loop.reads else scene.sites(actor, *_PROBES, *LOADS):
        is_shared = site.rs1 is not None and site.rs1 + 4 <= scene.floorplan.arch.l1_bytes
        if site.pc in loop.pcs and (site.name in _PROBES or is_shared):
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
    """Whether no branch or read depends on a value that is carried round, such as a count."""
    decoded = {pc: each for pc in loop if (each := code.at(pc))}
    fields = {pc: each.fields for pc, each in decoded.items()}

    def makers(pc: int) -> Iterator[int]:
        for register in filter(None, (fields[pc].get("rs1"), fields[pc].get("rs2"))):
            writers = {at for at in loop if fields[at].get("rd") == register}
            yield from writers & _back_to(code, pc, loop, writers)

    needed = closure((pc for pc in loop if decoded[pc].name in (*CONDITIONS, *_READING)), makers)
    try:
        TopologicalSorter({pc: [*makers(pc)] for pc in needed}).prepare()
    except CycleError:
        return False
    return True


def _back_to(code: Code, pc: int, loop: set[int], stops: set[int]) -> set[int]:
    def earlier(at: int) -> list[int]:
        return [] if at in stops else _before(code, at, loop)

    return closure(_before(code, pc, loop), earlier)
