"""The registers that say what each PE is waiting for."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.link.host_ports import read_register
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.grid import PE, Mask
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.fabric import NO_COLOR, SWITCH
from waferlab.firmware.wse.naming import ProgramNames
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.routing import Halfwords, Routing, field

Bits = NDArray[np.uint32]  # indexed [y, x]

_OF_A_THREAD = reg.THREAD_PC, reg.THREAD_COLORS, reg.THREAD_QUEUES, reg.THREAD_LEFT


class Operation(NamedTuple):
    """A thread's latest tensor instruction."""

    thread: int
    is_live: bool
    length: int
    pc: int
    colors: Any  # as THREAD_CHANNELS
    queues: Any  # as THREAD_OPERANDS
    left: int

    @property
    def reads(self) -> list[int]:
        return [color for color in self.colors[1:] if color != NO_COLOR]

    def wavelets(self, color: int, elements: int) -> int:
        """How many of a color's wavelets carry so many elements."""
        is_packed = self.queues.packed >> self.colors.index(color) & 1
        return -(-elements // 2) if is_packed else elements


class Task(NamedTuple):
    id: int
    pc: int
    takes_data: bool
    color: int  # whose wavelets reach its ID, or NO_COLOR


@dataclass(frozen=True)
class Snapshot:
    """Arrays are indexed [y, x] first."""

    program: Program
    names: ProgramNames
    busy: Mask
    running: Mask
    live: Halfwords
    blocked_threads: Halfwords
    threads: Halfwords  # [y, x, thread]: its length, and then _OF_A_THREAD
    blocked: Bits
    activated: Bits
    unread: Bits
    held: Bits
    queue_colors: Halfwords  # [y, x, input queue]: its color, or NO_COLOR
    task_words: Halfwords
    launched: Halfwords
    has_messages: Mask

    @classmethod
    async def read(cls, link: HostLink) -> Self:
        program, everywhere = link.program, link.program.select(None)
        status, live, blocked_threads, launched = [
            await read_word(link, each)
            for each in (reg.STATUS, reg.THREADS_LIVE, reg.THREADS_BLOCKED, reg.LAUNCH)
        ]
        lengths = await read_register(link, everywhere, reg.THREAD_LENGTH)
        threads = np.zeros((*lengths.shape, 1 + len(_OF_A_THREAD)), np.uint16)
        threads[..., 0] = lengths
        for thread in range(program.arch.threads):
            for at, register in enumerate(_OF_A_THREAD, 1):
                words = await read_register(link, lengths[..., thread] > 0, register, thread)
                threads[:, :, thread, at] = words[..., 0]
        bindings = await read_register(link, everywhere, reg.INPUT_QUEUE)
        color, bound = (field(reg.QUEUE_BINDING, name, bindings) for name in ("color", "bound"))
        messages = await read_word(link, reg.MESSAGES)
        return cls(
            program=program,
            names=ProgramNames(program),
            busy=status & reg.STATUS_FLAGS.mask("busy") > 0,
            running=status & reg.STATUS_FLAGS.mask("running") > 0,
            live=live,
            blocked_threads=blocked_threads,
            threads=threads,
            blocked=await read_bits(link, reg.BLOCKED),
            activated=await read_bits(link, reg.ACTIVATED),
            unread=await read_bits(link, reg.UNREAD),
            held=await read_bits(link, reg.HELD),
            queue_colors=np.where(bound, color, np.uint16(NO_COLOR)),
            task_words=await read_register(link, everywhere, reg.TASK),
            launched=launched,
            has_messages=messages > 0,
        )

    def operations(self, pe: PE) -> list[Operation]:
        """The main thread's comes first."""
        live, rows = int(self.live[pe[::-1]]), self.threads[pe[::-1]].tolist()
        return [
            Operation(
                thread,
                bool(live >> thread & 1),
                length,
                pc,
                reg.THREAD_CHANNELS.unpack(colors),
                reg.THREAD_OPERANDS.unpack(queues),
                left,
            )
            for thread, (length, pc, colors, queues, left) in reversed([*enumerate(rows)])
            if length
        ]

    def tasks(self, pe: PE) -> list[Task]:
        arch, words = self.program.arch, self.task_words[pe[::-1]].tolist()
        colors = range(arch.program_colors) if arch.generation == 2 else self.queues(pe)
        entries = ((at, reg.TASK_ENTRY.unpack(word)) for at, word in enumerate(words) if word)
        return [
            Task(at, 4 * entry.word, bool(entry.data), colors[at] if at < len(colors) else NO_COLOR)
            for at, entry in entries
            if entry.bound
        ]

    def queues(self, pe: PE) -> list[int]:
        return list(self.queue_colors[pe[::-1]].tolist())


def has(bits: Bits | Halfwords, pe: PE, number: int) -> bool:
    return bool(bits.item(pe[::-1]) >> number & 1)


async def read_word(link: HostLink, register: reg.Register) -> Halfwords:
    """[y, x]: a lone register, or zero if the tile lacks it."""
    present = link.program.select(None) & bool(register.count(link.program.arch))
    return (await read_register(link, present, register, 0))[..., 0]


async def read_bits(link: HostLink, register: reg.Register) -> Bits:
    return (await read_register(link, link.program.select(None), register)).view("<u4")[..., 0]


async def read_routing(link: HostLink) -> tuple[Routing, Halfwords]:
    """The routes as they are now, and [y, x, color] the positions of the switches."""
    arch, everywhere = link.program.arch, link.program.select(None)
    routes = await read_register(link, everywhere, reg.ROUTES)
    switches = np.zeros_like(routes[..., : arch.program_colors])
    if arch.switches:
        switches = await read_register(link, everywhere, reg.SWITCHES)
    positions = field(SWITCH, "position", switches)
    has_moved = (positions.max(axis=2) > 0) & (arch.generation == 3)
    sets = await read_register(link, has_moved, reg.SWITCH_TX)
    words = {}
    for color in np.flatnonzero(routes[..., : arch.program_colors].any(axis=(0, 1))).tolist():
        words[reg.ROUTES.at(color)] = routes[..., color]
        if positions[..., color].any():
            words[reg.SWITCHES.at(color)] = switches[..., color]
            if sets.size:
                words[reg.SWITCH_TX.at(color)] = sets[..., color]
    return Routing(arch, everywhere.shape, words), positions
