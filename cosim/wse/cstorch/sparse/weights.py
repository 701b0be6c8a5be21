"""A weight with its mask, and what an executor asks about them before each step.

The pruned elements of the parameter itself are kept at zero. So the forward pass does no masking,
and MemoryX finds nothing to send for them.
"""

from collections.abc import Callable
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn

from waferlab.cosim.wse.cstorch.stepping import is_tracing
from waferlab.firmware.errors import InputError

_numbers = count()
_all: WeakValueDictionary[int, "SparseParameter"] = WeakValueDictionary()


class SparseParameter:
    """The mask is the module's buffer `<name>_mask`, so that it is saved with the weights."""

    def __init__(
        self,
        module: nn.Module,
        name: str,
        draw: Callable[[Tensor], Tensor],
        wants_dense_gradient: Callable[[], bool],
    ) -> None:
        self.module, self.name = module, name
        self.wants_dense_gradient = wants_dense_gradient
        self.dense_gradient: Tensor | None = None
        self._draw, self._own_name = draw, name.rpartition(".")[2]
        self._mask_name = f"{self._own_name}_mask"
        self._drawn = self._used = self._hooked = False
        self.param: Tensor = getattr(module, self._own_name)
        module.register_buffer(self._mask_name, torch.ones_like(self.param, dtype=torch.bool))
        vars(self.param).update(_sparse_param=self, mask=self.mask)
        _all[next(_numbers)] = self

    @property
    def mask(self) -> Tensor:
        return self.module.get_buffer(self._mask_name)

    def initialize(self) -> None:
        """The first mask is drawn late, since it may depend on weights that are yet to load."""
        if not self._drawn:
            mask = self._draw(self.param.detach())
            if not (isinstance(mask, Tensor) and mask.shape == self.param.shape):
                raise InputError(f"init_method must give a mask of the shape of {self.name}")
            self.mask.copy_(mask)
            self._drawn = True

    def prepare(self) -> None:
        self.initialize()
        self._used = True
        self.prune(self.param)
        if self.param.requires_grad and not self._hooked:
            self.param.register_hook(self._receive)  # type: ignore[no-untyped-call]
            self._hooked = True

    def prune(self, tensor: Tensor) -> None:
        # Through `data`, or a backward pass that is still to come would take this for a change.
        tensor.data.masked_fill_(~self.mask, 0)

    def note_loading(self, has_mask: bool) -> None:
        self._drawn = has_mask or self._used

    def _receive(self, gradient: Tensor) -> Tensor | None:
        if is_tracing():
            return None
        so_far = self.param.grad
        if so_far is None or not so_far.any():  # it has been reset, by whichever `zero_grad`
            self.dense_gradient = None
        if self.wants_dense_gradient():
            earlier = self.dense_gradient
            self.dense_gradient = gradient + (0 if earlier is None else earlier)
        return gradient.masked_fill(~self.mask, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled weight keeps its zeros, and leaves the algorithm behind."""
        return type(None), ()


def sparse_of(parameter: Tensor | None) -> SparseParameter | None:
    return getattr(parameter, "_sparse_param", None)


def gradient_mask(parameter: Tensor) -> Tensor | None:
    """Where the coming step must work out this gradient. None means everywhere."""
    weight = sparse_of(parameter)
    return None if weight is None or weight.wants_dense_gradient() else weight.mask


def prepare_step() -> None:
    """Draw the masks that are still to be drawn, and set every pruned weight to zero."""
    for weight in list(_all.values()):
        weight.prepare()


def watch(module: nn.Module) -> None:
    """Keep the module's own sparse weights right outside an executor too."""
    module.register_forward_pre_hook(_before_forward)
    module.register_state_dict_pre_hook(_before_saving)  # type: ignore[no-untyped-call]
    module._register_load_state_dict_pre_hook(_before_loading, with_module=True)  # type: ignore[no-untyped-call]


def _within(module: nn.Module, recurse: bool) -> list[SparseParameter]:
    return [weight for each in module.parameters(recurse) if (weight := sparse_of(each))]


def _before_forward(module: nn.Module, _arguments: object) -> None:
    if not is_tracing():
        for weight in _within(module, recurse=True):  # attention calls no child's `forward`
            weight.prepare()


def _before_saving(module: nn.Module, _prefix: str, _keep_vars: bool) -> None:
    for weight in _within(module, recurse=False):
        weight.initialize()


def _before_loading(module: nn.Module, state: dict[str, Any], prefix: str, *_: object) -> None:
    for name, parameter in module.named_parameters(recurse=False):
        if (weight := sparse_of(parameter)) and weight.module is module:
            weight.note_loading(f"{prefix}{name}_mask" in state)
