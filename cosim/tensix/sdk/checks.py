"""Refusals that the parts of `ttnn` share."""

from collections.abc import Iterable
from operator import index
from typing import Any, TypeVar

from waferlab.firmware.errors import InputError

T = TypeVar("T")


class Missing(InputError, AttributeError):
    """A name that only the real `ttnn` may have. `hasattr` answers False."""


class MissingModule(InputError, ModuleNotFoundError):
    """Likewise, for an `import`."""


def expect(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        given = type(value)
        package = "torch." * (given.__module__ == "torch")  # which also has a Tensor
        raise InputError(
            f"{name} must be a ttnn.{kind.__qualname__}, not {package}{given.__name__}"
        )
    return value


def expect_each(name: str, values: object, kind: type[T]) -> list[T]:
    if not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, even if it holds only one {kind.__name__}")
    return [expect(f"each of {name}", each, kind) for each in values]


def whole(name: str, value: Any) -> int:
    try:
        return index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}") from None


def wholes(name: str, values: Any) -> list[int]:
    if not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of whole numbers, not {values!r}")
    return [whole(f"each of {name}", each) for each in values]


def refuse(**given: object) -> None:
    """For arguments that would change a result, so that none is ignored in silence."""
    for name, value in given.items():
        if value:
            raise InputError(f"waferlab's ttnn does not support {name}")
