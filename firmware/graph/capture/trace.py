"""A traced step: its graph, how to feed it, and how to finish it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.batch import is_fed
from waferlab.firmware.graph.capture.bounds import Bounds
from waferlab.firmware.graph.capture.replay import Replay, Values, fetched
from waferlab.firmware.graph.capture.signatures import Arguments, Keywords
from waferlab.firmware.graph.capture.tensors import to_array
from waferlab.firmware.graph.nodes import MAX_INT, Array, DType, Graph, Input, Role, ancestry

SEED = "(seed)"


def signature(arguments: Arguments, keywords: Keywords, models: Sequence[nn.Module]) -> Any:
    """All that a trace takes to be the same in every step."""

    def fixed(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return (leaf.shape, leaf.dtype) if is_fed(leaf) else id(leaf)
        return leaf.tolist() if isinstance(leaf, np.ndarray) else leaf

    leaves, structure = tree_flatten((tuple(arguments), dict(keywords)))
    modes = [module.training for model in models for module in model.modules()]
    trained = [weight.requires_grad for model in models for weight in model.parameters()]
    return structure, [fixed(each) for each in leaves], modes, trained


class Trace:
    """Each step is `inputs`, then a run of `graph`, and then `replay`."""

    def __init__(
        self,
        *,
        replay: Replay,
        bounds: Bounds,
        fed: Sequence[Input | None],
        result: Any,
        models: Sequence[nn.Module],
        traced_with: Any,
    ) -> None:
        counts = {name: node for name, (node, _) in bounds.counted.items()}
        self.graph = Graph({**replay.outputs, **counts}, replay.gradients)
        reals = replay.memory.reals.items()
        self.weights = {node.name: real for real, node in reals if node.role is Role.WEIGHT}
        self.reals = list(replay.memory.reals)
        self.updates = replay.updated
        self.updates_after_all = replay.uses_gradients  # as it must when gradients are clipped

        nodes = [*self.graph.nodes(), *ancestry(node for node, _ in bounds.simple)]
        self._needed = {node.name: node for node in nodes if isinstance(node, Input)}
        self._reals = {node.name: real for real, node in reals}
        self._replay, self._bounds, self._fed, self._result = replay, bounds, fed, result
        self._models, self._signature = models, traced_with
        self._values = Values()

    def accepts(self, arguments: Arguments, keywords: Keywords) -> bool:
        return bool(signature(arguments, keywords, self._models) == self._signature)

    def inputs(self, arguments: Arguments, keywords: Keywords, seed: int = 0) -> dict[str, Array]:
        """Reads the batch and the real tensors afresh. The seed decides what is random."""
        for action in self._replay.before:
            action(Values())
        batch = list(filter(is_fed, tree_leaves((tuple(arguments), dict(keywords)))))
        tensors = {**self._reals, SEED: torch.tensor(seed % MAX_INT)}
        tensors |= {node.name: each for node, each in zip(self._fed, batch, strict=True) if node}
        arrays = {name: _checked(node, tensors[name]) for name, node in self._needed.items()}
        self._bounds.check_inputs({node: arrays[name] for name, node in self._needed.items()})
        self._values = Values(batch, arrays)
        return dict(arrays)

    def replay(self, outputs: Mapping[str, Array], gradients: Mapping[str, Array]) -> Any:
        """Does the rest of the step on real tensors, and returns what the function returned."""
        self._bounds.check_outputs(outputs)
        values = Values(self._values.batch, self._values.inputs, outputs, gradients)
        for action in self._replay.after:
            action(values)
        return fetched(self._result, values)


def _checked(node: Input, tensor: Tensor) -> Array:
    array = to_array(tensor)
    if array.shape != node.shape:
        raise InputError(
            f"{node.name} has the shape {list(array.shape)}, "
            f"but the step was traced with {list(node.shape)}"
        )
    if node.dtype is DType.INT and (largest := np.abs(tensor.numpy(), dtype=float).max()) > MAX_INT:
        raise InputError(f"{node.name} has the integer {largest:,.0f}; the limit is {MAX_INT:,}")
    return array
