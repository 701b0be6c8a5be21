"""The options of a run, defined once.

A device's arguments, the commands' flags, the `WAFERLAB_` variables and their help all come from
the fields of `RunOptions`.
"""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from waferlab.cosim.run.limits import LANES, MAX_CYCLES, MAX_SCHEDULES, MAX_THREADS
from waferlab.cosim.run.mpi import world
from waferlab.cosim.run.values import Count, CountOf, Cycles, File, OneOf, Pes, Switch, Text
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, Rect, Where, select
from waferlab.firmware.outputs import check_outputs

DEFAULT_BACKEND = "tiled"
RTL = ("tiled", "cocotb")
SIMULATORS = (*RTL, "model")
BACKENDS = (*SIMULATORS, "serial")
RECORDINGS = ("waves", "report", "trace")
STATISTICS_VARIABLE = "WAFERLAB_STATISTICS"  # a file for a host script's cycles and event counts

Observer = Callable[[int, int, int, int], object]  # (cycle, x, y, trace word)
AnyPath = str | os.PathLike[str]

_SLEEP = OneOf(
    choices=("skip", "simulate", "check"),
    flags={
        "simulate": ("--no-sleep", "Simulate tiles that are asleep too."),
        "check": ("--check-sleep", "Simulate them, and name one that changes."),
    },
)


class Option(NamedTuple):
    """An option has a flag and a variable if it has a `kind`, which reads it from text."""

    name: str
    default: Any
    summary: str
    kind: Text | None = None
    spelling: str | None = None  # of the flag and the variable, if that is not the name
    backends: tuple[str, ...] = BACKENDS  # those that have it

    @property
    def flag(self) -> str:
        return f"--{self.spelling or self.name}".replace("_", "-")

    @property
    def variable(self) -> str:
        return f"WAFERLAB_{self.spelling or self.name}".upper()


