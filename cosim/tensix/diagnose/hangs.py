"""Follows every wait to its root, so that a core which only looks stuck does not mislead."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from waferlab.cosim.tensix.diagnose import queues
from waferlab.cosim.tensix.diagnose.buffers import BufferWait
from waferlab.cosim.tensix.diagnose.code import Site, closure
from waferlab.cosim.tensix.diagnose.findings import Cause, Lead
from waferlab.cosim.tensix.diagnose.listing import doing, listing
from waferlab.cosim.tensix.diagnose.scene import Actor, Scene
from waferlab.cosim.tensix.diagnose.semaphores import Semaphores
from waferlab.cosim.tensix.diagnose.words import the, transfers, workers
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.cores import Core

CAUSES_SHOWN = 3
_LONGEST_CHAIN = 10
_POLLS = {"cb.holds": "cb.wait", "cb.fits": "cb.reserve"}

Leads = Mapping[Actor, Lead]


class _Root(NamedTuple):
    actor: Actor
    cause: Cause
    behind: list[Actor]  # all whose waits lead to it


def explain(scene: Scene, polls: Mapping[Actor, Site | None] | None = None) -> list[str]:
    """`polls` has the cores that go round a loop for ever, each with what it looks at there."""
    leads = dict(_leads(scene, polls or {}))
    waits = {
        actor: [each for each in lead.others if each in leads] for actor, lead in leads.items()
    }
    groups: dict[object, list[_Root]] = defaultdict(list)
    for root in _roots(scene, leads, waits):
        groups[frozenset(line for _, line in root.cause.evidence), root.cause.remedy].append(root)
    ordered = sorted(groups.values(), key=lambda roots: -sum(len(each.behind) for each in roots))
    lines = [
        f"{'also' if number else 'the likely cause'}: {each}"
        for number, each in enumerate(scene.launched.suspects)
    ]
    blamed: set[PE] = set()
    for roots in ordered[:CAUSES_SHOWN]:
        pes, (actor, cause, _) = {each.actor.pe for each in roots}, roots[0]
        blamed.add(actor.pe)
        lines += ["", "also"] if lines else ["the likely cause"]
        lines[-1] += f", on {workers(pes)}: {cause.summary}"
        lines += [f"  {what} at {line}" for what, line in cause.evidence]
        lines += [f"  {cause.remedy}"] * bool(cause.remedy)
        if len(chain := _longest_chain(actor, waits)) > 1:
            lines.append(f"  who waits for whom: {_arrows(chain)}")
    return lines + listing(scene, waits, blamed)


def _leads(scene: Scene, polls: Mapping[Actor, Site | None]) -> Iterator[tuple[Actor, Lead]]:
    semaphores = Semaphores(scene)
    for actor in scene.cores(scene.states):
        queue, state = actor._replace(queue=True), scene.core(actor)
        if head := scene.head(actor):
            yield queue, queues.lead(scene, queue, head)
        if not state.running:
            continue
        name, rs1, rs2 = None if actor in polls else state.waiting, state.rs1, state.rs2
        if (poll := polls.get(actor)) and poll.rs1 is not None:
            name, rs1, rs2 = _POLLS.get(poll.name, "poll"), poll.rs1, poll.rs2 or 1
        here = [(f"{the(actor.core)} is", scene.where(actor))]
        match name:
            case "cb.wait":
                yield actor, BufferWait(scene, actor, rs1, rs2).for_pages()
            case "cb.reserve":
                yield actor, BufferWait(scene, actor, rs1, rs2).for_room()
            case "wait.eq" | "wait.ge" | "poll":
                wanted = None if name == "poll" else rs2
                yield actor, semaphores.lead(actor, rs1, wanted, exactly=name == "wait.eq")
            case None:
                yield actor, Lead(cause=Cause(f"{the(actor.core)} is in a loop for ever", here))
            case _ if actor.core >= Core.UNPACK and head:
                yield actor, Lead([queue])
            case _:
                pending = transfers(scene.states[actor.pe].pending.get(actor.core, 0))
                yield actor, Lead(cause=Cause(f"{the(actor.core)}'s {pending} never end", here))


def _roots(scene: Scene, leads: Leads, waits: Mapping[Actor, Sequence[Actor]]) -> Iterator[_Root]:
    """The waits that depend on no other, and the circles of waits from which none leads out."""
    reach = {actor: closure([actor], waits.__getitem__) for actor in waits}
    done: set[Actor] = set()
    for actor, found in reach.items():
        if actor in done or not all(actor in reach[each] for each in found):
            continue
        done |= found
        members = [each for each in waits if each in found]
        culprit = next((each for each in members if leads[each].cause), actor)
        cause = leads[culprit].cause or _circle(scene, culprit, waits)
        yield _Root(culprit, cause, [each for each in waits if actor in reach[each]])


def _circle(scene: Scene, start: Actor, waits: Mapping[Actor, Sequence[Actor]]) -> Cause:
    paths = _paths_to(start, waits)
    circle = [start, *min((paths[each] for each in waits[start]), key=len, default=[])[:-1]]
    evidence = [
        (f"{_name(each, start.pe)} {doing(scene, each)}", scene.where(each))
        for each in circle[:_LONGEST_CHAIN]
    ]
    if len(circle) == 1:
        summary = f"{the(start.core)} waits for what only it could do, further on"
        return Cause(summary, evidence, "Change the order of its calls.")
    return Cause(
        f"the waits form a circle: {_arrows([*circle, start])}",
        evidence,
        "Each waits before it gives what another needs. Look for a missing push, pop or signal, "
        "calls in the wrong order, or a buffer that is too small.",
    )


def _paths_to(end: Actor, waits: Mapping[Actor, Sequence[Actor]]) -> dict[Actor, list[Actor]]:
    """The shortest chain of waits from each that has one, nearest first."""
    behind = defaultdict(list)
    for actor, others in waits.items():
        for other in others:
            behind[other].append(actor)
    paths, order = {end: [end]}, [end]
    for actor in order:
        for other in behind[actor]:
            if other not in paths:
                paths[other] = [other, *paths[actor]]
                order.append(other)
    return paths


def _longest_chain(end: Actor, waits: Mapping[Actor, Sequence[Actor]]) -> list[Actor]:
    return max(_paths_to(end, waits).values(), key=len)


def _name(actor: Actor, home: PE) -> str:
    return the(actor.core) + f" of {actor.pe}" * (actor.pe != home)


def _arrows(chain: Sequence[Actor]) -> str:
    """A core and its queue count as one."""
    is_local = len({each.pe for each in chain}) == 1
    names = [each.core.name.lower() + f" {each.pe}" * (not is_local) for each in chain]
    names = [name for name, before in zip(names, ["", *names], strict=False) if name != before]
    if len(names) > _LONGEST_CHAIN:
        names[_LONGEST_CHAIN // 2 : -_LONGEST_CHAIN // 2] = ["..."]
    return " -> ".join(names)
