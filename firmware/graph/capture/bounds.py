"""The ranges in which indices and integers must stay, for a graph to give PyTorch's result."""

from collections.abc import Mapping
from typing import NamedTuple

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.nodes import Array, Input, Matmul, Node, Origin, Role, ancestry
from waferlab.firmware.graph.reference import evaluate
from waferlab.firmware.graph.terms import Term


class Bound(NamedTuple):
    what: str
    low: int
    high: int
    ignored: int | None
    origin: Origin

    def error(self, found: str) -> InputError:
        return InputError(
            f"{self.origin.place}: {self.origin.operation} met {found}, "
            f"outside the range from {self.low:,} to {self.high:,}"
        )


class Bounds:
    """What follows simply from the inputs is checked before a step. The machine counts the rest."""

    def __init__(self) -> None:
        self.simple: dict[tuple[Node, Bound], None] = {}
        self.counted: dict[str, tuple[Node, Bound]] = {}  # by the name of an output
        self._is_simple: dict[Node, bool] = {}

    def is_simple(self, node: Node) -> bool:
        known = self._is_simple
        for each in ancestry([node], known):
            weight = isinstance(each, Input) and each.role is Role.WEIGHT
            if each not in known:
                heavy = weight or isinstance(each, Matmul)
                known[each] = not heavy and all(known[operand] for operand in each.operands)
        return known[node]

    def require(
        self, values: Term, what: str, low: int, high: int, ignored: int | None = None
    ) -> None:
        bound = Bound(what, low, high, ignored, values.builder.origin)
        if self.is_simple(values.node):
            self.simple[values.compact().node, bound] = None
        elif not bound.origin.backward:  # which only repeats the forward pass's indices
            wrong = (values < low).maximum(values > high)
            wrong = wrong if ignored is None else wrong * ~values.equals(ignored)
            self.counted[f"(out of range {len(self.counted)})"] = wrong.sum().node, bound

    def check_inputs(self, inputs: Mapping[Node, Array]) -> None:
        values = evaluate((node for node, _ in self.simple), inputs)
        for (_, bound), array in zip(self.simple, values, strict=True):
            wrong = array[((array < bound.low) | (array > bound.high)) & (array != bound.ignored)]
            if wrong.size:
                raise bound.error(f"the {bound.what} {wrong[0]:,.0f}")

    def check_outputs(self, outputs: Mapping[str, Array]) -> None:
        for name, (_, bound) in self.counted.items():
            if outputs[name].any():
                raise bound.error(f"a computed {bound.what}")
