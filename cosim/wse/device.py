"""A mesh to talk to from ordinary, blocking Python."""

import copy
import sys
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from types import TracebackType
from typing import Any, Self, TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.cosim.run import messages
from waferlab.cosim.run.failures import CycleLimit, Faulted, Stalled
from waferlab.cosim.run.keywords import takes_options
from waferlab.cosim.run.mpi import speaks_for, world
from waferlab.cosim.run.progress import ProgressLines
from waferlab.cosim.wse.backend import HasSignals
from waferlab.cosim.wse.backends.opening import open_backend
from waferlab.cosim.wse.diagnose import hazards
from waferlab.cosim.wse.host import saving
from waferlab.cosim.wse.host.addresses import Target
from waferlab.cosim.wse.host.host import Host
from waferlab.cosim.wse.host.races import Reruns
from waferlab.cosim.wse.link.counters import NAMES, UNTIMED
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.grid import Where
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.program import Program

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Device:
    """A mesh with `program` loaded, from the start of a `with` block to its end.

    `where` is a `Rect`, or a boolean mask of shape (height, width). Arrays are [h, w, l]: l
    elements for each PE of the rectangle, or else of the whole mesh, where PEs outside a mask are
    skipped and read as zeros. By default `where` is the PEs that have the symbol or the stream.

    The keyword arguments are the options of a run, which the manual lists on a page of that name.
    """

    @takes_options(DeviceOptions)
    def __init__(self, program: Program, options: DeviceOptions) -> None:
        self.program, self._options = program, options
        self.backend, self.lockstep = options.backend_name, options.in_lockstep
        self.reruns = Reruns(program, options.races)
        self.warnings: list[str] = []
        self._failure: RunError | None = None
        self._host: Host | None = None
        self._resources: ExitStack | None = None

    def __enter__(self) -> Self:
        options = self._options
        progress = ProgressLines() if speaks_for(options.communicator) else None
        with ExitStack() as resources:
            self._host = Host(
                self.program,
                resources.enter_context(open_backend(self.program, options)),
                max_cycles=options.max_cycles,
                back_door=options.back_door and not options.port,
                progress=progress,
                host_io=options.host_io,
                warn=lambda warning: self._warn([warning]),
            )
            if self._options.warn:
                complete(hazards.watch(self.program, self._host.backend))
            try:
                complete(self._host.load())
            except KeyboardInterrupt as interrupt:
                self._say_where(interrupt)
                raise
            self._resources = resources.pop_all()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error:
            self._close(error)
            return
        try:
            complete(self._open_host.finish())
            self.conclude()
        except BaseException as late:
            self._close(late)
            raise
        self._close(None)

    def conclude(self) -> None:
        """Give the warnings, and look for races, as the end of a `with` block does."""
        host = self._open_host
        complete(host.resolve_reads())
        if self._options.warn:
            self._warn(complete(hazards.found(self.program, host.backend)))
            self._warn(complete(host.leftovers()))
        complete(self.reruns.check(host.elapsed, self._options.seed))

    def close(self) -> None:
        """Give up the mesh as it stands, for an owner that cannot use a `with` block."""
        self._close(self._failure)

    def _close(self, error: BaseException | None) -> None:
        resources, self._resources = self._resources, None
        if not (resources and self._host):
            return
        try:
            self._host.tell_races()
            self._say_where(error if isinstance(error, KeyboardInterrupt) else sys.exception())
            if self._options.warn and isinstance(error, Stalled | Faulted | CycleLimit):
                self._warn(complete(hazards.found(self.program, self._host.backend)))
        finally:
            if error:
                resources.__exit__(type(error), error, error.__traceback__)
            resources.close()

    def _say_where(self, error: BaseException | None) -> None:
        """Add to a Ctrl-C where each PE is. Ranks hear theirs apart, and cannot ask each other."""
        if not isinstance(error, KeyboardInterrupt) or hasattr(error, "__notes__"):
            return
        with suppress(RunError):
            if self._host and world.size == 1 and (lines := complete(self._host.whereabouts())):
                error.add_note("\n".join(["where each PE is:", *lines]))

    def _warn(self, lines: list[str]) -> None:
        for line in lines:
            if (warning := line.strip()) not in self.warnings:
                self.warnings.append(warning)
                messages.warn(warning, self._options.communicator)

    def _call(
        self,
        method: Callable[[Host, *Arguments], Coroutine[Any, Any, Result]],
        *arguments: *Arguments,
    ) -> Result:
        host = self._open_host
        try:
            with self.reruns.aside():  # a watcher may make calls of its own meanwhile
                result = complete(method(host, *arguments))
        except RunError as error:
            self._failure = error
            raise
        except KeyboardInterrupt as interrupt:
            self._say_where(interrupt)
            raise interrupt.with_traceback(None) from None  # our frames would only bury that
        self.reruns.log(method.__name__, arguments, host.asleep)
        return result

    @property
    def _open_host(self) -> Host:
        if not (self._host and self._resources):
            raise InputError("the device is not open: use it inside `with Device(...) as device:`")
        return self._host

    @property
    def checked(self) -> int:
        """The values compared in lockstep so far."""
        return self._host.checked if self._host else 0

    @property
    def cycles(self) -> int | None:
        """The cycles of every launch so far, or None on the model."""
        return self._host.cycles if self._host else None

    @property
    def clock(self) -> int | None:
        """The cycles that the PEs have counted since reset, or None on the model."""
        return self._host.clock if self._host else None

    @property
    def launching(self) -> bool:
        """Whether a launch has yet to be seen to finish."""
        return self._open_host.launching

    @property
    def asleep(self) -> bool:
        """Whether nothing will change in the mesh until the host does something."""
        return self._open_host.asleep

    def write(
        self,
        symbol: Target,
        array: ArrayLike,
        where: Where = None,
        wait: bool = True,
        timed: bool = True,
    ) -> None:
        """Copy an [h, w, l] array to `symbol`, or an [l] array to it on every PE.

        An address, or an [h, w] array of them, may stand for the symbol. Without `wait`, the copy
        is made at once, whatever the program is doing. It takes its cycles of the PEs' clock,
        unless it is not `timed` and the mesh is asleep. All that holds for `read` too.
        """
        self._call(Host.write, symbol, array, where, wait, timed)

    def read(
        self,
        symbol: Target,
        dtype: DTypeLike,
        count: int | None = None,
        where: Where = None,
        wait: bool = True,
        timed: bool = True,
        warn: bool | None = None,
    ) -> NDArray[Any]:
        """Copy `count` elements, by default all, from `symbol` into an [h, w, count] array.

        With `warn`, which by default is as `wait`, reading from a PE at work is called a race.
        """
        return self._call(Host.read, symbol, dtype, count, where, wait, timed, warn)

    def launch(
        self, function: str, where: Where = None, wait: bool = True, together: bool = True
    ) -> int | None:
        """Start `function` on those PEs in one cycle, and by default return what `wait` does.

        Without `together`, each starts when the command reaches it, and no clock is held.
        """
        return self._call(Host.launch, function, where, wait, together)

    def wait(self) -> int | None:
        """Run until each launched PE has called `host.done`, and return the launch's cycles.

        The model has no clock, and returns None. Copies and launches wait like this first.
        """
        return self._call(Host.wait)

    def catch_up(self) -> bool:
        """Run until the last launch is done and the mesh has taken all that was sent.

        If the mesh falls asleep first, that is no stall. The answer is whether it took all.
        """
        return self._call(Host.catch_up)

    def run_to_sleep(self) -> bool:
        """Run until the mesh is asleep. The answer is False if it provably never will be."""
        return self._call(Host.run_to_sleep)

    def run_for(self, cycles: int) -> None:
        """Let exactly that many cycles pass, whether or not a launch ends meanwhile."""
        self._call(Host.run_for, cycles)

    def save(self) -> saving.SavedRun:
        """The whole run as it is now, in memory. Only the tiled back end can save."""
        if self._options.races:
            raise InputError("a run cannot be saved while races is on, which repeats every call")
        return saving.save(self._open_host)

    def restore(self, saved: saving.SavedRun) -> None:
        """Go back, or forward, to what `save` gave. That may be done any number of times."""
        self._host, self._failure = saving.restored(self._open_host, saved), None

    def run_ahead(self) -> None:
        """Count the next calls as given now, by a host that waits for none until `fall_back`.

        So the buffers of `host_io` may fill before a copy's turn, and empty after it.
        """
        self._call(Host.run_ahead)

    def fall_back(self) -> None:
        """End `run_ahead`, and run until the buffers have given the host all that they hold."""
        self._call(Host.fall_back)

    def settle(self) -> bool:
        """Give the mesh as long to fall asleep as a copy does, and say whether it did."""
        return self._call(Host.settle)

    def watch(
        self,
        watcher: Callable[[], object] | None,
        another: Callable[["Device"], Callable[[], object]] | None = None,
    ) -> None:
        """Have `watcher` called every 2,000 cycles or so of a wait. It may copy, without `wait`.

        `races` does not repeat its calls, but may have `another` make a watcher for each schedule.
        """
        self._open_host.watcher = watcher

        def prepare(host: Host) -> None:
            twin = copy.copy(self)
            twin._host, twin.reruns = host, Reruns(self.program, 0)
            host.watcher = another(twin) if another else None

        self.reruns.prepare = prepare

    def send(
        self, color: int, array: ArrayLike, where: Where = None, interleave: bool = False
    ) -> None:
        """Queue an [h, w, l] or [l] array as wavelets, one an element, and return at once.

        With `interleave`, the PEs of a row get an element each in turn, rather than all of theirs.
        """
        self._call(Host.send, color, array, where, interleave)

    def receive(
        self, color: int, dtype: DTypeLike, count: int, where: Where = None
    ) -> NDArray[Any]:
        """Run until each of those PEs has streamed out `count` elements, as [h, w, count]."""
        return self._call(Host.receive, color, dtype, count, where)

    def arrives(self, color: int, count: int, where: Where = None) -> bool:
        """Run as `receive` does, but take nothing. It is False if the mesh falls asleep first."""
        return self._call(Host.arrives, color, count, where)

    def events(self) -> dict[str, NDArray[np.uint32]]:
        """Each PE's event counts since reset, as [y, x] arrays by name. It waits as a copy does."""
        self.program.arch.require("reading event counts", Feature.EVENT_COUNTERS)
        return self._call(Host.events)

    def event_totals(self) -> dict[str, int | None]:
        """`events`, summed over the PEs. A count that the tile or the back end lacks is None."""
        if not self.program.arch.event_counters:
            return dict.fromkeys(NAMES)
        counts, timed = self.events(), self.cycles is not None
        return {
            name: int(each.sum()) if timed or name in UNTIMED else None
            for name, each in counts.items()
        }

    def signal(self, path: str) -> int:
        """An RTL signal's value now, by a path such as `pe_0_0.tile.core.occupied`."""
        backend = self._open_host.backend
        if not (self._options.debug and isinstance(backend, HasSignals)):
            raise InputError("signals need the cocotb back end, and Device(..., debug=True)")
        return complete(backend.signal(path))


def complete(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine that never suspends. It needs no event loop, so it works inside one too."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: Result = stop.value
        return result
    coroutine.close()
    raise RuntimeError("this back end suspends, so await a Host on it rather than use a Device")
