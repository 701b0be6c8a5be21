"""MemoryX's values in one run: the words that it makes of them, and the replies that add to them.

It evaluates only outside nodes, which takes no arithmetic of the model.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from waferlab.cosim.wse.cluster.needs import inputs_of, needs_of, senders
from waferlab.cosim.wse.cluster.swarmx import tree_sum
from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.nodes import Array, Node, Role
from waferlab.firmware.graph.reference import evaluate, rounded
from waferlab.firmware.wse.streaming.encoding import encode
from waferlab.firmware.wse.streaming.plan import Plan, Sending
from waferlab.firmware.wse.streaming.traffic import Traffic


class Results(NamedTuple):
    outputs: dict[str, Array]
    gradients: dict[str, Array]


class Compiled:
    """A plan, and all that follows from it without values."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.needs = plan, needs_of(plan)
        self.encoded = [encode(step, plan.target) for step in plan.steps]
        wanted = [node for step in plan.steps for node in step.streamed]
        wanted += [*plan.outputs.values(), *(n for each in plan.gradients.values() for n in each)]
        sent = senders(plan)
        self.inputs = [each for each in inputs_of(wanted) if each not in sent]


class MemoryX:
    def __init__(self, compiled: Compiled, inputs: Mapping[str, Array]) -> None:
        self.compiled, self._plan = compiled, compiled.plan
        self._values: dict[Node, Array] = {}
        for node in compiled.inputs:
            if node.name in inputs:
                value = rounded(inputs[node.name], node.dtype)
            elif node.role is Role.MASK:
                value = np.ones(node.shape, np.float32)
            else:
                raise InputError(f"the input {node.name} has no value")
            if value.shape != node.shape:
                raise InputError(
                    f"the input {node.name} must have the shape {list(node.shape)}, "
                    f"not {list(value.shape)}"
                )
            self._values[node] = value

    def traffic(self, number: int) -> Sequence[Traffic]:
        """Each wafer's for a step, whose needs have been met."""
        streamed = evaluate(self._plan.steps[number].streamed, self._values)
        return self.compiled.encoded[number](streamed)

    def receive(self, number: int, traffic: Sequence[Traffic], replies: Sequence[Array]) -> None:
        """`replies` has each wafer's words for a step, one column after another."""
        step = self._plan.steps[number]
        if not isinstance(step, Sending):
            return
        value = np.zeros(step.sent.size + 1, np.float32)  # holes land in the last
        parts = [tree_sum(replies)] if step.summed else replies
        for own, part in zip(traffic, parts, strict=False):
            if len(part):
                value[np.concatenate(own.places)] = part
        self._values[step.sent] = rounded(value[:-1].reshape(step.sent.shape), step.sent.dtype)

    def results(self) -> Results:
        def total(parts: Sequence[Node]) -> Array:
            with np.errstate(all="ignore"):
                return np.array(reduce(np.add, evaluate(parts, self._values)), order="C")

        return Results(
            {name: total([node]) for name, node in self._plan.outputs.items()},
            {name: total(parts) for name, parts in self._plan.gradients.items()},
        )
