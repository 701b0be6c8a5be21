"""Where each core of each unfinished worker is, and what it waits for."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from waferlab.cosim.tensix.diagnose import queues
from waferlab.cosim.tensix.diagnose.scene import Actor, Scene
from waferlab.cosim.tensix.diagnose.semaphores import word_name
from waferlab.cosim.tensix.diagnose.words import (
    IN_FLOW_ORDER,
    counted,
    joined,
    the,
    transfers,
    workers,
)
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.commands import PLAIN, Op
from waferlab.firmware.tensix.cores import HANDLE, Core

GROUPS_SHOWN = 6
_MARGIN = " " * 10

Waits = Mapping[Actor, Sequence[Actor]]  # who waits for whom


def listing(scene: Scene, waits: Waits | None = None, first: Collection[PE] = ()) -> list[str]:
    """Workers that are at the same lines are shown once. Those in `first` come first."""
    groups = defaultdict(list)
    for pe, state in scene.states.items():
        if state.heads or any(core.running for core in state.cores.values()):
            groups[tuple(_position(scene, Actor(pe, core)) for core in Core)].append(pe)
    ordered = sorted(groups.values(), key=lambda pes: not any(pe in first for pe in pes))
    lines = []
    for pes in ordered[:GROUPS_SHOWN]:
        shown = next((pe for pe in pes if pe in first), pes[0])
        lines += ["", workers(pes) + f", with the figures of {shown}" * (len(pes) > 1) + ":"]
        for core in IN_FLOW_ORDER:
            head, *rest = _core_lines(scene, Actor(shown, core), waits or {})
            lines += [f"  {core.name.lower():<8}{head}", *(_MARGIN + each for each in rest)]
    if others := [pe for pes in ordered[GROUPS_SHOWN:] for pe in pes]:
        lines += ["", f"also unfinished: {workers(others)}"]
    return lines


def _position(scene: Scene, actor: Actor) -> tuple[object, ...]:
    state, head = scene.core(actor), scene.head(actor)
    return state.running and scene.where(actor), state.waiting, head and scene.where(actor, head.pc)


def _core_lines(scene: Scene, actor: Actor, waits: Waits) -> Iterator[str]:
    if not scene.has_kernel(actor):
        yield "has no kernel"
    elif scene.has_ended(actor):
        yield "has reached its end, but its queue has not" if scene.head(actor) else "has ended"
    else:
        yield scene.where(actor)
        yield doing(scene, actor) + _whom(actor, waits)
    if head := scene.head(actor):
        name = Op(PLAIN.unpack(head.command).op).name
        yield f"its queue is held by the {name} from {scene.where(actor, head.pc)}"
        yield f"which waits for {queues.need(actor.core, head.blocked)}"


def doing(scene: Scene, actor: Actor) -> str:
    if actor.queue and (head := scene.head(actor)):
        return f"waits for {queues.need(actor.core, head.blocked)}"
    state = scene.core(actor)
    match state.waiting:
        case None:
            return "is running"
        case "cb.wait" | "cb.reserve":
            number, capacity = HANDLE.unpack(state.rs1)
            buffer, pages = scene.buffer(actor.pe, number), counted(state.rs2, "page")
            if state.waiting == "cb.wait":
                return (
                    f"waits for {pages} in buffer {number} ({buffer.filled} of {capacity} filled)"
                )
            free = capacity - buffer.used
            return f"waits for room for {pages} in buffer {number} ({free} of {capacity} free)"
        case "wait.eq" | "wait.ge":
            wish = "be" if state.waiting == "wait.eq" else "reach"
            name, value = word_name(scene, state.rs1), scene.word(actor.pe, state.rs1)
            return f"waits for {name} to {wish} {state.rs2:,} (it is {value:,})"
        case "noc.barrier":
            pending = scene.states[actor.pe].pending.get(actor.core, 0)
            return f"waits at a barrier for its {transfers(pending & state.rs1)}"
        case "host":
            return "waits for the host to take its printed text"
        case "drain":
            return "waits for its queue to finish"
        case name if name.startswith("noc."):
            return "waits for the NoC to take a transfer"
    return "waits for room in its queue" if actor.core >= Core.UNPACK else "is running"


def _whom(actor: Actor, waits: Waits) -> str:
    places = defaultdict(list)
    for other in waits.get(actor, ()):
        if other[:2] != actor[:2] or not other.queue:
            places[other.core].append(other.pe)
    names = [
        the(core) + f" of {workers(pes)}" * (pes != [actor.pe]) for core, pes in places.items()
    ]
    return f", and so for {joined(names)}" if names else ""
