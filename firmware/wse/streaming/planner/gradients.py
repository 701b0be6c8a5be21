"""The way from the mesh to a weight's gradient: the parts that MemoryX sums, and their masks."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import (
    Concat,
    DType,
    Function,
    Graph,
    Map,
    Matmul,
    Node,
    Role,
    View,
    ancestry,
    mask_name,
)
from waferlab.firmware.wse.streaming.planner.modes import Placement, axes, merged, reshaped

Parts = Mapping[str, tuple[Node, ...]]


def is_cast(node: Node) -> bool:
    return isinstance(node, Map) and node.function is Function.CAST


def rearranges(node: Node) -> bool:
    """Whether MemoryX can make it from its operands."""
    return isinstance(node, View | Concat) or is_cast(node)


def count_uses(roots: Iterable[Node]) -> Counter[Node]:
    uses = Counter(roots)
    uses.update(operand for node in ancestry(list(uses)) for operand in node.operands)
    return uses


def split_sums(graph: Graph) -> Parts:
    """Each gradient as the terms of its sum, so that they need never meet on the mesh."""
    uses = count_uses([*graph.outputs.values(), *graph.gradients.values()])
    return {name: _terms(node, uses) for name, node in graph.gradients.items()}


def _terms(gradient: Node, uses: Counter[Node]) -> tuple[Node, ...]:
    terms: list[Node] = []
    left: list[tuple[Node, tuple[Node, ...]]] = [(gradient, ())]  # each with the views above it
    while left:
        node, above = left.pop()
        if uses[node] == 1 and (isinstance(node, View) or is_cast(node)):
            left.append((node.operands[0], (node, *above)))
        elif uses[node] == 1 and isinstance(node, Map) and node.function is Function.ADD:
            left += [(each, above) for each in reversed(node.operands)]
        else:
            for each in above:
                dtype = node.dtype if isinstance(each, View) else each.dtype
                same = each.operands == (node,)
                node = each if same else replace(each, operands=(node,), dtype=dtype)
            terms.append(node)
    return tuple(terms)


def product_masks(parts: Parts, uses: Counter[Node]) -> dict[Node, Node]:
    """For each product that only one weight's gradient needs, the mask in the product's shape."""
    masks, builder = dict[Node, Node](), Builder()
    for name, terms in parts.items():
        whole = builder.input(mask_name(name), terms[0].shape, Role.MASK, DType.BOOL)
        left: list[tuple[Node, Node]] = [(term, whole) for term in terms]
        while left:
            node, mask = left.pop()
            if uses[node] > 1:
                continue
            if isinstance(node, Matmul):
                masks[node] = mask
            elif is_cast(node):
                left.append((node.operands[0], mask))
            elif isinstance(node, Concat):
                start = 0
                for each in node.operands:
                    length = each.shape[node.axis]
                    left.append((each, builder.slice(mask, node.axis, start, length)))
                    start += length
            elif isinstance(node, View):
                (operand,), order = node.operands, Placement(merged(axes(node)))
                if node.size == operand.size and order.is_permutation(operand.size):
                    inverse = order.unfolded(mask, order.counts)
                    left.append((operand, reshaped(inverse, operand.shape)))
    return masks
