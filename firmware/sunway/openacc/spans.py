"""The values that an affine subscript takes within one tile."""

from collections.abc import Sequence
from dataclasses import dataclass

from waferlab.firmware.sunway.openacc.loops import Loop
from waferlab.firmware.sunway.openacc.polynomials import ZERO, Polynomial, greatest, least
from waferlab.firmware.sunway.openacc.subscripts import Subscripts
from waferlab.firmware.sunway.openacc.tree import Node, Variable
from waferlab.firmware.sunway.openacc.uses import JUMPS, is_conditional

Bounds = tuple[Polynomial, Polynomial]


@dataclass(frozen=True)
class Span:
    """A subscript lies from `low` to `high`, plus each tiled loop's variable times its factor."""

    factors: tuple[Polynomial, ...]
    low: Polynomial
    high: Polynomial
    inner: tuple[str, ...] | None = None  # the inner loops that fill it, or None if it has gaps


class Spans:
    """`nest` is the name in C of the nest that has those loops."""

    def __init__(self, loops: Sequence[Loop], unpredictable: set[Variable], nest: str = "") -> None:
        self.subscripts, self.nest = Subscripts(loops, unpredictable), nest
        self.body, self.root = loops[-1].body, loops[0].node
        self.jumps = any(node.kind in JUMPS for node in self.body)

    def is_moving_pointer(self, variable: Variable) -> bool:
        return variable.is_scalar and variable in self.subscripts.varying

    def cover(self, subscripts: list[Polynomial]) -> Span:
        """If they follow a loop in different ways, it takes in all that loop's iterations."""
        spans = [self.of(each) for each in subscripts]
        for loop, factors in enumerate(zip(*(span.factors for span in spans), strict=True)):
            if len(set(factors)) > 1:
                spans = [self._across(span, loop) for span in spans]
        low, high = least(span.low for span in spans), greatest(span.high for span in spans)
        return Span(spans[0].factors, low, high)

    def of(self, index: Polynomial) -> Span:
        """Take out the inner loops' variables, from the innermost."""
        low = high = ZERO
        inner: list[str] | None = []
        for atom, values in reversed(self.subscripts.ranges.items()):
            if not (factor := index.factor(atom)):
                continue
            start, width = values.low, values.high - values.low
            is_dense = values.is_dense and factor.constant in (1, -1)
            if width.atoms & self.subscripts.moving:
                start, is_dense = self._everywhere(values.low).low, False
                width = self._everywhere(values.high).high - start
            index = index.without(atom) + factor * start
            below, above = _scaled(factor, ZERO, width)
            low, high = low + below, high + above
            inner = [atom] if inner == [] and is_dense else None
        factors = tuple(index.factor(atom) for atom in self.subscripts.tiled)
        for atom in self.subscripts.tiled:
            index = index.without(atom)
        return Span(factors, index + low, index + high, None if inner is None else tuple(inner))

    def _across(self, span: Span, loop: int) -> Span:
        """The span over all the iterations of one tiled loop."""
        ends = (Polynomial.of(f"swacc_{end}({self.nest}, {loop})") for end in ("least", "greatest"))
        below, above = _scaled(span.factors[loop], *ends)
        factors = tuple(ZERO if at == loop else each for at, each in enumerate(span.factors))
        return Span(factors, span.low + below, span.high + above)

    def _everywhere(self, value: Polynomial) -> Span:
        span = self.of(value)
        for loop in range(len(span.factors)):
            span = self._across(span, loop)
        return span

    def certainty(self, node: Node) -> list[Polynomial] | None:
        """If each iteration reaches the node when some values are not negative, those values."""
        if self.jumps or is_conditional(node, self.body):
            return None
        widths = []
        for loop in node.ancestors(self.body.parent):
            if loop.kind in ("ForStmt", "DoStmt", "StmtExpr", "UnaryExprOrTypeTraitExpr"):
                if loop not in self.subscripts.inner or not node.within(loop.children[4]):
                    return None
                values = self.subscripts.ranges[self.subscripts.inner[loop]]
                widths.append(values.high - values.low)
        return None if any(each.atoms & self.subscripts.moving for each in widths) else widths


def _scaled(factor: Polynomial, low: Polynomial, high: Polynomial) -> Bounds:
    ends = factor * low, factor * high
    if factor.constant is None:
        return least(ends), greatest(ends)
    return ends if factor.constant >= 0 else (ends[1], ends[0])
