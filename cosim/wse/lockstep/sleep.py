"""Checks that the model, too, has nothing to do when the whole mesh sleeps."""

from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.scoreboard import Scoreboard
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.state import FaultRecord
from waferlab.firmware.wse.fabric import RAMP, Direction, directions_in
from waferlab.firmware.wse.registers import Fault

_WHAT, _ACTUAL = "the mesh sleeps with work left", "asleep"


def check_idle(scoreboard: Scoreboard, held: bool) -> None:
    _check_fabric(scoreboard)
    if not scoreboard.tile.halted:
        _check_engine(scoreboard, held)


def _check_fabric(scoreboard: Scoreboard) -> None:
    tile, router = scoreboard.tile, scoreboard.tile.router
    for color in members(router.occupied):
        wavelet, targets = router.held[color][0], router.targets(color)
        if router.may_obey(color):
            expected = f"{scoreboard.describe(wavelet)} to be obeyed"
            raise scoreboard.wavelet_mismatch(_WHAT, expected, _ACTUAL, wavelet)
        if router.is_lost(color) and not tile.halted:
            expected = show.fault(FaultRecord(Fault.WAVELET_LOST, 0, color))
            raise scoreboard.wavelet_mismatch(_WHAT, expected, _ACTUAL, wavelet)
        for direction in directions_in(targets):
            if _is_open(scoreboard, color, direction):
                expected = f"{scoreboard.describe(wavelet)} to leave by {direction.name}"
                raise scoreboard.wavelet_mismatch(_WHAT, expected, _ACTUAL, wavelet)
    for wavelet, *_ in tile.ramp_sources():
        if router.accepts(wavelet.color, RAMP):
            expected = f"{scoreboard.describe(wavelet)} to enter from RAMP"
            raise scoreboard.wavelet_mismatch(_WHAT, expected, _ACTUAL, wavelet)
    for queues in (tile.outputs, tile.inputs):
        if drained := queues.drained():
            expected = f"the flush of {queues.way} queue {members(drained)[0]} to complete"
            raise scoreboard.mismatch(_WHAT, expected, _ACTUAL)
    if tile.host_port.can_transfer():
        expected = f"{show.transfer(tile.host_port.transfers[0])} by the host port"
        raise scoreboard.mismatch(_WHAT, expected, _ACTUAL)


def _is_open(scoreboard: Scoreboard, color: int, direction: Direction) -> bool:
    if direction is RAMP:
        return scoreboard.tile.ramp_accepts(color)
    # The trace does not say whether an edge has room: the host may be holding it up.
    neighbour = scoreboard.mesh.neighbour(scoreboard.tile, direction)
    link_color = scoreboard.tile.router.link_color(color)
    return neighbour is not None and neighbour.router.accepts(link_color, direction.opposite)


def _check_engine(scoreboard: Scoreboard, held: bool) -> None:
    tile = scoreboard.tile
    for number, thread in tile.threads.live.items():
        if not tile.threads.waits(number):
            expected = f"{show.instruction(tile, thread.pc)} to go on"
            raise scoreboard.mismatch(_WHAT, expected, _ACTUAL, thread.pc)
    if tile.can_execute():
        raise scoreboard.mismatch(_WHAT, f"{show.instruction(tile, tile.core.pc)} to run", _ACTUAL)
    if not held and (ready := tile.ready_tasks()):
        entry = tile.tasks.entry_point(members(ready)[0])
        raise scoreboard.mismatch(_WHAT, f"{show.tasks(ready)} to start", _ACTUAL, entry)
