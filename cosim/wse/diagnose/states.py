"""What every PE is doing, with PEs in the same state folded together."""

import numpy as np

from waferlab.cosim.wse.diagnose.findings import Findings
from waferlab.cosim.wse.diagnose.snapshot import Snapshot
from waferlab.cosim.wse.diagnose.waits import blocked_tasks, in_words, task_waits, thread_waits
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse import registers as reg


def states(snapshot: Snapshot, mask: Mask) -> Findings:
    findings = Findings(snapshot.program)
    _threads(snapshot, mask, findings)
    _tasks(snapshot, mask, findings)
    for color in range(snapshot.program.arch.program_colors):
        findings.add(
            f"color {color} has unread wavelets", mask & (snapshot.unread >> color & 1 > 0)
        )
    return findings


def _threads(snapshot: Snapshot, mask: Mask, findings: Findings) -> None:
    fabric = np.dstack(
        [snapshot.unread, snapshot.held, snapshot.queue_colors, snapshot.blocked_threads]
    )
    for thread in reversed(range(snapshot.program.arch.threads)):
        registers = snapshot.threads[:, :, thread]
        records, left = np.dstack([registers[..., :-1], fabric]), registers[..., -1]
        alike = Findings(snapshot.program)
        examples = {}
        for pe, here in findings.distinct(records, mask & (snapshot.live >> thread & 1 > 0)):
            for wait in thread_waits(snapshot, pe):
                if wait.who[0] == thread:
                    alike.add(key := in_words(snapshot, wait, (0, 0)), here)
                    examples[key] = wait
        for key, here in alike.masks.items():
            lefts = int(left[here].max()), int(left[here].min())
            findings.add(in_words(snapshot, examples[key], lefts), here)


def _tasks(snapshot: Snapshot, mask: Mask, findings: Findings) -> None:
    idle = ~snapshot.running & (snapshot.live == 0)
    listens = idle & snapshot.busy if snapshot.busy.any() else idle
    flags = listens, snapshot.blocked, snapshot.activated, snapshot.unread
    records = np.dstack([*flags, snapshot.task_words, snapshot.queue_colors])
    for pe, here in findings.distinct(records, mask):
        waits = task_waits(snapshot, pe) if listens[pe[::-1]] else []
        for text in (*blocked_tasks(snapshot, pe), *(in_words(snapshot, each) for each in waits)):
            findings.add(text, here)
    for address, words in snapshot.program.registers():
        if 0 <= (task := (address - reg.CONTROL_TASK.address) // 2) < reg.CONTROL_TASKS:
            for pe, here in findings.distinct(words[..., None], mask & listens & (words > 0)):
                at = snapshot.names[pe].at_start(
                    4 * reg.TASK_ENTRY.unpack(words.item(pe[::-1])).word
                )
                findings.add(f"control task {task} waits for a control wavelet{at}", here)
