"""Algorithms that prune and regrow weights during training."""

from abc import abstractmethod
from os.path import commonprefix
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from waferlab.cosim.wse.cstorch.sparse import masks
from waferlab.cosim.wse.cstorch.sparse.algorithm import SparsityAlgorithm
from waferlab.cosim.wse.cstorch.sparse.schedules import (
    Constant,
    HyperParameterSchedule,
    make_hyperparam_schedule,
    make_update_schedule,
)
from waferlab.cosim.wse.cstorch.sparse.weights import SparseParameter, sparse_of
from waferlab.firmware.errors import InputError


class DynamicSparsityAlgorithm(SparsityAlgorithm):
    """A subclass gives `update_mask`. The weights start dense unless step 0 is an update step."""

    def __init__(self, sparsity: Any = None, update: Any = None, **options: Any) -> None:
        super().__init__(sparsity, **options)
        self.update_schedule = make_update_schedule(update)
        self.step = torch.tensor(0)
        self.starts_sparse = self.is_update_step
        self._first_levels: dict[HyperParameterSchedule, Tensor] = {}

    @abstractmethod
    def update_mask(self, p: Tensor, mask: Tensor, sparsity: Tensor) -> Tensor: ...

    @property
    def is_update_step(self) -> Tensor:
        return torch.as_tensor(self.update_schedule(self.step))

    @torch.no_grad()
    def update(self, optimizer: Optimizer | None = None) -> None:
        self.step = self.step + 1
        due = self.is_update_step
        levels = {schedule: schedule(self.step).clamp(0, 1) for schedule in self._schedules()}
        for hook in self._target_hooks.values():
            for schedule, names in self._schedules().items():
                hook(self, commonprefix(names) + "*", levels[schedule])  # noqa: RUF071
        for weight in self.get_sparse_params(optimizer):
            parameter = weight.param
            if parameter.grad is None and (optimizer or not parameter.requires_grad):
                continue
            if due:
                level = levels[self.sparsity[parameter]]
                weight.mask.copy_(self.update_mask(parameter, weight.mask, level))
            else:
                self._rest(weight)
            weight.dense_gradient = None
            for hook in self._computed_hooks.values():
                hook(self, weight.name, 1 - weight.mask.float().mean())
        for schedule in levels:
            schedule.update(due)
        if due:
            self.prune(optimizer)

    def state_dict(self) -> Any:
        states = {names[-1]: each.state_dict() for each, names in self._schedules().items()}
        return {"step": self.step, "sparsity": {k: state for k, state in states.items() if state}}

    def load_state_dict(self, state_dict: Any) -> None:
        if "step" not in state_dict:
            raise InputError(f"this is not the state of a {type(self).__name__}")
        self.step = torch.as_tensor(state_dict["step"])
        for schedule, names in self._schedules().items():
            if state := state_dict.get("sparsity", {}).get(names[-1]):
                schedule.load_state_dict(dict(state))

    def _rest(self, weight: SparseParameter) -> None:
        """Called in place of `update_mask` after the steps between updates."""

    def _schedules(self) -> dict[HyperParameterSchedule, list[str]]:
        """Each schedule of sparsity, with the weights that follow it."""
        found: dict[HyperParameterSchedule, list[str]] = {}
        for name, weight in self.sparse_params.items():
            found.setdefault(self.sparsity[weight.param], []).append(name)
        return found

    def _first_sparsity(self, parameter: Tensor) -> Tensor:
        schedule = self.sparsity[parameter]
        if schedule not in self._first_levels:
            self._first_levels[schedule] = super()._first_sparsity(parameter)
            schedule.update(self.starts_sparse)
        return self._first_levels[schedule]

    def _first_mask(self, parameter: Tensor, sparsity: Tensor) -> Tensor:
        if self.starts_sparse:
            return super()._first_mask(parameter, sparsity)
        return torch.ones_like(parameter, dtype=torch.bool)


class GMP(DynamicSparsityAlgorithm):
    """Gradual magnitude pruning: each update keeps the largest weights."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if isinstance(self.sparsity.default, Constant):
            raise InputError("GMP needs a sparsity that changes: use Static for a constant one")

    def update_mask(self, p: Tensor, mask: Tensor, sparsity: Tensor) -> Tensor:
        return masks.make_mask_topk_sparsity(p.abs(), sparsity)


class _Regrowing(DynamicSparsityAlgorithm):
    """Each update drops the smallest weights, and grows those with the highest `_promise`."""

    def __init__(self, drop_fraction: Any = 0.3, **options: Any) -> None:
        super().__init__(**options)
        self.drop_fraction = drop = make_hyperparam_schedule(drop_fraction)
        if isinstance(drop, Constant) and not 0 <= drop.value <= 1:
            raise InputError(f"drop_fraction must be from 0 to 1, not {drop.value}")

    @abstractmethod
    def _promise(self, parameter: Tensor) -> Tensor: ...

    def update_mask(self, p: Tensor, mask: Tensor, sparsity: Tensor) -> Tensor:
        fraction, shaper = self.drop_fraction(self.step).clamp(0, 1), self.score_shaper
        kept, count = masks.make_mask_drop_minimum(p.abs(), mask, fraction, shaper)
        return masks.make_mask_grow_maximum(self._promise(p), kept, sparsity, count, shaper)

    def update(self, optimizer: Optimizer | None = None) -> None:
        super().update(optimizer)
        self.drop_fraction.update(self.is_update_step)

    def state_dict(self) -> Any:
        own = self.drop_fraction.state_dict()
        return super().state_dict() | ({"drop_fraction": own} if own else {})

    def load_state_dict(self, state_dict: Any) -> None:
        super().load_state_dict(state_dict)
        if state := state_dict.get("drop_fraction"):
            self.drop_fraction.load_state_dict(dict(state))


class SET(_Regrowing):
    """Sparse evolutionary training: weights regrow at random."""

    def _promise(self, parameter: Tensor) -> Tensor:
        return torch.rand_like(parameter)

    def _rest(self, weight: SparseParameter) -> None:
        self._promise(weight.param)  # the vendor's draws in every step, so a seed means the same


class RigL(_Regrowing):
    """Weights regrow where the gradient is largest, so an update needs all of the gradient."""

    def __init__(
        self,
        drop_fraction: Any = 0.3,
        balance_in_groups: int | None = None,
        balance_out_groups: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(drop_fraction, **options)
        if balance_in_groups and balance_out_groups:
            raise InputError("give balance_in_groups or balance_out_groups, not both")
        if balance_in_groups:
            self.score_shaper = masks.InputGroupScoreShaper(balance_in_groups)
        if balance_out_groups:
            self.score_shaper = masks.OutputGroupScoreShaper(balance_out_groups)

    def _wants_dense_gradient(self) -> bool:
        return bool(self.update_schedule(self.step + 1))

    def _promise(self, parameter: Tensor) -> Tensor:
        weight = sparse_of(parameter)
        for gradient in (weight and weight.dense_gradient, parameter.grad):  # it may be assigned
            if isinstance(gradient, Tensor):
                return gradient.abs()
        raise InputError("RigL's update needs gradients: call it after loss.backward()")
