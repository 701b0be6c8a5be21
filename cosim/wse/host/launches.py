"""Starting a function on some PEs, and waiting until they have finished it."""

from collections import defaultdict

import numpy as np

from waferlab.cosim.wse.host import addresses, goals
from waferlab.cosim.wse.host.waits import Waits
from waferlab.cosim.wse.link import host_ports
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, Where
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.registers import LAUNCH


def entry_points(program: Program, function: str, where: Where) -> dict[int, Mask]:
    """The PEs that have the function at each address."""
    code_end = program.per_pe(image.code_end for image in program.images)
    entries: dict[int, Mask] = defaultdict(lambda: ~program.select(None))
    for address, _, pes in addresses.find(program, function, where):
        if address % 4 or (address >= code_end[pes]).any():
            raise InputError(f"{function} is not a function: it does not label an instruction")
        entries[address] |= pes  # whatever the sizes, so that neighbours share a packet
    return entries


class Launcher:
    def __init__(self, link: HostLink, waits: Waits) -> None:
        self._link, self._waits = link, waits
        self.unfinished: str | None = None  # the function that has yet to be seen to finish
        self.started_at = 0  # in busy cycles

    async def start(self, function: str, entries: dict[int, Mask], together: bool) -> None:
        link, chosen = self._link, ~self._link.program.select(None)
        await link.hold(together)
        before = link.status.busy_cycles
        with link.activity.named(f"launching {function}"):
            for address, mask in entries.items():
                entry = np.array([address], "<u2").view(np.uint8)
                await host_ports.write_bytes(link, mask, LAUNCH.address, entry)
                chosen |= mask
            await host_ports.flush(link, chosen)
        await link.hold(False)
        self.unfinished, self.started_at = function, before

    async def wait(self, *, may_sleep: bool) -> None:
        await self._waits.raise_fault()
        if self.unfinished and await self._waits.run(
            goals.Finished(self._link, self.unfinished), may_sleep=may_sleep
        ):
            self.unfinished = None
