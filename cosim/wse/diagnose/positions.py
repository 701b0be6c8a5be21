"""Where every PE is at this instant. It asks the mesh nothing, so it is quick even for a wafer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.backend import NOWHERE
from waferlab.cosim.wse.diagnose.findings import Findings
from waferlab.firmware.wse.instructions import extension
from waferlab.firmware.wse.naming import Names, ProgramNames
from waferlab.firmware.wse.program import Program


def describe_positions(program: Program, positions: NDArray[Any]) -> list[str]:
    """Those at work come first, and then those that hold up the launch."""
    findings, names = Findings(program), ProgramNames(program)
    end = extension(program.arch)["task.end"]
    records = np.dstack([positions[name] for name in ("pc", "thread_pc", "working", "busy")])
    working, busy = positions["working"] > 0, positions["busy"] > 0
    for group in (working, busy & ~working, ~busy & ~working):
        for pe, mask in findings.distinct(records, group):
            pc, thread_pc, works, is_busy = records[pe[::-1]].tolist()
            word = int.from_bytes(names[pe].image.data[pc : pc + 4], "little")
            in_task = pc != NOWHERE and word & end.mask != end.match
            text = _in_words(names[pe], pc, thread_pc, bool(works), in_task)
            unfinished = is_busy and not (in_task or works)
            findings.add(f"has not called {names[pe].done}, and " * unfinished + text, mask)
    return findings.lines()


def _in_words(names: Names, pc: int, thread_pc: int, works: bool, in_task: bool) -> str:
    if in_task:
        return f"{'runs' if works else 'waits'}{names.within(pc)}{names.at(pc)}"
    if thread_pc != NOWHERE:
        return f"has a microthread that {'runs' if works else 'waits'}{names.at(thread_pc)}"
    if pc == NOWHERE:
        return "has run nothing"
    return f"is {'between tasks' if works else 'idle'}; it was last{names.within(pc)}{names.at(pc)}"
