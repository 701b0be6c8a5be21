"""Why a run failed, from the PEs' registers as the host reads them through the fabric."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.host_link import HostLink
from waferlab.firmware.errors import RunError
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.instructions import DSR_FILES, DSR_INDEX_BITS
from waferlab.firmware.wse.program import NO_IMAGE, Program
from waferlab.firmware.wse.regions import Mask, describe
from waferlab.firmware.wse.registers import Fault

GROUPS_SHOWN = 12

_CAUSES = {
    Fault.ILLEGAL_INSTRUCTION: "an illegal instruction",
    Fault.BAD_FETCH: "a jump to {0:#06x}, which is not an instruction (is task.end missing?)",
    Fault.BAD_ADDRESS: "an access to address {0:#06x}, which is not memory or may not be written",
    Fault.MISALIGNED: "a misaligned access to address {0:#06x}",
    Fault.BREAKPOINT: "a breakpoint",
    Fault.STACK_OVERFLOW: "a stack overflow: sp would be {0:#06x}",
    Fault.BAD_TASK: "task {0} does not exist, is not bound, or cannot be activated",
    Fault.BAD_DESCRIPTOR: "the descriptor in {dsr} is empty or does not suit the instruction",
    Fault.BAD_THREAD: "t.async needs a fabric operand and a microthread that exists",
    Fault.THREAD_IN_USE: "microthread {0} is still in use",
    Fault.COLOR_IN_USE: "color {0} is already being read",
    Fault.QUEUE_IN_USE: "output queue {0} is still in use",
    Fault.WAVELET_LOST: "a wavelet of color {0} is routed nowhere, or off the edge of the mesh",
}


class Faulted(RunError):
    """A PE halted. `pe`, `cause` and `detail` are those of the first in reading order."""

    def __init__(self, message: str, pe: tuple[int, int], cause: Fault, detail: int) -> None:
        super().__init__(message, pe, cause, detail)
        self.pe, self.cause, self.detail = pe, cause, detail

    def __str__(self) -> str:
        return str(self.args[0])


class Stalled(RunError):
    """Every PE is asleep while the host still waits."""


class CycleLimit(RunError):
    """The program was still running after the most cycles allowed."""


async def fault(link: HostLink) -> Faulted:
    everywhere = link.program.select(None)
    causes = (await link.read_register(everywhere, reg.FAULT_CAUSE))[..., 0]
    halted = causes != Fault.NONE
    rest = [
        await link.read_register(halted, register) for register in (reg.FAULT_PC, reg.FAULT_DETAIL)
    ]
    records = np.dstack([causes, *rest])
    findings = _Findings(link.program)
    for (number, pc, detail), at, mask in findings.distinct(records, halted):
        cause = Fault(number)
        file, index = divmod(detail, 1 << DSR_INDEX_BITS)
        dsr = f"{DSR_FILES[file]}{index}" if cause is Fault.BAD_DESCRIPTOR else ""
        text = f"{cause.name}: {_CAUSES[cause].format(detail, dsr=dsr)}"
        # The router and the scheduler record a pc of 0, having no instruction to blame.
        if pc or cause not in (Fault.WAVELET_LOST, Fault.BAD_TASK):
            text += at(pc)
        findings.add(text, mask)
    y, x = np.argwhere(halted)[0].tolist()
    message = "\n".join(["the program faulted", *findings.lines()])
    return Faulted(message, (x, y), Fault(causes[y, x]), int(records[y, x, 2]))


async def stall(link: HostLink, awaited: str) -> Stalled:
    lines = [f"the program stalled: every PE is asleep, and the host waits for {awaited}"]
    unsent = link.status.unsent
    lines += await _whereabouts(link, asleep=True)
    if unsent:
        lines.append(f"  the host has {unsent:,} wavelets that the mesh has not taken")
    lines += [f"  note: {warning}" for warning in link.program.check()[:GROUPS_SHOWN]]
    return Stalled("\n".join(lines))


async def cycle_limit(link: HostLink, awaited: str, limit: int) -> CycleLimit:
    headline = (
        f"the cycle limit of {limit:,} was reached while the host waited for {awaited} "
        "(raise it with --max-cycles or max_cycles=)"
    )
    return CycleLimit("\n".join([headline, *await _whereabouts(link, asleep=False)]))


class _Findings:
    """Sentences about PEs, each said once for all the PEs of which it is true."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._masks: dict[str, Mask] = defaultdict(lambda: ~program.select(None))

    def distinct(
        self, records: NDArray[Any], mask: Mask
    ) -> Iterator[tuple[list[int], Callable[[int], str], Mask]]:
        """Each distinct records[y, x, :] and image, with a namer of its lines, and its PEs."""
        rows = np.column_stack([self._program.image_index[mask], records[mask]])
        unique, labels = np.unique(rows, axis=0, return_inverse=True)
        for label, (image, *record) in enumerate(unique.tolist()):
            here = mask.copy()
            here[mask] = labels.ravel() == label

            def at(pc: int, image: int = image) -> str:
                line = None if image == NO_IMAGE else self._program.images[image].lines.get(pc)
                return f"\n      at {line or f'pc {pc:#06x}'}"

            yield record, at, here

    def add(self, text: str, mask: Mask) -> None:
        self._masks[text] |= mask

    def lines(self) -> list[str]:
        found = list(self._masks.items())
        lines = [f"  {describe(mask)}: {text}" for text, mask in found[:GROUPS_SHOWN]]
        if len(found) > GROUPS_SHOWN:
            lines.append(f"  and {len(found) - GROUPS_SHOWN:,} more findings")
        return lines


