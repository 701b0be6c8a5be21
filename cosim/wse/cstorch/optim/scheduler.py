"""The base of all schedulers. A schedule is a function of the step alone, so it resumes exactly."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from waferlab.cosim.wse.cstorch.optim.optimizer import Settings, as_set
from waferlab.cosim.wse.cstorch.optim.values import PerGroup, Values
from waferlab.cosim.wse.cstorch.stepping import is_tracing, on_memoryx
from waferlab.firmware.errors import InputError

Tags = str | Iterable[str | None] | None


def _for_memoryx(step: Callable[..., None]) -> Callable[..., None]:
    recorded = on_memoryx(step)

    @wraps(step)
    def stepping(self: "Scheduler", *arguments: Any, **keywords: Any) -> None:
        recorded(self, *arguments, **keywords)
        if is_tracing():
            self._values.note_traced_step()

    return stepping


class Scheduler(ABC):
    """A subclass names a setting of the parameter groups, and gives its value at `last_epoch`."""

    device = torch.device("cpu")
    _schedulers: "list[Any]"  # those that it is made of, if it has any

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "step" in vars(cls):
            cls.step = _for_memoryx(cls.step)  # type: ignore[method-assign]

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        total_iters: int | None,
        last_epoch: int = -1,
        param_group_tags: Tags = None,
    ) -> None:
        self.optimizer, self.total_iters = optimizer, total_iters
        self.param_group_tags: Any = None if param_group_tags is None else as_set(param_group_tags)
        if not any(map(self._governs, optimizer.param_groups)):
            raise InputError(f"no parameter group has any of the tags {param_group_tags!r}")
        for part in self._parts():
            if part.optimizer is not optimizer or part.param_group_tags != self.param_group_tags:
                raise InputError("schedulers that are joined need the same optimizer and tags")
        self._values = Values(optimizer, self.param_group_key)
        self._seek(last_epoch + 1)
        self._publish()

    @property
    @abstractmethod
    def param_group_key(self) -> str: ...

    @abstractmethod
    def _get_closed_form(self) -> Tensor | float: ...

    @_for_memoryx
    def step(self, *_arguments: object, **_keywords: object) -> None:
        if not getattr(self.optimizer, "step_skipped", False):
            self._seek(self.steps + 1)
        self._publish()

    @property
    def steps(self) -> int:
        return int(self.last_epoch)

    def get(self) -> PerGroup:
        """The value for each group, or None for a group that lacks the tags."""
        value = torch.as_tensor(self._get_closed_form(), dtype=torch.float32)
        groups = self.optimizer.param_groups
        return [value.clone() if self._governs(group) else None for group in groups]

    def get_last_value(self) -> PerGroup:
        return list(self._values.shown)

    def state_dict(self) -> dict[str, Any]:
        state = {k: v for k, v in vars(self).items() if k not in ("optimizer", "_values")}
        state["_last_value"] = self.get_last_value()
        if self._parts():
            state["_schedulers"] = [part.state_dict() for part in self._parts()]
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        saved = state_dict.get("_schedulers", [])
        if "last_epoch" not in state_dict or len(saved) != len(self._parts()):
            raise InputError(f"this is not the state of this {type(self).__name__}")
        for part, state in zip(self._parts(), saved, strict=True):
            part.load_state_dict(state)
        derived = ("_schedulers", "_last_value", "_step_count", "_get_called_within_step")
        vars(self).update({key: state_dict[key] for key in state_dict if key not in derived})
        self._seek(self.steps)
        self._publish()

    def _parts(self) -> "list[Scheduler]":
        return getattr(self, "_schedulers", [])

    def _seek(self, step: int) -> None:
        self.last_epoch = torch.tensor(step)
        for part in self._parts():
            part._seek(step)

    def _governs(self, group: Settings) -> bool:
        wanted = self.param_group_tags
        return wanted is None or not wanted.isdisjoint(as_set(group.get("tags")))

    def _publish(self) -> None:
        self._values.publish(self.get())
