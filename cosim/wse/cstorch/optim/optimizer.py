"""The base of all optimizers, which moves their steps out of a trace and on to MemoryX."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT
from torch.utils.hooks import RemovableHandle

from waferlab.cosim.wse.cstorch.stepping import is_tracing, on_memoryx
from waferlab.firmware.errors import InputError

Settings = dict[str, Any]  # of a parameter group
State = dict[str, Tensor]  # of one parameter


def _for_memoryx(step: Callable[..., Any]) -> Callable[..., Any]:
    """`step` with PyTorch's hooks round it, since those must run on MemoryX too."""
    recorded = on_memoryx(torch.optim.Optimizer.profile_hook_step(step))

    @wraps(step)
    def stepping(self: "Optimizer", *arguments: Any, **keywords: Any) -> Any:
        if type(self).step is not stepping:  # through super(), where the hooks have run already
            return step(self, *arguments, **keywords)
        closure = arguments[0] if arguments else keywords.get("closure")
        if not (is_tracing() and callable(closure)):
            return recorded(self, *arguments, **keywords)
        loss = closure()  # it runs the model, which is the wafers' work
        recorded(self, *arguments[1:], **{k: v for k, v in keywords.items() if k != "closure"})
        return loss

    vars(stepping)["hooked"] = True  # or PyTorch would add its hooks again, outside ours
    return stepping


class Optimizer(torch.optim.Optimizer, ABC):
    """A subclass makes its state in `preinitialize`, and updates the weights in `step`."""

    step_skipped = False  # set by the loss scaler when a gradient overflowed

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not getattr(cls.step, "hooked", False):
            cls.step = _for_memoryx(cls.step)  # type: ignore[method-assign]

    def __init__(self, params: ParamsT, defaults: Settings, enable_global_step: bool = False):
        super().__init__(params, defaults)
        self._before_zero_grad: OrderedDict[int, Callable[..., Any]] = OrderedDict()
        self._after_zero_grad: OrderedDict[int, Callable[..., Any]] = OrderedDict()
        self.preinitialize()
        if enable_global_step:
            for _, weight in self._weights():
                self.state[weight]["step"] = torch.tensor(0.0)

    @abstractmethod
    def preinitialize(self) -> None: ...

    @abstractmethod
    def step(self, closure: Callable[[], Any] | None = None) -> Any: ...

    def add_param_group(self, param_group: Settings) -> None:
        super().add_param_group(param_group)
        if tags := param_group.get("tags"):
            param_group["tags"] = as_set(tags)

    def increment_global_step(self, p: Tensor) -> Tensor:
        if "step" not in self.state[p]:
            raise InputError("this optimizer counts no steps: give it enable_global_step=True")
        count: Tensor = self.state[p]["step"]
        return count.add_(1)

    @on_memoryx
    def zero_grad(self, *arguments: Any, **keywords: Any) -> None:
        for hook in self._before_zero_grad.values():
            arguments, keywords = hook(self, arguments, keywords) or (arguments, keywords)
        super().zero_grad(*arguments, **keywords)
        for hook in self._after_zero_grad.values():
            hook(self, arguments, keywords)

    def register_zero_grad_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._before_zero_grad, hook)

    def register_zero_grad_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._after_zero_grad, hook)

    def apply(self, f: Any) -> Any:
        """Call `f` with this optimizer, or the `apply` of something such as a sparsity."""
        return f(self) if callable(f) else f.apply(self)

    def visit_state(self, fn: Callable[[Tensor], Tensor | None]) -> None:
        for state in self.state.values():
            state.update({k: new for k, old in state.items() if (new := fn(old)) is not None})

    def _weights(self) -> Iterator[tuple[Settings, Tensor]]:
        return ((group, weight) for group in self.param_groups for weight in group["params"])


class Rule(Optimizer):
    """An optimizer that treats each parameter by itself."""

    def __init__(self, params: ParamsT, **defaults: Any) -> None:
        for name, value in defaults.items():
            if name == "betas" and not all(0 <= beta < 1 for beta in value):
                raise InputError(f"betas must be at least 0 and below 1, not {value}")
            if isinstance(value, int | float) and not value >= 0:
                raise InputError(f"{name} must be at least 0, not {value}")
        super().__init__(params, defaults)

    @abstractmethod
    def _first_state(self, weight: Tensor, group: Settings) -> State: ...

    @abstractmethod
    def _update(self, weight: Tensor, gradient: Tensor, state: State, group: Settings) -> None: ...

    def preinitialize(self) -> None:
        for group, weight in self._weights():
            self.state[weight] = self._first_state(weight, group) | self.state[weight]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group, weight in self._weights():
                if weight.grad is not None:
                    if not self.state[weight]:  # its group was added later
                        self.state[weight] = self._first_state(weight, group)
                    gradient = weight.grad.to_dense()
                    gradient = -gradient if group.get("maximize") else gradient
                    self._update(weight, gradient, self.state[weight], group)
        return loss

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        groups = [self.defaults | group for group in state_dict["param_groups"]]
        super().load_state_dict(state_dict | {"param_groups": groups})
        numbers = (number for group in groups for number in group["params"])
        for number, (_, weight) in zip(numbers, self._weights(), strict=True):
            # PyTorch casts state to the weight's type, and 0.999 is 1 in bf16.
            for name, value in state_dict["state"].get(number, {}).items():
                if name.endswith("_power"):
                    self.state[weight][name] = value.clone()
        self.preinitialize()  # torch.optim saves nothing for a weight that has had no gradient


def add_hook(hooks: OrderedDict[int, Any], hook: Callable[..., Any]) -> RemovableHandle:
    handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    return handle


def as_set(tags: Any) -> set[str | None]:
    return set(tags) if isinstance(tags, list | tuple | set) else {tags}


def zeros(weight: Tensor, *names: str) -> State:
    return {name: torch.zeros_like(weight) for name in names}


def average(mean: Tensor, value: Tensor, decay: float) -> Tensor:
    """Take `value` into a moving average."""
    return mean.mul_(decay).add_(value, alpha=1 - decay)


def average_square(mean: Tensor, value: Tensor, decay: float) -> Tensor:
    return mean.mul_(decay).addcmul_(value, value, value=1 - decay)
