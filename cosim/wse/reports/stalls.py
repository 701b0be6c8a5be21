"""The reports of a program that does not finish: where each PE is, and what it waits for."""

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.host_link import HostLink
from waferlab.cosim.wse.reports.findings import GROUPS_SHOWN, Findings
from waferlab.firmware.errors import RunError
from waferlab.firmware.riscv.image import Image
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import NO_COLOR, RAMP, ROUTE, SWITCH
from waferlab.firmware.wse.instructions import extension
from waferlab.firmware.wse.regions import Mask
from waferlab.firmware.wse.routing import Halfwords, field, transmits

Bits = NDArray[np.uint32]  # indexed [y, x]


class Stalled(RunError):
    """Every PE is asleep while the host still waits."""


class CycleLimit(RunError):
    """The program was still running after the most cycles allowed."""


async def stall(link: HostLink, awaited: str) -> Stalled:
    lines = [f"the program stalled: every PE is asleep, and the host waits for {awaited}"]
    unsent = link.status.unsent
    lines += await _whereabouts(link, asleep=True)
    lines += await _obstacles(link)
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


async def _whereabouts(link: HostLink, *, asleep: bool) -> list[str]:
    program, everywhere = link.program, link.program.select(None)
    findings = Findings(program)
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
    channels = await _channel_colors(link)
    idle = ~running & (live == 0)
    await _find_idle(link, findings, idle & busy if busy.any() else idle, busy, blocked, channels)
    shut = _bits_of(channels, blocked[..., None] >> np.arange(reg.TASKS) & 1 > 0)
    for bit in range(reg.TASKS):
        for bits, text in (
            (activated & blocked, f"task {bit} is activated, but blocked"),
            (unread & shut, f"color {bit} has unread wavelets, and its task is blocked"),
            (unread & ~shut, f"color {bit} has unread wavelets" if asleep else None),
        ):
            if text:
                findings.add(text, bits >> bit & 1 > 0)
    return findings.lines()


async def _find_threads(link: HostLink, findings: Findings, live: Halfwords, asleep: bool) -> None:
    program, arch = link.program, link.program.arch
    has_fifos = program.per_pe(_has_fifos(image, arch) for image in program.images)
    for thread in range(arch.threads):
        mask = live >> thread & 1 > 0
        pcs, colors, left = [
            await link.read_register(mask, register, thread)
            for register in (reg.THREAD_PC, reg.THREAD_COLORS, reg.THREAD_LEFT)
        ]
        who = "the task" if thread == arch.main_thread else f"microthread {thread}"
        records = np.dstack([pcs, colors, has_fifos])
        for (pc, word, fifos), at, here in findings.distinct(records, mask):
            channels = reg.THREAD_CHANNELS.unpack(word)
            needs = [
                f"to {verb} color {color}"
                for verb, color in zip(("send on", "receive", "receive"), channels, strict=True)
                if color != NO_COLOR
            ]
            # No register shows a FIFO operand, but only dest and src1 can be one.
            if asleep and fifos and NO_COLOR in (channels.dest, channels.src1):
                needs.append("perhaps for a FIFO" if needs else "for a FIFO")
            if not needs:
                findings.add(f"running{at(pc)}", here)
                continue
            least, most = left[here].min(), left[here].max()
            count = f"{least}" if least == most else f"{least} to {most}"
            doing = f"waits {' or '.join(needs)}" if asleep else f"has {' and '.join(needs)}"
            findings.add(f"{who} {doing}, with {count} left{at(pc)}", here)


def _has_fifos(image: Image, arch: Arch) -> bool:
    wanted = extension(arch)["dsr.fifo"]
    code = np.frombuffer(image.data, "<u4", min(image.code_end, len(image.data)) // 4)
    return bool((code & wanted.mask == wanted.match).any())


async def _find_idle(
    link: HostLink, findings: Findings, idle: Mask, busy: Mask, blocked: Bits, channels: Halfwords
) -> None:
    """PEs with nothing under way can only be woken by a wavelet, for a data or control task."""
    tasks, controls = [await link.read_register(idle, r) for r in (reg.TASK, reg.CONTROL_TASK)]
    records = np.dstack([busy, blocked, tasks, channels, controls])
    for (is_busy, held, *rest), at, mask in findings.distinct(records, idle):
        entries, colors, control_entries = np.split(rest, [reg.TASKS, 2 * reg.TASKS])
        waits = [
            f"waits for color {colors[task]} to start its data task{at(4 * entry.word)}"
            if colors[task] != NO_COLOR
            else f"has a data task on input queue {task}, which has no color{at(4 * entry.word)}"
            for task, entry in enumerate(map(reg.TASK_ENTRY.unpack, entries.tolist()))
            if entry.bound and entry.data and not held >> task & 1
        ]
        waits += [
            f"waits for a control wavelet to start control task {task}{at(4 * entry.word)}"
            for task, entry in enumerate(map(reg.TASK_ENTRY.unpack, control_entries.tolist()))
            if entry.bound
        ]
        for text in waits or ["has no task to run, but has not called host.done"] * is_busy:
            findings.add(text, mask)


async def _obstacles(link: HostLink) -> list[str]:
    """What may hold wavelets up in the fabric."""
    program, everywhere = link.program, link.program.select(None)
    findings = Findings(program)
    routes, switches, flush = [
        await link.read_register(everywhere, each) for each in (reg.ROUTES, reg.SWITCHES, reg.FLUSH)
    ]
    bound = _bits_of(await _queue_colors(link), np.True_)
    for color in range(program.arch.program_colors):
        route, position = routes[..., color], field(SWITCH, "position", switches[..., color])
        findings.add(f"color {color} is torn down", field(ROUTE, "teardown", route) > 0)
        for number in np.unique(position[position > 0]).tolist():
            findings.add(f"color {color} has its switch at position {number}", position == number)
        if not program.arch.unbound_depth:
            to_engine = transmits(route, RAMP) & ~program.streams_out(color)
            text = f"color {color} is routed down the ramp, but is bound to no input queue"
            findings.add(text, to_engine & (bound >> color & 1 == 0))
    for queue in range(len(program.arch.output_queues)):
        findings.add(f"output queue {queue} has yet to be flushed", flush[..., 0] >> queue & 1 > 0)
    return findings.lines()


async def _queue_colors(link: HostLink) -> Halfwords:
    """[y, x, input queue]: its color, or NO_COLOR."""
    words = await link.read_register(link.program.select(None), reg.INPUT_QUEUE)
    color, bound = (field(reg.QUEUE_BINDING, name, words) for name in ("color", "bound"))
    return np.where(bound, color, np.uint16(NO_COLOR))


async def _channel_colors(link: HostLink) -> Halfwords:
    """[y, x, task ID]: the color whose wavelets reach tasks through that ID, or NO_COLOR."""
    program = link.program
    colors = np.full((program.height, program.width, reg.TASKS), NO_COLOR, np.uint16)
    if program.arch.generation == 2:
        colors[...] = np.arange(reg.TASKS)
    else:
        colors[..., : len(program.arch.input_queues)] = await _queue_colors(link)
    return colors


def _bits_of(colors: Halfwords, chosen: Mask | np.bool_) -> Bits:
    """A bit for each of colors[y, x, :] that is chosen."""
    bits: Bits = np.bitwise_or.reduce(np.uint32(1) << colors, axis=-1, where=chosen)
    return bits
