"""The processes that `mpiexec` started: how they meet, and how they end together.

Every rank runs the same program, and so comes to the same meetings. One that ends, for whatever
reason, tells the others, who would otherwise wait for it for ever.
"""

from __future__ import annotations

import atexit
import faulthandler
import os
import signal
import sys
import time
import traceback
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from waferlab.firmware.errors import InputError, RunError

if TYPE_CHECKING:  # every command imports this module, and a compiler has no use for numpy
    from numpy.typing import NDArray

GRACE_SECONDS = 10.0  # how long a rank that has failed waits for the others, before it aborts them
START_SECONDS = 300  # how long a rank waits for the others to start

# What MPICH's and Open MPI's launchers set: the job's size, and the rank within its machine.
_LAUNCHERS = {"PMI_SIZE": "MPI_LOCALRANKID", "OMPI_COMM_WORLD_SIZE": "OMPI_COMM_WORLD_LOCAL_RANK"}
_MOST_FIGURES = 7
_STANDARD_ERROR = 2
_SPIN_SECONDS, _LONGEST_NAP = 300e-6, 2e-3
_TRADE, _FAREWELL = 1, 2  # tags


class Trade(NamedTuple):
    """Buffers to swap with another rank."""

    rank: int
    given: NDArray[Any]
    taken: NDArray[Any]


class _Farewell(NamedTuple):
    stranded: bool  # another rank had already left it waiting
    rank: int
    meetings: int  # that it saw to their end
    message: str | None
    status: int


class World:
    """One process on its own. If there is a `problem`, others exist but are out of reach."""

    rank, size = 0, 1
    on_this_machine = 1  # ranks, with this one

    def __init__(self, *, first: bool = True, problem: str | None = None) -> None:
        self.first, self._problem = first, problem  # the first speaks for all

    def check(self) -> None:
        if self._problem:
            raise InputError(self._problem)

    def meet(
        self, topic: str, figures: Sequence[int] = (), trades: Sequence[Trade] = ()
    ) -> list[list[int]]:
        """Wait for every rank to come with the same `topic`, and return the figures of each."""
        return [list(figures)]

    def gather(self, part: NDArray[Any]) -> NDArray[Any]:
        """Every rank's part, joined in order along the first axis."""
        return part

    def leave(self, message: str | None = None, status: int = 0) -> int:
        """End this rank's part. One rank prints the job's failure, and all return its status."""
        if message and self.first:
            print(message, file=sys.stderr)
        return status

    @contextmanager
    def one_voice(self) -> Iterator[None]:
        """Meanwhile, only what the first rank prints is shown."""
        if self.first:
            yield
            return
        with Path(os.devnull).open("w") as void, redirect_stdout(void), redirect_stderr(void):
            yield


class _MpiWorld(World):
    def __init__(self, mpi: Any, communicator: Any, on_this_machine: int) -> None:
        # A communicator of our own leaves the user's program free to use MPI as well.
        self._mpi, self._all = mpi, communicator.Dup()
        self.rank, self.size = self._all.rank, self._all.size
        self.on_this_machine = on_this_machine
        super().__init__(first=self.rank == 0)
        self._meetings = 0
        self._farewells: dict[int, _Farewell] = {}
        self._broken: str | None = None  # why there can be no more meetings
        self._requests: list[Any] = []  # of the meeting under way, whose buffers they keep alive

    def meet(
        self, topic: str, figures: Sequence[int] = (), trades: Sequence[Trade] = ()
    ) -> list[list[int]]:
        import numpy as np

        if self._broken or self._requests:
            raise RunError(self._broken or "an earlier exchange between the ranks was interrupted")
        # All meetings have one shape, so that ranks that come to different ones can find out.
        own = np.zeros(1 + _MOST_FIGURES, np.int64)
        own[: 1 + len(figures)] = zlib.crc32(topic.encode()), *figures
        table = np.empty((self.size, len(own)), np.int64)
        swaps = [self._all.Irecv(each.taken, each.rank, _TRADE) for each in trades]
        swaps += [self._all.Isend(each.given, each.rank, _TRADE) for each in trades]
        self._requests += swaps
        self._complete([self._all.Iallgather(own, table)])
        if (table[:, 0] != own[0]).any():
            self._broken = (
                "the ranks are out of step: each must make the same calls with the same arguments"
            )
            raise RunError(self._broken)
        self._complete(swaps)
        self._requests.clear()
        rows: list[list[int]] = table[:, 1 : 1 + len(figures)].tolist()
        return rows

    def gather(self, part: NDArray[Any]) -> NDArray[Any]:
        import numpy as np

        topic = f"gather {part.dtype.str} {part.shape[1:]}"
        lengths, sizes = zip(*self.meet(topic, (len(part), part.nbytes)), strict=True)
        whole = np.empty((sum(lengths), *part.shape[1:]), part.dtype)
        if whole.size:
            own, joined = (np.ravel(each).view(np.uint8) for each in (part, whole))
            self._complete([self._all.Iallgatherv(own, (joined, list(sizes)))])
            self._requests.clear()
        return whole

    def leave(self, message: str | None = None, status: int = 0) -> int:
        if self.rank in self._farewells:
            return status
        if self is world:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        own = _Farewell(self._broken is not None, self.rank, self._meetings, message, status)
        self._farewells[self.rank] = own
        others = (rank for rank in range(self.size) if rank != self.rank)
        sent = [self._all.isend(own, rank, _FAREWELL) for rank in others]
        # A stranded rank gives the one that failed time to speak first.
        deadline = time.monotonic() + GRACE_SECONDS * (2 if own.stranded else 1)

        def abort_if_late() -> None:
            if message and time.monotonic() > deadline:
                self._say(message, shared=False)
                time.sleep(1)  # the launcher drops output that it has not yet passed on
                self._all.Abort(status)

        _poll(lambda: len(self._listen()) == self.size and self._tested(sent), abort_if_late)
        failures = [each for each in self._farewells.values() if each.message]
        if not failures:
            return status
        cause = min(failures)
        if message and cause is own:
            self._say(message, sum(each.message == message for each in failures) == self.size)
        return cause.status

    def close(self) -> None:
        self.leave()
        if not self._requests:  # MPI may yet write to an unfinished one
            self._all.Free()

    def _say(self, message: str, shared: bool) -> None:
        prefix = "" if shared else f"rank {self.rank} of {self.size}: "
        print(prefix + message, file=sys.__stderr__, flush=True)

    def _tested(self, requests: list[Any]) -> bool:
        return bool(self._mpi.Request.Testall(requests))

    def _complete(self, requests: list[Any]) -> None:
        self._requests += requests
        _poll(lambda: self._tested(requests), self._check_company)
        self._meetings += 1

    def _check_company(self) -> None:
        """Raise if a rank has left without doing its part of what we are waiting for."""
        gone = [each for each in self._listen().values() if each.meetings <= self._meetings]
        if gone:
            self._broken = (
                f"rank {min(gone).rank} of {self.size} ended while the others still needed it"
            )
            raise RunError(self._broken)

    def _listen(self) -> dict[int, _Farewell]:
        while arrival := self._all.improbe(tag=_FAREWELL):
            farewell = arrival.recv()
            self._farewells[farewell.rank] = farewell
        return self._farewells


