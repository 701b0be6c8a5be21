"""Checks that a beat was legal, and does it."""

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.events import Event
from waferlab.cosim.wse.lockstep.results import Result, ResultCheck
from waferlab.cosim.wse.lockstep.scoreboard import Scoreboard
from waferlab.cosim.wse.model.fabric_operands import FabricOut
from waferlab.cosim.wse.model.fifos import InFifo
from waferlab.cosim.wse.model.operands import InMemory
from waferlab.cosim.wse.model.state import FaultRecord
from waferlab.cosim.wse.model.thread import Beat, Thread
from waferlab.firmware.wse.trace import DATAPATH_STAGES


def _written(thread: Thread) -> InMemory | InFifo | None:
    """The operand in memory that a thread changes."""
    dest = thread.computation.dest
    return thread.computation.zeroed if isinstance(dest, FabricOut) else dest


def _describe(beat: Beat) -> str:
    if beat.missed:
        return f"0 elements, as it misses on FIFO {beat.missed.fifo.number}"
    if beat.interrupted:
        return f"0 elements, as a control wavelet of color {beat.interrupted.color} ends it"
    if beat.discarded:
        return f"0 elements, as it discards a data wavelet of color {beat.discarded.color}"
    return f"1 to {beat.elements} elements" if beat.elements else "0 elements"


class TensorCheck:
    def __init__(self, scoreboard: Scoreboard, results: ResultCheck) -> None:
        self._scoreboard, self._tile, self._results = scoreboard, scoreboard.tile, results

    def allow_beat(self, word: int) -> tuple[int, Beat]:
        """Judge a beat on the state at the start of its cycle. Returns its thread, and it."""
        _, number, count = self._scoreboard.events.beat.read(word)
        thread = self._tile.threads.live.get(number)
        if thread is None:
            expected = "none, as that thread is not live"
            raise self._scoreboard.mismatch(
                f"a beat of thread {number}", expected, f"{count} elements"
            )
        beat = self._widest_beat(number)
        if isinstance(beat, str):
            raise self._wrong(thread, beat, count)
        if count == beat.elements:
            return number, beat
        if not 0 < count < beat.elements:
            raise self._wrong(thread, _describe(beat), count)
        return number, Beat(count)

    def beat(self, number: int, beat: Beat) -> None:
        thread = self._tile.threads.live[number]
        written, output = _written(thread), thread.output.output if thread.output else None
        address, queued = written.address if written else 0, len(output.wavelets) if output else 0
        elements = self._tile.threads.beat(number, beat)
        if not elements:
            return
        wavelet = None
        if output:
            pushed = output.wavelets[queued:]
            if len(pushed) > 1:
                raise self._wrong(thread, "elements for at most one wavelet", beat.elements)
            wavelet = pushed[0] if pushed else None
            output.in_datapath += len(pushed)
            elements = [0] * len(elements) if written else []
        due, size = self._scoreboard.mesh.cycle + DATAPATH_STAGES, written.size if written else 0
        self._results.pending.append(Result(due, thread, address, size, elements, wavelet))

    def check_thread(self, event: Event, word: int, expected: int | None) -> None:
        """That the word names this thread, or none, as having started or ended."""
        actual = event.read(word).thread if word & event.valid else None
        if actual != expected:
            names = ("none" if each is None else f"thread {each}" for each in (expected, actual))
            raise self._scoreboard.mismatch(
                f"the thread that {event.name}", next(names), next(names)
            )

    def newest_must_run(self) -> bool:
        """Whether the microthread just started can run, whatever the datapath is still doing."""
        threads = self._tile.threads
        if threads.newest is None or threads.newest == threads.main:
            return False
        thread = threads.live[threads.newest]
        if thread.output and any(
            each.thread.output and each.thread.output.queue == thread.output.queue
            for each in self._results.pending
        ):
            return False
        beat = self._widest_beat(threads.newest)
        return not (isinstance(beat, str) or beat.missed or beat.interrupted or beat.discarded)

    def _widest_beat(self, number: int) -> Beat | str:
        """Or else what is expected in place of one."""
        if self._tile.halted:
            return "none, as the PE has halted"
        if self._tile.threads.is_blocked(number):
            return "none, as that thread is blocked"
        thread = self._tile.threads.live[number]
        if thread.waits():
            return f"none, as it waits for {show.awaited(thread)}"
        try:
            return thread.plan(self._width(thread))
        except Trapped as trap:
            return show.fault(FaultRecord.of(trap, thread.pc))

    def _width(self, thread: Thread) -> int:
        """All that the trace and the ports allow, which is more than the RTL need manage."""
        written = _written(thread)
        if isinstance(written, InMemory) and written.pitch != written.size:
            return 1
        if not thread.on_fabric:
            return thread.computation.operation.width(self._tile.arch)
        whole = not any(source.half_read for source in thread.inputs)
        return 2 if whole and all(each.packed for each in thread.on_fabric) else 1

    def _wrong(self, thread: Thread, expected: str, count: int) -> Exception:
        what = f"a beat of {show.instruction(self._tile, thread.pc)}"
        return self._scoreboard.mismatch(what, expected, f"{count} elements", thread.pc)
