"""The Python state round a traced function, which runs only once.

What it read says whether its trace still holds. What it wrote is written again in each step.
"""

import operator
import pickle
import random
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from types import CellType
from typing import Any

import numpy as np
from torch import Tensor

from waferlab.cosim.wse.cstorch.nests import PLAIN, map_tensors, outline, tensors_in, with_tensors
from waferlab.cosim.wse.cstorch.reach import MISSING, Reach, Slot
from waferlab.firmware.graph.capture.tensors import Traced

_GENERATORS = random.Random, np.random.Generator, np.random.RandomState
_LARGEST_COMPARED = 1 << 16  # bytes of an array; a larger one counts by its identity


class Surroundings:
    """Made before the function runs, which `take_kept` and then `settle` follow.

    `carried` are the slots in which earlier traces of the function left tensors. This trace reads
    private copies there, which each step fills from whatever the slot then holds.
    """

    def __init__(self, reach: Reach, carried: Collection[Slot]) -> None:
        self._reach = reach
        self._private = {
            slot: map_tensors(lambda tensor: tensor.detach().clone(), slot.get())
            for slot in carried
            if id(slot.table) in reach.tables or slot in reach.used
            if isinstance(slot.get(), Tensor | tuple)
        }
        self._before = dict(reach.used)
        self._lists = []
        for table in reach.tables.values():
            if isinstance(table, list):
                self._lists.append((table, copy(table)))
            else:
                self._before |= {Slot.of(table, key): each for key, each in dict.items(table)}
        self._generators = [each for each in reach.used.values() if type(each) in _GENERATORS]
        self._chance = self._random_state()
        self._written: dict[Slot, Any] = {}
        self.kept: dict[Slot, Any] = {}  # what holds traced tensors
        self._appended: list[tuple[list[Any], bool, list[Any]]] = []  # or, if False, replaced
        self._guards: list[tuple[str, Callable[[], bool]]] = []

    @contextmanager
    def private_copies(self) -> Iterator[None]:
        with ExitStack() as undo:
            for slot, value in self._private.items():
                undo.callback(slot.set, slot.get())
                slot.set(value)
            yield

    def take_kept(self) -> list[Tensor]:
        """The tensors that the function left behind. Their slots get the old values back."""
        reach = self._reach
        dicts = [each for each in reach.tables.values() if isinstance(each, dict)]
        slots = {
            **self._before,
            **{Slot.of(each, key): 0 for each in dicts for key in dict.keys(each)},
        }
        for slot in slots:
            new, old = slot.get(), self._before.get(slot, MISSING)
            if new is old or not isinstance(slot.table, dict | CellType):
                continue
            if slot in self._private or _is_traced(new):
                self.kept[slot] = new
                slot.set(self._private.get(slot, old))
            elif not self._is_rate(slot, new):
                self._written[slot] = new
        for table, old in self._lists:
            if not _is_same(table, old) and _is_traced(table):
                same = _is_same(table[: len(old)], old)
                start = len(old) if same else 0
                self._appended.append((table, same, table[start:]))
                table[:] = old
        return [*tensors_in(self._templates)]

    def settle(self, reals: Iterable[Tensor]) -> None:
        """`reals` are the tensors that the trace reads."""
        read = set(map(id, reals)) - {id(each) for each in tensors_in([*self._private.values()])}
        changed = self._written | self.kept
        for slot in {**self._before, **changed}:
            old = self._before.get(slot, MISSING)
            if self._only_counts(slot, old):
                self._written.pop(slot, None)
            elif slot in changed:
                is_named = slot in self._reach.used or slot.key in self._reach.loads
                if is_named or slot in self._private or id(old) in read:
                    self._guard(slot, old, lambda value: _contents(value, read))
            elif self._is_rate(slot, old) or self._is_refilled(slot, old, read):
                continue
            elif slot in self._reach.used or id(old) in read:
                self._guard(slot, old, _identity)
        grown = [id(table) for table, _, _ in self._appended]
        for table, old in self._lists:
            # Nothing shows whether an empty list was also cleared
            if read.intersection(map(id, old)) or (not old and id(table) in grown):
                self._guard_length(table, len(old))
        if self._random_state() != self._chance:
            self._guards.append(("a random number of Python's or numpy's", lambda: False))

    def change(self) -> str | None:
        """What the trace relies on and is no longer so."""
        return next((name for name, holds in self._guards if not holds()), None)

    def begin_step(self) -> None:
        for slot, private in self._private.items():
            for own, given in zip(tensors_in(private), tensors_in(slot.get()), strict=True):
                own.copy_(given.detach())
        for slot, value in self._written.items():
            slot.set(value)

    def end_step(self, tensors: Sequence[Tensor]) -> None:
        """With the values of those that `take_kept` gave."""
        values, lists = with_tensors(self._templates, tensors)
        for slot, value in zip(self.kept, values, strict=True):
            slot.set(value)
        for (table, is_added, _), items in zip(self._appended, lists, strict=True):
            table[len(table) if is_added else 0 :] = items

    @property
    def _templates(self) -> tuple[list[Any], list[list[Any]]]:
        return [*self.kept.values()], [items for _, _, items in self._appended]

    def _is_rate(self, slot: Slot, value: Any) -> bool:
        """Schedulers lend a trace tensors of their own."""
        return isinstance(value, Tensor) and any(slot.table is each for each in self._reach.groups)

    def _is_refilled(self, slot: Slot, old: Any, read: set[int]) -> bool:
        """Whether it is an earlier result, in a list that the step writes."""
        is_written = any(slot.table is table for table, _, _ in self._appended)
        return is_written and read.isdisjoint(map(id, tensors_in(old)))

    def _only_counts(self, slot: Slot, old: Any) -> bool:
        """Whether the code adds one to it, and has no other use for it."""
        if not (type(old) is type(new := slot.get()) is int and new == old + 1):
            return False
        names = [slot.key]
        if isinstance(slot.table, list):
            names = [each.key for each, value in self._reach.used.items() if value is slot.table]
        return sum(self._reach.loads[name] for name in names) <= 1

    def _guard(self, slot: Slot, old: Any, mark: Callable[[Any], Hashable]) -> None:
        then = mark(old)
        name = slot.key if isinstance(slot.key, str) else f"item {slot.key}"
        self._guards.append((name, lambda: mark(slot.get()) == then))

    def _guard_length(self, table: list[Any], length: int) -> None:
        self._guards.append(("the length of a list", lambda: len(table) == length))

    def _random_state(self) -> bytes:
        return pickle.dumps((random.getstate(), np.random.get_state(), self._generators))


def _is_same(new: list[Any], old: list[Any]) -> bool:
    return len(new) == len(old) and all(map(operator.is_, new, old))


def _is_traced(value: Any) -> bool:
    return any(isinstance(each, Traced) for each in tensors_in(value))


def _identity(value: Any) -> Hashable:
    if isinstance(value, np.ndarray) and value.nbytes <= _LARGEST_COMPARED:
        return outline(value)
    if isinstance(value, tuple):
        return tuple(map(_identity, value))
    return repr(value) if isinstance(value, PLAIN) else id(value)  # so NaN equals NaN


def _contents(value: Any, read: set[int]) -> Hashable:
    """Of a slot that gets a new object in each step."""
    if isinstance(value, Tensor):
        return id(value) if id(value) in read else (value.shape, value.dtype)
    if isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return type(value), *((key, _contents(each, read)) for key, each in items)
    return _identity(value)
