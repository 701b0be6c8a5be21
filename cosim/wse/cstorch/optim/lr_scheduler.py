"""`cerebras.pytorch.optim.lr_scheduler`. The fields' names are those of saved states."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from waferlab.cosim.wse.cstorch.optim.scheduler import Scheduler, Tags
from waferlab.firmware.errors import InputError

_LENGTHS = ("total_iters", "total_steps", "step_size", "step_size_up", "T_max", "T_0")


class LRScheduler(Scheduler):
    @property
    def param_group_key(self) -> str:
        return "lr"

    def get_last_lr(self) -> list[Tensor | None]:
        return self.get_last_value()

    def get_lr(self) -> list[Tensor | None]:
        return self.get()


class _Formula(LRScheduler):
    """A scheduler whose arguments are the fields of a dataclass."""

    def __post_init__(self) -> None:
        given = vars(self)
        for name in _LENGTHS:
            if given.get(name) is not None and given[name] <= 0 and type(self) is not ConstantLR:
                raise InputError(f"{name} must be above 0, not {given[name]}")
        tags = self.param_group_tags
        super().__init__(self.optimizer, given.get("total_iters"), param_group_tags=tags)


def _linear(start: float, end: float, fraction: float) -> float:
    return start + (end - start) * fraction


def _cosine(start: float, end: float, fraction: float) -> float:
    return _linear(end, start, (1 + math.cos(math.pi * fraction)) / 2)


def _choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(eq=False)
class ConstantLR(_Formula):
    optimizer: Optimizer
    learning_rate: float
    total_iters: int | None = None
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        return self.learning_rate


@dataclass(eq=False)
class PolynomialLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    end_learning_rate: float
    total_iters: int
    power: float = 1.0
    cycle: bool = False  # the vendor's package takes it, and its schedule ends all the same
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        left = 1 - self.steps / self.total_iters
        height = left**self.power if left > 0 else 0
        return _linear(self.end_learning_rate, self.initial_learning_rate, height)


class LinearLR(PolynomialLR):
    def __init__(
        self,
        optimizer: Optimizer,
        initial_learning_rate: float,
        end_learning_rate: float,
        total_iters: int,
        cycle: bool = False,
        param_group_tags: Tags = None,
    ) -> None:
        rates = initial_learning_rate, end_learning_rate
        super().__init__(optimizer, *rates, total_iters, 1.0, cycle, param_group_tags)


@dataclass(eq=False)
class ExponentialLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    total_iters: int
    decay_rate: float
    staircase: bool = False
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        time = self.steps / self.total_iters
        time = math.floor(time) if self.staircase else time
        return self.initial_learning_rate * math.pow(self.decay_rate, time)


@dataclass(eq=False)
class InverseExponentialTimeDecayLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    step_exponent: int
    total_iters: int
    decay_rate: float
    staircase: bool = False
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        time = math.pow(self.steps, self.step_exponent) / self.total_iters
        time = math.floor(time) if self.staircase else time
        return self.initial_learning_rate / (1 + self.decay_rate * time)


@dataclass(eq=False)
class InverseSquareRootDecayLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float = 1.0
    scale: float = 1.0
    warmup_steps: int = 1
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        time = max(self.steps, self.warmup_steps) or 1
        return self.initial_learning_rate * self.scale / math.sqrt(time)


@dataclass(eq=False)
class CosineDecayLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    end_learning_rate: float
    total_iters: int
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        done = min(self.steps / self.total_iters, 1)
        return _cosine(self.initial_learning_rate, self.end_learning_rate, done)


@dataclass(eq=False)
class CosineAnnealingLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    T_max: int
    eta_min: float = 0.0
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        return _cosine(self.initial_learning_rate, self.eta_min, self.steps / self.T_max)


@dataclass(eq=False)
class CosineAnnealingWarmRestarts(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    T_0: int
    T_mult: int = 1
    eta_min: float = 0.0
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        if self.T_mult != 1:
            raise InputError(f"T_mult must be 1, not {self.T_mult}")
        return _cosine(self.initial_learning_rate, self.eta_min, self.steps % self.T_0 / self.T_0)


@dataclass(eq=False)
class StepLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    step_size: int
    gamma: float
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        return self.initial_learning_rate * self.gamma ** (self.steps // self.step_size)


@dataclass(eq=False)
class MultiStepLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    gamma: float
    milestones: Sequence[int]
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        passed = sum(milestone <= self.steps for milestone in self.milestones)
        return self.initial_learning_rate * self.gamma**passed


@dataclass(eq=False)
class MultiplicativeLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    coefficient: float
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        return self.initial_learning_rate * self.coefficient**self.steps


@dataclass(eq=False)
class LambdaLR(_Formula):
    """A subclass gives the functions. Each result is scaled by the rate, and all are multiplied."""

    optimizer: Optimizer
    initial_learning_rate: float
    param_group_tags: Tags = None

    def set_value_lambda(self) -> list[Callable[[Tensor], Any]]:
        return [lambda step: step / 30, lambda step: torch.pow(0.95, step)]

    def _get_closed_form(self) -> float:
        factors = (float(function(self.last_epoch)) for function in self.set_value_lambda())
        return math.prod(self.initial_learning_rate * factor for factor in factors)


@dataclass(eq=False)
class CyclicLR(_Formula):
    optimizer: Optimizer
    base_lr: float
    max_lr: float
    step_size_up: int = 2000
    step_size_down: int | None = None
    mode: str = "triangular"
    gamma: float = 1.0
    scale_mode: str = "cycle"  # `mode` decides it
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        up = self.step_size_up
        down = self.step_size_down = self.step_size_down or up
        cycles, place = divmod(self.steps, up + down)
        _choice("mode", self.mode, ("triangular", "triangular2", "exp_range"))
        peak = 0.5**cycles if self.mode == "triangular2" else 1.0
        if self.mode == "exp_range":
            peak = self.gamma**self.steps
        return _linear(self.base_lr, self.max_lr, peak * min(place / up, 1 - (place - up) / down))


@dataclass(eq=False)
class OneCycleLR(_Formula):
    optimizer: Optimizer
    initial_learning_rate: float
    max_lr: float
    total_steps: int = 1000
    pct_start: float = 0.3
    final_div_factor: float = 1e4
    three_phase: bool = False
    anneal_strategy: str = "cos"
    param_group_tags: Tags = None

    def _get_closed_form(self) -> float:
        _choice("anneal_strategy", self.anneal_strategy, ("cos", "linear"))
        first, rise = self.initial_learning_rate, self.pct_start * self.total_steps - 1
        corners = [(0.0, first), (rise, self.max_lr), *[(2 * rise, first)] * self.three_phase]
        corners.append((self.total_steps - 1, first / self.final_div_factor))
        phase = sum(self.steps > step for step, _ in corners[1:-1])
        (start, before), (stop, after) = corners[phase : phase + 2]
        curve = _cosine if self.anneal_strategy == "cos" else _linear
        return curve(before, after, (self.steps - start) / (stop - start or 1))


class SequentialLR(LRScheduler):
    """Each scheduler starts from its own step 0 at its milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
        param_group_tags: Tags = None,
    ) -> None:
        self._schedulers, self._milestones = list(schedulers), [int(step) for step in milestones]
        if len(milestones) != len(schedulers) - 1 or self._milestones != sorted(milestones):
            raise InputError(
                f"{len(schedulers)} schedules need {len(schedulers) - 1} milestones in rising "
                f"order, not {self._milestones}"
            )
        super().__init__(optimizer, None, last_epoch, param_group_tags)

    def _seek(self, step: int) -> None:
        self.last_epoch = torch.tensor(step)
        for part, start in zip(self._parts(), [0, *self._milestones], strict=True):
            part._seek(max(step - start, 0))

    def _get_closed_form(self) -> Tensor | float:
        return self._parts()[bisect_right(self._milestones, self.steps)]._get_closed_form()


