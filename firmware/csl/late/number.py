"""A number with a value for each tile of a group, which behaves as Python's own would for each."""

from __future__ import annotations

import operator
from collections.abc import Callable
from numbers import Number
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.csl.late.group import CURRENT, Group, Members, before_effect, positions
from waferlab.firmware.errors import InputError

_ROOM = 62  # bits of a result that int64 surely holds
EXACT_BITS = 53  # of an integer that a double holds
_NARROW = [
    (np.iinfo(each).min, np.iinfo(each).max, each) for each in ("i1", "i2", "u2", "i4", "u4")
]
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_IN_FLOATS = (operator.add, operator.sub, operator.mul, operator.truediv, *_COMPARISONS)


class Late:
    """Made by `late`. It holds integers, floats, or as objects anything else that can be a key."""

    __slots__ = ("_group", "_members", "_values", "as_key", "bits")
    __array_ufunc__ = None  # so that numpy's operators defer to ours

    def __init__(self, group: Group, values: NDArray[Any], bits: int | None = None) -> None:
        self._group, self._members, self._values = group, group.members, values
        self.bits = bits  # of the longest, if numpy holds them as integers
        self.as_key: Any = None  # once hashed, its one value: a cache may outlive the group

    def values(self, members: Members | None = None) -> NDArray[Any]:
        """For each of the group's members, or of those given. Integers are int64."""
        values = self._values
        if members is not None:
            values = values[positions(members, self._members)]
        elif self._members is not self._group.members:
            values = values[self._group.positions(self._members)]
        return values if self.bits is None else values.astype(np.int64)

    def pinned(self) -> Any:
        """One value. The tiles that have another leave the group."""
        if self.as_key is not None:
            return self.as_key
        values = self.values()
        return values.item(self._group.keep(_codes(values)))

    def __bool__(self) -> bool:
        if self.as_key is not None:
            return bool(self.as_key)
        with np.errstate(invalid="ignore"):
            truth = self.values().astype(bool)
        return bool(truth[self._group.keep(truth)])

    def __hash__(self) -> int:
        before_effect()
        self.as_key = self.pinned()
        return hash(self.as_key)

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __int__(self) -> int:
        return int(self.pinned())

    def __float__(self) -> float:
        return float(self.pinned())

    def __format__(self, spec: str) -> str:
        return format(self.pinned(), spec)

    def __repr__(self) -> str:
        return format(self)

    def __reduce_ex__(self, _: Any) -> Any:
        return operator.getitem, ([self.pinned()], 0)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` sees what it stands for."""
        return type(self._values.item(0))

    def __getattr__(self, name: str) -> Any:
        example = getattr(self._values.item(0), name)  # to ask for what it lacks pins nothing
        if self.as_key is None and isinstance(example, int | str | None):
            return pinned(each(getattr, self, name))
        return getattr(self.pinned(), name)

    def bit_length(self) -> Any:
        if self.bits is None or self.bits > EXACT_BITS:
            return each(int.bit_length, self)
        return late(np.frexp(self.values())[1])

    def __divmod__(self: Any, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __abs__(self) -> Any:
        return late(abs(self.values()))

    def __neg__(self) -> Any:
        return late(-self.values())

    def __invert__(self) -> Any:
        return late(~self.values())


def late(values: NDArray[Any]) -> Any:
    """From a value for each member of the current group. If all agree, it is no Late."""
    group = CURRENT.get()
    assert group
    assert len(values) == len(group.members)
    if values.dtype.kind == "O":
        kinds = set(map(type, values))
        if kinds == {float}:
            values = values.astype(float)
        elif not all(issubclass(kind, int) for kind in kinds):
            return values[0] if len(set(values)) == 1 else Late(group, values)
    if values.dtype.kind == "f":
        patterns = values.view(np.int64)  # which tell -0 from 0
        return values.item(0) if (patterns == patterns[0]).all() else Late(group, values)
    low, high = int(values.min()), int(values.max())
    if low == high:
        return low
    if (bits := max(low.bit_length(), high.bit_length())) > _ROOM:
        return Late(group, values.astype(object))
    kind = next((kind for least, most, kind in _NARROW if least <= low and high <= most), "i8")
    return Late(group, values.astype(kind), bits)


def is_late(data: object) -> TypeGuard[Late]:
    """For what is declared as an int or a float."""
    return type(data) is Late


def settled(data: Any) -> Any:
    """The same, but no Late if the tiles that are left agree on it."""
    return late(data.values()) if type(data) is Late else data


def for_members(data: Any) -> list[Any]:
    """What each member of the group has, or else the one tile."""
    group = CURRENT.get()
    count = len(group.members) if group else 1
    return list(data.values().tolist()) if type(data) is Late else [data] * count


def pinned(data: Any) -> Any:
    return data.pinned() if type(data) is Late else data


def each(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a pure function as each tile would. Those for which it fails part from the rest."""
    columns = {at: one.values() for at, one in enumerate(arguments) if type(one) is Late}
    if not columns:
        return function(*arguments)
    which: Any = 0
    for column in columns.values():
        codes = np.unique(_codes(column), return_inverse=True)[1]
        _, firsts, which = np.unique(
            which * len(codes) + codes, return_index=True, return_inverse=True
        )
    results, failed = np.empty(len(firsts), object), np.zeros(len(firsts), bool)
    given = list(arguments)
    for number, row in enumerate(zip(*(c[firsts].tolist() for c in columns.values()), strict=True)):
        for at, value in zip(columns, row, strict=True):
            given[at] = value
        try:
            results[number] = function(*given)
        except (ArithmeticError, InputError) as error:
            results[number], failed[number] = error, True
    group = CURRENT.get()
    assert group
    example = which[group.keep(failed[which])]
    if failed[example]:
        raise results[example]
    return late(results[which[~failed[which]]])


def _codes(values: NDArray[Any]) -> NDArray[Any]:
    """Integers that are equal where the values are the same."""
    if values.dtype.kind == "O":
        numbers: dict[Any, int] = {}
        return np.array([numbers.setdefault(value, len(numbers)) for value in values])
    return values.view(np.int64)


def _bits(operand: Any) -> float:
    """Infinite, unless it is an integer that numpy can hold."""
    if type(operand) is Late:
        return np.inf if operand.bits is None else operand.bits
    return operand.bit_length() if isinstance(operand, int) else np.inf


def _unless_a_key(operand: Any) -> Any:
    return operand.as_key if type(operand) is Late and operand.as_key is not None else operand


def _applied(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    both = left, right = _unless_a_key(left), _unless_a_key(right)
    if Late not in map(type, both):
        return function(left, right)
    if not all(isinstance(one, Number) for one in both):
        if function in (operator.eq, operator.ne):
            return each(function, left, right)
        return function(pinned(left), pinned(right))  # as in repeating a tuple
    if function in (operator.floordiv, operator.mod, operator.truediv) and not right:
        raise ZeroDivisionError
    if function in (operator.lshift, operator.rshift) and right < 0:
        raise ValueError("negative shift count")
    first, second = (one.values() if type(one) is Late else one for one in both)
    if all(isinstance(one, int) for one in both) and function is not operator.truediv:
        needed = max(map(_bits, both)) + 1
        if function is operator.mul:
            needed = max(needed, sum(map(_bits, both)))
        elif function is operator.lshift:
            needed = max(needed, _bits(left) + int(np.max(second)))
        if needed > _ROOM:
            first, second = np.asarray(first, object), np.asarray(second, object)
        return late(function(first, second))
    if function in _IN_FLOATS and all(isinstance(o, float) or _bits(o) <= EXACT_BITS for o in both):
        with np.errstate(all="ignore"):
            return late(function(first, second))
    return each(function, left, right)


def _define(names: tuple[str, ...], reflected: bool) -> None:
    for name in names:
        function = getattr(operator, f"__{name}__")
        setattr(Late, f"__{name}__", lambda self, other, f=function: _applied(f, self, other))
        if reflected:
            setattr(Late, f"__r{name}__", lambda self, other, f=function: _applied(f, other, self))


_define(("eq", "ne", "lt", "le", "gt", "ge"), reflected=False)
_define(("add", "sub", "mul", "truediv", "floordiv", "mod"), reflected=True)
_define(("and", "or", "xor", "lshift", "rshift"), reflected=True)
