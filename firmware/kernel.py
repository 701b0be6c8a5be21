"""The shape of a kernel: a Python file, built in or the user's, that `waferlab run` can run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.firmware.conversions import converted
from waferlab.firmware.errors import InputError
from waferlab.firmware.presets import Preset

Arrays = Mapping[str, NDArray[Any]]
Arch = TypeVar("Arch", bound=Preset)
OwnJob = TypeVar("OwnJob", bound="Job[Any]")
Program = TypeVar("Program")
Runner = TypeVar("Runner")


@dataclass(frozen=True)
class Input:
    """An array that the user may give with `--input`."""

    summary: str
    optional: bool = False


@dataclass(frozen=True)
class Setting:
    """A value that the user may give with `--set`. `parse` raises ValueError to refuse it."""

    summary: str
    parse: Callable[[str], Any] = str
    default: Any = None


@dataclass(frozen=True)
class Job(Generic[Arch]):
    """One run. The user's `inputs` are as they were saved: of any real type, and read on demand."""

    width: int
    height: int
    arch: Arch
    settings: Mapping[str, Any] = field(default_factory=dict)
    inputs: Arrays = field(default_factory=dict)

    def converted(self, name: str, dtype: DTypeLike) -> NDArray[Any]:
        """That input in another type. A conversion that would lose it is an InputError."""
        return converted(name, self.inputs[name], dtype)


class Expected(NamedTuple):
    """An output by its numpy formula, and how far from that each element may be.

    An infinity or NaN must be matched. An infinite `bound` allows any finite number.
    """

    value: ArrayLike
    bound: ArrayLike = 0


class Work(NamedTuple):
    """The useful elements that a run computes, and the operation that computes them."""

    elements: int
    operation: str


class StandIn(NamedTuple):
    """How small meshes can behave as a large one does: the settings, and the shortest side."""

    settings: Mapping[str, str]
    side: int = 1


@dataclass(frozen=True, kw_only=True)
class Kernel(Generic[OwnJob, Program, Runner]):
    """What a kernel file assigns to `KERNEL`. The functions are called in this order.

    Each machine has a subclass, which names its own types and knows its operations.
    """

    preset_type: ClassVar[type[Preset]]
    program_type: ClassVar[type]  # has `check()`, which lists warnings
    job_type: ClassVar[type[Job[Any]]] = Job

    inputs: Mapping[str, Input] = field(default_factory=dict)
    outputs: tuple[str, ...]
    settings: Mapping[str, Setting] = field(default_factory=dict)
    example: Callable[[OwnJob, np.random.Generator], Arrays] = lambda _job, _random: {}
    build: Callable[[OwnJob], Program]
    run: Callable[[OwnJob, Runner], Arrays]
    expect: Callable[[OwnJob], Mapping[str, Expected]]
    work: Callable[[OwnJob], Work] | None = None
    rounding: Callable[[OwnJob], str] | None = None  # tells the user what becomes of the inputs
    stand_in: Callable[[OwnJob], StandIn] | None = None  # for extrapolation. The job has no inputs

    def operation_widths(self, job: OwnJob) -> Mapping[str, float]:
        """The elements a cycle, at best, of each operation that `Work` may name."""
        return {}


AnyJob = Job[Any]
AnyKernel = Kernel[Any, Any, Any]


def positive(text: str) -> int:
    """Parse a setting that counts something."""
    if not text.strip().isdecimal() or int(text) < 1:
        raise InputError("it must be a whole number, 1 or more")
    return int(text)


def one_of(*choices: str) -> Callable[[str], str]:
    """A parser for a setting that is one of a few lower-case words."""

    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise InputError(f"choose from {', '.join(choices)}")
        return text.lower()

    return parse
