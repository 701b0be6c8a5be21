"""`cstorch.trace`: a function is recorded once, and run on the cluster in each call."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import torch
from torch.nn import Module
from torch.nn.parameter import is_lazy

from waferlab.cosim.run import messages
from waferlab.cosim.wse.cstorch import precision
from waferlab.cosim.wse.cstorch.backend import Backend, required_backend
from waferlab.cosim.wse.cstorch.flags import backends
from waferlab.cosim.wse.cstorch.losses import Losses, total
from waferlab.cosim.wse.cstorch.nests import outline
from waferlab.cosim.wse.cstorch.sparse.weights import prepare_step
from waferlab.cosim.wse.cstorch.step import Step
from waferlab.cosim.wse.cstorch.stepping import Call, is_tracing
from waferlab.cosim.wse.cstorch.surroundings import surroundings
from waferlab.firmware.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

KEPT_STEPS = 16  # of one function
SUSPICIOUS_TRACES = 8


def trace(step_fn: Callable[P, R]) -> Callable[P, R]:
    """On the CPU back end the function just runs."""
    steps = _Steps()

    @wraps(step_fn)
    def traced(*arguments: P.args, **keywords: P.kwargs) -> R:
        if is_tracing():
            return step_fn(*arguments, **keywords)
        backend = required_backend()
        if backend.is_cpu:
            with Losses() as losses:
                result = step_fn(*arguments, **keywords)
            backend.loss = total(losses.found)
            return result
        prepare_step()
        call = Call(step_fn, arguments, keywords)
        return cast(R, steps.for_call(call, backend).run(call))

    return traced


class _Steps:
    """Those of one function, with the one that was last used at the end."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Step] = {}
        self._traces = 0

    def for_call(self, call: Call, backend: Backend) -> Step:
        near = [each for each in surroundings(call).values() if isinstance(each, Module)]
        models = [*dict.fromkeys([*backend.models, *near])]
        given = outline((call.arguments, *sorted(call.keywords.items())))
        key = backend, given, *map(_state, models), _modes()
        step = self._kept.pop(key, None)
        always = backends.csx.debug.retrace_every_iteration
        if always or not (step and step.still_fits(call)):
            step = Step(call, models, backend)
            self._traces += 1
            if self._traces == SUSPICIOUS_TRACES and not always:
                messages.warn(
                    f"the step has been traced {self._traces} times, which is slow. Give it its "
                    f"tensors as arguments, and keep its other arguments the same{messages.site()}"
                )
        self._kept[key] = step
        if len(self._kept) > KEPT_STEPS:
            del self._kept[next(iter(self._kept))]
        return step


def _state(model: Module) -> Hashable:
    tensors = [*model.parameters(), *model.buffers()]
    if any(map(is_lazy, tensors)):
        raise InputError(
            "a lazy module has no weights yet: call the plain model once before a step"
        )
    # The tensors themselves keep their numbers from being used again. Equal numbers come first,
    # so a comparison never reaches their values.
    kept = [(id(each), each.requires_grad, each.shape, each.dtype, each) for each in tensors]
    return *((each, each.training) for each in model.modules()), *kept


def _modes() -> tuple[Any, ...]:
    autocast = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu")
    return torch.is_grad_enabled(), autocast, precision.get_floating_point_dtype()
