"""Tells the timed MemoryX how much the optimizer had to do after a step."""

from collections.abc import Mapping, Sequence

from torch import Tensor
from torch.optim import Optimizer

from waferlab.cosim.wse.cluster.cluster import Cluster
from waferlab.cosim.wse.cstorch.nests import tensors_in


class Update:
    """It is reported as the next step starts, since a script may run its optimizer until then."""

    def __init__(
        self, weights: Mapping[str, Tensor], optimizers: Sequence[Optimizer], after_all: bool
    ) -> None:
        self._weights, self._optimizers, self._after_all = weights, optimizers, after_all
        self._versions = {name: weight._version for name, weight in weights.items()}

    def report(self, cluster: Cluster) -> None:
        sizes = {
            name: self._bytes(weight)
            for name, weight in self._weights.items()
            if weight._version != self._versions[name]
        }
        if sizes:
            cluster.update(sizes, self._after_all)

    def _bytes(self, weight: Tensor) -> int:
        """Of the weight, its gradient and its state."""
        state = tensors_in([each.state.get(weight) for each in self._optimizers])
        return 2 * weight.nbytes + sum(each.nbytes for each in state if each.shape == weight.shape)
