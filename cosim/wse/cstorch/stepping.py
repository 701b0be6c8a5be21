"""The part of a step that MemoryX does, in plain eager PyTorch, after the wafers' part."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")

ON_MEMORYX = "on_memoryx"  # the attribute of a function whose body is never traced


class Call(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


Recorder = Callable[[Call], Any]

_recorders: list[Recorder] = []


def is_tracing() -> bool:
    return bool(_recorders)


@contextmanager
def recording(recorder: Recorder) -> Iterator[None]:
    """Meanwhile `recorder` is given each call of an `on_memoryx` function, in place of it."""
    _recorders.append(recorder)
    try:
        yield
    finally:
        _recorders.pop()


def on_memoryx(function: Callable[P, R]) -> Callable[P, R]:
    """Outside a trace the function just runs. Inside one, it is noted and runs in every step.

    A traced tensor among its arguments is then replaced by its value in that step.
    """

    @wraps(function)
    def run_or_record(*arguments: P.args, **keywords: P.kwargs) -> R:
        if _recorders:
            pending: R = _recorders[-1](Call(function, arguments, keywords))
            return pending
        return function(*arguments, **keywords)

    vars(run_or_record)[ON_MEMORYX] = True
    return run_or_record


class _Seeds:
    """One for each step's dropout. A checkpoint keeps `state`, so a resumed run draws the same."""

    def __init__(self) -> None:
        self._state: int | None = None
        self._source: int | None = None

    @property
    def state(self) -> int | None:
        """None until a seed is drawn, and again when the script gives PyTorch another seed."""
        return self._state if self._source == torch.initial_seed() else None

    @state.setter
    def state(self, state: int | None) -> None:
        self._state, self._source = state, torch.initial_seed()

    def draw(self) -> int:
        old = self.state
        self.state = new = random.Random(torch.initial_seed() if old is None else old).getrandbits(
            63
        )
        return new


seeds = _Seeds()
