"""The tiles that are being evaluated together, and the paths on which they part for a while."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

Members = NDArray[np.intp]  # tiles' numbers, rising

now = count().__next__  # orders the births of variables and of paths


class CannotRejoin(Exception):
    """A path is about to do what cannot be undone, or done for only some of a group."""


@dataclass
class Path:
    """Some of a group's way through comptime code, after which they hope to rejoin the rest."""

    whole: Members  # the group, outside any path
    born: int = field(default_factory=now)
    written: dict[Any, Any] = field(default_factory=dict)  # older variables, with what they held


class Group:
    """All that has been evaluated so far holds for `members`. `others` have left, in groups."""

    def __init__(self, members: Members) -> None:
        self.members = members
        self.others: list[Members] = []
        self.path: Path | None = None
        self.cannot_rejoin: set[Hashable] = set()  # the nodes at which that has been tried
        self._found: tuple[Members, Members, Members] | None = None

    def keep(self, outcomes: NDArray[Any]) -> int:
        """Keep the members with the commonest outcome. Returns the position that one of them had.

        Those that leave are at most half, so no tile is evaluated more than log n times.
        """
        if (outcomes == outcomes[0]).all():
            return 0
        assert CURRENT.get() is self, "a late value has outlived its compilation"
        order = np.argsort(outcomes, kind="stable")
        ordered = outcomes[order]
        parts = np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)
        kept = max(parts, key=len)
        self.others += [self.members[each] for each in parts if each is not kept]
        self.members = self.members[kept]
        return int(kept[0])

    def positions(self, among: Members) -> Members:
        """Where the members are in a set that they once were, or were part of."""
        if not (self._found and self._found[0] is among and self._found[1] is self.members):
            self._found = among, self.members, positions(self.members, among)
        return self._found[2]

    @contextmanager
    def only(self, members: Members) -> Iterator[Path]:
        """Follow a path with those members. `others` are then those that leave it."""
        before = self.members, self.others, self.path
        self.path = Path(self.path.whole if self.path else self.members)
        self.members, self.others = members, []
        try:
            yield self.path
        finally:
            self.members, self.others, self.path = before

    @contextmanager
    def evaluated(self) -> Iterator[None]:
        token = CURRENT.set(self)
        try:
            yield
        finally:
            CURRENT.reset(token)


CURRENT: ContextVar[Group | None] = ContextVar("group", default=None)


def positions(some: Members, among: Members) -> Members:
    found = among.searchsorted(some)
    assert (among[found] == some).all(), "a late value has left its path"
    return found


def for_one(describe: Callable[[], str]) -> str:
    """A text about the first member alone, so that the numbers in it pin nothing."""
    if not (group := CURRENT.get()):
        return describe()
    with group.only(group.members[:1]):
        return describe()


def before_effect() -> None:
    """Say that what follows changes the program, or the session."""
    if (group := CURRENT.get()) and group.path:
        raise CannotRejoin