def _poll(done: Callable[[], bool], meanwhile: Callable[[], None]) -> None:
    """MPI's own waits are deaf to Ctrl-C, and spin on a processor that another rank may need."""
    start = time.perf_counter()
    while not done():
        waited = time.perf_counter() - start
        if waited < _SPIN_SECONDS:
            os.sched_yield()
        else:
            meanwhile()
            time.sleep(min(waited / 8, _LONGEST_NAP))


def _wait_for_every_rank_to_start() -> Any:
    # MPI would wait for ever for a rank that has already died, and no Python can run meanwhile.
    faulthandler.dump_traceback_later(START_SECONDS, exit=True, file=_STANDARD_ERROR)
    try:
        return import_module("mpi4py.MPI")
    finally:
        faulthandler.cancel_dump_traceback_later()


def _join() -> World:
    launcher = next((name for name in _LAUNCHERS if os.environ.get(name, "1") != "1"), None)
    if launcher is None:
        return World()
    size, first = os.environ[launcher], os.environ.get(_LAUNCHERS[launcher], "0") == "0"
    try:
        mpi = _wait_for_every_rank_to_start()
    except (ImportError, RuntimeError):  # the second if mpi4py finds no MPI library
        problem = f"running as {size} ranks needs mpi4py and MPI: pip install 'waferlab[mpi]'"
        return World(first=first, problem=problem)
    del os.environ[launcher]  # a process that we start is no rank
    if str(mpi.COMM_WORLD.size) != size:
        return World(first=first, problem="this mpiexec belongs to another MPI than mpi4py uses")
    joined = _MpiWorld(mpi, mpi.COMM_WORLD, mpi.COMM_WORLD.Split_type(mpi.COMM_TYPE_SHARED).size)
    atexit.register(joined.leave)
    sys.excepthook = lambda _kind, error, _traceback: joined.leave(
        "".join(traceback.format_exception(error)).rstrip(), 1
    )
    return joined


@contextmanager
def ranks_of(communicator: Any) -> Iterator[World]:
    """Those of an mpi4py communicator, who must all enter and leave. None stands for the world.

    A `World` stands for itself, so with a new one this process works alone.
    """
    if communicator is None or isinstance(communicator, World):
        yield communicator or world
        return
    mpi = sys.modules.get("mpi4py.MPI")
    if not (mpi and isinstance(communicator, mpi.Intracomm) and communicator):
        raise InputError(f"communicator must be one of mpi4py's, not {communicator!r}")
    with closing(_MpiWorld(mpi, communicator, world.on_this_machine)) as own:
        yield own


def speaks_for(communicator: Any) -> bool:
    """Whether this is the first of those ranks."""
    return world.first if communicator is None else not getattr(communicator, "rank", 0)


# Joined on import, so that even a rank that fails before it opens a mesh says farewell.
world = _join()
