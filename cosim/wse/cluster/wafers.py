"""The wafers of a cluster, on this process's threads and on the other ranks.

The first rank alone plays MemoryX and SwarmX, so only its graph and its inputs count. The others
`serve` it until it has the run's outcome.
"""

import io
import os
import pickle
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from threading import Event
from typing import Any, NamedTuple, TypeVar

import numpy as np

from waferlab.cosim.run.mpi import World
from waferlab.cosim.wse.backends.opening import open_backend
from waferlab.cosim.wse.cluster.wafer import Wafer
from waferlab.cosim.wse.device import complete
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.wse.streaming import firmware
from waferlab.firmware.wse.streaming.layout import Target

Result = TypeVar("Result")


class _Call(NamedTuple):
    target: Target
    method: Callable[..., Coroutine[Any, Any, Any]]
    arguments: Mapping[int, tuple[Any, ...]]  # for each wafer that it concerns


class Wafers:
    """Wafer n is on rank n modulo their number. It has a mesh for each size that has been run."""

    def __init__(self, count: int, options: DeviceOptions, ranks: World) -> None:
        self._options, self._ranks = options, ranks
        self._own = range(ranks.rank, count, ranks.size)
        threads = options.threads or len(os.sched_getaffinity(0)) // ranks.on_this_machine
        side_by_side = max(1, min(threads, len(self._own)))
        self._engine_threads = max(1, threads // side_by_side)
        self._pool = ThreadPoolExecutor(side_by_side) if side_by_side > 1 else None
        self._meshes: dict[tuple[Target, int], Wafer] = {}
        self._resources, self._stop = ExitStack(), Event()

    def call(
        self,
        target: Target,
        method: Callable[..., Coroutine[Any, Any, Result]],
        arguments: Mapping[int, tuple[Any, ...]],
    ) -> list[Result]:
        """Call a method of `Wafer` on those wafers, wherever they are."""
        if (target, 0) not in self._meshes and len(arguments) > 1:
            self.call(target, Wafer.begin, {0: ()})  # the first rank compiles the tile for all
        self._exchange(call := _Call(target, method, arguments))
        results: dict[int, Result] = {}
        for part in self._exchange(self._obey(call)):
            results |= _unless_failed(part)
        return [results[number] for number in arguments]

    def lead(self, run: Callable[[], Result]) -> Result:
        """The first rank alone calls `run`, and every rank gets its result or its failure."""
        outcome: Result | Exception
        if self._ranks.first:
            try:
                outcome = run()
            except (InputError, RunError) as error:
                outcome = error
            self._exchange(outcome)
        else:
            while isinstance(outcome := self._exchange()[0], _Call):
                self._exchange(self._obey(outcome))
        return _unless_failed(outcome)

    def halt(self) -> None:
        """Wait for the threads, which an interrupt leaves at work. No run may follow."""
        self._stop.set()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def whereabouts(self, target: Target, number: int) -> list[str]:
        """Where a wafer's PEs are, if it is in this process."""
        wafer = self._meshes.get((target, number))
        return complete(wafer.whereabouts()) if wafer else []

    def close(self, error: BaseException | None) -> None:
        """It needs no other rank. Recordings are told of `error`."""
        self.halt()
        if error:
            self._resources.__exit__(type(error), error, error.__traceback__)
        self._resources.close()

    def _obey(self, call: _Call) -> dict[int, Any] | Exception:
        try:
            own = {n: self._wafer(call.target, n) for n in self._own if n in call.arguments}

            def one(number: int) -> Any:
                return complete(call.method(own[number], *call.arguments[number]))

            return dict(zip(own, (self._pool.map if self._pool else map)(one, own), strict=True))
        except (InputError, RunError) as error:
            return error

    def _wafer(self, target: Target, number: int) -> Wafer:
        if (target, number) not in self._meshes:
            program = firmware.program(target.arch, target.width, target.height)
            options = self._options
            if number or self._meshes:  # only the first mesh of the first wafer is recorded
                options = replace(options, waves=None, trace=None, pes=None, window=None)
            if options.backend_name == "tiled":
                options = replace(options, threads=self._engine_threads, communicator=World())
            opened = open_backend(program, replace(options, seed=options.seed + number))
            wafer = Wafer(
                program, self._resources.enter_context(opened), options.back_door, self._stop
            )
            complete(wafer.load())
            self._meshes[target, number] = wafer
        return self._meshes[target, number]

    def _exchange(self, *own: Any) -> list[Any]:
        """What each rank gives, in their order."""
        if self._ranks.size == 1:
            return list(own)
        sent = np.frombuffer(b"".join(map(pickle.dumps, own)), np.uint8)
        joined = self._ranks.gather(sent)
        stream, found = io.BytesIO(joined.data), []
        while stream.tell() < len(joined):
            found.append(pickle.load(stream))
        return found


def _unless_failed(outcome: Result | Exception) -> Result:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
