"""The part of a step that MemoryX does, in plain eager PyTorch, after the wafers' part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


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

    return run_or_record
