"""What ties each step of a plan to MemoryX."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from waferlab.firmware.graph.nodes import Input, Node, ancestry
from waferlab.firmware.wse.streaming.plan import Plan, Sending


class Needs(NamedTuple):
    steps: tuple[int, ...] = ()  # whose replies its words are made from
    inputs: tuple[str, ...] = ()  # likewise, the names of the graph's inputs
    summed: bool = False  # whether SwarmX adds the wafers' replies
    gradients: tuple[str, ...] = ()  # the weights whose gradients its replies are part of


def inputs_of(nodes: Iterable[Node]) -> list[Input]:
    return [each for each in ancestry(nodes) if isinstance(each, Input)]


def senders(plan: Plan) -> dict[Node, int]:
    """For each value that leaves the wafers, the number of its step."""
    return {step.sent: at for at, step in enumerate(plan.steps) if isinstance(step, Sending)}


def needs_of(plan: Plan) -> list[Needs]:
    sent, gradients = senders(plan), defaultdict[int, list[str]](list)
    for name, parts in plan.gradients.items():
        for each in sent.keys() & inputs_of(parts):
            gradients[sent[each]].append(name)
    found = []
    for at, step in enumerate(plan.steps):
        inputs = inputs_of(step.streamed)
        steps = tuple(sent[each] for each in inputs if each in sent)
        names = tuple(each.name for each in inputs if each not in sent)
        summed = isinstance(step, Sending) and step.summed
        found.append(Needs(steps, names, summed, tuple(gradients[at])))
    return found


def gradient_arrivals(needs: Sequence[Needs], arrivals: Sequence[float]) -> dict[str, float]:
    """When each weight's gradient was whole, from when each step's replies were."""
    pairs = zip(needs, arrivals, strict=True)
    return {name: arrival for each, arrival in pairs for name in each.gradients}
