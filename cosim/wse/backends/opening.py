"""Choosing and opening a back end."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waferlab.cosim.run.mpi import world
from waferlab.cosim.run.ranges import FOREVER
from waferlab.cosim.wse.backend import Backend, Observer
from waferlab.cosim.wse.backends import footprint
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.grid import Rect, Where
from waferlab.firmware.outputs import check_outputs
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.repair import Repair

if TYPE_CHECKING:
    from waferlab.cosim.wse.record.recorder import Probes

SIMULATORS = ("tiled", "cocotb", "model")
BACKENDS = (*SIMULATORS, "serial")
SLEEP_MODES = ("skip", "simulate", "check")
MAX_THREADS = 1024

_RECORDINGS = ("waves", "report", "trace")
# The options that only some back ends have.
_OFFERED = {
    **dict.fromkeys(_RECORDINGS, ("tiled", "cocotb")),
    "debug": ("cocotb",),
    "repair": ("cocotb",),
    "tile": ("tiled", "cocotb"),
    "lockstep": ("tiled", "cocotb"),
    "observer": ("tiled", "cocotb"),
    "threads": ("tiled",),
    "sleep": ("tiled",),
    "port": ("serial",),
}


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A back end and its options, which `Device` documents. None asks for the default."""

    backend: str | None = None
    seed: int = 0
    waves: Path | None = None
    report: Path | None = None
    trace: Path | None = None
    pes: Where | list[Rect] = None
    window: range | None = None
    debug: bool = False
    tile: Any = None
    lockstep: bool | None = None
    observer: Observer | None = None
    threads: int | None = None
    sleep: str | None = None
    repair: Repair | None = None
    port: str | None = None

    def __post_init__(self) -> None:
        if self.name not in BACKENDS:
            raise InputError(
                f"no back end is named {self.name!r}; choose from {', '.join(BACKENDS)}"
            )
        world.check()
        if world.size > 1 and self.name != "tiled":
            raise InputError(f"only the tiled back end can run under mpiexec, not {self.name}")
        if self.threads is not None and self.threads not in range(1, MAX_THREADS + 1):
            raise InputError(f"threads must be 1 to {MAX_THREADS}, not {self.threads!r}")
        if self.sleep not in (None, *SLEEP_MODES):
            raise InputError(f"sleep must be {' or '.join(SLEEP_MODES)}, not {self.sleep!r}")
        for option, backends in _OFFERED.items():
            if getattr(self, option) and self.name not in backends:
                raise InputError(
                    f"the {self.name} back end has no {option} option: use {' or '.join(backends)}"
                )
        if self.name == "serial" and not self.port:
            raise InputError("the serial back end needs --port, WAFERLAB_PORT or port=")
        self._check_recordings()

    def _check_recordings(self) -> None:
        paths = [path for name in _RECORDINGS if (path := getattr(self, name))]
        if not paths and not (self.pes is None and self.window is None):
            raise InputError("PEs and cycles are chosen only for waves, a report or a trace")
        window = self.window
        if window is not None and not (
            isinstance(window, range) and window and window.start >= 0 < window.step == 1
        ):
            raise InputError(f"window must be a range of cycles, not {window!r}")
        check_outputs(paths)
        if self.waves:
            from waferlab.cosim.record.wave_files import check_wave_file

            check_wave_file(self.waves)

    @property
    def name(self) -> str:
        if self.backend is not None:
            return self.backend
        return "serial" if self.port else "cocotb" if self.debug or self.repair else "tiled"

    @property
    def in_lockstep(self) -> bool:
        return self.name == "cocotb" if self.lockstep is None else self.lockstep

    @contextmanager
    def open(self, program: Program) -> Iterator[Backend]:
        """A mesh for `program`, just out of reset. Its files are saved even if the run fails."""
        if self.repair and self.repair.columns.shape != (program.height, program.width):
            height, width = self.repair.columns.shape
            raise InputError(f"the repair is of a {width} x {height} grid, and the program is not")
        probes = self._probes(program)
        try:
            with self._opened(program, probes) as backend:
                yield backend
        except RunError as error:
            if probes:
                probes.failure = str(error)
            raise
        finally:
            if probes:
                probes.save()

    # The imports are inside, since the model must work without the RTL's tools.

    def _probes(self, program: Program) -> "Probes | None":
        paths = {name: getattr(self, name) for name in _RECORDINGS}
        if not any(paths.values()):
            return None
        from waferlab.cosim.wse.record.recorder import Probes

        places = self.pes if isinstance(self.pes, list) else [self.pes]
        pes = (
            None
            if self.pes is None
            else reduce(or_, map(program.select, places), ~program.select(None))
        )
        return Probes(program, **paths, pes=pes, window=self.window or range(FOREVER))

    def _opened(self, program: Program, probes: "Probes | None") -> AbstractContextManager[Backend]:
        mesh = program.arch, program.width, program.height
        if self.name == "model":
            from waferlab.cosim.wse.backends.model import ModelBackend

            footprint.require(program, footprint.model_bytes(program), "the tiled back end")
            return nullcontext(ModelBackend(*mesh, seed=self.seed))
        given = {name: getattr(self, name) for name in _OFFERED if name not in _RECORDINGS}
        options = {k: v for k, v in given.items() if v is not None and self.name in _OFFERED[k]}
        if self.name == "serial":
            from waferlab.cosim.wse.backends.serial import open_serial

            return open_serial(*mesh, **options)
        if self.name == "tiled":
            from waferlab.cosim.wse.backends.tiled import open_tiled

            return open_tiled(*mesh, program=program, tap=probes, **options)
        from waferlab.cosim.wse.backends.cocotb import open_cocotb

        needed = footprint.cocotb_bytes(program, lockstep=self.in_lockstep)
        footprint.require(program, needed, "the tiled back end")
        if probes:
            options |= {
                "waves": probes.dump,
                "observer": partial(_tell, probes.observe, self.observer),
            }
        return open_cocotb(*mesh, **options)


def _tell(first: Observer, second: Observer | None, *event: int) -> None:
    first(*event)
    if second:
        second(*event)
