"""Values that have late numbers in them: making one from several, and taking one apart."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import compress
from operator import is_not
from typing import Any

import numpy as np

from waferlab.firmware.csl import types
from waferlab.firmware.csl.late import number
from waferlab.firmware.csl.late.group import CURRENT, Members
from waferlab.firmware.csl.late.number import Late, late


class Unlike(Exception):
    """Values differ in more than numbers. Those with the same one of `kinds` may not."""

    def __init__(self, kinds: list[int]) -> None:
        self.kinds = np.array(kinds)


def merged(values: Sequence[Any], which: Members) -> Any:
    """One Value that is values[which[i]] for the group's member i."""
    first = values[0]
    if all(each is first for each in values):
        return first
    type_ = first.type
    if _is_number(first) and all(each.type is type_ and each.known for each in values):
        return first._replace(data=_merged_numbers([each.data for each in values], which))
    if not all(each.type is type_ and _has_parts(each) for each in values):
        found: dict[Hashable, int] = {}
        kinds = [found.setdefault(_shape(each), len(found)) for each in values]
        if len(found) > 1:
            raise Unlike(kinds)
        return first
    parts, differing = list(first.data), set[int]()
    for each in values:
        differing.update(compress(range(len(parts)), map(is_not, parts, each.data)))
    for at in sorted(differing):
        parts[at] = merged([each.data[at] for each in values], which)
    return first._replace(data=tuple(parts))


def picked(values: Sequence[Any], position: Any) -> Any:
    """values[position]. The tiles whose picks differ in more than numbers part ways."""
    while type(position) is Late and (group := CURRENT.get()):
        used, which = np.unique(position.values(), return_inverse=True)
        try:
            return merged([values[at] for at in used.tolist()], which)
        except Unlike as unlike:
            group.keep(unlike.kinds[which])
    return values[position]


def _is_number(value: Any) -> bool:
    """Not a color or an ID, which nearly always shapes the code."""
    type_ = value.type
    return bool(value.known) and (
        type_ is types.BOOL or isinstance(type_, types.Integer | types.Float | types.Packed)
    )


def _has_parts(value: Any) -> bool:
    return isinstance(value.type, types.Array | types.Struct) and type(value.data) is tuple


def _shape(value: Any) -> Any:
    return value.type if _is_number(value) or _has_parts(value) else key(value)


def _merged_numbers(numbers: list[Any], which: Members) -> Any:
    group, lates = CURRENT.get(), [at for at, each in enumerate(numbers) if type(each) is Late]
    assert group
    plain = [0 if type(each) is Late else each for each in numbers]
    is_wide = any(numbers[at].bits is None for at in lates) or max(map(abs, plain)) >> 62
    result = np.array(plain, object if is_wide else np.int64)[which]
    if lates:
        order = np.argsort(which, kind="stable")
        starts = which[order].searchsorted(np.arange(len(numbers) + 1))
        for at in lates:
            rows = order[starts[at] : starts[at + 1]]
            result[rows] = numbers[at].values(group.members[rows])
    return late(result)


class _Itself:
    """A Late as a key, equal only to itself."""

    def __init__(self, number: Late) -> None:
        self.number = number

    def __hash__(self) -> int:
        return id(self.number)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Itself) and other.number is self.number


def key(data: Any) -> Any:
    """For a cache of what is made from nested tuples, such as Values. It pins nothing."""
    return _key(data) if CURRENT.get() else data


def _key(data: Any) -> Any:
    if type(data) is Late:
        return _Itself(data)
    return tuple(map(_key, data)) if isinstance(data, tuple) else data


def lates_in(data: Any) -> Iterator[Late]:
    """Those in nested tuples, in order."""
    if type(data) is Late:
        yield data
    elif isinstance(data, tuple) and CURRENT.get():
        for each in data:
            yield from lates_in(each)


def has_late(data: Any) -> bool:
    return next(lates_in(data), None) is not None


def filled(data: Any, numbers: Iterator[Any]) -> Any:
    """With those numbers in place of `lates_in(data)`."""
    if type(data) is Late:
        return next(numbers)
    if not isinstance(data, tuple):
        return data
    return tuple.__new__(type(data), [filled(each, numbers) for each in data])


def from_each(function: Any, data: Any) -> Any:
    """Call a pure function on nested tuples as each tile has them."""
    lates = list(lates_in(data))
    if not lates:
        return function(data)
    return number.each(lambda *numbers: function(filled(data, iter(numbers))), *lates)
