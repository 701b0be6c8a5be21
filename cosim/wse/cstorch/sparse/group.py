"""Different algorithms for different weights, and making them from a configuration."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

from waferlab.cosim.wse.cstorch.sparse.algorithm import Hook, SparsityAlgorithm
from waferlab.cosim.wse.cstorch.sparse.schedules import construct, subclass_named
from waferlab.cosim.wse.cstorch.sparse.weights import sparse_of
from waferlab.firmware.errors import InputError

Test = Callable[[str, Tensor], bool]
Filter = str | Sequence[str] | Test

_DENSE_WORDS = ("embedding", "norm", "lm_head", "pe_helper")


class Group(SparsityAlgorithm):
    """A weight goes to the first algorithm whose filter takes it, or else stays dense."""

    def __init__(self, groups: Mapping[Any, SparsityAlgorithm] | None = None) -> None:
        super().__init__(None)
        self._tests: list[Test] = []
        self._algorithms: list[SparsityAlgorithm] = []
        for wanted, algorithm in (groups or {}).items():
            self.add(wanted, algorithm)

    def __getitem__(self, index: int) -> SparsityAlgorithm:
        return self._algorithms[index]

    def add(self, filter: Filter, algorithm: SparsityAlgorithm) -> None:
        if isinstance(algorithm, Group) or not isinstance(algorithm, SparsityAlgorithm):
            raise InputError(f"a Group holds algorithms that are not groups, not {algorithm!r}")
        if callable(filter):
            self._tests.append(filter)
        else:
            globs = [filter] if isinstance(filter, str) else list(filter)
            self._tests.append(lambda name, _: any(fnmatchcase(name, glob) for glob in globs))
        self._algorithms.append(algorithm)

    def extend(self, group: "Group") -> None:
        self._tests += group._tests
        self._algorithms += group._algorithms

    def sparsify_parameter(self, module: nn.Module, name: str, param: Tensor) -> None:
        for test, algorithm in zip(self._tests, self._algorithms, strict=True):
            if test(name, param):
                algorithm.sparsify_parameter(module, name, param)
                if weight := sparse_of(param):
                    self._adopt(weight)
                return

    def update(self, optimizer: Optimizer | None = None) -> None:
        for algorithm in dict.fromkeys(self._algorithms):  # one may have several filters
            algorithm.update(optimizer)

    def register_target_sparsity_hook(self, hook: Hook) -> Any:
        return [each.register_target_sparsity_hook(hook) for each in self._algorithms]

    def register_computed_sparsity_hook(self, hook: Hook) -> Any:
        return [each.register_computed_sparsity_hook(hook) for each in self._algorithms]

    def state_dict(self) -> Any:
        return [algorithm.state_dict() for algorithm in self._algorithms]

    def load_state_dict(self, state_dict: Any) -> None:
        states = [state_dict] if isinstance(state_dict, Mapping) else state_dict
        if len(states) != len(self._algorithms):
            raise InputError(
                f"this state is of {len(states)} algorithms, and the group has "
                f"{len(self._algorithms)}"
            )
        for algorithm, state in zip(self._algorithms, states, strict=True):
            algorithm.load_state_dict(state)


def default_sparse_param_filter(name: str, param: Tensor) -> bool:
    return param.ndim > 1 and not any(word in name.lower() for word in _DENSE_WORDS)


def map_sparsity_algorithm(algorithm: str) -> type:
    return subclass_named(SparsityAlgorithm, algorithm, "sparsity algorithm")


def configure(config: Any) -> Group | None:
    """The group for a number, a dict or a list of them, or None if they ask for no sparsity."""
    group = Group()
    match config:
        case int() | float():
            return configure({"sparsity": config})
        case {"groups": parts}:
            return configure(parts)
        case [*parts]:
            for part in filter(None, map(configure, parts)):
                group.extend(part)
        case dict():
            options: dict[str, Any] = config.get("params", {}) | config
            options.pop("params", None)
            kind = map_sparsity_algorithm(options.pop("algorithm", options.pop("type", "static")))
            wanted = options.pop("param_filter", None) or default_sparse_param_filter
            if ("schedule" in options) == ("sparsity" in options):
                raise InputError(f"give either 'sparsity' or 'schedule' in {config!r}")
            options["sparsity"] = options.pop("schedule", options.get("sparsity"))
            if options["sparsity"] is not None:
                group.add(wanted, construct(kind, options))
        case _:
            raise InputError(f"configure takes a number, a dict or a list, not {config!r}")
    return group if group._algorithms else None
