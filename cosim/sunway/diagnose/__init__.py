"""Why a launch failed, from the state of its cores."""

from collections.abc import Iterable, Iterator

from waferlab.cosim.run.failures import CycleLimit, Endless, Faulted, Stalled
from waferlab.cosim.sunway.diagnose import faults, hangs, mpi
from waferlab.cosim.sunway.diagnose.scene import Scene
from waferlab.cosim.sunway.diagnose.watchdog import Watchdog, store_cycles
from waferlab.cosim.sunway.launched import Launched, Rank
from waferlab.firmware.errors import RunError
from waferlab.firmware.sunway.floorplan import MPE, Core

__all__ = ["Watchdog", "endless", "failure", "refusal", "whereabouts"]

_MOST_RANKS = 16  # that a report lists


def failure(launched: Launched, cycles: int | None, *, limit: bool = False) -> RunError:
    """The error for a launch in which a core halted, or else that met the `limit`, or hangs."""
    for rank in (each for each in launched.ranks if each.status is None):
        scene = Scene(launched, rank)
        for number in (MPE, *scene.cpes):
            if halt := scene.state(number).halt:
                what, notes = faults.explain(scene, number, halt)
                last = f"it halted with {halt.cause.name}{_after(cycles)}"
                if number == MPE and cycles is not None:
                    _let_stores_land(rank)
                lines = *_whence(scene, number, halt.pc), *notes, last
                message = _report(f"{scene.names([number])} {what}", lines)
                return Faulted(
                    message, rank.floorplan.place(max(number, 0)), halt.cause, halt.detail
                )
    if limit:
        headline = (
            f"the program was still running at the limit{_after(cycles)}. "
            "If it only needs longer, raise --max-cycles or WAFERLAB_MAX_CYCLES"
        )
        return CycleLimit(_report(headline, _listing(launched, hung=False)))
    return Stalled(_report(f"the program hangs{_after(cycles)}", _listing(launched, hung=True)))


def endless(launched: Launched, cycles: int | None) -> RunError:
    """The error for a launch that a `Watchdog` has found to be hung."""
    headline = f"the program can never end, and was stopped{_after(cycles)}"
    return Endless(_report(headline, _listing(launched, hung=True)))


def refusal(launched: Launched, rank: Rank, core: Core, what: str) -> RunError:
    """The error for a system call that ends the run. `what` says what the core did."""
    scene = Scene(launched, rank)
    return RunError(_report(f"{scene.names([core.number])} {what}", _whence(scene, core.number)))


def whereabouts(launched: Launched) -> str:
    """Where each core is, for a user who has interrupted the launch."""
    return _report("where each core is:", _listing(launched, hung=False))


def _let_stores_land(rank: Rank) -> None:
    """An MPE may halt before its latest return addresses have reached its stack."""
    backend = rank.backend
    end = backend.cycle + store_cycles(rank.floorplan)
    while backend.cycle < end and not backend.run(end - backend.cycle).asleep:
        pass


def _whence(scene: Scene, number: int, pc: int | None = None) -> list[str]:
    callers = (f"  {line}" for line in scene.callers(number, pc))
    return [f"at {scene.place(number, pc)}", *callers]


def _after(cycles: int | None) -> str:
    return "" if cycles is None else f" after {cycles:,} cycles"


def _report(headline: str, lines: Iterable[str]) -> str:
    return "\n  ".join([headline, *lines])


def _listing(launched: Launched, *, hung: bool) -> Iterator[str]:
    ranks = sorted(launched.ranks, key=lambda rank: rank.status == 0)
    for rank in ranks[:_MOST_RANKS]:
        if rank.status is None:
            yield from hangs.listing(Scene(launched, rank), hung=hung)
        else:
            yield f"rank {rank.number} has exited with status {rank.status}"
            yield from (f"  {line}" for line in mpi.messages(launched, rank))
    if len(ranks) > _MOST_RANKS:
        yield f"and {len(ranks) - _MOST_RANKS} more ranks"
