"""Puts words and writes in order, inside as few branches as will skip most of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waferlab.cosim.rtl.engine.compiler.guards import Guards, Literal, Literals
from waferlab.cosim.rtl.engine.compiler.lowering import Write
from waferlab.cosim.rtl.engine.compiler.words import Word

Item = Word | Write

_SKIPPED_THOUGH_IT_HOLDS_AT_REST = 0.1  # how often, beside a guard that fails at rest
_DEAR = ("left", "right", "funnel_left", "funnel_right", "parity", "divide", "modulo")


class Tuning(NamedTuple):
    """Costs are as from `cost`. The figures come from timing the WSE's tile, and matter little."""

    guard: int  # what a guard must skip in all, since a branch is sometimes mispredicted
    branch: int  # and what it must skip each time that it is tested
    short_life: (
        int  # items within which a word may stay in a register, though branches come between
    )


@dataclass
class Branch:
    literal: Literal
    body: list["Item | Branch"]


class Schedule(NamedTuple):
    body: list[Item | Branch]
    guards: Guards


def cost(item: "Item | Branch") -> int:
    """Roughly, in instructions."""
    if isinstance(item, Branch):
        return 2 + sum(map(cost, item.body))
    if address_of(item):
        return 10
    if isinstance(item, Write):
        return 5
    if item.op == "call":
        return 100 + 2 * len(item.args)
    return 2 * len(item.args) if item.op == "join" else 8 if item.op in _DEAR else 2


def in_order(body: list[Item | Branch]) -> Iterator[Item | Branch]:
    for item in body:
        yield item
        if isinstance(item, Branch):
            yield from in_order(item.body)


def address_of(item: Item) -> Word | None:
    """Or a result's call. The items that share it are best done together, and results must be."""
    if isinstance(item, Write):
        return item.address
    return item.args[0] if item.op in ("read", "result") else None


@dataclass(eq=False)
class _Region:
    """The items under one chain of guards."""

    literal: Literal | None
    path: tuple["_Region", ...] = ()  # from the outermost, to itself
    children: list["_Region"] = field(default_factory=list)
    ready: list[Item] = field(default_factory=list)
    ready_within: int = 0
    awaited: int = 0  # what its items, and its children's, still need from outside


class _Scheduler:
    """Variables are written in place, so a write comes after every read of its target."""

    def __init__(self, writes: list[Write], guards: Guards, tuning: Tuning) -> None:
        words = [word for word in guards.words if word.op not in ("constant", "variable")]
        items: list[Item] = [*words, *writes]
        self._regions: dict[Item, _Region] = {}
        self._guards, self._tuning = guards, tuning
        self.root = self._divide(None, (), {item: guards.of(item) for item in items})

        readers: dict[Any, list[Item]] = defaultdict(list)
        for word in words:
            read = [arg.detail for arg in word.args if arg.op == "variable"]
            for name in [*read, word.detail] if word.op == "read" else read:
                readers[name].append(word)
        self._missing: dict[Item, int] = {}
        self._users: dict[Item, list[Item]] = defaultdict(list)
        for item in items:
            tested = [region.literal[0] for region in self._regions[item].path if region.literal]
            needs: list[Item] = [word for word in (*item.args, *tested) if word in self._regions]
            if isinstance(item, Write):
                needs += readers[item.target]
                readers[item.target] = [item]
            self._missing[item] = len(needs)
            for need in needs:
                self._users[need].append(item)
                for region in self._entered(need, item):
                    region.awaited += 1
        for item in reversed(items):
            if not self._missing[item]:
                self._release(item)

    def _divide(
        self, literal: Literal | None, outer: tuple[_Region, ...], items: dict[Item, Literals]
    ) -> _Region:
        """Give a region to the guard that skips most, and again among the rest."""
        region = _Region(literal)
        region.path = (*outer, region)
        weights: Counter[Literal] = Counter()
        for item, literals in items.items():
            weights.update(dict.fromkeys(literals, cost(item)))
        while weights:
            # Of equals the latest is the strictest, as it may imply the others.
            best = max(
                weights,
                key=lambda each: (weights[each] * self._chance(each), each[0].number, each[1]),
            )
            if weights[best] * self._chance(best) < self._tuning.guard:
                break
            inside = {item: literals for item, literals in items.items() if best in literals}
            for item, literals in inside.items():
                weights.subtract(dict.fromkeys(literals, cost(item)))
                del items[item]
            common = frozenset.intersection(*inside.values())
            rest = {item: literals - common for item, literals in inside.items()}
            region.children.append(self._divide(best, region.path, rest))
        self._regions.update(dict.fromkeys(items, region))
        return region

    def _chance(self, literal: Literal) -> float:
        return 1 if self._guards.fails_at_rest(literal) else _SKIPPED_THOUGH_IT_HOLDS_AT_REST

    def _entered(self, need: Item, item: Item) -> Iterator[_Region]:
        """The regions that hold `item`, but not what it needs."""
        shared, path = self._regions[need].path, self._regions[item].path
        for depth in reversed(range(len(path))):
            if depth < len(shared) and shared[depth] is path[depth]:
                return
            yield path[depth]

    def _release(self, item: Item) -> None:
        self._regions[item].ready.append(item)
        for region in self._regions[item].path:
            region.ready_within += 1

    def run(self, region: _Region) -> list[Item | Branch]:
        """All that can be done in a region now. The child that awaits least is entered first."""
        body: list[Item | Branch] = []
        while region.ready_within:
            if not region.ready:
                open_to_us = (child for child in region.children if child.ready_within)
                child = min(open_to_us, key=lambda child: child.awaited)
                assert child.literal
                branch = Branch(child.literal, self.run(child))
                body += (
                    [branch]
                    if (cost(branch) - 2) * self._chance(child.literal) > self._tuning.branch
                    else branch.body
                )
                continue
            items = [region.ready.pop()]
            if address := address_of(items[0]):  # lanes are sorted by address once for them all
                items += [item for item in region.ready if address_of(item) is address]
                region.ready = [item for item in region.ready if item not in items]
            body += items
            for item in items:
                self._finish(item)
        return body

    def _finish(self, item: Item) -> None:
        for each in self._regions[item].path:
            each.ready_within -= 1
        for user in reversed(self._users[item]):
            for each in self._entered(item, user):
                each.awaited -= 1
            self._missing[user] -= 1
            if not self._missing[user]:
                self._release(user)


def schedule(writes: list[Write], raised: Collection[Word], tuning: Tuning) -> Schedule:
    """Statements that carry out `writes`. `raised` is as for `Guards`.

    A variable that a branch tests, or that a write uses as it is, may have been written by then.
    """
    guards = Guards(writes, raised)
    scheduler = _Scheduler(writes, guards, tuning)
    return Schedule(scheduler.run(scheduler.root), guards)
