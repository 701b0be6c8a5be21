"""What all sparsity algorithms do, and the one whose masks never change."""

import warnings
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

from waferlab.cosim.wse.cstorch.optim.optimizer import add_hook
from waferlab.cosim.wse.cstorch.sparse.masks import ScoreShaper, first_mask_method
from waferlab.cosim.wse.cstorch.sparse.schedules import (
    Constant,
    HyperParameterSchedule,
    make_hyperparam_schedule,
)
from waferlab.cosim.wse.cstorch.sparse.weights import SparseParameter, sparse_of, watch
from waferlab.cosim.wse.cstorch.stepping import on_memoryx
from waferlab.firmware.errors import InputError

Hook = Callable[["SparsityAlgorithm", str, Any], None]


class _Levels(dict[Tensor, HyperParameterSchedule]):
    """The schedule of each parameter's sparsity."""

    default: HyperParameterSchedule | None = None

    def __missing__(self, _parameter: Tensor) -> HyperParameterSchedule:
        if self.default is None:
            raise InputError("no sparsity is given for one of the parameters")
        return self.default


class SparsityAlgorithm(ABC):
    autoupdate = True  # whether the optimizer's step calls `update`
    score_shaper: ScoreShaper | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "update" in vars(cls):
            cls.update = on_memoryx(cls.update)  # type: ignore[method-assign]

    def __init__(self, sparsity: Any, init_method: Any = "random") -> None:
        self.sparsity = _Levels()
        if isinstance(sparsity, Mapping) and any(isinstance(key, Tensor) for key in sparsity):
            self.sparsity.update({key: _level(each) for key, each in sparsity.items()})
        elif sparsity is not None:
            self.sparsity.default = _level(sparsity)
        self._init_method = first_mask_method(init_method)
        self.sparse_params: dict[str, SparseParameter] = {}
        self._optimizer: Optimizer | None = None
        self._target_hooks: OrderedDict[int, Hook] = OrderedDict()
        self._computed_hooks: OrderedDict[int, Hook] = OrderedDict()

    @abstractmethod
    def update(self, optimizer: Optimizer | None = None) -> None: ...

    @property
    def num_sparse_params(self) -> int:
        return len(self.sparse_params)

    def apply(self, obj: nn.Module | Optimizer) -> None:
        if isinstance(obj, nn.Module):
            self.sparsify_module(obj)
        elif isinstance(obj, Optimizer):
            self.sparsify_optimizer(obj)
        else:
            raise InputError(f"sparsity applies to a module or an optimizer, not to {obj!r}")

    def sparsify_module(self, module: nn.Module) -> None:
        before = self.num_sparse_params
        for prefix, part in module.named_modules():
            for name, parameter in list(part.named_parameters(prefix, recurse=False)):
                dense = any(getattr(each, "requires_dense", False) for each in (part, parameter))
                if not dense and not sparse_of(parameter):
                    self.sparsify_parameter(part, name, parameter)
            if part is module or any(map(sparse_of, part.parameters(recurse=False))):
                watch(part)
        if self.num_sparse_params == before:
            warnings.warn(f"nothing in {type(module).__name__} was made sparse", stacklevel=2)

    def sparsify_parameter(self, module: nn.Module, name: str, param: Tensor) -> None:
        draw = partial(self._first_mask, sparsity=self._first_sparsity(param))
        self._adopt(SparseParameter(module, name, draw, self._wants_dense_gradient))

    def sparsify_optimizer(self, optimizer: Optimizer) -> None:
        if self._optimizer not in (None, optimizer):
            raise InputError("a sparsity algorithm follows the steps of one optimizer only")
        if self._optimizer is None:
            self._optimizer = optimizer
            optimizer.register_step_pre_hook(self._before_step)
            optimizer.register_step_post_hook(self._after_step)

    def get_sparse_params(self, obj: Tensor | nn.Module | Optimizer | None) -> Any:
        """A parameter's `SparseParameter`, or a list of ours in a module or an optimizer."""
        if isinstance(obj, Tensor):
            return sparse_of(obj)
        if obj is None:
            return list(self.sparse_params.values())
        groups = obj.param_groups if isinstance(obj, Optimizer) else [{"params": obj.parameters()}]
        ours = {weight.param: weight for weight in self.sparse_params.values()}
        return [ours[each] for group in groups for each in group["params"] if each in ours]

    def initialize(self) -> None:
        for weight in self.sparse_params.values():
            weight.initialize()

    def register_target_sparsity_hook(self, hook: Hook) -> Any:
        return add_hook(self._target_hooks, hook)

    def register_computed_sparsity_hook(self, hook: Hook) -> Any:
        return add_hook(self._computed_hooks, hook)

    def state_dict(self) -> Any:
        """The masks are not here, but in the model's state."""
        return {}

    def load_state_dict(self, state_dict: Any) -> None:  # noqa: B027 (there is no state)
        pass

    def prune(self, optimizer: Optimizer | None) -> None:
        """Set the pruned weights to zero, and what the optimizer keeps for them."""
        for weight in self.get_sparse_params(optimizer):
            weight.prepare()
            parameter = weight.param
            state = optimizer.state[parameter].values() if optimizer and parameter.ndim else ()
            for each in state:
                alike = isinstance(each, Tensor) and each.shape == parameter.shape
                if alike and not getattr(each, "requires_dense", False):
                    weight.prune(each)

    def _adopt(self, weight: SparseParameter) -> None:
        name = weight.name
        while name in self.sparse_params:  # it was applied to several modules, one by one
            name += "'"
        self.sparse_params[name] = weight

    def _first_sparsity(self, parameter: Tensor) -> Tensor:
        return self.sparsity[parameter](0).clamp(0, 1)

    def _first_mask(self, parameter: Tensor, sparsity: Tensor) -> Tensor:
        return self._init_method(parameter, sparsity, self.score_shaper)

    def _wants_dense_gradient(self) -> bool:
        return False

    def _before_step(self, optimizer: Optimizer, *_: object) -> None:
        if not self.get_sparse_params(optimizer):
            raise InputError("this optimizer has no sparse weight: call model.apply(sparsity) too")
        self.prune(optimizer)

    def _after_step(self, optimizer: Optimizer, *_: object) -> None:
        self.prune(optimizer)
        if self.autoupdate:
            self.update(optimizer)


def _level(sparsity: Any) -> HyperParameterSchedule:
    schedule = make_hyperparam_schedule(sparsity)
    if isinstance(schedule, Constant) and not 0 <= schedule.value < 1:
        raise InputError(f"sparsity must be at least 0 and below 1, not {schedule.value}")
    return schedule


class Static(SparsityAlgorithm):
    def __init__(self, sparsity: float | None = None, **options: Any) -> None:
        super().__init__(sparsity, **options)
        if not isinstance(self.sparsity.default, Constant | None):
            raise InputError(f"Static needs one number as its sparsity, not {sparsity!r}")
        self.sparsity_level = sparsity

    def update(self, optimizer: Optimizer | None = None) -> None:
        for hook in (*self._target_hooks.values(), *self._computed_hooks.values()):
            hook(self, "*", self.sparsity_level)
