"""The report of a program that is still running at the cycle limit, or for ever: where it spins."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.run.failures import CycleLimit, Endless
from waferlab.cosim.wse.backend import MeshMonitor, Until
from waferlab.cosim.wse.diagnose.findings import Findings
from waferlab.cosim.wse.diagnose.positions import describe_positions
from waferlab.cosim.wse.diagnose.snapshot import Snapshot
from waferlab.cosim.wse.diagnose.states import states
from waferlab.cosim.wse.link.host_ports import read_halfwords, read_register
from waferlab.cosim.wse.link.link import LARGE_MESH, HostLink
from waferlab.firmware.grid import PE, Mask
from waferlab.firmware.image import SourceLine
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.naming import Names

_SAMPLES = 32
_GLANCES = 8  # samples that tell whether a PE with no event counters runs
_LONGEST_PAUSE = 23  # cycles. Pauses vary, so that samples do not keep time with a loop
_MOST_SAMPLED = 256  # PEs. Of more, one stands for all that have its image
_IMAGES_SHOWN, _LINES_SHOWN = 4, 4


async def cycle_limit(link: HostLink, awaited: str, limit: int) -> CycleLimit:
    headline = (
        f"the cycle limit of {limit:,} was reached while the host waited for {awaited} "
        "(raise it with --max-cycles, WAFERLAB_MAX_CYCLES or max_cycles=)"
    )
    return CycleLimit("\n".join([headline, *await _spins_and_waits(link)]))


async def endless(link: HostLink, awaited: str, proof: str, monitor: MeshMonitor | None) -> Endless:
    if monitor and link.program.image_index.size >= LARGE_MESH:
        lines = describe_positions(link.program, await monitor.positions())
    else:
        lines = await _spins_and_waits(link)
    headline = f"the program can never finish: {proof}, and the host waits for {awaited}"
    return Endless("\n".join([headline, *lines]))


async def _spins_and_waits(link: HostLink) -> list[str]:
    program, everywhere = link.program, link.program.select(None)
    snapshot, executing = await _snapshot_in_motion(link)
    spinning = executing | snapshot.running & (snapshot.live == 0)

    spins, sampled = Findings(program), spinning
    groups = [*spins.distinct(program.image_index[..., None], spinning)]
    if spinning.sum() > _MOST_SAMPLED:
        sampled = ~everywhere
        for (x, y), _ in groups[:_IMAGES_SHOWN]:
            sampled[y, x] = True
    pcs = await _sampled_pcs(link, sampled, _SAMPLES)
    for pe, mask in groups:
        names = snapshot.names[pe]
        for (x, y), alike in _loops(names, pcs, mask) if sampled[mask].all() else [(pe, mask)]:
            spins.add(f"still running{_hottest(names, pcs[y, x].tolist())}", alike)
    others = states(snapshot, ~spinning)
    for pe, mask in others.distinct(snapshot.threads[:, :, -1, 1:2], snapshot.running & ~spinning):
        main = snapshot.operations(pe)[:1]
        if main and main[0].is_live and not any(each[pe[::-1]] for each in others.masks.values()):
            others.add(f"still running{snapshot.names[pe].at(main[0].pc)}", mask)
    return [*spins.lines(), *others.lines()]


async def _snapshot_in_motion(link: HostLink) -> tuple[Snapshot, Mask]:
    """A snapshot, and the PEs that are seen to execute instructions."""
    arch, everywhere = link.program.arch, link.program.select(None)
    if not arch.event_counters:
        snapshot, pcs = await Snapshot.read(link), await _sampled_pcs(link, everywhere, _GLANCES)
        # A loop of one instruction has one pc.
        core_is_free = snapshot.running & (snapshot.live >> arch.main_thread & 1 == 0)
        return snapshot, core_is_free | (pcs != pcs[..., :1]).any(axis=-1)
    counter = 2 * reg.Event.INSTRUCTIONS
    before = await read_register(link, everywhere, reg.EVENTS, counter)
    snapshot = await Snapshot.read(link)
    changed = await read_register(link, everywhere, reg.EVENTS, counter) != before
    return snapshot, changed[..., 0]


def _loops(names: Names, pcs: NDArray[np.int32], mask: Mask) -> list[tuple[PE, Mask]]:
    """PEs of one image are in one loop if their samples share a line. Gives the first of each."""
    loops: list[tuple[set[SourceLine], PE, Mask]] = []
    for y, x in np.argwhere(mask).tolist():
        lines = {line for pc in pcs[y, x].tolist() if (line := names.line(pc))}
        alike = next((each for each in loops if each[0] & lines or each[0] == lines), None)
        if not alike:
            loops.append(alike := (lines, (x, y), np.zeros_like(mask)))
        alike[2][y, x] = True
    return [each[1:] for each in loops]


async def _sampled_pcs(link: HostLink, mask: Mask, samples: int) -> NDArray[np.int32]:
    """[y, x, sample], or -1 where no task was running."""
    pcs = np.full((*mask.shape, samples), -1, np.int32)
    pauses = np.random.default_rng(0).integers(1, _LONGEST_PAUSE, samples)
    for sample, pause in enumerate(pauses.tolist() if mask.any() else ()):
        await link.run(pause, Until(fault=False))
        status, pc = (await read_halfwords(link, mask, reg.STATUS.address, 2)).T
        pcs[mask, sample] = np.where(status & reg.STATUS_FLAGS.mask("running"), pc.astype(int), -1)
    return pcs


def _hottest(names: Names, pcs: list[int]) -> str:
    counts = Counter(names.at(pc) for pc in pcs if pc >= 0 and names.line(pc))
    return "".join(
        f"{at}  ({count} of {len(pcs)} samples)" for at, count in counts.most_common(_LINES_SHOWN)
    )
