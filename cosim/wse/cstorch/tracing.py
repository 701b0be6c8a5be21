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
from waferlab.cosim.wse.cstorch.mistakes import as_the_scripts
from waferlab.cosim.wse.cstorch.nests import leaves_of, outline
from waferlab.cosim.wse.cstorch.reach import Reach, Slot
from waferlab.cosim.wse.cstorch.sparse.weights import prepare_step
from waferlab.cosim.wse.cstorch.step import Step
from waferlab.cosim.wse.cstorch.stepping import Call, is_tracing
from waferlab.cosim.wse.cstorch.surroundings import Surroundings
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
        try:
            step = steps.for_call(call, backend)
        except Exception as error:
            raise as_the_scripts(error) from error.__cause__
        return cast(R, step.run(call))

    return traced


class _Steps:
    """Those of one function, with the one that was last used at the front."""

    def __init__(self) -> None:
        self._kept: list[tuple[Hashable, list[Module], Step]] = []
        self._carried: set[Slot] = set()
        self._traces = 0

    def for_call(self, call: Call, backend: Backend) -> Step:
        given = outline((call.arguments, *sorted(call.keywords.items())))
        always = backends.csx.debug.retrace_every_iteration
        cause = None
        for place, (key, models, step) in enumerate([] if always else self._kept):
            if key == _key(given, backend, models):
                if not (change := step.surroundings.change()):
                    self._kept.insert(0, self._kept.pop(place))
                    return step
                cause = cause or change
        reach = Reach([call.function, *leaves_of(call[1:]), *backend.models])
        models = [*dict.fromkeys([*backend.models, *reach.models])]
        key = _key(given, backend, models)
        step = Step(call, models, backend, Surroundings(reach, self._carried))
        self._carried.update(step.surroundings.kept)
        self._kept = [(key, models, step), *self._kept[: KEPT_STEPS - 1]]
        self._traces += 1
        if self._traces == SUSPICIOUS_TRACES and not always:
            messages.warn(
                f"the step has been traced {self._traces} times, which is slow, because "
                f"{cause or 'an argument or a model'} keeps changing. Give the step such a value "
                f"as a tensor among its arguments{messages.site()}"
            )
        return step


def _key(given: Hashable, backend: Backend, models: list[Module]) -> Hashable:
    return backend, len(backend.models), given, *map(_state, models), _modes()


def _state(model: Module) -> Hashable:
    weights = [*model.parameters()]
    if any(map(is_lazy, [*weights, *model.buffers()])):
        raise InputError(
            "a lazy module has no weights yet: call the plain model once before a step"
        )
    # The tensors themselves keep their numbers from being used again. Equal numbers come first,
    # so a comparison never reaches their values.
    kept = [(id(each), each.requires_grad, each.shape, each.dtype, each) for each in weights]
    return *((each, each.training, *_hooks(each)) for each in model.modules()), *kept


def _hooks(module: Module) -> list[int]:
    forward = *module._forward_pre_hooks, *module._forward_hooks
    return [*forward, *module._backward_pre_hooks, *module._backward_hooks]


def _modes() -> tuple[Any, ...]:
    autocast = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu")
    return torch.is_grad_enabled(), autocast, precision.get_floating_point_dtype()
