"""Closures: the functions that may read a step's values, and so wait for its end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import ParamSpec

from waferlab.cosim.wse.cstorch.nests import map_tensors
from waferlab.cosim.wse.cstorch.stepping import ON_MEMORYX, Call, on_memoryx

P = ParamSpec("P")


@dataclass
class _Step:
    is_checkpoint: bool
    queue: list[Call] = field(default_factory=list)


_steps: list[_Step] = []  # an evaluation's lie above that of the training step which holds it


@contextmanager
def one_step(*, is_checkpoint: bool, runs: bool = True) -> Iterator[None]:
    """The closures that are called meanwhile run at its end, if it comes to one."""
    _steps.append(step := _Step(is_checkpoint))
    try:
        yield
        for function, arguments, keywords in step.queue if runs else ():
            function(*arguments, **keywords)
    finally:
        _steps[:] = [each for each in _steps if each is not step]


@on_memoryx
def enqueue(call: Call, only_at_checkpoints: bool) -> None:
    if not _steps:
        call.function(*call.arguments, **call.keywords)
    elif _steps[-1].is_checkpoint or not only_at_checkpoints:
        arguments = tuple(map(_snapshot, call.arguments))
        keywords = {name: _snapshot(value) for name, value in call.keywords.items()}
        _steps[-1].queue.append(Call(call.function, arguments, keywords))


def _snapshot(value: object) -> object:
    """A copy of any tensor, which may change before the step ends. The rest keeps its identity."""
    return map_tensors(lambda tensor: tensor.detach().clone(), value)


def _closure(function: Callable[P, object], only_at_checkpoints: bool) -> Callable[P, None]:
    @wraps(function)
    def later(*arguments: P.args, **keywords: P.kwargs) -> None:
        enqueue(Call(function, arguments, keywords), only_at_checkpoints)

    vars(later)[ON_MEMORYX] = True
    return later


def step_closure(closure: Callable[P, object]) -> Callable[P, None]:
    """A call of it runs at the end of the executor's step. Outside an executor it runs at once."""
    return _closure(closure, only_at_checkpoints=False)


def checkpoint_closure(closure: Callable[P, object]) -> Callable[P, None]:
    """Likewise, but an executor runs it only in its `checkpoint_steps`."""
    return _closure(closure, only_at_checkpoints=True)
