"""Proofs of livelock: that a wait can never end.

A loop that is merely long, or that polls the clock, has no such proof.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.backend import NOWHERE, FindsRepeats, MeshMonitor
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.grid import Mask, describe
from waferlab.firmware.riscv.isa import InstructionSet
from waferlab.firmware.wse.instructions import instruction_set
from waferlab.firmware.wse.program import NO_IMAGE, Program

FIRST_LOOK = 4096  # cycles into a wait. Each later look comes after twice as many
SHARE = 16  # a look is for a period of up to this part of the wait so far
WATCHED_PERIOD = 600  # a watcher disturbs the mesh, so a look must fit between two of its turns

_WAYS_OUT = frozenset(("task.end", "host.done", "jalr", "ecall", "ebreak"))
_BRANCHES = frozenset(("beq", "bne", "blt", "bge", "bltu", "bgeu"))


class LivelockDetector:
    """For one wait. Looks come at set cycles, so that every back end finds a loop in the same."""

    def __init__(self, link: HostLink, monitor: MeshMonitor | None, *, for_launch: bool) -> None:
        self._link, self._start = link, link.status.cycle
        self._monitor = monitor if for_launch and not link.code_changed else None
        self._finder = link.backend if isinstance(link.backend, FindsRepeats) else None
        self.due = self._start + FIRST_LOOK
        self._seeking = False

    async def look(self, *, watched: bool, undisturbed: bool) -> str | None:
        """Why the wait cannot end, if that is now known. Call it once `due` has come.

        A mesh that repeats itself proves nothing unless the host will leave it `undisturbed`.
        """
        now = self._link.status.cycle
        age = now - self._start
        if self._seeking and self._finder:
            self._seeking, self.due = False, now + age
            if undisturbed and self._finder.repeats():
                return "the whole mesh has come back to a state that it was in, and reads no clock"
            return None
        self.due = now + age
        if self._finder:
            period = WATCHED_PERIOD if watched else age // SHARE
            self._finder.seek_repeat(period)
            self._seeking, self.due = True, now + 3 * period
        if self._monitor:
            mask = _trapped(self._link.program, await self._monitor.positions())
            if mask.any():
                return f"the loop on {describe(mask)} has no way out"
        return None


def _trapped(program: Program, positions: NDArray[Any]) -> Mask:
    """The PEs that have yet to end their launch, and run code from which no path leads to that."""
    index = program.image_index
    running = (positions["busy"] > 0) & (positions["working"] > 0) & (positions["pc"] != NOWHERE)
    running &= index != NO_IMAGE
    keys = index.astype(np.int64) << 16 | positions["pc"]
    instructions, trapped = instruction_set(program.arch), []
    for key in np.unique(keys[running]).tolist():
        image = program.images[key >> 16]
        if not _has_way_out(image.data[: image.code_end], key & 0xFFFF, instructions):
            trapped.append(key)
    found: Mask = np.isin(keys, trapped) & running
    return found


def _has_way_out(code: bytes, pc: int, instructions: InstructionSet) -> bool:
    """Any branch may go either way. A return, and whatever faults, counts as a way out."""
    reached, pending = {pc}, [pc]
    while pending:
        pc = pending.pop()
        if pc % 4 or not 0 <= pc <= len(code) - 4:
            return True
        steps = _steps(int.from_bytes(code[pc : pc + 4], "little"), instructions)
        if steps is None:
            return True
        onward = {pc + step for step in steps} - reached
        reached |= onward
        pending += onward
    return False


@cache
def _steps(word: int, instructions: InstructionSet) -> tuple[int, ...] | None:
    """How far an instruction may move the pc, unless it is a way out."""
    instruction = instructions.decode(word)
    if instruction is None or instruction.name in _WAYS_OUT:
        return None
    if instruction.name == "jal":
        return (instruction.fields(word)["target"],)
    return (4, instruction.fields(word)["target"]) if instruction.name in _BRANCHES else (4,)