class PiecewiseConstantLR(SequentialLR):
    def __init__(
        self,
        optimizer: Optimizer,
        learning_rates: Sequence[float],
        milestones: Sequence[int],
        param_group_tags: Tags = None,
    ) -> None:
        lengths = dict(enumerate(stop - start for start, stop in pairwise([0, *milestones])))
        parts = [
            ConstantLR(optimizer, rate, lengths.get(number), param_group_tags)
            for number, rate in enumerate(learning_rates)
        ]
        super().__init__(optimizer, parts, milestones, param_group_tags=param_group_tags)


class ChainedLR(LRScheduler):
    """The first scheduler's rate, times each other's as a fraction of its initial rate."""

    def __init__(self, schedulers: Sequence[LRScheduler], param_group_tags: Tags = None) -> None:
        self._schedulers = list(schedulers)
        if not schedulers or not all(map(_initial_rate, schedulers[1:])):
            raise InputError("a chain needs a first scheduler, and an initial rate for each other")
        super().__init__(schedulers[0].optimizer, None, param_group_tags=param_group_tags)

    def _get_closed_form(self) -> float:
        rates = (float(part._get_closed_form()) for part in self._parts())
        return math.prod(rates) / math.prod(map(_initial_rate, self._parts()[1:]))


def _initial_rate(scheduler: Scheduler) -> float:
    return getattr(scheduler, "initial_learning_rate", getattr(scheduler, "initial_val", 0.0))


ChainedScheduler = ChainedLR
