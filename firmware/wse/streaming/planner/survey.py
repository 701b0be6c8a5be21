"""What can be known of each node before any is placed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from waferlab.firmware.graph.nodes import (
    Concat,
    Input,
    Matmul,
    Node,
    Reduce,
    Reduction,
    Role,
    View,
    ancestry,
)
from waferlab.firmware.wse.streaming.planner.gradients import Parts, rearranges
from waferlab.firmware.wse.streaming.planner.products import Factors, Product, Streamed, Summed
from waferlab.firmware.wse.streaming.planner.reductions import Fold, fold
from waferlab.firmware.wse.streaming.planner.sides import (
    Digit,
    Digits,
    Side,
    agreed,
    joined,
    through_concat,
    through_view,
    undecided,
)


class Facts(NamedTuple):
    digits: Digits
    outside: bool  # or will be, once its sum has left the mesh
    free: bool  # it follows from nothing that has a layout, so it can be computed in any
    roles: frozenset[Role]  # of the inputs that it depends on


class Survey:
    def __init__(self, outputs: Sequence[Node], parts: Parts, wafers: int) -> None:
        self.roots = [*outputs, *(term for terms in parts.values() for term in terms)]
        self.nodes = ancestry(self.roots)
        self.facts: dict[Node, Facts] = {}
        self.products: dict[Node, Product] = {}
        self.folds: dict[Node, Fold] = {}
        self.sent = _rearranged_from(self.roots)
        self._wafers, self._batch = wafers, _batch_size(self.nodes)
        self._for_outputs = _rearranged_from(outputs)
        self.used = _rearranged_from(  # by arithmetic on the mesh
            operand for node in self.nodes if not rearranges(node) for operand in node.operands
        )
        for node in self.nodes:
            self.facts[node] = self._study(node)

    def _study(self, node: Node) -> Facts:
        operands = [self.facts[each] for each in node.operands]
        wishes = [each.digits for each in operands]
        roles = frozenset[Role]().union(*(each.roles for each in operands))
        leaves = Facts(undecided(node.size), True, True, roles)
        match node:
            case Input(role=Role.DATA) if node.shape[:1] == (self._batch,):
                batch = [Digit(self._batch, Side.SAMPLE)]
                digits = joined(batch, undecided(node.size // self._batch))
                return Facts(digits, True, True, frozenset([node.role]))
            case Input():
                return leaves._replace(roles=frozenset([node.role]))
            case Matmul():
                gradient = node not in self.used and node not in self._for_outputs
                ranks = [*map(_rank_as_weight, operands)]
                product, digits = Factors(node, wishes).choose(ranks, gradient)
                self.products[node] = product
                if isinstance(product, Summed):
                    return leaves
                if Role.DATA in roles or not isinstance(product, Streamed):
                    return Facts(digits, False, False, roles)
                free = operands[product.source].free
                return Facts(leaves.digits if free else digits, False, free, roles)
            case Reduce():
                folded = self.folds[node] = fold(node, wishes[0])
                if isinstance(source := node.operands[0], View) and not folded.tokens:
                    # Later consumers of the view can use what is moved for this one.
                    self.facts[source] = operands[0]._replace(digits=folded.moved)
                across = self._wafers > 1 and bool(folded.source.samples)
                summed = folded.tokens and node.reduction is Reduction.SUM
                if summed and (across or node not in self.used):
                    return leaves
                return Facts(folded.digits, False, node.size == 1, roles)
            case View():
                wishes = [through_view(wishes[0], node)]
            case Concat():
                lengths = (each.shape[node.axis] for each in node.operands)
                pairs = zip(wishes, lengths, strict=True)
                wishes = [through_concat(wish, node, length) for wish, length in pairs]
        if not operands:
            return leaves
        outside = rearranges(node) and all(each.outside for each in operands)
        return Facts(agreed(*wishes), outside, all(each.free for each in operands), roles)


def _rank_as_weight(facts: Facts) -> int:
    if Role.DATA in facts.roles:
        return 0
    return 1 + facts.outside + 2 * (Role.WEIGHT in facts.roles)


def _batch_size(nodes: Iterable[Node]) -> int:
    data = (node for node in nodes if isinstance(node, Input) and node.role is Role.DATA)
    sizes = Counter(size for node in data for size in node.shape[:1])
    return max(sizes, key=lambda size: sizes[size], default=1)


def _rearranged_from(nodes: Iterable[Node]) -> set[Node]:
    """Those nodes, and all that reach them with no arithmetic."""
    found, left = set(), list(nodes)
    while left:
        if (node := left.pop()) not in found:
            found.add(node)
            left += node.operands if rearranges(node) else ()
    return found
