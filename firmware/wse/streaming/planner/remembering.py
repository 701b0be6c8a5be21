"""Remembered calls that may go as deep as a graph does, which is deeper than Python's stack."""

from collections.abc import Callable, Hashable
from functools import partial, wraps
from typing import Any, TypeVar, cast

_DEEPEST = 40

Method = TypeVar("Method", bound=Callable[..., Any])


class _TooDeep(Exception):
    def __init__(self, call: Callable[[], object]) -> None:
        self.call = call


class Remembering:
    def __init__(self) -> None:
        self._answers: dict[Hashable, object] = {}
        self._depth = 0

    def finish(self, call: Callable[[], object]) -> None:
        """Makes a call. If it goes too deep, its deepest call is made first, and it starts anew."""
        waiting = [call]
        while waiting:
            try:
                waiting[-1]()
            except _TooDeep as deep:
                waiting.append(deep.call)
            else:
                waiting.pop()


def remembered(method: Method) -> Method:
    """For a method that leaves nothing half done when a remembered call inside it breaks off."""

    @wraps(method)
    def recall(self: Remembering, *arguments: Hashable) -> object:
        if (key := (method, *arguments)) not in self._answers:
            if self._depth == _DEEPEST:
                raise _TooDeep(partial(recall, self, *arguments))
            self._depth += 1
            try:
                self._answers[key] = method(self, *arguments)
            finally:
                self._depth -= 1
        return self._answers[key]

    return cast(Method, recall)
