"""Adam and its kin. Their state holds powers of the betas, where torch.optim's counts steps."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from waferlab.cosim.wse.cstorch.optim.optimizer import (
    Rule,
    Settings,
    State,
    average,
    average_square,
    zeros,
)

Betas = tuple[float, float]


def _powers(betas: Betas, steps_taken: float = 0) -> State:
    return {
        f"beta{number}_power": torch.tensor(float(beta) ** (steps_taken + 1))
        for number, beta in enumerate(betas, 1)
    }


def _moments(gradient: Tensor, state: State, betas: Betas) -> tuple[Tensor, Tensor]:
    return (
        average(state["exp_avg"], gradient, betas[0]),
        average_square(state["exp_avg_sq"], gradient, betas[1]),
    )


class _Adam(Rule):
    """`l2_regularization_rate` joins the gradient, and `weight_decay` acts on the weight."""

    def _first_state(self, weight: Tensor, group: Settings) -> State:
        state = zeros(weight, "exp_avg", "exp_avg_sq")
        if group["amsgrad"]:
            state |= zeros(weight, "max_exp_avg_sq")
        return state | _powers(group["betas"]) if group["correct_bias"] else state

    def _update(self, weight: Tensor, gradient: Tensor, state: State, group: Settings) -> None:
        if rate := group["l2_regularization_rate"]:
            gradient = gradient.add(weight, alpha=rate)
        mean, square = _moments(gradient, state, group["betas"])
        if group["amsgrad"]:
            square = state["max_exp_avg_sq"].clamp_(min=square)
        # As in the vendor's package, eps is added before the bias is corrected.
        change = mean / (square.sqrt() + group["eps"])
        if group["correct_bias"]:
            change *= (1 - state["beta2_power"]).sqrt() / (1 - state["beta1_power"])
            state["beta1_power"] *= group["betas"][0]
            state["beta2_power"] *= group["betas"][1]
        weight -= group["lr"] * (change + group["weight_decay"] * weight)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for group, weight in self._weights():
            if "step" in (state := self.state[weight]):  # saved by torch.optim
                state.update(_powers(group["betas"], float(state.pop("step"))))


class AdamW(_Adam):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        correct_bias: bool = True,
        amsgrad: bool = False,
    ) -> None:
        own = {"correct_bias": correct_bias, "amsgrad": amsgrad, "l2_regularization_rate": 0.0}
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, **own)


class Adam(_Adam):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
    ) -> None:
        own = {"correct_bias": True, "amsgrad": amsgrad, "weight_decay": 0.0}
        super().__init__(
            params, lr=lr, betas=betas, eps=eps, l2_regularization_rate=weight_decay, **own
        )

    def add_param_group(self, param_group: Settings) -> None:
        super().add_param_group(_coupled(param_group))

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        groups = [_coupled(group) for group in state_dict["param_groups"]]
        super().load_state_dict(state_dict | {"param_groups": groups})


def _coupled(group: Settings) -> Settings:
    """What a script or torch.optim calls Adam's weight decay is an L2 term."""
    if "weight_decay" not in group:
        return group
    return {"l2_regularization_rate": group["weight_decay"]} | group | {"weight_decay": 0.0}


class Adamax(Rule):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize
        )

    def _first_state(self, weight: Tensor, group: Settings) -> State:
        power = _powers(group["betas"])["beta1_power"]
        return zeros(weight, "exp_avg", "exp_inf") | {"beta1_power": power}

    def _update(self, weight: Tensor, gradient: Tensor, state: State, group: Settings) -> None:
        first, second = group["betas"]
        gradient = gradient + group["weight_decay"] * weight
        peak = state["exp_inf"].mul_(second).clamp_(min=gradient.abs() + group["eps"])
        mean = average(state["exp_avg"], gradient, first) / (1 - state["beta1_power"])
        weight -= group["lr"] * mean / peak
        state["beta1_power"] *= first


class Lamb(Rule):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0,
        adam: bool = False,
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, adam=adam)

    def _first_state(self, weight: Tensor, group: Settings) -> State:
        return zeros(weight, "exp_avg", "exp_avg_sq")

    def _update(self, weight: Tensor, gradient: Tensor, state: State, group: Settings) -> None:
        mean, square = _moments(gradient, state, group["betas"])
        change = mean / (square.sqrt() + group["eps"]) + group["weight_decay"] * weight
        size, stride = (torch.linalg.vector_norm(each) for each in (weight, change))
        if size and stride and not group["adam"]:
            change *= size.clamp(max=10) / stride
        weight -= group["lr"] * change
