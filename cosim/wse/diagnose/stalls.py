"""The report of a program that has stopped short: who waits for whom, and the likely cause."""

import numpy as np

from waferlab.cosim.run.failures import Stalled
from waferlab.cosim.wse.diagnose.causes import Causes
from waferlab.cosim.wse.diagnose.findings import GROUPS_SHOWN, Findings
from waferlab.cosim.wse.diagnose.paths import Paths
from waferlab.cosim.wse.diagnose.snapshot import Snapshot, read_routing, read_word
from waferlab.cosim.wse.diagnose.states import states
from waferlab.cosim.wse.diagnose.waits import Cause, Wait, in_words
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.grid import PE, Mask
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.fabric import ROUTE
from waferlab.firmware.wse.routing import Halfwords, Routing, field

PES_FOLLOWED = 20_000  # of more, an even sample
_CAUSES_SHOWN, _STATES_SHOWN, _NOTES_SHOWN = 3, 6, 3
_ENDS_SHOWN = 2  # of a long chain, at each end

Stream = tuple[int, Mask]  # a color that the host waits for, and from which PEs


async def stall(link: HostLink, awaited: str, stream: Stream | None = None) -> Stalled:
    program, unsent = link.program, link.status.unsent
    snapshot = await Snapshot.read(link)
    routing, positions = await read_routing(link)
    paths = Paths(snapshot, routing, positions)
    causes = Causes(snapshot, paths)
    troubled = snapshot.busy | (snapshot.live > 0) | (snapshot.activated | snapshot.unread > 0)
    starts = [step for pe in _sample(troubled) for step in causes.starts(pe)]
    if stream:
        starts += [causes.beyond(paths.source(pe, stream[0])) for pe in _sample(stream[1])]
    outcomes = {step: causes.outcome(step) for step in starts}
    starts.sort(key=lambda step: (outcomes[step].cause.rank, -outcomes[step].waits))
    chain = causes.chain(starts[0]) if starts else []

    others = states(snapshot, program.select(None))
    for wait in chain:
        if (text := in_words(snapshot, wait)) in others.masks and others.masks[text].sum() == 1:
            del others.masks[text]
    found = _first_ranked(snapshot, [outcomes[step].cause for step in starts])
    for text in list(others.masks):
        if any(cause.endswith(text) for cause in found.masks):
            del others.masks[text]
    await _obstacles(link, others, routing, positions)
    notes = [f"the host has {unsent:,} wavelets that the mesh has not taken"] if unsent else []
    sections = {
        "who waits, each for the next": _chain_lines(snapshot, chain),
        "the likely cause": found.lines(_CAUSES_SHOWN),
        "in the whole mesh": others.lines(_STATES_SHOWN),
        "note": [f"  {each}" for each in (*notes, *program.check())[:_NOTES_SHOWN]],
    }
    lines = [f"the program stalled: every PE is asleep, and the host waits for {awaited}"]
    for title, body in sections.items():
        lines += [f"{title}:", *body] if body else []
    return Stalled("\n".join(lines))


def _sample(mask: Mask) -> list[PE]:
    found = np.argwhere(mask)
    return [(x, y) for y, x in found[:: len(found) // PES_FOLLOWED + 1].tolist()]


def _chain_lines(snapshot: Snapshot, chain: list[Wait]) -> list[str]:
    def lines(waits: list[Wait]) -> list[str]:
        return [f"  PE {each.pe}: {in_words(snapshot, each)}" for each in waits]

    if len(chain) <= 2 * _ENDS_SHOWN + 1:
        return lines(chain)
    first, *_, last = middle = chain[_ENDS_SHOWN:-_ENDS_SHOWN]
    gap = f"  ... {len(middle):,} more, from PE {first.pe} to PE {last.pe}"
    return [*lines(chain[:_ENDS_SHOWN]), gap, *lines(chain[-_ENDS_SHOWN:])]


def _first_ranked(snapshot: Snapshot, causes: list[Cause]) -> Findings:
    findings = Findings(snapshot.program)
    for rank, (x, y), text in dict.fromkeys(causes):
        if rank == causes[0].rank and (
            text in findings.masks or len(findings.masks) < GROUPS_SHOWN
        ):
            findings.masks[text][y, x] = True
    return findings


async def _obstacles(
    link: HostLink, findings: Findings, routing: Routing, positions: Halfwords
) -> None:
    """What may hold wavelets up in the fabric, though no wait has led to it."""
    for color in routing.colors:
        torn_down = field(ROUTE, "teardown", routing.at_load(color)) > 0
        findings.add(f"color {color} is torn down", torn_down)
    for color, position in enumerate(np.moveaxis(positions, 2, 0)):
        for number in np.unique(position[position > 0]).tolist():
            findings.add(f"color {color} has its switch at position {number}", position == number)
    flush = await read_word(link, reg.FLUSH)
    for queue in range(len(link.program.arch.output_queues)):
        findings.add(f"output queue {queue} has yet to be flushed", flush >> queue & 1 > 0)
