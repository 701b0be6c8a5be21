"""Loss scaling, which keeps small gradients within the range of f16."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.optim import Optimizer

from waferlab.cosim.wse.cstorch.losses import UNSCALED
from waferlab.cosim.wse.cstorch.stepping import on_memoryx
from waferlab.firmware.errors import InputError

_COUNTS = "steps_since_rescale", "overflows_since_rescale", "num_skipped_steps"


class GradScaler:
    """Multiplies the loss by `loss_scale`, and divides the gradients by it.

    A "dynamic" scale skips any step whose gradients overflow. It halves when more than
    `overflow_tolerance` of the steps since it last changed were skipped, and doubles when it has
    stood for more than `steps_per_increase` steps.
    """

    def __init__(
        self,
        loss_scale: str | float | None = None,
        init_scale: float | None = None,
        steps_per_increase: int | None = None,
        min_loss_scale: float | None = None,
        max_loss_scale: float | None = None,
        overflow_tolerance: float = 0.0,
        max_gradient_norm: float | None = None,
    ) -> None:
        self.dynamic = loss_scale == "dynamic"
        self._limits = min_loss_scale or 2.0**-14, max_loss_scale or 2.0**15
        start = min(init_scale or 2.0**15, self._limits[1]) if self.dynamic else loss_scale or 1.0
        if isinstance(start, str) or not start > 0:
            raise InputError(f'a loss scale is "dynamic" or a positive number, not {start!r}')
        # A traced step reads this tensor, so it is only ever changed in place.
        self._scale = torch.tensor(float(start))
        self._counts = {name: torch.tensor(0) for name in _COUNTS}
        self._patience, self._tolerance = steps_per_increase or 2000, overflow_tolerance
        self._max_gradient_norm = max_gradient_norm if self.dynamic else None
        self._unscaled: set[Optimizer] = set()
        self._overflowed = False

    def get_scale(self) -> torch.Tensor:
        return self._scale

    def get_num_skipped_steps(self) -> torch.Tensor:
        return self._counts["num_skipped_steps"]

    def scale(self, loss: torch.Tensor) -> torch.Tensor:
        scaled = loss.float() * self._scale
        vars(scaled)[UNSCALED] = loss
        return scaled

    @on_memoryx
    def unscale_(self, optimizer: Optimizer) -> None:
        if optimizer not in self._unscaled:
            self._unscaled.add(optimizer)
            for weight in _weights([optimizer]):
                if weight.grad is not None:
                    weight.grad.div_(self._scale)
                    self._overflowed |= self.dynamic and not weight.grad.isfinite().all()

    @on_memoryx
    def step(self, optimizer: Optimizer, *arguments: Any, **keywords: Any) -> Any:
        self.unscale_(optimizer)
        vars(optimizer)["step_skipped"] = self._overflowed  # its schedulers then stand still
        if self._overflowed:
            return None
        if self._max_gradient_norm:
            clip_grad_norm_(_weights([optimizer]), self._max_gradient_norm)
        return optimizer.step(*arguments, **keywords)

    @on_memoryx
    def update(self) -> None:
        if self.dynamic:
            self._rescale()
        self._unscaled.clear()
        self._overflowed = False

    def state_dict(self) -> dict[str, Any]:
        if not self.dynamic:
            return {"loss_scale": self._scale.item()}
        return {name: each.clone() for name, each in self._state().items()}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The vendor's CPU back end saves an empty state, which changes nothing."""
        for name, tensor in self._state().items():
            if name in state_dict:
                tensor.fill_(state_dict[name])

    def _state(self) -> dict[str, torch.Tensor]:
        return {"loss_scale": self._scale, **self._counts}

    def _rescale(self) -> None:
        steps, overflows, skipped = self._counts.values()
        steps += 1
        overflows += self._overflowed
        skipped += self._overflowed
        is_too_large = bool(overflows / steps > self._tolerance)
        if is_too_large or steps > self._patience:
            self._scale.mul_(0.5 if is_too_large else 2).clamp_(*self._limits)
            steps.zero_()
            overflows.zero_()


def optimizer_step(
    loss: torch.Tensor,
    optimizer: Optimizer | Sequence[Optimizer],
    grad_scaler: GradScaler,
    max_gradient_norm: float | None = None,
    max_gradient_value: float | None = None,
) -> None:
    """The backward pass, any clipping, the update and `zero_grad`, with the loss scaled."""
    limits = [each for each in (max_gradient_norm, max_gradient_value) if each is not None]
    if len(limits) > 1 or min(limits, default=0) < 0:
        raise InputError("give max_gradient_norm or max_gradient_value, and not a negative one")
    optimizers = optimizer if isinstance(optimizer, Sequence) else [optimizer]
    torch.autograd.backward(grad_scaler.scale(loss))
    for each in optimizers:
        grad_scaler.unscale_(each)
    if max_gradient_norm is not None:
        clip_grad_norm_(_weights(optimizers), max_gradient_norm)
    if max_gradient_value is not None:
        clip_grad_value_(_weights(optimizers), max_gradient_value)
    for each in optimizers:
        grad_scaler.step(each)
    grad_scaler.update()
    for each in optimizers:
        each.zero_grad()


def _weights(optimizers: Sequence[Optimizer]) -> list[torch.Tensor]:
    return [p for each in optimizers for group in each.param_groups for p in group["params"]]
