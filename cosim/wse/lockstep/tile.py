"""Follows one PE's trace, a word at a time."""

from waferlab.cosim.wse.lockstep.access import AccessCheck, TracedAccess
from waferlab.cosim.wse.lockstep.core import CoreCheck
from waferlab.cosim.wse.lockstep.fabric import FabricCheck, Links
from waferlab.cosim.wse.lockstep.faults import allow_fault
from waferlab.cosim.wse.lockstep.results import ResultCheck
from waferlab.cosim.wse.lockstep.scoreboard import Scoreboard
from waferlab.cosim.wse.lockstep.sleep import check_idle
from waferlab.cosim.wse.lockstep.tensor import TensorCheck
from waferlab.cosim.wse.model.state import FaultRecord
from waferlab.cosim.wse.model.thread import Beat
from waferlab.firmware.wse.fabric import MESSAGE_COLORS
from waferlab.firmware.wse.registers import MESSAGES, ROUTES, SWITCH_TX, SWITCHES


class TileCheck:
    """A cycle has two halves, so that every wavelet leaves its PE before any arrives.

    The RTL decides each event on the state at the start of the cycle, so `begin` judges them there.
    """

    def __init__(self, scoreboard: Scoreboard, links: Links) -> None:
        self.scoreboard, self._tile, self._events = scoreboard, scoreboard.tile, scoreboard.events
        self._core, self._results = CoreCheck(scoreboard), ResultCheck(scoreboard)
        self._tensor = TensorCheck(scoreboard, self._results)
        self._fabric, self._accesses = FabricCheck(scoreboard, links), AccessCheck(scoreboard)
        self._held = False
        self._first_beat_owed = False
        # What `begin` leaves for `finish`.
        self._fault: FaultRecord | None = None
        self._access: TracedAccess | None = None
        self._beat: tuple[int, Beat] | None = None
        self._no_retire: str | None = None

    def begin(self, word: int) -> None:
        events = self._events
        self._check_pins(word)
        self._accesses.history.append((self.scoreboard.mesh.cycle, self._tile.event_counts()))
        self._fault = allow_fault(self.scoreboard, word) if word & events.fault.valid else None
        self._access = self._sample_access(word) if word & events.access.valid else None
        self._beat = self._tensor.allow_beat(word) if word & events.beat.valid else None
        self._no_retire = self._why_no_retire() if word & events.retire.valid else None
        if self._core.writebacks or word & events.writeback.valid:
            self._core.write_back(word)
        if self._results.pending or word & events.any_result:
            self._results.step(word)
        ready = self._tile.ready_tasks() if word & events.task.valid and not self._held else 0
        # Out of its turn, as it is judged before this cycle's wavelet comes down the ramp.
        if word & events.input_flushed.mask:
            self._fabric.flush(self._tile.inputs, events.input_flushed.read(word))
        if word & events.any_out:
            self._fabric.leave(word)
        if word & events.obeyed.mask:
            self._fabric.obey(word)
        if word & events.flushed.mask:
            self._fabric.flush(self._tile.outputs, events.flushed.read(word))
        if word & events.task.valid:
            self._core.start_task(word, ready)

    def finish(self, word: int) -> None:
        events, tile = self._events, self._tile
        if word & events.any_in:
            self._fabric.enter(word)
        pc, retires = tile.core.pc, word & events.retire.valid
        if retires:
            self._core.retire(word, self._no_retire)
        if retires or word & events.started.valid:
            self._tensor.check_thread(
                events.started, word, tile.threads.newest if retires else None
            )
        if self._access or tile.bus.last_transfer:
            self._accesses.finish(self._access, pc)
        if self._beat:
            self._tensor.beat(*self._beat)
        if self._beat or word & events.ended.valid:
            number = self._beat[0] if self._beat else None
            self._tensor.check_thread(
                events.ended, word, None if number in tile.threads.live else number
            )
        if retires:
            self._first_beat_owed = self._tensor.newest_must_run()
        if self._fault:
            tile.halt(self._fault)

    def check_asleep(self, held: bool | None) -> None:
        if self._core.writebacks:
            raise self._core.wrong_writeback(self._core.writebacks[0], None)
        self._results.check_asleep()
        check_idle(self.scoreboard, self._held if held is None else held)

    def _check_pins(self, word: int) -> None:
        events, busy = self._events, self._tile.tasks.busy
        self._held = bool(word & events.hold)
        if bool(word & events.busy) != busy:
            raise self.scoreboard.mismatch("the busy pin", f"{busy:d}", f"{not busy:d}")
        if word & events.asleep and word & events.any:
            names = ", ".join(events.names(word))
            raise self.scoreboard.mismatch("the asleep pin", f"0 in a cycle with {names}", "1")

    def _sample_access(self, word: int) -> TracedAccess:
        access = self._accesses.sample(word)
        register, index = self._tile.bus.registers.get(access.transfer.address, (None, 0))
        if (
            register in (ROUTES, SWITCHES, SWITCH_TX, MESSAGES)
            and access.transfer.value is not None
        ):
            for color in MESSAGE_COLORS if register is MESSAGES else [index]:
                self._fabric.route_will_change(color)
        return access

    def _why_no_retire(self) -> str | None:
        tile = self._tile
        if tile.can_execute():
            newest = tile.threads.newest
            # The host may have blocked it since.
            self._first_beat_owed &= newest is not None and not tile.threads.is_blocked(newest)
            owed = self._first_beat_owed
            return "a new microthread has yet to do its first beat" if owed else None
        if tile.halted:
            return "the PE has halted"
        return "a tensor instruction is under way" if tile.tasks.running else "no task is running"
