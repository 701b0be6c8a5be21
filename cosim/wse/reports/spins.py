"""The report of a program that is still running at the cycle limit: where it spins."""

from collections import Counter

import numpy as np

from waferlab.cosim.wse.backend import Until
from waferlab.cosim.wse.host_link import HostLink
from waferlab.cosim.wse.naming import Names
from waferlab.cosim.wse.reports.findings import Findings
from waferlab.cosim.wse.reports.snapshot import Snapshot
from waferlab.cosim.wse.reports.states import states
from waferlab.firmware.errors import RunError
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.regions import Mask

_SAMPLES = 32
_LONGEST_PAUSE = 23  # cycles. Pauses vary, so that samples do not keep time with a loop
_IMAGES_SHOWN, _LINES_SHOWN = 4, 4


class CycleLimit(RunError):
    """The program was still running after the most cycles allowed."""


async def cycle_limit(link: HostLink, awaited: str, limit: int) -> CycleLimit:
    program, everywhere = link.program, link.program.select(None)
    counter = 2 * reg.Event.INSTRUCTIONS
    before = await link.read_register(everywhere, reg.EVENTS, counter)
    snapshot = await Snapshot.read(link)
    changed = await link.read_register(everywhere, reg.EVENTS, counter) != before
    spinning = changed[..., 0] | snapshot.running & (snapshot.live == 0)

    spins, examples = Findings(program), ~everywhere
    groups = [*spins.distinct(program.image_index[..., None], spinning)]
    for (x, y), _ in groups[:_IMAGES_SHOWN]:
        examples[y, x] = True
    pcs = await _sampled_pcs(link, examples)
    for pe, mask in groups:
        lines = _hottest(snapshot.names[pe], pcs[pe[::-1]].tolist()) * examples[pe[::-1]].item()
        spins.add(f"still running{lines}", mask)
    others = states(snapshot, ~spinning)
    for pe, mask in others.distinct(snapshot.threads[:, :, -1, 1:2], snapshot.running & ~spinning):
        main = snapshot.operations(pe)[:1]
        if main and main[0].is_live and not any(each[pe[::-1]] for each in others.masks.values()):
            others.add(f"still running{snapshot.names[pe].at(main[0].pc)}", mask)
    headline = (
        f"the cycle limit of {limit:,} was reached while the host waited for {awaited} "
        "(raise it with --max-cycles, WAFERLAB_MAX_CYCLES or max_cycles=)"
    )
    return CycleLimit("\n".join([headline, *spins.lines(), *others.lines()]))


async def _sampled_pcs(link: HostLink, mask: Mask) -> np.typing.NDArray[np.int32]:
    """[y, x, sample], or -1 where no task was running."""
    pcs = np.full((*mask.shape, _SAMPLES), -1, np.int32)
    pauses = np.random.default_rng(0).integers(1, _LONGEST_PAUSE, _SAMPLES)
    for sample, pause in enumerate(pauses.tolist() if mask.any() else ()):
        await link.run(pause, Until(fault=False))
        status, pc = (await link.read_halfwords(mask, reg.STATUS.address, 2)).T
        pcs[mask, sample] = np.where(status & reg.STATUS_FLAGS.mask("running"), pc.astype(int), -1)
    return pcs


def _hottest(names: Names, pcs: list[int]) -> str:
    counts = Counter(names.at(pc) for pc in pcs if pc >= 0 and names.line(pc))
    return "".join(
        f"{at}  ({count} of {len(pcs)} samples)" for at, count in counts.most_common(_LINES_SHOWN)
    )
