"""Running a program for the benchmark: its launch is timed, and its answer checked."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from waferlab.cosim.machine import Size
from waferlab.cosim.rtl.engine.hosted import HostedGrid
from waferlab.cosim.sunway.backends.rtl import RtlBackend
from waferlab.cosim.sunway.device import Device
from waferlab.cosim.sunway.launched import Rank
from waferlab.firmware.kernel import Arrays, Expected
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.kernel import Kernel
from waferlab.firmware.sunway.program import Program
from waferlab.tools import jobs
from waferlab.tools.speed.suite import Launch, check_answer
from waferlab.tools.sunway.bench.tape import Step, Tape

SERIAL_VALUES = 512


class Workload(NamedTuple):
    program: Program
    settings: Mapping[str, int]
    drive: Callable[[Device], Arrays]
    expected: Mapping[str, Expected]

    def record(self, threads: int) -> tuple[Launch, list[Step]]:
        """A launch on the tiled engine, and what repeats it elsewhere."""
        with _Taped(self.program, backend="tiled", lockstep=False, threads=threads) as device:
            check_answer(self.drive(device), self.expected)
            tape = device.tape
        cpes, mpes, controllers = tape.hosted.awake_cycles
        counts = {"core_cycles": cpes + mpes}
        return Launch(tape.cycles, cpes + mpes + controllers, tape.seconds, counts), tape.steps


def built_in(kernel: Kernel, arch: Arch, mesh: Size, **settings: int) -> Workload:
    texts = {name: str(value) for name, value in settings.items()}
    job = jobs.make_job(kernel, mesh, arch, texts, {}, seed=0)
    return Workload(
        kernel.build(job), settings, lambda each: kernel.run(job, each), kernel.expect(job)
    )


def serial(arch: Arch, mesh: Size, turns: int) -> Workload:
    """The MPE alone."""
    defines = {"COUNT": SERIAL_VALUES, "TURNS": turns}
    program = Program(Floorplan(arch, *mesh), [Path(__file__).with_name("serial.c")], [], defines)
    values, total = np.zeros(SERIAL_VALUES, np.uint8), 0  # only their low bytes count
    for _ in range(turns):
        values = values * np.uint8(3) + np.arange(SERIAL_VALUES).astype(np.uint8)
        total += int(values.sum())

    def drive(device: Device) -> Arrays:
        device.launch()
        return {"sum": np.frombuffer(device.read("sum"))}

    return Workload(program, {"turns": turns}, drive, {"sum": Expected(np.array([total], "f8"), 0)})


class _Taped(Device):
    """Of one rank. Its tape starts before the program is loaded."""

    def _load(self, rank: Rank, resources: ExitStack) -> None:
        backend = cast(RtlBackend, rank.backend)
        backend.simulator = self.tape = Tape(cast(HostedGrid, backend.simulator))
        super()._load(rank, resources)
