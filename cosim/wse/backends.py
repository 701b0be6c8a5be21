"""Choosing and opening a back end."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waferlab.cosim.mpi import world
from waferlab.cosim.wse import footprint
from waferlab.cosim.wse.backend import Backend, Observer
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import check_writable
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.repair import Repair

BACKENDS = ("tiled", "cocotb", "model")
SLEEP_MODES = ("skip", "simulate", "check")
MAX_THREADS = 1024

# The options that only some back ends have.
_OFFERED = {
    "waves": ("cocotb",),
    "debug": ("cocotb",),
    "repair": ("cocotb",),
    "tile": ("tiled", "cocotb"),
    "lockstep": ("tiled", "cocotb"),
    "observer": ("tiled", "cocotb"),
    "threads": ("tiled",),
    "sleep": ("tiled",),
}


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A back end and its options, which `Device` documents. None asks for the default."""

    backend: str | None = None
    seed: int = 0
    waves: Path | None = None
    debug: bool = False
    tile: Any = None
    lockstep: bool | None = None
    observer: Observer | None = None
    threads: int | None = None
    sleep: str | None = None
    repair: Repair | None = None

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
        if self.waves is not None:
            check_writable(self.waves)

    @property
    def name(self) -> str:
        if self.backend is not None:
            return self.backend
        return "cocotb" if self.waves or self.debug or self.repair else "tiled"

    @property
    def in_lockstep(self) -> bool:
        return self.name == "cocotb" if self.lockstep is None else self.lockstep

    def open(self, program: Program) -> AbstractContextManager[Backend]:
        """A mesh for `program`, just out of reset."""
        # Imported here, since the model must work without the RTL's tools.
        mesh = program.arch, program.width, program.height
        if self.repair and self.repair.columns.shape != (program.height, program.width):
            height, width = self.repair.columns.shape
            raise InputError(f"the repair is of a {width} x {height} grid, and the program is not")
        if self.name == "model":
            from waferlab.cosim.wse.model import ModelBackend

            footprint.require(program, footprint.model_bytes(program), "the tiled back end")
            return nullcontext(ModelBackend(*mesh, seed=self.seed))
        given = {name: getattr(self, name) for name in _OFFERED}
        options = {k: v for k, v in given.items() if v is not None and self.name in _OFFERED[k]}
        if self.name == "cocotb":
            from waferlab.cosim.wse.cocotb_backend import open_cocotb

            needed = footprint.cocotb_bytes(program, lockstep=self.in_lockstep)
            footprint.require(program, needed, "the tiled back end")
            return open_cocotb(*mesh, **options)
        from waferlab.cosim.wse.tiled import open_tiled

        return open_tiled(*mesh, program=program, **options)
