"""Gradient descent, and its variants that keep one moment or none."""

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
from waferlab.firmware.errors import InputError


class SGD(Rule):
    def __init__(
        self,
        params: ParamsT,
        lr: float,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        maximize: bool = False,
    ) -> None:
        if nesterov and (dampening or not momentum):
            raise InputError("nesterov needs a momentum above 0, and no dampening")
        inertia = {"momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(params, lr=lr, weight_decay=weight_decay, maximize=maximize, **inertia)

    def _first_state(self, weight: Tensor, group: Settings) -> State:
        return zeros(weight, "momentum_buffer") if group["momentum"] else {}

    def _update(self, weight: Tensor, gradient: Tensor, state: State, group: Settings) -> None:
        change = gradient + group["weight_decay"] * weight
        if momentum := group["momentum"]:
            speed = state["momentum_buffer"].mul_(momentum)
            speed.add_(change, alpha=1 - group["dampening"])
            change = change.add(speed, alpha=momentum) if group["nesterov"] else speed
        weight -= group["lr"] * change


class Adagrad(Rule):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-6,
        maximize: bool = False,
    ) -> None:
        own = {"lr_decay": lr_decay, "initial_accumulator_value": initial_accumulator_value}
        super().__init__(
            params, lr=lr, weight_decay=weight_decay, eps=eps, maximize=maximize, **own
        )

    def _first_state(self, weight: Tensor, group: Settings) -> State:
        start = torch.full_like(weight, group["initial_accumulator_value"])
        return {"sum": start, "step": torch.tensor(0.0)}

    def _update(self, weight: Tensor, gradient: Tensor, state: State, group: Settings) -> None:
        gradient = gradient + group["weight_decay"] * weight
        size = state["sum"].addcmul_(gradient, gradient).sqrt() + group["eps"]
        weight -= group["lr"] / (1 + state["step"] * group["lr_decay"]) * gradient / size
        state["step"] += 1


class Adadelta(Rule):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        maximize: bool = False,
    ) -> None:
        if rho > 1:
            raise InputError(f"rho must be at most 1, not {rho}")
        super().__init__(
            params, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize
        )

    def _first_state(self, weight: Tensor, group: Settings) -> State:
        return zeros(weight, "square_avg", "acc_delta")

    def _update(self, weight: Tensor, gradient: Tensor, state: State, group: Settings) -> None:
        gradient = gradient + group["weight_decay"] * weight
        square = average_square(state["square_avg"], gradient, group["rho"])
        change = gradient * ((state["acc_delta"] + group["eps"]) / (square + group["eps"])).sqrt()
        average_square(state["acc_delta"], change, group["rho"])
        weight -= group["lr"] * change


class RMSprop(Rule):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
    ) -> None:
        own = {"alpha": alpha, "momentum": momentum, "centered": centered}
        super().__init__(params, lr=lr, eps=eps, weight_decay=weight_decay, **own)

    def _first_state(self, weight: Tensor, group: Settings) -> State:
        kept = {"momentum_buffer": group["momentum"], "grad_avg": group["centered"]}
        return zeros(weight, "square_avg", *(name for name in kept if kept[name]))

    def _update(self, weight: Tensor, gradient: Tensor, state: State, group: Settings) -> None:
        gradient = gradient + group["weight_decay"] * weight
        variance = average_square(state["square_avg"], gradient, group["alpha"])
        if group["centered"]:
            variance = variance - average(state["grad_avg"], gradient, group["alpha"]).square()
        change = gradient / (variance.sqrt() + group["eps"])
        if group["momentum"]:
            change = state["momentum_buffer"].mul_(group["momentum"]).add_(change)
        weight -= group["lr"] * change


class Lion(Rule):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-4,
        betas: tuple[float, float] = (0.9, 0.99),
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, weight_decay=weight_decay)

    def _first_state(self, weight: Tensor, group: Settings) -> State:
        return zeros(weight, "exp_avg")

    def _update(self, weight: Tensor, gradient: Tensor, state: State, group: Settings) -> None:
        direction = average(state["exp_avg"].clone(), gradient, group["betas"][0]).sign()
        weight -= group["lr"] * (direction + group["weight_decay"] * weight)
        average(state["exp_avg"], gradient, group["betas"][1])
