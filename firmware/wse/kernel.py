"""The shape of a kernel: a Python file, built in or the user's, that `waferlab run` can run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.firmware.conversions import converted
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Where
from waferlab.firmware.wse.arch import WSE2, Arch
from waferlab.firmware.wse.program import Program

Arrays = Mapping[str, NDArray[Any]]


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
class Job:
    """One run. The user's `inputs` are as they were saved: of any real type, and read on demand."""

    width: int
    height: int
    arch: Arch = WSE2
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
    """The useful elements that a run computes, and the tensor operation that computes them."""

    elements: int
    operation: str


class StandIn(NamedTuple):
    """How small meshes can behave as a large one does: the settings, and the shortest side."""

    settings: Mapping[str, str]
    side: int = 1


class Runner(Protocol):
    """What a kernel may ask of a `waferlab.cosim.Device`."""

    def write(self, symbol: str, array: ArrayLike, where: Where = None) -> None: ...

    def read(
        self, symbol: str, dtype: DTypeLike, count: int | None = None, where: Where = None
    ) -> NDArray[Any]: ...

    def launch(self, function: str, where: Where = None, wait: bool = True) -> int | None: ...

    def wait(self) -> int | None: ...

    def send(self, color: int, array: ArrayLike, where: Where = None) -> None: ...

    def receive(
        self, color: int, dtype: DTypeLike, count: int, where: Where = None
    ) -> NDArray[Any]: ...


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """What a kernel file assigns to `KERNEL`. The functions are called in this order."""

    inputs: Mapping[str, Input] = field(default_factory=dict)
    outputs: tuple[str, ...]
    settings: Mapping[str, Setting] = field(default_factory=dict)
    example: Callable[[Job, np.random.Generator], Arrays] = lambda _job, _random: {}
    build: Callable[[Job], Program]
    run: Callable[[Job, Runner], Arrays]
    expect: Callable[[Job], Mapping[str, Expected]]
    work: Callable[[Job], Work] | None = None
    stand_in: Callable[[Job], StandIn] | None = None  # for extrapolation. The job has no inputs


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
