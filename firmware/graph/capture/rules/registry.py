"""What a rule is given, and the table of rules.

A rule takes a `Call` and the operation's arguments, with a term for each tensor. It also serves the
operation's in-place form. Its results are afterwards rounded to PyTorch's type, and reshaped or
broadcast to PyTorch's shape.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from waferlab.firmware.graph.capture.bounds import Bounds
from waferlab.firmware.graph.capture.tensors import Geometry, graph_type
from waferlab.firmware.graph.nodes import DType, Shape
from waferlab.firmware.graph.simplifier import Simplifier
from waferlab.firmware.graph.terms import Term, constant

Rule = Callable[..., Any]
R = TypeVar("R", bound=Rule)

RULES: dict[str, Rule] = {}
TAKING_EMPTY: set[Rule] = set()  # these are given None for an empty tensor


@dataclass(frozen=True)
class Call:
    builder: Simplifier
    results: list[Geometry]
    bounds: Bounds
    seed: Term
    saved: dict[Any, Any]  # what a forward rule leaves for its backward one
    update: Callable[[int, Term], None]  # writes to the argument in that place

    @property
    def shape(self) -> Shape:
        return self.results[0].shape

    @property
    def dtype(self) -> DType:
        return graph_type(self.results[0].dtype)

    def constant(self, value: ArrayLike) -> Term:
        """In the result's type."""
        return constant(self.builder, value, self.dtype)


def rule(*names: str, takes_empty: bool = False) -> Callable[[R], R]:
    def register(function: R) -> R:
        RULES.update(dict.fromkeys(names, function))
        if takes_empty:
            TAKING_EMPTY.add(function)
        return function

    return register


def formulas(**functions: Rule) -> None:
    """Registers rules that need no `Call`."""
    for name, function in functions.items():
        RULES[name] = lambda _, *given, function=function, **named: function(*given, **named)