def about(summary: str, kind: Text | None = None, **others: Any) -> dict[str, Any]:
    """The metadata of a field: the rest of its `Option`."""
    return {"summary": summary, "kind": kind, **others}


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What every machine's device takes. A machine adds options of its own in a subclass."""

    backend: str | None = field(
        default=None,
        metadata=about(
            "What runs the program: the RTL on the tiled engine (the default) or under cocotb, "
            "the model, or an FPGA on a serial port.",
            OneOf(choices=BACKENDS),
        ),
    )
    port: str | None = field(
        default=None,
        metadata=about(
            "The FPGA's serial port, such as /dev/ttyUSB0.", Text("DEVICE"), backends=("serial",)
        ),
    )
    lockstep: bool | None = field(
        default=None,
        metadata=about(
            "Check every value against the model. By default only cocotb does.",
            Switch(),
            backends=RTL,
        ),
    )
    threads: int | None = field(
        default=None,
        metadata=about(
            "The tiled engine's threads. By default there is one for each processor.",
            Count(lowest=1, highest=MAX_THREADS),
            backends=("tiled",),
        ),
    )
    lanes: int | None = field(
        default=None,
        metadata=about(
            "How many PEs the tiled engine simulates in each instruction: 1, 8, 16 or 32. "
            "By default that is 16, or 1 for a mesh of one or two PEs.",
            CountOf(choices=LANES),
            backends=("tiled",),
        ),
    )
    sleep: str | None = field(
        default=None,
        metadata=about(
            "What the tiled engine does with a sleeping tile: skip it (the default), simulate it, "
            "or check that its state does not change.",
            _SLEEP,
            backends=("tiled",),
        ),
    )
    seed: int = field(
        default=0,
        metadata=about("Seeds the model's schedule, and a kernel's example inputs.", Count()),
    )
    max_cycles: int | None = field(
        default=MAX_CYCLES,
        metadata=about("Give up on a wait for the program that takes longer.", Count(lowest=1)),
    )
    waves: AnyPath | None = field(
        default=None,
        metadata=about("Dump the RTL's signals.", File("FILE.vcd|fst"), backends=(*RTL, "serial")),
    )
    report: AnyPath | None = field(
        default=None,
        metadata=about(
            "Save a heat map, a timeline and the hottest lines.", File("FILE.html"), backends=RTL
        ),
    )
    trace: AnyPath | None = field(
        default=None,
        metadata=about("Save the timeline, for Perfetto.", File("FILE.json"), backends=RTL),
    )
    pes: Where | list[Rect] = field(
        default=None,
        metadata=about("The PEs to record, such as 3,4 or 0..3,2.", Pes("X,Y"), spelling="pe"),
    )
    window: range | None = field(
        default=None,
        metadata=about(
            "The cycles to record, counted from reset.", Cycles("FIRST..LAST"), spelling="cycles"
        ),
    )
    warn: bool = field(
        default=False,
        metadata=about("Warn of mistakes that silicon hides. This turns lockstep on.", Switch()),
    )
    races: int = field(
        default=0,
        metadata=about(
            "Repeat the run under this many schedules of the model, and fail if they disagree.",
            Count(lowest=2, highest=MAX_SCHEDULES, zero_is_off=True),
        ),
    )
    back_door: bool = field(
        default=True,
        metadata=about(
            "Let loading and copies reach straight into the memory of a sleeping mesh. "
            "With False they cross the network, as they must on hardware."
        ),
    )
    tile: Any = field(
        default=None,
        metadata=about(
            "Makes a changed tile, when called as tile(arch, trace=True).", backends=RTL
        ),
    )
    communicator: Any = field(
        default=None,
        metadata=about(
            "The mpi4py communicator whose ranks share the mesh. By default all ranks do.",
            backends=("tiled",),
        ),
    )
    observer: Observer | None = field(
        default=None,
        metadata=about(
            "Is called with (cycle, x, y, trace word) for each awake PE in each cycle.",
            backends=RTL,
        ),
    )
    debug: bool = field(
        default=False,
        metadata=about(
            "Build the RTL so that Device.signal can read any wire. This selects cocotb.",
            backends=("cocotb",),
        ),
    )

    @classmethod
    def table(cls) -> dict[str, Option]:
        return {
            each.name: Option(each.name, each.default, **each.metadata)
            for each in dataclasses.fields(cls)
        }

    def __post_init__(self) -> None:
        for name, option in self.table().items():
            if option.kind and (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, option.kind.checked(name, value))
        chosen = self.backend_name
        if self.warn and chosen != "model":
            if self.lockstep is False:
                raise InputError("warnings come from the model, so they need lockstep")
            object.__setattr__(self, "lockstep", True)
        world.check()
        if world.size > 1 and chosen != "tiled":
            raise InputError(f"only the tiled back end can run under mpiexec, not {chosen}")
        for name, option in self.table().items():
            if chosen not in option.backends and getattr(self, name):
                others = " or ".join(option.backends)
                raise InputError(f"the {chosen} back end has no {name} option: use {others}")
        if chosen == "serial" and not self.port:
            raise InputError("the serial back end needs --port, WAFERLAB_PORT or port=")
        self._check_recordings()

    def _check_recordings(self) -> None:
        if not self.recordings and not (self.pes is None and self.window is None):
            raise InputError("PEs and cycles are chosen only for waves, a report or a trace")
        if self.port and self.window is not None:
            raise InputError(
                "a board records round a trigger, not by cycles: see `waferlab board --arm`"
            )
        check_outputs(self.recordings.values())
        if self.waves:
            from waferlab.cosim.record.wave_files import check_wave_file  # slow to import

            check_wave_file(Path(self.waves))

    def refuse_all_but(self, machine: str, *supported: str) -> None:
        """For a machine that has only some options, so that no other is ignored in silence."""
        for name, option in self.table().items():
            value = getattr(self, name)
            is_default = value is None if option.default is None else value == option.default
            if not (is_default or name in supported):
                raise InputError(f"{machine} has no {name} option")

    @property
    def backend_name(self) -> str:
        """The back end that was named, or the only one that has a given option, or else tiled."""
        implied = {
            option.backends[0]
            for name, option in self.table().items()
            if len(option.backends) == 1 and getattr(self, name)
        }
        return self.backend or max(implied, key=BACKENDS.index, default=DEFAULT_BACKEND)

    @property
    def in_lockstep(self) -> bool:
        return self.backend_name == "cocotb" if self.lockstep is None else self.lockstep

    @property
    def recordings(self) -> dict[str, Path]:
        """The files that were asked for, by option."""
        return {name: Path(path) for name in RECORDINGS if (path := getattr(self, name))}

    def recorded_pes(self, width: int, height: int) -> Mask | None:
        """`pes` as a mask over a mesh."""
        if self.pes is None:
            return None
        mask = ~select(None, width, height)
        for where in self.pes if isinstance(self.pes, list) else [self.pes]:
            mask |= select(where, width, height)
        return mask


TYPED = {name: option for name, option in RunOptions.table().items() if option.kind}


def from_environment() -> dict[str, Any]:
    """The options that the variables give to a host script. An empty variable is unset.

    A script has no limit on its cycles unless one is set, as it would have none on hardware.
    """
    given: dict[str, Any] = {"max_cycles": None}
    for name, option in TYPED.items():
        if option.kind and (text := os.environ.get(option.variable, "").strip()):
            given[name] = option.kind.parse(option.variable, text)
    return given
