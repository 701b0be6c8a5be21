"""The variables, attributes and items that a function may use, found by the names in its code."""

import dis
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from torch.nn import Module
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from waferlab.cosim.wse.cstorch.executor import DataExecutor
from waferlab.cosim.wse.cstorch.stepping import ON_MEMORYX

MISSING: Any = object()

_LIBRARIES = {
    "torch",
    "numpy",
    "waferlab",
    "cerebras",
    "cerebras_pytorch",
    *sys.stdlib_module_names,
}
_CALLED_UNNAMED = "__call__", "__getitem__", "forward"


@dataclass(frozen=True)
class Slot:
    """A place for a value. Its table is a dict, a list or a closure's cell."""

    table: Any = field(compare=False)
    key: Any
    table_id: int

    @classmethod
    def of(cls, table: Any, key: Any) -> "Slot":
        return cls(table, key, id(table))

    def get(self) -> Any:
        table = self.table
        if isinstance(table, dict):
            return dict.get(table, self.key, MISSING)  # a subclass may fill in what it lacks
        try:
            return table.cell_contents if isinstance(table, CellType) else table[self.key]
        except (LookupError, ValueError):
            return MISSING

    def set(self, value: Any) -> None:
        if isinstance(self.table, CellType):
            self.table.cell_contents = value
            if value is MISSING:
                del self.table.cell_contents
        elif value is MISSING:
            self.table.pop(self.key, None)
        else:
            self.table[self.key] = value


class Reach:
    """An attribute counts if any code in reach has its name, so it errs towards too many."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.used: dict[Slot, Any] = {}
        self.tables: dict[int, Any] = {}  # the dicts and lists that the code may write to
        self.groups: list[dict[str, Any]] = []  # of the optimizers' parameters
        self._modules: list[Module] = []
        self.loads = Counter(_CALLED_UNNAMED)  # how often the code has each name
        self._as_values: set[str] = set()  # the names that it does not just call
        self._unused: list[Slot] = []
        self._seen: dict[int, Any] = {}
        self._found = list(roots)
        while self._found:
            while self._found:
                self._enter(self._found.pop())
            waiting, self._unused = self._unused, []
            for slot in waiting:
                self._offer(slot, self._is_named(slot))

    @property
    def models(self) -> list[Module]:
        """The modules that are no part of another."""
        parts = {part for each in self._modules for part in each.children()}
        return [each for each in self._modules if each not in parts]

    def _is_named(self, slot: Slot) -> bool:
        return slot.key in self._as_values or (slot.key in self.loads and callable(slot.get()))

    def _offer(self, slot: Slot, is_used: bool) -> None:
        if is_used:
            self.used[slot] = value = slot.get()
            self._found.append(value)
        else:
            self._unused.append(slot)

    def _table(self, table: Any, *, whole: bool = False, public: bool = False) -> None:
        self.tables[id(table)] = table
        for key in range(len(table)) if isinstance(table, list) else dict.keys(table):
            self._offer(Slot.of(table, key), whole or (public and not str(key).startswith("_")))

    def _enter(self, value: Any) -> None:
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, tuple):
            self._found += value
        elif isinstance(value, list | dict):
            self._table(value, whole=True)
        elif isinstance(value, MethodType):
            self._found += value.__self__, value.__func__
        elif isinstance(value, partial):
            self._found += value.func, value.args, value.keywords
        elif isinstance(value, property):
            self._found.append(value.fget)
        elif isinstance(value, staticmethod | classmethod):
            self._found.append(value.__func__)
        elif isinstance(value, FunctionType):
            self._function(value)
        elif isinstance(value, Optimizer):
            self._optimizer(value)
        elif isinstance(value, ModuleType) and _is_users(value.__name__):
            self._table(vars(value))
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, Module):
            self._module(value)
        elif _has_state(value):
            self._table(vars(value))
            self._found.append(type(value))

    def _function(self, function: FunctionType) -> None:
        if ON_MEMORYX in vars(function):  # it runs afresh in each step
            return
        self._found.append(getattr(function, "__wrapped__", None))
        if not _is_users(function.__globals__.get("__name__")):
            return
        code, names = function.__code__, function.__globals__
        self.tables[id(names)] = names
        for operation, name in _names(code):
            self.loads[name] += 1
            if operation == "LOAD_GLOBAL" and name in names:
                self._offer(Slot.of(names, name), is_used=True)
            elif operation in ("LOAD_ATTR", "LOAD_CONST"):
                self._as_values.add(name)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._offer(Slot.of(cell, name), is_used=True)

    def _optimizer(self, optimizer: Optimizer) -> None:
        self.groups += optimizer.param_groups
        for group in optimizer.param_groups:
            self._table(group)

    def _class(self, kind: type) -> None:
        if _is_users(kind.__module__):
            table = vars(kind)
            self._unused += [Slot.of(table, key) for key in table]
            self._found += kind.__bases__

    def _module(self, module: Module) -> None:
        self._modules.append(module)
        # The names in PyTorch's own code are not collected
        is_torchs = any(
            issubclass(each, Module) and each is not Module and not _is_users(each.__module__)
            for each in type(module).__mro__
        )
        self._table(vars(module), public=is_torchs)
        self._table(module._buffers, public=is_torchs)
        self._found += type(module), *module.children()
        self._found += *module._forward_hooks.values(), *module._forward_pre_hooks.values()


def _is_users(module: object) -> bool:
    """A step may ask its executor which step it is."""
    return str(module).partition(".")[0] not in _LIBRARIES or module == DataExecutor.__module__


def _has_state(value: object) -> bool:
    is_known = isinstance(value, Namespace | SimpleNamespace)
    is_users = _is_users(type(value).__module__) and not isinstance(value, LRScheduler)
    return (is_known or is_users) and isinstance(getattr(value, "__dict__", None), dict)


@cache
def _names(code: CodeType) -> list[tuple[str, str]]:
    return [*_loads(code)]


def _loads(code: CodeType) -> Iterator[tuple[str, str]]:
    """Each operation that loads by a name, and the name. A string may be a key."""
    for each in dis.get_instructions(code):
        if isinstance(each.argval, CodeType):
            yield from _loads(each.argval)
        elif each.opname.startswith("LOAD_") and isinstance(each.argval, str):
            # From Python 3.12 a method is loaded as an attribute is, and shown with a NULL
            is_method = each.opname == "LOAD_ATTR" and "NULL" in each.argrepr
            if not each.opname.startswith("LOAD_FAST") and each.opname != "LOAD_CLOSURE":
                yield "LOAD_METHOD" if is_method else each.opname, each.argval
