"""What the host does while a random program runs."""

from typing import NamedTuple

from waferlab.firmware.dice import Dice
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.arch import CACHE_BASE
from waferlab.firmware.wse.fabric import HEADER, SPAN, WEST, Command, Direction
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.random_programs.circuits import PE
from waferlab.firmware.wse.random_programs.lacking import lacking_registers

_UNKNOWN_ACTION = len(Command)


class HostStep(NamedTuple):
    """Let `cycles` pass, then queue words at a PE's edge."""

    cycles: int
    pe: PE
    side: Direction
    color: int
    words: list[int]


def packet(x: int, action: int, address: int, count: int, last_x: int | None = None) -> list[int]:
    last_x = x if last_x is None else last_x
    header = HEADER.pack(first_x=x, last_x=last_x, action=action)
    return [header, SPAN.pack(address=address, count=count)]


def random_command(dice: Dice, program: Program) -> HostStep:
    """A read of anything, a harmless write, a pause for some threads, or a packet to skip."""
    arch, x, y = program.arch, dice.randrange(program.width), dice.randrange(program.height)
    symbols = program.images[program.image_index[y, x]].symbols
    arena, count = symbols["arena"], dice.randint(0, 8)
    in_arena = arena.address + dice.randrange(dice.pick(64, arena.size - 4 * count))
    edge_of_memory = dice.pick(arch.sram_bytes, CACHE_BASE + arch.cache_bytes) - dice.randint(0, 16)
    values = [dice.word() for _ in range(count)]
    kind = dice.weighted(
        {"read": 5, "write": 4, "refused": 1, "launch": 0.7, "stream": 0.5, "block": 1}
    )
    color = arch.command_color
    if kind == "read":
        address = dice.pick(in_arena, edge_of_memory, dice.choice(reg.REGISTERS).address, 0xFFFC)
        words = packet(x, Command.READ16, address, count, dice.pick(x, program.width))
    elif kind == "write":
        address = dice.pick(in_arena, in_arena, edge_of_memory)
        words = packet(x, dice.pick(Command.WRITE16, Command.WRITE32), address, count) + values
    elif kind == "stream":
        color = arch.stream_color
        words = packet(x, dice.randint(arch.program_colors, 31), 0, count) + values
    elif kind == "block":
        block = packet(x, Command.WRITE16, reg.THREADS_BLOCKED.address, 1)
        words = [*block, dice.word(), *packet(x, _UNKNOWN_ACTION, 0, count), *values, *block, 0]
    elif kind == "launch":
        entry = symbols["waker"].address + dice.getrandbits(2)
        words = [*packet(x, Command.WRITE16, reg.LAUNCH.address, 1), entry]
    elif (lacking := lacking_registers(arch)) and dice.chance(0.7):
        words = [*packet(x, Command.WRITE16, dice.choice(list(lacking)), 1), dice.word()]
    else:
        action, address = dice.pick(
            (Command.WRITE16, reg.EVENTS.address),
            (Command.WRITE32, reg.TASK.address),
            (dice.randint(_UNKNOWN_ACTION, 31), in_arena),
        )
        words = packet(x, action, address, count) + values
    return HostStep(dice.randint(10, 150), (0, y), WEST, color, words)
