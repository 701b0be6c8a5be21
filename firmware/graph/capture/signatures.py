"""What PyTorch says of an operation: what it changes, and the geometry of its results."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from waferlab.firmware.graph.capture.tensors import Geometry

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

_UNMARKED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"}
_ENDLESS = 1 << 50  # elements, so that every view lies within a storage on the meta device


def name_of(operation: OpOverload) -> str:
    """The name without overload, which an operation shares with its in-place form."""
    name: str = operation.overloadpacket.__name__
    return name if name.endswith("__") else name.removesuffix("_")


def is_view(operation: OpOverload) -> bool:
    return bool(operation.is_view) or name_of(operation) in _UNMARKED_VIEWS


def map_operands(kind: type, function: Callable[[Any], Any], value: Any) -> Any:
    """Through an operation's arguments or results, which is much quicker than a general tree."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {key: map_operands(kind, function, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        mapped = [map_operands(kind, function, each) for each in value]
        return mapped if isinstance(value, list) else tuple(mapped)
    return value


def operands(kind: type, value: Any) -> list[Any]:
    found: list[Any] = []
    map_operands(kind, found.append, value)
    return found


def with_defaults(operation: OpOverload, arguments: Arguments) -> Arguments:
    """PyTorch leaves out the last arguments when they have their default values."""
    left_out = operation._schema.arguments[len(arguments) :]
    return *arguments, *(each.default_value for each in left_out if not each.kwarg_only)


def written(operation: OpOverload, arguments: Arguments, keywords: Keywords) -> Iterator[Tensor]:
    for place, formal in enumerate(operation._schema.arguments):
        if formal.alias_info and formal.alias_info.is_write:
            given = arguments[place] if place < len(arguments) else keywords.get(formal.name)
            yield from operands(Tensor, given)


class Inference:
    """Runs operations on the meta device, which also makes PyTorch's own checks of shapes."""

    def __init__(self) -> None:
        self._known: dict[str, Any] = {}  # a model's layers repeat, and meta kernels are slow

    def results(self, operation: OpOverload, arguments: Arguments, keywords: Keywords) -> Any:
        """Both what it is given and what it returns have a Geometry for each tensor."""
        given = arguments, keywords
        key = repr((operation, given))
        if key not in self._known:
            arguments, keywords = map_operands(Geometry, _on_meta, given)
            if any(
                each.name == "device" and each.kwarg_only for each in operation._schema.arguments
            ):
                keywords["device"] = torch.device("meta")
            self._known[key] = map_operands(Tensor, Geometry.of, operation(*arguments, **keywords))
        return self._known[key]


def _on_meta(geometry: Geometry) -> Tensor:
    storage = torch.empty(_ENDLESS, dtype=geometry.dtype, device="meta")
    return storage.as_strided(geometry.shape, geometry.strides, geometry.offset)
