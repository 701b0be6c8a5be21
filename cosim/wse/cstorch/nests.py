"""Tensors inside lists, tuples, mappings and dataclasses, which is how batches and results come."""

import copy
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Iterator, MutableMapping
from typing import Any

import numpy as np
import torch
from torch.nn import Parameter

PLAIN: tuple[type, ...]
PLAIN = bool, int, float, str, bytes, np.generic, torch.dtype, torch.device, type(None)


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, MutableMapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type | torch.nn.Module):
        return {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    return None


def _rebuilt(value: Any, parts: dict[Any, Any]) -> Any:
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(list(parts.values()))
    new = copy.copy(value)
    for key, part in parts.items():
        if isinstance(new, MutableMapping):
            new[key] = part
        else:
            object.__setattr__(new, key, part)
    return new


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    else:
        for part in (_parts(value) or {}).values():
            yield from tensors_in(part)


def leaves_of(value: Any) -> Iterator[Any]:
    if parts := _parts(value):
        for part in parts.values():
            yield from leaves_of(part)
    else:
        yield value


def map_tensors(change: Callable[[torch.Tensor], Any], value: Any) -> Any:
    """What holds no changed tensor is not copied, so a list that a closure fills stays itself."""
    if isinstance(value, torch.Tensor):
        return change(value)
    old = _parts(value) or {}
    new = {key: map_tensors(change, part) for key, part in old.items()}
    return value if all(new[key] is old[key] for key in old) else _rebuilt(value, new)


def with_tensors(value: Any, tensors: Iterable[torch.Tensor]) -> Any:
    """With those in place of its own, in the order of `tensors_in`."""
    left = iter(tensors)
    return map_tensors(lambda _: next(left), value)


def outline(value: Any) -> Hashable:
    """All of it but the values of its data. Other objects, such as weights, count by identity."""
    if isinstance(value, torch.Tensor):
        return (
            id(value)
            if isinstance(value, Parameter)
            else (value.shape, value.dtype, value.requires_grad)
        )
    if isinstance(value, PLAIN):
        return type(value), value
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if isinstance(value, tuple) and not value:
        return ()
    if not (parts := _parts(value)):  # an empty list may be there for a closure to fill
        return id(value)
    return type(value), *((key, outline(part)) for key, part in parts.items())


def samples_in(batch: Any) -> int:
    """The size of a batch, which is the first axis of its first tensor."""
    return next((len(each) for each in tensors_in(batch) if each.ndim), 0)
