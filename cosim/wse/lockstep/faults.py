"""Checks that a fault in the trace is one that the model finds too."""

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.scoreboard import Scoreboard
from waferlab.cosim.wse.model.state import FaultRecord
from waferlab.cosim.wse.model.tile import Tile
from waferlab.firmware.wse.registers import CONTROL_TASKS, Fault
from waferlab.firmware.wse.trace import PENDING_CONTROL_TASK, FaultOrigin


def allow_fault(scoreboard: Scoreboard, word: int) -> FaultRecord:
    """Judge a fault on the state at the start of its cycle."""
    tile, event = scoreboard.tile, scoreboard.events.fault.read(word)
    origin, actual = FaultOrigin(event.origin), FaultRecord(event.cause, event.pc, event.detail)
    pc = None
    if origin is FaultOrigin.CORE and tile.can_execute():
        pc = tile.core.pc
    elif origin is FaultOrigin.THREAD and event.thread in tile.threads.live:
        pc = tile.threads.live[event.thread].pc
    expected = None
    try:
        if not tile.halted:
            _attempt(tile, origin, event.thread, event.detail, bool(word & scoreboard.events.hold))
    except Trapped as trap:
        expected = FaultRecord.of(trap, pc or 0)
    if expected != actual:
        what = f"a fault in the {origin.name.lower()}"
        if pc is not None:
            what += f", at {show.instruction(tile, pc)}"
        raise scoreboard.mismatch(what, show.fault(expected), show.fault(actual), pc)
    scoreboard.checked += 1
    return actual


def _attempt(tile: Tile, origin: FaultOrigin, number: int, detail: int, held: bool) -> None:
    """Take the step that is said to be at fault. If it succeeds, the check is over anyway."""
    match origin:
        case FaultOrigin.CORE if tile.can_execute():
            tile.core.step()
        case FaultOrigin.THREAD if number in tile.threads.live and not tile.threads.waits(number):
            tile.threads.live[number].plan(1)
        case FaultOrigin.SCHEDULER if not held:
            task = PENDING_CONTROL_TASK if detail >= CONTROL_TASKS else detail
            if tile.ready_tasks() >> task & 1:
                tile.choose_task(task)
        case FaultOrigin.ROUTER if (color := tile.router.lost_color()) is not None:
            raise Trapped(Fault.WAVELET_LOST, color)
