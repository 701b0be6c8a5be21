"""Giving a constructor the fields of an options class as its keyword arguments."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

Keywords = ParamSpec("Keywords")
Owner = TypeVar("Owner")
Program = TypeVar("Program")
Options = TypeVar("Options")


def takes_options(
    kind: Callable[Keywords, Options],
) -> Callable[
    [Callable[[Owner, Program, Options], None]],
    Callable[Concatenate[Owner, Program, Keywords], None],
]:
    """Let `__init__(self, program, options)` be called with the options' fields as keywords.

    Type checkers and `help` then see each keyword, though no signature spells them out.
    """

    def decorate(method: Callable[[Owner, Program, Options], None]) -> Any:
        @wraps(method)
        def with_keywords(self: Owner, program: Program, **keywords: Any) -> None:
            make: Callable[..., Options] = kind
            method(self, program, make(**keywords))

        signature = inspect.signature(method)
        *leading, _ = signature.parameters.values()
        parameters = [*leading, *inspect.signature(kind).parameters.values()]
        vars(with_keywords)["__signature__"] = signature.replace(parameters=parameters)
        return with_keywords

    return decorate
