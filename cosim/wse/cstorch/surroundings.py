"""What a function can reach by name. A trace holds on to those tensors, which may go stale."""

import dis
import inspect
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from types import CodeType, ModuleType
from typing import Any

from torch import Tensor

from waferlab.cosim.wse.cstorch.nests import tensors_in
from waferlab.cosim.wse.cstorch.stepping import Call


def surroundings(call: Call) -> dict[str, Any]:
    """Its arguments, its object, and its enclosed and global variables."""
    found = {f"argument {number}": each for number, each in enumerate(call.arguments)}
    found |= {f"argument {name}": each for name, each in call.keywords.items()}
    found["its object"] = getattr(call.function, "__self__", call.function)
    function = inspect.unwrap(call.function)
    if code := getattr(function, "__code__", None):
        found |= {name: function.__globals__.get(name) for name in _globals(code)}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                found[name] = cell.cell_contents
    return found


@cache
def _globals(code: CodeType) -> list[str]:
    inner = [
        name for each in code.co_consts if isinstance(each, CodeType) for name in _globals(each)
    ]
    own = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    return own + inner


def _tensors(name: str, value: Any) -> list[Tensor]:
    has_attributes = hasattr(value, "__dict__") and not isinstance(
        value, Tensor | ModuleType | type
    )
    attributes = (
        [each for each in vars(value).values() if isinstance(each, Tensor)]
        if has_attributes
        else []
    )
    # An argument's own tensors are fed anew in each step.
    return attributes if name.startswith("argument ") else [*tensors_in(value), *attributes]


class Reliance:
    """The names through which a trace has read real tensors, and which tensors those were."""

    def __init__(self, call: Call, read: Iterable[Tensor]) -> None:
        numbers = set(map(id, read))
        held = {name: _tensors(name, value) for name, value in surroundings(call).items()}
        self._held = {
            name: {place: each for place, each in enumerate(tensors) if id(each) in numbers}
            for name, tensors in held.items()
            if numbers.intersection(map(id, tensors))
        }

    def holds(self, call: Call) -> bool:
        now = surroundings(call) if self._held else {}
        for name, then in self._held.items():
            tensors = dict(enumerate(_tensors(name, now.get(name))))
            if any(tensors.get(place) is not each for place, each in then.items()):
                return False
        return True
