"""The vendor's earlier interface, where the script steps the masks as it steps an optimizer."""

from collections.abc import Iterable
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.optim import Optimizer

from waferlab.cosim.wse.cstorch.sparse.algorithm import SparsityAlgorithm, Static
from waferlab.cosim.wse.cstorch.sparse.dynamic import GMP, SET, RigL
from waferlab.cosim.wse.cstorch.sparse.group import default_sparse_param_filter
from waferlab.cosim.wse.cstorch.sparse.schedules import construct
from waferlab.cosim.wse.cstorch.stepping import on_memoryx
from waferlab.firmware.errors import InputError


class _SparsityOptimizer:
    """It never sees the model, so the masks are part of its own state."""

    _kind: ClassVar[type[SparsityAlgorithm]]

    def __init__(self, params: Iterable[Any], schedule: Any = None, **options: Any) -> None:
        if isinstance(schedule, int):
            schedule = {"freq": schedule}
        elif isinstance(schedule, list | tuple):
            schedule = {"steps": schedule}
        update = {} if schedule is None else {"update": schedule}
        self._algorithm: SparsityAlgorithm = construct(self._kind, options | update)
        self._optimizer: Optimizer | None = None
        for number, each in enumerate(params):
            name, parameter = (str(number), each) if isinstance(each, Tensor) else each
            if default_sparse_param_filter(name, parameter):
                holder = nn.Module()
                setattr(holder, name.rpartition(".")[2], parameter)
                self._algorithm.sparsify_parameter(holder, name, parameter)
        if not self._algorithm.sparse_params:
            raise InputError("none of these parameters can be made sparse")

    def initialize_sparsity(self) -> None:
        self._algorithm.initialize()

    def manage_optimizer_state_sparsity(self, optimizer: Optimizer, *_names: object) -> None:
        self._optimizer = optimizer

    @on_memoryx
    def apply_sparsity(self) -> None:
        self._algorithm.prune(None)
        if self._optimizer:
            self._algorithm.prune(self._optimizer)

    @on_memoryx
    def step(self) -> None:
        self.apply_sparsity()
        self._algorithm.update()
        self.apply_sparsity()

    def zero_grad(self, set_to_none: bool = True) -> None:
        """The gradients are the weights' own, which their optimizer resets."""

    def state_dict(self) -> dict[str, Any]:
        self.initialize_sparsity()
        masks = {name: weight.mask for name, weight in self._algorithm.sparse_params.items()}
        return {"masks": masks, "algorithm": self._algorithm.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        weights = self._algorithm.sparse_params
        if state_dict.get("masks", {}).keys() != weights.keys():
            raise InputError(f"this state does not have the masks of {', '.join(weights)}")
        self._algorithm.load_state_dict(state_dict["algorithm"])
        for name, weight in weights.items():
            weight.mask.copy_(state_dict["masks"][name])
            weight.note_loading(has_mask=True)


class StaticSparsityOptimizer(_SparsityOptimizer):
    _kind = Static


class GMPSparsityOptimizer(_SparsityOptimizer):
    _kind = GMP


class SETSparsityOptimizer(_SparsityOptimizer):
    _kind = SET


class RigLSparsityOptimizer(_SparsityOptimizer):
    _kind = RigL
