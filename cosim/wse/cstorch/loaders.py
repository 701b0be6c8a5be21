"""Where batches come from."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sized
from copy import deepcopy
from functools import cached_property
from typing import Any, Protocol, cast, runtime_checkable

import torch
from torch.utils._pytree import tree_map

from waferlab.cosim.wse.cstorch.nests import samples_in
from waferlab.firmware.errors import InputError

State = dict[str, Any]


@runtime_checkable
class RestartableDataLoader(Protocol):
    """A loader that can go on from where a checkpoint left it. It has one worker here."""

    def state_dict(self) -> State: ...
    def load_state_dict(self, state_dict: State, strict: bool = True) -> None: ...
    def aggregate_state_dict(self, worker_states: list[State]) -> State: ...
    def deaggregate_state_dict(self, state_dict: State, strict: bool = True) -> State: ...


class DataLoader:
    """The batches of `input_fn(*arguments, **keywords)`, which is called when they are needed."""

    def __init__(self, input_fn: Callable[..., Iterable[Any]], *arguments: Any, **keywords: Any):
        if not callable(input_fn):
            raise InputError(
                "cstorch's DataLoader takes a function that makes a loader, "
                f"not a {type(input_fn).__name__}"
            )
        self.input_fn, self._arguments, self._keywords = input_fn, arguments, keywords
        self.batch_size: int | None = None  # of the latest batch

    @cached_property
    def dataloader(self) -> Iterable[Any]:
        return self.input_fn(*self._arguments, **self._keywords)

    @property
    def is_restartable(self) -> bool:
        return isinstance(self.dataloader, RestartableDataLoader)

    def state_dict(self) -> State:
        loader = self._restartable()
        return deepcopy(loader.aggregate_state_dict([loader.state_dict()]))

    def load_state_dict(self, state_dict: State, strict: bool = True) -> None:
        loader = self._restartable()
        takes_strict = "strict" in inspect.signature(loader.load_state_dict).parameters
        keywords = {"strict": strict} if takes_strict else {}
        loader.load_state_dict(loader.deaggregate_state_dict(state_dict, **keywords), **keywords)

    def __len__(self) -> int:
        return len(cast(Sized, self.dataloader))

    def __iter__(self) -> Iterator[Any]:
        for batch in self.dataloader:
            self.batch_size = samples_in(batch)
            yield batch

    def _restartable(self) -> RestartableDataLoader:
        if not isinstance(self.dataloader, RestartableDataLoader):
            raise InputError(
                f"a {type(self.dataloader).__name__} has no state to save or load: it needs "
                "state_dict, load_state_dict, aggregate_state_dict and deaggregate_state_dict"
            )
        return self.dataloader


class SyntheticDataset(torch.utils.data.IterDataPipe[Any]):
    """Samples like `sample_spec`, whose leaves are tensors, or functions of a sample's number."""

    def __init__(self, sample_spec: Any, num_samples: int | None = None) -> None:
        super().__init__()
        self._sample_spec, self._num_samples = sample_spec, num_samples

    def __iter__(self) -> Iterator[Any]:
        return map(self._sample, itertools.islice(itertools.count(), self._num_samples))

    def __len__(self) -> int:
        if self._num_samples is None:
            raise TypeError("a SyntheticDataset without num_samples has no end")
        return self._num_samples

    def _sample(self, number: int) -> Any:
        return tree_map(
            lambda leaf: leaf(number) if callable(leaf) else leaf.clone(), self._sample_spec
        )
