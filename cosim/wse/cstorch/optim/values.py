"""The values that a scheduler has given its parameter groups, and how a traced step reads them.

Each value is a new tensor, so one that a script keeps does not change. But a trace holds the same
tensors for ever. So it is lent two sets that are refilled in each step: one that it sees before
its call of `scheduler.step`, and one that it sees afterwards.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.optim import Optimizer

PerGroup = list[Tensor | None]  # None for a group that the scheduler leaves alone

_numbers = count()
_all: WeakValueDictionary[int, "Values"] = WeakValueDictionary()


class Values:
    def __init__(self, optimizer: Optimizer, key: str) -> None:
        self._optimizer, self._key = optimizer, key
        self.shown: PerGroup = []
        self._before: PerGroup = []
        self._after: PerGroup = []
        _all[next(_numbers)] = self

    def publish(self, values: PerGroup) -> None:
        self._show(values)
        _refill(self._after, values)

    def note_traced_step(self) -> None:
        self._show(self._after)

    def _show(self, values: PerGroup) -> None:
        self.shown = values
        for group, value in zip(self._optimizer.param_groups, values, strict=False):
            if value is not None:
                group[self._key] = value


def _refill(held: PerGroup, values: PerGroup) -> None:
    held += [None if each is None else torch.empty(()) for each in values[len(held) :]]
    for tensor, value in zip(held, values, strict=True):
        if tensor is not None and value is not None:
            tensor.copy_(value)


def refill_lent_values() -> None:
    """To be called before each step of a trace."""
    for each in list(_all.values()):
        _refill(each._before, each.shown)


@contextmanager
def lending_values() -> Iterator[None]:
    """To be put round the recording of a trace."""
    refill_lent_values()
    with ExitStack() as undo:
        for each in list(_all.values()):  # the newest last, since it may be made of the others
            undo.callback(setattr, each, "shown", each.shown)
            for group in each._optimizer.param_groups:
                undo.callback(group.update, dict(group))
            each._show(each._before)
        yield
