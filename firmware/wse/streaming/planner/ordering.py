"""The order in which nodes are computed."""

from waferlab.firmware.graph.nodes import Map, Matmul, Node, Reduce, View
from waferlab.firmware.wse.streaming.planner.survey import Survey


def in_turn(survey: Survey) -> list[Node]:
    """The program's order, but that sums leave as early as they can, and scalars last.

    That hides the time that a sum takes to come back from SwarmX, and frees memory.
    """
    return sorted(survey.nodes, key=lambda node: _turn(survey, node))


def _turn(survey: Survey, node: Node) -> tuple[float, int]:
    facts = survey.facts[node]
    if isinstance(node, Matmul | Reduce) and facts.outside:
        bases = [*map(_base, node.operands)]
        if node.size == 1 and survey.facts[bases[0]].free:
            return -1, node.serial
        if not any(survey.facts[each].free for each in bases):
            return max(each.serial for each in bases), node.serial
    elif isinstance(node, Map) and node.size == 1 and facts.free and node not in survey.used:
        return float("inf"), node.serial
    return node.serial, 0


def _base(node: Node) -> Node:
    while isinstance(node, View):
        (node,) = node.operands
    return node
