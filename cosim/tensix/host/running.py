"""Running a launch that has been started, until it ends or fails."""

from collections.abc import Sequence
from contextlib import suppress

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.run.progress import ProgressLines
from waferlab.cosim.tensix import diagnose
from waferlab.cosim.tensix.backend import Backend
from waferlab.cosim.tensix.host.printing import Printer
from waferlab.cosim.tensix.launched import Launched
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import PE

# The host looks at the chip this often. It is no measure of time, so that a core which waits for
# the host is resumed in the same cycle in every run.
SLICE = 4096


class Run:
    """`elapsed` counts the launch's cycles, or the model's steps."""

    def __init__(self, backend: Backend, launched: Launched, limit: int | None) -> None:
        self._backend, self._launched, self._limit = backend, launched, limit
        self._printer = Printer(backend, launched.executables)
        self.elapsed = 0

    @property
    def cycles(self) -> int | None:
        return self.elapsed if self._backend.timed else None

    def complete(self) -> None:
        try:
            self._slices()
        except KeyboardInterrupt as interrupt:
            with suppress(RunError):  # a simulator in another process may have gone
                interrupt.add_note(diagnose.whereabouts(self._backend, self._launched))
            raise interrupt.with_traceback(None) from None  # our frames would only bury that
        except Mismatch as mismatch:
            if mismatch.origin and (core := getattr(mismatch, "core", None)) is not None:
                x, y, pc = mismatch.origin
                mismatch.source = self._launched.line((x, y), core, pc)
            raise
        finally:
            self._printer.finish()

    def _slices(self) -> None:
        backend, launched, limit = self._backend, self._launched, self._limit
        watchdog, news = diagnose.Watchdog(backend, launched), ProgressLines()
        everyone = list(launched.program.floorplan.workers)
        while True:
            most = min(SLICE, watchdog.patience)
            progress = backend.run(most if limit is None else min(most, limit - self.elapsed))
            self.elapsed += progress.cycles
            full = self._printer.drain()
            if progress.halted:
                raise diagnose.failure(backend, launched, self.cycles)
            if progress.asleep and not progress.running and not self._has_stuck_queue(everyone):
                return
            resumed = self._resume(everyone if progress.asleep else full)
            if progress.asleep and not resumed:
                raise diagnose.failure(backend, launched, self.cycles)
            if limit is not None and self.elapsed >= limit:
                raise diagnose.failure(backend, launched, self.cycles, limit=True)
            if not resumed:
                watchdog.look(self.cycles)
            unit = "cycle" if backend.timed else "step"
            news(f"running: {unit} {self.elapsed:,}; Ctrl-C shows where each core is")

    def _has_stuck_queue(self, workers: Sequence[PE]) -> bool:
        """A kernel's cores may all stop before its commands have run. Bare code may leave some."""
        states = self._backend.states(workers) if self._launched.executables else {}
        return any(state.heads for state in states.values())

    def _resume(self, workers: Sequence[PE]) -> bool:
        states = self._backend.states(workers) if workers else {}
        waiting = {pe: cores for pe, state in states.items() if (cores := state.awaiting_host)}
        if waiting:
            self._backend.resume(waiting)
        return bool(waiting)
