"""Reading a tile's state from the words of its host port."""

from collections.abc import Callable, Sequence

from waferlab.cosim.sunway.state import CoreState, Halt
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.trace import FAULT, Wait
from waferlab.hdl.sunway import status
from waferlab.hdl.sunway.parts import Part
from waferlab.hdl.sunway.status import Word

Ask = Callable[[Part, Sequence[int]], list[int]]

_REGISTERS = range(Word.REGISTERS, Word.REGISTERS + status.REGISTERS)
_ARGUMENTS = _REGISTERS[10:18]  # a0 to a7
_STATE = *map(int, (Word.CORE, Word.HALT, Word.QUEUES)), *_REGISTERS


def read_arguments(ask: Ask, part: Part) -> list[int]:
    return ask(part, _ARGUMENTS)


def read_state(ask: Ask, part: Part) -> CoreState:
    summary, fault, counts, *registers = ask(part, _STATE)
    core, queues = status.CORE.unpack(summary), status.QUEUES.unpack(counts)
    is_halted, cause, *details = FAULT.unpack(fault)
    return CoreState(
        running=bool(core.running),
        pc=core.pc,
        wait=Wait(core.wait),
        registers=tuple(registers),
        halt=Halt(Fault(cause), *details) if is_halted else None,
        unsent=(queues.unsent_row, queues.unsent_column),
        unread=(queues.unread_row, queues.unread_column),
        transfers=queues.transfers,
    )


def read_events(ask: Ask, part: Part) -> dict[str, int]:
    counts = ask(part, range(Word.EVENTS, Word.EVENTS + len(status.COUNTED)))
    return dict(zip(status.COUNTED, counts, strict=True))
