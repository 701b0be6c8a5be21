"""Running a built-in kernel for the benchmark: its launch is timed, and its answer checked."""

import time
from collections.abc import Mapping
from typing import cast

from waferlab.cosim.machine import Size
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.backends.rtl import RtlBackend
from waferlab.cosim.tensix.backends.tiled.simulator import TiledChip
from waferlab.cosim.tensix.device import Device
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.kernel import Kernel
from waferlab.hdl.tensix.parts import WORKER
from waferlab.tools import jobs
from waferlab.tools.speed.suite import Launch, check_answer
from waferlab.tools.tensix.bench.flat import Memories, Script


class Workload:
    def __init__(self, kernel: Kernel, arch: Arch, mesh: Size, settings: Mapping[str, int]) -> None:
        self._kernel, self.mesh, self.settings = kernel, mesh, settings
        texts = {name: str(value) for name, value in settings.items()}
        self._job = jobs.make_job(kernel, mesh, arch, texts, {}, seed=0)
        self._expected = kernel.expect(self._job)

    def run_tiled(self, threads: int) -> Launch:
        return self._run(_Stopwatch, threads).timed

    def record(self) -> tuple[Launch, Script, Memories]:
        """A launch on the tiled engine, what repeats it elsewhere, and the memories after it."""
        device = cast(_Recorder, self._run(_Recorder, 1))
        cores = dict.fromkeys(self._job.workers, 0)
        for kernel in self._kernel.build(self._job).kernels:
            for pe in kernel.workers:
                cores[pe] |= sum(1 << core for core in kernel.cores)
        script = Script(device.before, [*cores.values()], cycle_limit=2 * device.timed.cycles)
        return device.timed, script, device.after

    def _run(self, kind: type["_Stopwatch"], threads: int) -> "_Stopwatch":
        with kind(self._job.floorplan, backend="tiled", lockstep=False, threads=threads) as device:
            check_answer(self._kernel.run(self._job, device), self._expected)
        return device


class _Stopwatch(Device):
    """For one launch, which is `timed` from the start of its cores until the chip is asleep."""

    timed: Launch

    def run_loaded(self) -> int | None:
        start = time.perf_counter()
        cycles = super().run_loaded() or 0
        seconds = time.perf_counter() - start
        awake = cast(TiledChip, cast(RtlBackend, self.chip).simulator).awake_cycles
        self.timed = Launch(cycles, sum(awake.values()), seconds, {"worker_cycles": awake[WORKER]})
        return cycles


class _Recorder(_Stopwatch):
    before: Memories
    after: Memories

    def run_loaded(self) -> int | None:
        self.before = self._memories()
        cycles = super().run_loaded()
        self.after = self._memories()
        return cycles

    def _memories(self) -> Memories:
        arch, sizes = self.floorplan.arch, {}
        for pe in self.floorplan.workers:
            sizes[Memory("l1", pe)] = arch.l1_bytes
            for core in Core:
                sizes[Memory("code", pe, core)] = arch.code_bytes
                sizes[Memory("ram", pe, core)] = arch.ram_bytes
        return {memory: self.peek(memory, 0, size) for memory, size in sizes.items()}
