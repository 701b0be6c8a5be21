"""How a sparsity or a drop fraction changes with the step, and at which steps masks change.

Values are worked out in f32, as the vendor's are: they decide how many weights a mask keeps.
"""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from waferlab.firmware.errors import InputError


class HyperParameterSchedule(ABC):
    @abstractmethod
    def compute(self, step: Tensor) -> Tensor: ...

    def __call__(self, step: Tensor | int) -> Tensor:
        return torch.as_tensor(self.compute(torch.as_tensor(step)), dtype=torch.float32)

    def update(self, is_update_step: Tensor) -> None:  # noqa: B027 (most have no state)
        """Called once after each step."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


@dataclass(eq=False)
class Constant(HyperParameterSchedule):
    value: float

    def compute(self, step: Tensor) -> Tensor:
        return torch.tensor(self.value)


@dataclass(eq=False)
class Linear(HyperParameterSchedule):
    init: float
    slope: float

    def compute(self, step: Tensor) -> Tensor:
        return self.init + self.slope * step


@dataclass(eq=False)
class Exp(HyperParameterSchedule):
    init: float
    gamma: float
    final: float = 1

    def compute(self, step: Tensor) -> Tensor:
        return self.final - (self.final - torch.tensor(self.init)) * (self.gamma * step).exp()


@dataclass(eq=False)
class Power(HyperParameterSchedule):
    init: float
    beta: float

    def compute(self, step: Tensor) -> Tensor:
        return self.init * torch.tensor(self.beta).pow(step)


@dataclass(eq=False)
class Cosine(HyperParameterSchedule):
    init: float
    half_period: float
    minimum: float = 0.0

    def compute(self, step: Tensor) -> Tensor:
        middle = (self.init + self.minimum) / 2
        return middle + (self.init - middle) * (math.pi / self.half_period * step).cos()


class Cycling(HyperParameterSchedule):
    """The next of `values` at each update."""

    def __init__(self, values: Sequence[float]) -> None:
        self.values, self.index = values, torch.tensor(0)

    def compute(self, step: Tensor) -> Tensor:
        return torch.tensor(self.values[int(self.index)])

    def update(self, is_update_step: Tensor) -> None:
        self.index = (self.index + is_update_step) % len(self.values)

    def state_dict(self) -> dict[str, Any]:
        return {"index": self.index}


@dataclass(eq=False)
class Lambda(HyperParameterSchedule):
    fn: Callable[[Tensor], Tensor]

    def compute(self, step: Tensor) -> Tensor:
        return self.fn(step)


class UpdateSchedule(ABC):
    @abstractmethod
    def is_update_step(self, step: Tensor) -> Tensor: ...

    def __call__(self, step: Tensor) -> Tensor:
        return self.is_update_step(step)


@dataclass
class FreqSchedule(UpdateSchedule):
    freq: int = 1
    start: int | None = 0
    stop: int | None = None

    def __post_init__(self) -> None:
        if self.freq < 1:
            raise InputError(f"freq must be at least 1, not {self.freq}")

    def is_update_step(self, step: Tensor) -> Tensor:
        since = step - (self.start or 0)
        return (since >= 0) & (since % self.freq == 0) & (self.stop is None or step < self.stop)


@dataclass
class ListSchedule(UpdateSchedule):
    steps: Sequence[int]

    def is_update_step(self, step: Tensor) -> Tensor:
        return torch.tensor(int(step) in self.steps)


def make_hyperparam_schedule(schedule: Any) -> HyperParameterSchedule:
    match schedule:
        case HyperParameterSchedule():
            return schedule
        case int() | float():
            return Constant(schedule)
        case [_, *_]:
            return Cycling(schedule)
        case {"type": str(name), **arguments}:
            kind = subclass_named(HyperParameterSchedule, name, "type of schedule")
            made: HyperParameterSchedule = construct(kind, arguments)
            return made
    if callable(schedule):
        return Lambda(schedule)
    raise InputError(
        f"a schedule is a number, a list, a function or a dict with a 'type', not {schedule!r}"
    )


def make_update_schedule(update: Any) -> Callable[[Tensor], Tensor]:
    if update is None:
        return FreqSchedule()
    if isinstance(update, Mapping):
        update = construct(ListSchedule if "steps" in update else FreqSchedule, update)
    if not callable(update):
        raise InputError(f"update is a function or a dict with 'freq' or 'steps', not {update!r}")
    schedule: Callable[[Tensor], Tensor] = update
    return schedule


def subclass_named(base: type, name: str, what: str) -> type:
    """A configuration may name a script's own class as well as one of ours, in any letter case."""

    def descendants(parent: type[object]) -> Iterator[type]:
        for child in parent.__subclasses__():
            yield child
            yield from descendants(child)

    known = {c.__name__.lower(): c for c in descendants(base) if not inspect.isabstract(c)}
    if name.lower() not in known:
        raise InputError(f"the {what} must be one of {', '.join(sorted(known))}, not {name!r}")
    return known[name.lower()]


def construct(kind: type, arguments: Mapping[Any, Any]) -> Any:
    try:
        return kind(**arguments)
    except TypeError as error:
        raise InputError(f"cannot make {kind.__name__} of {dict(arguments)}: {error}") from None
