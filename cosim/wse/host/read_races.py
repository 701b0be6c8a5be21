"""Copies that read from a mesh that is still at work, so that what they get depends on timing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from waferlab.cosim.run import messages
from waferlab.cosim.wse.backend import NOWHERE, MeshMonitor
from waferlab.cosim.wse.host.copies import Copier
from waferlab.cosim.wse.link.host_ports import read_register
from waferlab.cosim.wse.link.link import HostLink
from waferlab.cosim.wse.link.transfer import Transfer
from waferlab.firmware.grid import Mask, Rect, describe
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.naming import ProgramNames

MOST_SUSPECTS = 256
_LOOK_CYCLES = 64
_Signs = tuple[tuple[reg.Register, int | None], ...]  # registers that change while a PE works
# The model has only the second count.
_COUNTS: _Signs = (reg.EVENTS, 2 * reg.Event.AWAKE_CYCLES), (reg.EVENTS, 2 * reg.Event.INSTRUCTIONS)
# For a tile with no counters. If a loop is met twice at one place, its data is still a suspect.
_PLACES: _Signs = (reg.PC, None), (reg.THREAD_LEFT, None)


class _Source(NamedTuple):
    name: str  # the variable's
    site: str  # the script's line
    rect: Rect


class ReadRaces:
    """Each variable is warned of once. A line that reads it again is polling, and starts afresh."""

    def __init__(
        self,
        link: HostLink,
        monitor: MeshMonitor | None,
        copier: Copier,
        warn: Callable[[str], None] | None,
    ) -> None:
        self._link, self._monitor, self._copier, self._warn = link, monitor, copier, warn
        self._names = ProgramNames(link.program)
        self._told: set[str] = set()
        self._found: dict[_Source, tuple[Mask, str]] = {}
        self.suspects: dict[_Source, Transfer] = {}  # from PEs at rest, while others were not

    async def check(self, transfer: Transfer, *, was_asleep: bool) -> None:
        """Judge a copy that has just been made."""
        rect, data, targets, _ = transfer
        if not (self._warn and targets and data.size):
            return
        if was_asleep and not (self._found or self.suspects):
            return
        read = np.any([mask for _, mask in targets], axis=0)
        y, x = np.argwhere(targets[0][1])[0].tolist()
        variable = self._names[x, y].variable(targets[0][0])
        source = _Source(variable[0] if variable else "memory", messages.site(), rect)
        self._found.pop(source, None)
        self.suspects.pop(source, None)
        if was_asleep or source.name in self._told:
            return
        if (working := await self._working(read)).any():
            y, x = np.argwhere(working)[0].tolist()
            pc = int((await self._monitor.positions())["pc"][y, x]) if self._monitor else NOWHERE
            at = self._names[x, y].at(pc) if pc != NOWHERE else ""
            self._found[source] = working, f"still at work{at}"
        elif len(self.suspects) < MOST_SUSPECTS:
            self.suspects[source] = transfer._replace(data=data.copy())

    async def resolve(self) -> None:
        """Find the suspects whose data has changed since, with no more from the host."""
        suspects, self.suspects = self.suspects, {}
        for source, transfer in suspects.items():
            now = np.zeros_like(transfer.data)
            await self._copier.get(transfer._replace(data=now))
            changed = ~self._link.program.select(None)
            changed[transfer.rect.slices] = (now != transfer.data).any(axis=-1)
            if changed.any():
                reason = "still waiting for the rest of the mesh, and changed it afterwards"
                self._found.setdefault(source, (changed, reason))

    def tell(self) -> None:
        """Warn of what has been found. No later copy can then excuse it."""
        found, self._found = self._found, {}
        for (name, site, _), (mask, reason) in found.items():
            if self._warn and name not in self._told:
                self._warn(self._warning(name, mask, reason, site))

    async def conclude(self) -> None:
        """Call it before the host does something that may change what it has read."""
        await self.resolve()
        self.tell()

    async def _working(self, mask: Mask) -> Mask:
        link = self._link
        signs = _COUNTS if link.program.arch.event_counters else _PLACES
        before = np.dstack([await read_register(link, mask, *each) for each in signs])
        await link.settle(_LOOK_CYCLES, grace=False)
        after = np.dstack([await read_register(link, mask, *each) for each in signs])
        changed: Mask = np.not_equal(before, after).sum(axis=-1) > 0
        return changed

    def _warning(self, name: str, mask: Mask, reason: str, site: str) -> str:
        self._told.add(name)
        y, x = np.argwhere(mask)[0].tolist()
        return (
            f"a race: the host read {name} from {describe(mask)}, which "
            f"{'was' if mask.sum() == 1 else 'were'} {reason}{site}\n"
            f"  so the values depend on timing: call {self._names[x, y].done} when the work is done"
        )
