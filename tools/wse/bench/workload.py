"""Running `traffic` for the benchmark: its launch is timed, and its answer checked."""

import asyncio
import time
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.backend import Backend
from waferlab.cosim.wse.backends.tiled import open_tiled
from waferlab.cosim.wse.host.host import Host
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.kernel import Runner
from waferlab.firmware.wse.kernels.traffic import KERNEL, MOST_WORDS
from waferlab.tools import jobs
from waferlab.tools.speed.suite import Launch, check_answer
from waferlab.tools.wse.bench.script import Recorder

LEAST_WORDS = 16


class Workload:
    """`traffic`, with as many words as make about `work` busy tile-cycles."""

    def __init__(self, arch: Arch, mesh: tuple[int, int], work: int) -> None:
        self.arch, self.mesh = arch, mesh
        self.words = min(max(work // (mesh[0] * mesh[1]), LEAST_WORDS), MOST_WORDS)
        self._job = jobs.make_job(KERNEL, mesh, arch, {"words": str(self.words)}, {}, seed=0)
        self._program = KERNEL.build(self._job)
        self._expected = KERNEL.expect(self._job)

    def run_tiled(self, threads: int) -> Launch:
        with open_tiled(self.arch, *self.mesh, threads=threads) as backend:
            runner = _Stopwatch(self._loaded(backend, back_door=True))
            before = runner.awake_cycles()
            self._run(runner)
            # A PE is awake for a few cycles on either side of the launch, which are not timed.
            busy = np.minimum(runner.awake_cycles() - before, runner.cycles)
            grid = backend.band.grid
            size = (grid.engine.bytes_for(0, busy.size) + grid.owned_bytes()) // busy.size
        return Launch(runner.cycles, int(busy.sum()), runner.seconds, {"bytes_per_tile": size})

    def record(self) -> Recorder:
        """Run on the tiled engine with every load and copy going through the fabric."""
        with open_tiled(self.arch, *self.mesh, threads=1) as backend:
            recorder = Recorder(self._program, backend)
            self._run(_Stopwatch(self._loaded(cast(Backend, recorder), back_door=False)))
        return recorder

    def _loaded(self, backend: Backend, *, back_door: bool) -> Host:
        host = Host(self._program, backend, max_cycles=None, back_door=back_door)
        asyncio.run(host.load())
        return host

    def _run(self, runner: "_Stopwatch") -> None:
        check_answer(KERNEL.run(self._job, cast(Runner, runner)), self._expected)


class _Stopwatch:
    """The part of a `Device` that `traffic` uses. It keeps the launch's cycles and seconds."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.cycles, self.seconds = 0, 0.0

    def write(self, *arguments: Any) -> None:
        asyncio.run(self._host.write(*arguments))

    def read(self, *arguments: Any) -> NDArray[Any]:
        return asyncio.run(self._host.read(*arguments))

    def launch(self, function: str) -> None:
        asyncio.run(self._launch(function))

    def awake_cycles(self) -> NDArray[np.int64]:
        """By each PE's own counter, which leaves out cycles in which only its router works."""
        return asyncio.run(self._host.events())["awake_cycles"].astype(np.int64)

    async def _launch(self, function: str) -> None:
        await self._host.launch(function, wait=False)
        start = time.perf_counter()
        self.cycles = await self._host.wait() or 0
        self.seconds = time.perf_counter() - start