async def _whereabouts(link: HostLink, *, asleep: bool) -> list[str]:
    program, everywhere = link.program, link.program.select(None)
    findings = _Findings(program)
    status = (await link.read_register(everywhere, reg.STATUS))[..., 0]
    busy, running = (status & reg.STATUS_FLAGS.mask(flag) > 0 for flag in ("busy", "running"))
    live = (await link.read_register(everywhere, reg.THREADS_LIVE))[..., 0]
    await _find_threads(link, findings, live, asleep)

    in_scalar_code = running & (live >> program.arch.main_thread & 1 == 0)
    pcs = await link.read_register(in_scalar_code, reg.PC)
    for (pc,), at, mask in findings.distinct(pcs, in_scalar_code):
        findings.add(f"running{at(pc)}", mask)

    blocked, activated, unread = [
        (await link.read_register(everywhere, register)).view("<u4")[..., 0]
        for register in (reg.BLOCKED, reg.ACTIVATED, reg.UNREAD)
    ]
    idle = ~running & (live == 0)
    await _find_idle(link, findings, idle & busy if busy.any() else idle, busy, blocked)
    for bit in range(reg.TASKS):
        for bits, text in (
            (activated & blocked, f"task {bit} is activated, but blocked"),
            (unread & blocked, f"color {bit} has unread wavelets, and its task is blocked"),
            (unread & ~blocked, f"color {bit} has unread wavelets" if asleep else None),
        ):
            if text and (mask := bits >> bit & 1 > 0).any():
                findings.add(text, mask)
    return findings.lines()


async def _find_threads(
    link: HostLink, findings: _Findings, live: NDArray[np.uint16], asleep: bool
) -> None:
    arch = link.program.arch
    for thread in range(arch.threads):
        mask = live >> thread & 1 > 0
        pcs, colors, left = [
            await link.read_register(mask, register, thread)
            for register in (reg.THREAD_PC, reg.THREAD_COLORS, reg.THREAD_LEFT)
        ]
        who = "the task" if thread == arch.main_thread else f"microthread {thread}"
        for (pc, word), at, here in findings.distinct(np.dstack([pcs, colors]), mask):
            channels = reg.THREAD_CHANNELS.unpack(word)
            needs = [
                f"to {verb} color {color}"
                for verb, color in zip(("send on", "receive", "receive"), channels, strict=True)
                if color != NO_COLOR
            ]
            if not needs:
                findings.add(f"running{at(pc)}", here)
                continue
            least, most = left[here].min(), left[here].max()
            count = f"{least}" if least == most else f"{least} to {most}"
            doing = f"waits {' or '.join(needs)}" if asleep else f"has {' and '.join(needs)}"
            findings.add(f"{who} {doing}, with {count} left{at(pc)}", here)


async def _find_idle(
    link: HostLink, findings: _Findings, idle: Mask, busy: Mask, blocked: NDArray[np.uint32]
) -> None:
    """PEs with nothing under way can only be woken by a wavelet for a data task."""
    tasks = await link.read_register(idle, reg.TASK)
    for (is_busy, held, *entries), at, mask in findings.distinct(
        np.dstack([busy, blocked, tasks]), idle
    ):
        waits = [
            f"waits for color {color} to start its data task{at(4 * entry.word)}"
            for color, entry in enumerate(map(reg.TASK_ENTRY.unpack, entries))
            if entry.bound and entry.data and not held >> color & 1
        ]
        for text in waits or ["has no task to run, but has not called host.done"] * is_busy:
            findings.add(text, mask)
