"""One pass of a transformer's training, as a plan: to be run on the RTL, or to be timed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from waferlab.cosim.wse.cluster.cluster import Cluster
from waferlab.cosim.wse.cluster.estimate import Demand, Estimate, estimate
from waferlab.cosim.wse.cluster.history import History
from waferlab.cosim.wse.cluster.needs import needs_of
from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware.graph.models.config import Transformer
from waferlab.firmware.graph.models.training import training_graph
from waferlab.firmware.graph.nodes import Array, Concat, DType, Input, Node, Role, View, mask_name
from waferlab.firmware.wse.streaming import encoding
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Buffer, Gradient, Plan, Step, Stream
from waferlab.firmware.wse.streaming.planner import plan
from waferlab.firmware.wse.streaming.traffic import Cost
from waferlab.tools.wse.training.timing import Timing

_ADAM_BYTES = 16  # a weight, its gradient and its two moments
_DENSE_LAYERS = "tokens", "places", "head"


@dataclass(frozen=True)
class Workload:
    shape: Transformer
    sequence: int
    precision: DType
    density: float = 1  # of the layers' matrices. The embeddings and the head stay dense
    samples: int = 1  # of each wafer
    recompute: bool = False


class Forecast(NamedTuple):
    alone: Estimate  # of a pass that only adds to the gradients
    updated: Estimate  # of a pass that follows an update


class Planned:
    def __init__(self, workload: Workload, target: Target) -> None:
        self.workload = work = workload
        batch = work.samples * target.wafers
        graph = training_graph(
            work.shape, batch, work.sequence, work.precision, recompute=work.recompute
        )
        self.plan: Plan = plan(graph, target, must_fit=False)
        inputs = [each for each in graph.nodes() if isinstance(each, Input)]
        self.weights = {each.name: each.shape for each in inputs if each.role is Role.WEIGHT}

    @property
    def fits(self) -> bool:
        return self.plan.bytes_used <= self.plan.target.arch.sram_bytes

    @cached_property
    def costs(self) -> list[Cost]:
        """For each step. Layers are alike, so most steps are like an earlier one."""
        known: dict[Any, Cost] = {}
        costs = []
        for step in self.plan.steps:
            density = self._density(step)
            if (key := (_likeness(step), density)) not in known:
                known[key] = encoding.cost(step, self.plan.target, density)
            costs.append(known[key])
        return costs

    def forecast(self, timing: Timing, settings: ClusterSettings) -> Forecast:
        """A plan for two wafers holds for any more, since each has the same work."""
        demands = [
            Demand(timing.cycles(cost), cost, needs)
            for cost, needs in zip(self.costs, needs_of(self.plan), strict=True)
        ]
        width = self.plan.target.width
        return Forecast(
            estimate(demands, settings, width), estimate(demands, settings, width, self._updated())
        )

    def run(self, settings: ClusterSettings) -> History:
        """On the RTL, with made-up weights."""
        random, inputs = np.random.default_rng(0), dict[str, Array]()
        with Cluster(settings, DeviceOptions(max_cycles=None)) as cluster:
            compiled = cluster.compile(self.plan)
            for node in compiled.inputs:
                if node.role is not Role.MASK:
                    inputs |= self._made_up(node, random)
            cluster.run(compiled, inputs)
        return cluster.history

    def _made_up(self, node: Input, random: np.random.Generator) -> dict[str, Array]:
        if node.dtype is DType.INT:
            return {node.name: np.zeros(node.shape, np.float32)}
        values = random.uniform(0.01, 0.1, node.shape) * random.choice([-1, 1], node.shape)
        kept = random.random(node.shape) < (self.workload.density if self._is_sparse(node) else 1)
        made = {node.name: values * kept, mask_name(node.name): kept}
        return {name: each.astype(np.float32) for name, each in made.items()}

    def _is_sparse(self, node: Input) -> bool:
        is_matrix = len(self.weights.get(node.name, ())) == 2
        return is_matrix and node.name.partition(".")[0] not in _DENSE_LAYERS

    def _density(self, step: Step) -> float:
        has_weights = isinstance(step, Stream) or (isinstance(step, Gradient) and step.mask)
        is_sparse = has_weights and step.origin.layer.partition(".")[0] not in _DENSE_LAYERS
        return self.workload.density if is_sparse else 1

    def _updated(self) -> dict[str, int]:
        return {name: _ADAM_BYTES * int(np.prod(shape)) for name, shape in self.weights.items()}


def _likeness(thing: Any) -> Any:
    """All that a step's cost depends on. A plan has one object for each layout."""
    match thing:
        case Step():
            fields = (value for name, value in vars(thing).items() if name != "origin")
            return type(thing), *map(_likeness, fields)
        case Buffer():
            return thing.layout, _likeness(thing.node)
        case View():
            return thing.shape, thing.strides, thing.offset, _likeness(thing.operands)
        case Concat():
            return thing.axis, _likeness(thing.operands)
        case Node():
            return thing.shape, thing.dtype
        case tuple():
            return tuple(map(_likeness, thing))
    return type(thing), thing  # an Instruction's 1 is not its 1.0
