"""Why a launch failed, from the state of its cores."""

from collections.abc import Iterator

from waferlab.cosim.run.failures import CycleLimit, Faulted, Stalled
from waferlab.cosim.sunway.diagnose import mpi
from waferlab.cosim.sunway.diagnose.places import name, names, place
from waferlab.cosim.sunway.launched import Launched, Rank
from waferlab.cosim.sunway.state import CoreState
from waferlab.firmware.errors import RunError
from waferlab.firmware.sunway.floorplan import MPE, Core
from waferlab.firmware.sunway.trace import Wait

__all__ = ["failure", "refusal", "whereabouts"]

_MOST_RANKS = 16  # that a report lists
_DOINGS = {
    Wait.NOTHING: "runs",
    Wait.MEMORY: "waits for memory",
    Wait.HOST: "is in a system call",
    Wait.PARKED: "spins",
    Wait.PUT: "waits to put",
    Wait.GET: "waits to get",
    Wait.REQUEST: "waits",
    Wait.STOP: "is stopping",
}


def failure(launched: Launched, cycles: int | None, *, limit: bool = False) -> RunError:
    """The error for a launch in which a core halted, or else that met the `limit`, or hangs."""
    after = "" if cycles is None else f" after {cycles:,} cycles"
    for rank in (each for each in launched.ranks if each.status is None):
        for core, state in rank.backend.states(rank.cores).items():
            if halt := state.halt:
                message = (
                    f"{name(launched, rank, core)} halted{after} with {halt.cause.name} "
                    f"({halt.detail:#x})\n  at {place(launched, rank, core, state, halt.pc)}"
                )
                pe = rank.floorplan.place(max(core.number, 0))
                return Faulted(message, pe, halt.cause, halt.detail)
    if limit:
        headline = (
            f"the program was still running at the limit{after}. "
            "If it only needs longer, raise --max-cycles or WAFERLAB_MAX_CYCLES"
        )
        return CycleLimit("\n".join([headline, *_listing(launched)]))
    return Stalled("\n".join([f"the program hangs{after}", *_listing(launched)]))


def refusal(launched: Launched, rank: Rank, core: Core, what: str) -> RunError:
    """The error for a system call that ends the run. `what` says what the core did."""
    state = rank.backend.states([core])[core]
    return RunError(
        f"{name(launched, rank, core)} {what}\n  at {place(launched, rank, core, state)}"
    )


def whereabouts(launched: Launched) -> str:
    """Where each core is, for a user who has interrupted the launch."""
    return "\n".join(["where each core is:", *_listing(launched)])


def _listing(launched: Launched) -> Iterator[str]:
    ranks = sorted(launched.ranks, key=lambda rank: rank.status == 0)
    for rank in ranks[:_MOST_RANKS]:
        if rank.status is not None:
            yield f"  rank {rank.number} has exited with status {rank.status}"
        else:
            yield from _cores(launched, rank, rank.backend.states(rank.cores))
        yield from (f"    {line}" for line in mpi.messages(launched, rank))
    if len(ranks) > _MOST_RANKS:
        yield f"  and {len(ranks) - _MOST_RANKS} more ranks"


def _cores(launched: Launched, rank: Rank, states: dict[Core, CoreState]) -> Iterator[str]:
    alike: dict[str, list[int]] = {}
    for core, state in states.items():
        if core.number == MPE:
            doing = f"{_DOINGS[state.wait]} at {place(launched, rank, core, state)}"
            yield f"  {name(launched, rank, core)} {mpi.waiting(launched, rank) or doing}"
        elif state.running:
            doing = f"{_DOINGS[state.wait]} at {place(launched, rank, core, state)}"
            alike.setdefault(doing, []).append(core.number)
    for doing, numbers in alike.items():
        yield f"  {names(launched, rank, numbers)} {doing}"
