"""Wavelets that a finished program has left behind."""

from waferlab.cosim.wse.diagnose.findings import Findings
from waferlab.cosim.wse.diagnose.snapshot import Snapshot
from waferlab.cosim.wse.link.link import HostLink


async def leftovers(link: HostLink) -> Findings:
    snapshot, findings = await Snapshot.read(link), Findings(link.program)
    for color in range(link.program.arch.program_colors):
        unread, held = (bits >> color & 1 > 0 for bits in (snapshot.unread, snapshot.held))
        for pe, mask in findings.distinct(snapshot.threads.reshape(*unread.shape, -1), unread):
            reads = (each for each in snapshot.operations(pe) if color in each.reads)
            last = next(
                (f", after this read{snapshot.names[pe].at(each.pc)}" for each in reads), ""
            )
            findings.add(f"wavelets of color {color} are left unread{last}", mask)
        # Behind an input queue that is full, they are the same mistake.
        if not unread.any():
            findings.add(f"wavelets of color {color} are left in the fabric", held)
    return findings
